#!/bin/bash
# Usage: build-study.sh OUTDIR STUDY
# Builds go-STUDY, and tokio-STUDY if the study has one, from bench/STUDY/peers into OUTDIR, where build.sh has put the
# toolchains.
set -euo pipefail

out=$(realpath "${1:?usage: build-study.sh OUTDIR STUDY}")
study=${2:?usage: build-study.sh OUTDIR STUDY}
cd "$(dirname "$0")/../$study/peers"

GOCACHE=$out/go-cache GOTOOLCHAIN=local CGO_ENABLED=0 "$out/prefix/bin/go" build -buildvcs=false -o "$out/go-$study" .
[[ -f Cargo.toml ]] || exit 0

# Cargo writes a lock file beside the manifest, so it works on a copy.
mkdir -p "$out/$study"
cp -p Cargo.toml main.rs "$out/$study"
cargo build --quiet --release --offline --manifest-path "$out/$study/Cargo.toml" --target-dir "$out/$study/target" \
    --config 'source.crates-io.replace-with="debian"' \
    --config 'source.debian.directory="/usr/share/cargo/registry"'
cp "$out/$study/target/release/tokio-$study" "$out"
