#!/usr/bin/env bash
# A tiny server study, with Skua's server standing in for the peers.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
[[ $1 -ef $root/build/release ]] || exit 77 # the one build that it measures
export SKUA_PEERS
SKUA_PEERS=$(mktemp -d)
trap 'rm -rf "$SKUA_PEERS"' EXIT
cd "$SKUA_PEERS"
for peer in go tokio; do
    ln -s "$root/build/release/bench/servers/skua_server" $peer-servers
    echo "$peer 1.0" >>versions
done

study() {
    "$root/tools/server-study" --no-build --runs 1 --rate 20000 --requests 200 --idle 50 --json study.json \
        --document page.md "$@"
}
fail() { echo "FAILED: $1" >&2 && exit 1; }

printf '%s\n' before '<!-- begin servers -->' stale '<!-- end servers -->' after >blank.md
cp blank.md page.md
study
[[ $(grep -cxE 'before|after|stale' page.md) == 2 ]] || fail "it rewrites its section, and no more"
[[ $(awk -F'|' '$2 == " Block " && $8 + 0 >= 20' page.md | wc -l) == 5 ]] || fail "slow requests take their 20 ms"

mv page.md first.md && cp blank.md page.md
study --no-run >/dev/null
cmp first.md page.md || fail "the JSON gives the same tables"

ln -sf "$(type -P false)" go-servers
if study 2>log || ! grep -q 'did not listen' log; then fail "a broken server ends the study"; fi
