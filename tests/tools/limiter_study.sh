#!/usr/bin/env bash
# Each of the study's experiments passes its own checks, and the study's verdicts follow its samples.
set -euo pipefail

program=$1/bench/limiters/skua_limiters
[[ -x $program ]] || exit 77 # only the release preset builds the benchmarks

PYTHONPATH=$(dirname "$0")/../../tools python3 - "$program" <<'END'
import sys
from comparison.limiters import runner, text
from comparison.limiters.study import *

for subject, setting, figure in ((WIDE_CHANNEL, ALONE, "bytes"), (ATOMIC, TASKS, "turn"), (LOCK, THREADS, "worst")):
    assert runner.run_point(sys.argv[1], subject, setting, 2)[figure] > 0
held = [runner.run_point(sys.argv[1], ATOMIC, ALONE._replace(max=limit), 1)["bytes"] for limit in (USUAL, HUGE)]
assert held[0] == held[1], held

study = Study("", "", 2, 3, {})
for point in ROUND:
    study.at(*point).update({figure: [10, 10, 10] for figure in UNITS})
grown = study.at(LOCK, TASKS._replace(max=HUGE))
grown["turn"] = [30, 10, 30]
assert "**Slower? No.**" in text.slower(study)
grown["turn"] = [30, 20, 30]
assert "**Slower? Only Skua lock (tasks), 3.00x.**" in text.slower(study)
assert "**Bigger? No.**" in text.bigger(study)
study.at(ATOMIC, ALONE._replace(max=HUGE))["bytes"] = [2e6] * 3
assert "**Bigger? Only Skua limiter.**" in text.bigger(study) and "2.00\N{NO-BREAK SPACE}MB" in text.bigger(study)
study.at(LOCK, TASKS._replace(contenders=CROWDS[2]))["fairness"] = [0.25] * 3
assert "is 0.25 on Skua's mutexes" in text.fairness(study)
END
