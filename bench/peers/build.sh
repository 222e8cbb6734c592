#!/bin/bash
# Usage: build.sh OUTDIR
# Builds every peer into OUTDIR, and lists their versions in OUTDIR/versions. Go and oneTBB come from conda-forge,
# into OUTDIR/prefix; libuv, FFTW and the Rust crates come from Debian. Needs micromamba, and Rust 1.66 or later.
set -euo pipefail

out=$(realpath -m "${1:?usage: build.sh OUTDIR}")
prefix=$out/prefix
cd "$(dirname "$0")"
mkdir -p "$out"

# need COMMAND WHAT_IT_IS
need() {
    command -v "$1" >/dev/null && return
    echo "The peers need $1 ($2), which this script cannot install." >&2
    exit 1
}

need cargo "Rust 1.66 or later: https://rustup.rs"
if [ ! -x "$prefix/bin/go" ]; then
    need micromamba "https://mamba.readthedocs.io"
    micromamba create -y -q -p "$prefix" -c conda-forge go-nocgo tbb-devel
fi
../../tools/install-packages peers

# build NAME SOURCE...: runs build_NAME unless it has already built these very sources.
build() {
    local name=$1 digest
    shift
    digest=$(find "$@" build.sh -type f -print0 | sort -z | xargs -0 sha256sum)
    [ "$digest" = "$(cat "$out/$name.digest" 2>/dev/null)" ] && return
    echo "Building the $name peers" >&2
    "build_$name"
    echo "$digest" >"$out/$name.digest"
}

build_go() {
    GOCACHE=$out/go-cache GOTOOLCHAIN=local CGO_ENABLED=0 "$prefix/bin/go" build -C go -buildvcs=false -o "$out/go" .
}

# Cargo writes a lock file beside the manifest, so it works on a copy.
build_rust() {
    rm -rf "$out/rust/src"
    cp -r rust "$out"
    cargo build --quiet --release --offline --manifest-path "$out/rust/Cargo.toml" --target-dir "$out/rust/target" \
        --config 'source.crates-io.replace-with="debian"' \
        --config 'source.debian.directory="/usr/share/cargo/registry"'
    cp "$out"/rust/target/release/{tokio,rayon} "$out"
    ln -sf tokio "$out/tokio-current"
}

build_c() {
    local flags=(-O3 -DNDEBUG -D_GNU_SOURCE -Wall -Wextra -pthread -I..)
    local common=("$out/measure.o" "$out/protocol.o" "-Wl,--no-as-needed" -ljemalloc)
    gcc "${flags[@]}" -c -o "$out/measure.o" ../common/measure.c
    gcc "${flags[@]}" -c -o "$out/protocol.o" ../common/protocol.c
    gcc "${flags[@]}" -c -o "$out/loops.o" ../common/loops.c
    gcc "${flags[@]}" -o "$out/epoll" epoll.c "${common[@]}"
    gcc "${flags[@]}" -o "$out/libuv" libuv.c "${common[@]}" -luv
    local openmp=(openmp.c ../common/transforms.c "$out/loops.o" "${common[@]}" -fopenmp)
    gcc "${flags[@]}" -o "$out/openmp" "${openmp[@]}" -lfftw3_omp -lfftw3 -lm
    gcc "${flags[@]}" -o "$out/fftw" "${openmp[@]}" -lfftw3_threads -lfftw3 -lm
    g++ "${flags[@]}" -o "$out/tbb" tbb.cpp "$out/loops.o" "${common[@]}" -std=c++20 \
        -isystem "$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -ltbb
}

crate_version() { sed -n "/^name = \"$1\"/{n;s/.*\"\(.*\)\"/\1/p}" "$out/rust/Cargo.lock"; }

build go go
build rust rust
build c ./*.c ./*pp ../common

rustc=$(rustc --version | cut -d' ' -f1,2)
cat >"$out/versions" <<END
go $("$prefix/bin/go" version | cut -d' ' -f3 | sed 's/^go//')
tokio $(crate_version tokio), async-channel $(crate_version async-channel), $rustc
tokio-current $(crate_version tokio)
rayon $(crate_version rayon), $rustc
tbb $(basename "$prefix"/conda-meta/tbb-devel-*.json | cut -d- -f3)
libuv $(pkg-config --modversion libuv)
epoll gcc $(gcc -dumpfullversion)
openmp libgomp of gcc $(gcc -dumpfullversion)
fftw $(pkg-config --modversion fftw3)
END
