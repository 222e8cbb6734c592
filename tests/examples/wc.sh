#!/usr/bin/env bash
# Checks examples/wc against coreutils on generated trees.
set -euo pipefail
export LC_ALL=C

scratch=$(mktemp -d)
trap 'chmod -R u+rwx "$scratch"; rm -rf "$scratch"' EXIT
cp "$1/examples/wc" "$scratch/wc" # where an unprivileged user can run it
chmod 755 "$scratch"
cd "$scratch"

fail() { echo "FAILED: $*" >&2 && exit 1; }
same() { [[ $2 == "$3" ]] || fail "$1: got"$'\n'"$2"$'\n'"instead of"$'\n'"$3"; }
totals() { printf 'files %d\nlines %d\nwords %d\nbytes %d' "$@"; }

# coreutils has its own idea of a word in binary text, so every byte but white space is made a letter first.
expected() {
    local files lines words bytes
    files=$(find -H "$1" -type f -printf x | wc -c)
    read -r lines bytes < <(find -H "$1" -type f -exec cat {} + | wc -lc)
    words=$(find -H "$1" -type f -exec sed -s "\$G" {} + | tr -c ' \t\n\v\f\r' x | wc -w)
    totals "$files" "$lines" "$words" "$bytes"
}

# Passes if wc, given the other arguments, exits with $1 and prints $2 on stderr.
refuses() {
    local status=0
    "${@:3}" >out 2>err || status=$?
    same "the status of ${*:3}" "$status" "$1"
    grep -qF -- "$2" err || fail "${*:3} printed: $(<err)"
}

python3 - <<'PYTHON'
import os, random
random.seed(1)
def write(path, data):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)
for size in (0, 1, 239, 240, 241, 61439, 61440, 61441, 983039, 983040, 983041, 3000000):
    write(f"tree/binary/{size}", random.randbytes(size))
for shift in range(3):  # whatever the size of a part, its edge falls inside a word, before one and after one
    write(f"tree/edges/{shift}", b" " * shift + b"ab " * 700000)
write("tree/one word", b"x" * 2500000)
write("tree/-only\nlines", b"\n" * 70000)
write("tree/spaces", b"a\tb\nc\vd\fe\rf g\x85h\xa0i\x00j\x08k\x0el")
for i in range(1500):
    write(f"tree/wide/{i}", b"%d a\n" % i)
for i in range(200):
    write(f"tree/bushy/{i % 20}/{i}/file", b"no newline")
os.mkdir("tree/empty")
os.mkfifo("tree/fifo")
os.symlink("..", "tree/bushy/loop")
os.symlink("spaces", "tree/link")
os.symlink("nowhere", "tree/dangling")
os.symlink("tree", "link")
for _ in range(700):  # far past PATH_MAX, with a sibling pending at each level
    os.mkdir("deep-directory")
    os.chdir("deep-directory")
    write("sibling/file", b"two words\n")
PYTHON

tree=$(expected tree)
for workers in 1 2 16; do
    output=$(ulimit -n 32 && SKUA_WORKERS=$workers ./wc tree)
    same "a tree on $workers workers" "$output" "$tree"
    output=$(ulimit -n 32 && SKUA_WORKERS=$workers ./wc deep-directory)
    same "a deep tree on $workers workers" "$output" "$(totals 700 700 1400 7000)"
done

for path in link tree/empty tree/spaces tree/binary/3000000 /proc/version /sys/devices/system/cpu/possible; do
    [[ $path != /* || -e $path ]] || continue
    output=$(./wc "$path")
    same "$path" "$output" "$(expected "$path")"
done

output=$(SKUA_WORKERS=3 ./wc --speed-up tree/bushy)
[[ $output == "$(expected tree/bushy)"$'\n'"speed-up "[0-9]*"ms on 3)" ]] || fail "--speed-up printed: $output"

refuses 2 "wc: missing: No such file or directory" ./wc missing
refuses 2 "wc: tree/fifo: Not a directory" ./wc tree/fifo
refuses 2 "usage" ./wc
refuses 2 "wc: cannot write" sh -c './wc tree/empty >/dev/full'

mkdir -p partly/shut
echo "one two" | tee partly/open partly/shut/file >partly/$'se\ecret'
chmod -R a+rX partly wc
chmod 0 partly/shut partly/$'se\ecret'
unprivileged=()
[[ $EUID -ne 0 ]] || unprivileged=(setpriv --reuid 65534 --regid 65534 --clear-groups)
refuses 1 "wc: partly/se?cret: Permission denied" "${unprivileged[@]}" ./wc partly
grep -qF "wc: partly/shut: Permission denied" err || fail "the unreadable directory was not named"
same "the readable rest" "$(<out)" "$(totals 1 1 2 8)"
