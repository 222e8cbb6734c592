#!/usr/bin/env bash
# Usage: reference.sh BUILD_DIRECTORY
# The generated pages are current, and every exported call has an entry and an installed man page.
set -euo pipefail

build=$(realpath "$1")
root=$(realpath "$(dirname "$0")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() { echo "FAILED: $*" >&2 && exit 1; }

"$root/tools/reference" --check

cmake --install "$build" --prefix "$scratch/prefix" >/dev/null
pages=$scratch/prefix/share/man
nm -Dj --defined-only "$build/libskua.so" | grep '^skua_[a-z]' >calls
while read -r call; do
    grep -qx "### $call" "$root/docs/reference.md" || fail "the reference lacks $call"
    page=$pages/man3/$call.3
    read -r request target <"$page"
    [[ $request != .so ]] || page=$pages/$target
    grep -qxF ".SS $call()" "$page" || fail "man $call does not describe it"
done <calls
! groff -man -ww -z -Tutf8 "$root"/docs/man/*.3 2>&1 | grep . || fail "groff warns of the above"

# Edits a copy of task.h with the sed script $1, and expects the check to say $2.
refuses() {
    sed "$1" "$root/include/skua/task.h" >copy/include/skua/task.h
    ! copy/tools/reference --check 2>said || fail "the check passed after $1"
    grep -q "$2" said || fail "after $1 the check said: $(<said)"
}
mkdir copy
cp -r "$root"/{docs,include,tools} copy
refuses 's/Lets other tasks run/Changed/' 'out of date.*skua_task\.3.*reference\.md'
refuses '/Lets other tasks run/d' 'skua_yield has no comment'
refuses 's|/\*\*< For later versions. \*/||' 'reserved\[2\] has no comment'
