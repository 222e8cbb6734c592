#!/usr/bin/env bash
# Checks that examples/fftw finds each tone's frequency, and refuses one that it cannot represent.
set -euo pipefail

program=$1/examples/fftw
[[ -x $program ]] || exit 77 # FFTW was not found

fail() { echo "FAILED: $*" >&2 && exit 1; }

for workers in 1 2 5; do
    for tones in 440 "0 1 440 12345 32767 32768 440"; do
        read -ra frequencies <<<"$tones"
        found=$(SKUA_WORKERS=$workers "$program" "${frequencies[@]}" | xargs) || fail "it failed on $tones"
        [[ $found == "$tones" ]] || fail "$workers workers found $found in $tones"
    done
done

for bad in "" -1 32769 440Hz; do
    status=0
    "$program" ${bad:+"$bad"} &>/dev/null || status=$?
    [[ $status -eq 2 ]] || fail "'$bad' ended with $status, not 2"
done
