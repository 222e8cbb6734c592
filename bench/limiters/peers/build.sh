#!/bin/bash
# Usage: build.sh OUTDIR
# Builds go-limiters and tokio-limiters into OUTDIR, where bench/peers/build.sh has put the toolchains.
set -euo pipefail

out=$(realpath "${1:?usage: build.sh OUTDIR}")
cd "$(dirname "$0")"

GOCACHE=$out/go-cache GOTOOLCHAIN=local CGO_ENABLED=0 "$out/prefix/bin/go" build -buildvcs=false -o "$out/go-limiters" .

# Cargo writes a lock file beside the manifest, so it works on a copy.
mkdir -p "$out/limiters"
cp -p Cargo.toml main.rs "$out/limiters"
cargo build --quiet --release --offline --manifest-path "$out/limiters/Cargo.toml" --target-dir "$out/limiters/target" \
    --config 'source.crates-io.replace-with="debian"' \
    --config 'source.debian.directory="/usr/share/cargo/registry"'
cp "$out/limiters/target/release/tokio-limiters" "$out"
