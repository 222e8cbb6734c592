#!/usr/bin/env bash
# Checks that SIGTERM stops examples/periodic_jobs cleanly: the timers first, then the run that is too slow.
set -euo pipefail

fail() { echo "FAILED: $*" >&2 && exit 1; }

exec 3< <(exec "$1/examples/periodic_jobs")
program=$!
trap 'kill -KILL "$program" 2>/dev/null || true' EXIT

beats=0 backups=0
while ((beats < 2 || backups < 1)); do
    read -r -t 30 line <&3 || fail "the jobs did not run"
    case $line in
    heartbeat) beats=$((beats + 1)) ;;
    "backup: started") backups=$((backups + 1)) ;;
    *) fail "it printed $line" ;;
    esac
done

kill -TERM "$program"
# shellcheck disable=SC2016 # $p is sed's
ending=$(timeout 30 sed -n '/^[^h]/,$p' <&3) || fail "it did not stop"
wait "$program" || fail "it exited with $?"
trap - EXIT
[[ $ending == $'cancelling what is left\nbackup: rolled back\nstopped' ]] || fail "it ended with"$'\n'"$ending"
