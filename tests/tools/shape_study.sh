#!/usr/bin/env bash
# Every shape passes its own checks and has a twin in Go, and the study's verdicts follow its samples.
set -euo pipefail

root=$(dirname "$0")/../..
program=$1/bench/shapes/skua_shapes
[[ -x $program ]] || exit 77 # only the release preset builds the benchmarks

diff <(WORKERS=2 MILLISECONDS=1 "$program" | cut -d' ' -f1 | sort) \
    <(sed -n 's/.*{name: "\([^"]*\)".*/\1/p' "$root"/bench/shapes/peers/*.go | sort)

PYTHONPATH=$root/tools python3 - <<'END'
from comparison.results import Cell
from comparison.shapes import text
from comparison.shapes.study import CONTROL, Study


def study(**go):
    go[CONTROL] = 1
    samples = {"skua": {shape: [100] for shape in go}, "go": {shape: [time] for shape, time in go.items()}}
    return Study("", True, [Cell("shapes", 1, None, "", {}, dict.fromkeys(go, "ns"), samples)])


mean, least = text.summary(study(a=90, b=1000))
assert "**3.00x**, over 2 shapes" in mean and mean.endswith(": met.") and least.endswith(": met.")
assert all(line.endswith("**missed**.") for line in text.summary(study(a=89, b=400)))
assert text.losses(study(a=89, b=400)) == ["**Go's shapes under 0.9x**, at the worst count: `a` 0.89x."]
END
