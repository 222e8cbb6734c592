#!/usr/bin/env bash
# Usage: must_fail.sh FAULT REPORT COMMAND...
# Passes if running the test planted/FAULT fails, and prints REPORT.
set -euo pipefail

if output=$("${@:3}" --filter "planted/$1" 2>&1); then
    printf '%s\nThe planted %s did not fail the run.\n' "$output" "$1"
    exit 1
fi
echo "$output"
[[ $output == *"$2"* ]]
