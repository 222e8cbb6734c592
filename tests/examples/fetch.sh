#!/usr/bin/env bash
# Checks examples/fetch against examples/http_server. Nothing is timed: a minute stands for "never".
set -euo pipefail
# shellcheck source=server.bash
source "$(dirname "$0")/server.bash"
minute=60000

# fetch STATUS OPTION...: the URLs are in the file `list`.
fetch() {
    timeout $patience "$examples/fetch" "${@:2}" <list >out.log 2>error.log &
    exits_with "$1" $!
}
list() { printf '%s\n' "${@/#/$url}" >list; }
limit_is() { [[ $(tail -n 1 error.log) == *"limit is $1" ]]; }

start_server --read-timeout $minute

echo "every body arrives whole"
list / /bytes/{0,3000000} /bytes/{1..40}
fetch 0 --output bodies
expect "$(sort out.log)" "$({ echo "200 14 $url/" && sed -nE 's|.*/bytes/(.*)|200 \1 &|p' list; } | sort)"
expect "$(cat bodies/1)" 'Hello, World!'
head -c 3000000 /dev/zero | cmp - bodies/3

echo "failures spare the other URLs"
list /nothing /
printf '%s\n' '' "file://$scratch/list" 'http://[' >>list
fetch 1 --output partial
expect "$(cut -d' ' -f1 out.log | sort | xargs)" '200 404'
expect "$(wc -l <error.log) $(echo partial/*)" '2 partial/1 partial/2'
fetch 2 --limit many
fetch 2 --output list/below

echo "a terminal gets a progress line"
list /sleep/{1..3}
script --quiet --return --command "$(printf %q "$examples/fetch") <list" /dev/null >terminal.log </dev/null
expect "$(tail -n 1 terminal.log)" '*3 done, 0 failed, 0 running, limit 8*'

echo "the limit can be raised and lowered, and transfers that wait hold no worker"
list /sleep/$minute /sleep/$minute /sleep/$minute /bytes/{1..3}
SKUA_WORKERS=1 "$examples/fetch" --limit 2 --timeout $minute <list >out.log 2>error.log &
fetcher=$!
await metric_is http_requests_active 2
kill -USR1 $fetcher
await metric_is http_requests_active 3
for limit in 2 1 0; do kill -USR2 $fetcher && await limit_is $limit; done
expect "$(metric http_requests_active)" 3
kill -KILL "$server"
await awk '/sleep/ { failed++ } END { exit failed < 3 }' error.log
wait "$server" || true
start_server --port "$port"
expect "$(metric http_requests_total) $(wc -l <out.log)" '1 0' # paused, with three to go
kill -USR1 $fetcher
exits_with 1 $fetcher
expect "$(cut -d' ' -f1,2 out.log | xargs)" '200 1 200 2 200 3'

echo "a timeout ends a transfer"
list /sleep/$minute
fetch 1 --timeout 100
expect "$(cat error.log)" '*timed out'
