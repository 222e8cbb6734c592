#!/usr/bin/env bash
# Usage: must_fail.sh PROGRAM FAULT REPORT [OPTION...]
# Passes if running the test planted/FAULT fails, and prints REPORT.
set -euo pipefail

if output=$("$1" --filter "planted/$2" "${@:4}" 2>&1); then
    printf '%s\nThe planted %s did not fail the run.\n' "$output" "$2"
    exit 1
fi
echo "$output"
[[ $output == *"$3"* ]]
