#!/usr/bin/env bash
# Checks examples/scatter_gather and examples/hedged_request. An hour stands for "never, unless cancelled".
set -euo pipefail
export LC_ALL=C
cd "$1/examples"
hour=3600000

# expect STATUS OUTCOMES PROGRAM ARGUMENT...: OUTCOMES is what follows the colon on each line, joined by commas.
expect() {
    local output status=0
    output=$(timeout 30 "./$3" "${@:4}" 2>&1 | sed 's/^[^:]*: //' | paste -sd,) || status=$?
    # shellcheck disable=SC2053 # OUTCOMES is a pattern
    [[ $status == "$1" && $output == $2 ]] || { echo "FAILED: ${*:3}: status $status, $output" >&2 && exit 1; }
}

ok=Success failed='Input/output error' cancelled='Operation canceled' late='Connection timed out'

expect 0 "$ok,$ok,$ok,$ok" scatter_gather $hour 5 0 20
expect 1 "$cancelled,$failed,$cancelled,$failed" scatter_gather $hour $hour -5 $hour
expect 1 "$cancelled,$cancelled,$late" scatter_gather 20 $hour $hour

expect 0 "$ok,Not asked,$ok" hedged_request $hour 5 5
expect 0 "$cancelled,$ok,$ok" hedged_request 10 $hour 5
expect 0 "$failed,$ok,Not asked,$ok" hedged_request $hour -5 5 5
expect 1 "$failed,$failed,$failed" hedged_request 1 -5 -5

for program in scatter_gather hedged_request; do
    expect 2 "$program *" $program
    expect 2 "$program *" $program 10 fast
    expect 2 "$program *" $program -1 10
    expect 2 "$program *" $program 10 {1..65}
done
