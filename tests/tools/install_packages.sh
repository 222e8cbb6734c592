#!/usr/bin/env bash
# Runs a copy of tools/install-packages against stand-ins for dpkg-query, apt-get and sudo.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$(dirname "$0")/../../tools/install-packages" "$scratch"
cd "$scratch"
mkdir bin packages
for tool in bash dirname env grep realpath sed sort; do ln -s "$(command -v $tool)" bin; done

stand_in() { printf '#!/bin/sh\n%s\n' "$2" >"bin/$1" && chmod +x "bin/$1"; }
try() { PATH=$scratch/bin ./install-packages "$@" 2>said; }
fail() { echo "FAILED: $*" >&2 && cat said >&2 && exit 1; }

printf '%s\n' '# a comment' g++ 'new | old # either' >packages/present.txt
printf '%s\n' g++ removed 'this | that' >packages/absent.txt

try present absent || fail "a system without apt was refused"
grep -qx ' *this | that' said || fail "without apt, the packages were not named"

stand_in dpkg-query 'printf "%s\n" "installed g++" "installed old" "config-files removed" "installed this-too"'
stand_in sudo 'exec "$@"'
stand_in apt-get "echo \"\$*\" >>'$scratch/calls'"
try present
[[ ! -e calls ]] || fail "apt ran although nothing was missing"
try present absent
grep -qE 'satisfy( --[a-z-]+)* removed this \| that$' calls || fail "apt was called as: $(<calls)"

stand_in apt-get 'exit 100'
! try absent || fail "a failed installation passed"
grep -qx ' *removed' said || fail "what could not be installed was not named"
! try unknown || fail "an unknown group passed"
