#!/usr/bin/env bash
# Usage: memcheck.sh PROGRAM [OPTION...]
# Runs a Criterion program under valgrind. Criterion ignores the exit status of a test that has returned, so the logs
# decide. Valgrind runs one thread at a time, and without --fair-sched one that spins starves the others.
# A child of fork() abandons its parent's pools on purpose, so only one that goes on to exec is heard.
set -euo pipefail

logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
status=0
valgrind --quiet --trace-children=yes --fair-sched=yes --max-threads=2000 --log-file="$logs/%p" --error-markers=FAULT \
    --child-silent-after-fork=yes --read-inline-info=no --suppressions="${0%.sh}.supp" \
    --leak-check=full --show-leak-kinds=definite --errors-for-leak-kinds=definite "$@" || status=$?
for log in "$logs"/*; do
    if grep -q FAULT "$log"; then cat "$log" && status=1; fi
done
exit $status
