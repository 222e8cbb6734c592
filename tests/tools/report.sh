#!/usr/bin/env bash
# The page's ratios, verdicts and losses follow the method that it states, on made-up samples.
set -euo pipefail

PYTHONPATH=$(dirname "$0")/../../tools python3 - <<'END'
from comparison import ratios, readme, text
from comparison.network import text as network_text
from comparison.network.study import JOBS, Study as NetworkStudy
from comparison.results import Cell
from comparison.servers import text as server_text
from comparison.servers.study import MIXES, UNITS, WHEN_READY, Study


def cell(workload, workers, **times):
    samples = {name.replace("_", "-"): {workload: [time], "cpu": [1]} for name, time in times.items()}
    return Cell(workload, workers, None, "", {}, {workload: "ns", "cpu": "ms"}, samples)


def outcome(workload, go):
    return ratios.verdicts(cell(workload, 1, skua=1000, go=go))[0].outcome


assert [outcome("yield", go) for go in (3000, 2999, 1051, 1050, 950, 949)] == [
    "met", "missed", "missed", "level", "level", "missed"]
assert [outcome("mutex", go) for go in (1000, 950, 949)] == ["met", "level", "missed"]
assert [ratios.shown(ratio) for ratio in (2.999, 3, 1.15)] == ["2.99x", "3.00x", "1.15x"]

# The peers slow down on two workers, and Skua speeds up.
cells = [cell("yield", 1, skua=20, go=90, tokio=70, tokio_current=50), cell("yield", 2, skua=10, go=900, tokio=700)]
headline = ratios.headlines(cells)["yield"]
assert (headline.ratio, headline.peer.contender) == (5, "tokio-current")
assert text.ratio_table([headline], cells).endswith(
    "| 10.0 ns | Tokio current-thread 50.0 ns | **5.00x** | 1.00x | 3x: **missed** (2.50x) |")

# A loss at one count is listed, even if the headline is a win.
cells = [cell("cond", 1, skua=10, go=20), cell("cond", 2, skua=40, go=30), cell("request", 1, skua=100, go=95)]
assert text.loss_list(cells, {}) == text.loss_list(cells, ratios.headlines(cells)) == (
    "- **`cond`** is 0.75x Go at 2 workers.")

# A loss that a table shows is only named.
cells = [cell("mutex", 1, skua=10, go=8)]
assert text.loss_list(cells, ratios.headlines(cells)) == "- **In the tables above:** `mutex`."

study = Study("", "", 3, 1, {}, idle_bytes={"skua": 1, "go": 1, "tokio": 1})
study.samples = {name: {server: {figure: [1, 2, 9] for figure in UNITS} for server in mix.servers}
                 for name, mix in MIXES.items()}
assert "| 2.0 (+2%) |" in server_text.latency_table(study) and not server_text.losses(study)
assert "p99 at most 2 ms: met" in server_text.notes(study)[-1]
study.samples["compute"]["skua"]["p99"] = [2.2] * 3
assert "p99 at most 2 ms: **missed**" in server_text.notes(study)[-1]
assert [f'p99 in "{MIXES["compute"].title}"' in loss for loss in server_text.losses(study)] == [True]
for held, verdict in ((500, "met"), (501, "**missed**")):
    study.idle_bytes[WHEN_READY] = held
    assert f"at most 500 bytes: {verdict}." in server_text.notes(study)[-1]

# Only the plain form of Skua's server is judged, and a loss counts against a peer that no target names.
def loaded(name, **cpu):
    samples = {server.replace("_", "-").replace("jobs", JOBS): {"cpu": [each]} for server, each in cpu.items()}
    return Cell(name, 1, None, "", {}, {"cpu": "us"}, samples)


network = NetworkStudy("", [loaded("rpc", skua=2, jobs=1, go=9, tokio=5, tokio_current=3),
                            loaded("proxy", skua=10, nginx=10, go=5)])
page = network_text.section(network)
assert "| 2x | 2.00 µs, 1.50x Tokio current-thread: **missed** |" in page
assert "| level | 10.0 µs, 1.00x nginx: met |" in page
assert network_text.losses(network) == ["**At full load:** `examples/proxy` CPU is 0.50x Go at 1 worker."]

# README.md takes each side's best at any count, leaves out the variants, and names each part's machine if they differ.
records = [{"workload": "rpc", "figure": "cpu", "unit": "us", "program": program, "median": median}
           for program, median in (("Skua", "4"), ("Skua", "2"), ("Skua (jobs)", "1"), ("Go", "9"),
                                   ("Tokio current-thread", "3"))]
rpc = next(source for source in readme.SOURCES.values() if source.workload == "rpc")
row = readme.Row("rpc", readme.best(records, rpc, (rpc.own,)), readme.best(records, rpc, rpc.peers))
assert readme.ratio_table([row]).endswith("| rpc | 2.00 µs | Tokio current-thread, 3.00 µs | **1.50x** |")
machines = dict.fromkeys(readme.PARTS, "A")
assert readme.machines(machines) == "A" and "B (network)" in readme.machines(machines | {"network": "B"})
END
