"""The server study as Markdown, and as the rows of a data file."""

from ..catalog import SKUA, title
from ..ratios import LEVEL_FROM
from ..tables import bullets, outcome_text, paragraph, table
from .study import MIXES, PLAIN, UNITS, WHEN_READY, WORKERS, Study

# By mix and figure: its name on the page, the most that Skua's may be, and its unit.
TARGETS = {("block", "p99"): ("While 1% block, p99", 0.12, " ms"),
           ("compute", "p99"): ("While 1% compute, p99", 2, " ms"),
           ("compute", "long_work_slower"): ("Their slow-down", 10, "%")}
IDLE_TARGET = 500  # bytes, with skua_spawn_when_ready


def short(value: float) -> str:
    return f"{value:,.{0 if value >= 10 else 1 if value >= 1 else 2}f}"


def latency_table(study: Study) -> str:
    def entry(mix: str, server: str) -> str:
        if server not in study.samples[mix]:
            return ""
        has_long_work = "long_work_slower" in study.samples[mix][server]
        slower = f" ({round(study.figure(mix, server, 'long_work_slower')):+}%)" if has_long_work else ""
        return short(study.figure(mix, server, "p99")) + slower

    servers = list(dict.fromkeys(server for each in study.samples.values() for server in each))
    return table(["p99 wait in ms (long work slower by)", *map(title, servers)],
                 [[MIXES[mix].title, *(entry(mix, server) for server in servers)] for mix in study.samples])


def notes(study: Study) -> list[str]:
    def each(values: dict[str, float], unit: str) -> str:
        return ", ".join(f"{title(server)} {short(value)} {unit}" for server, value in values.items())

    def judged(what: str, value: float, most: float, unit: str) -> str:
        return f"{what} at most {most:g}{unit}: {outcome_text('met' if value <= most else 'missed')}"

    found = []
    if "light" in study.samples:
        cpu = {server: study.figure("light", server, "cpu_per_request") for server in study.samples["light"]}
        found.append(f"**CPU for each request**, with nothing else to do: {each(cpu, 'µs')}.")
    if study.idle_bytes:
        found.append(f"**Memory for each of {study.idle_connections:,} idle connections**: "
                     f"{each(study.idle_bytes, 'bytes')}.")
    targets = [judged(what, study.figure(mix, SKUA, figure), most, unit)
               for (mix, figure), (what, most, unit) in TARGETS.items() if mix in study.samples]
    if (idle := study.idle_bytes.get(WHEN_READY)) is not None:
        targets.append(judged("An idle connection with no task", idle, IDLE_TARGET, " bytes"))
    if targets:
        found.append(f"**Targets.** {'. '.join(targets)}.")
    return found


def section(study: Study) -> str:
    versions = "; ".join(f"{title(name)} {version.partition(',')[0]}" for name, version in study.versions.items())
    return "\n\n".join(filter(None, [
        latency_table(study), bullets(notes(study)),
        paragraph(f"Medians of {study.runs} runs of {study.seconds:g} s with {WORKERS} workers. {study.machine}, "
                  f"{study.date}. {versions}.")]))


def losses(study: Study) -> list[str]:
    """Against the peers whose handlers, like Skua's, announce nothing. What the section shows is only named."""
    def is_behind(values: dict[str, float]) -> bool:
        return min(values[server] for server in PLAIN) < LEVEL_FROM * values[SKUA]

    def figures(mix: str, name: str) -> dict[str, float]:
        return {server: study.figure(mix, server, name) for server in PLAIN}

    def against(values: dict[str, float]) -> str:
        best = min(PLAIN, key=values.__getitem__)
        return f"{values[SKUA]:.3g} ms, against {values[best]:.3g} for {title(best)}"

    named = [f'p99 in "{mix.title}"' for name, mix in MIXES.items() if is_behind(figures(name, "p99"))]
    slowed = [{server: 100 + percent for server, percent in figures(name, "long_work_slower").items()}
              for name in MIXES if "long_work_slower" in study.samples[name][SKUA]]
    if count := sum(map(is_behind, slowed)):
        named.append(f"the long work's time in {count} of {len(slowed)} mixes")
    if is_behind(figures("light", "cpu_per_request")):
        named.append("CPU for each request under a light load")
    sentences = [f"{'; '.join(named)}."] if named else []
    sentences += [f'The {what} wait in "{mix.title}" is {against(figures(name, figure))}.'
                  for figure, what in (("p50", "median"), ("worst", "worst")) for name, mix in MIXES.items()
                  if is_behind(figures(name, figure))]
    found = [f"**Servers**, with no slow handler announced: {' '.join(sentences)}"] if sentences else []
    if is_behind(study.idle_bytes):
        found.append("**An idle connection that keeps its task** holds a page of stack, and its page tables. "
                     "`skua_spawn_when_ready` avoids that.")
    return found


def medians(study: Study) -> list[list[str]]:
    return [["mix", "server", "figure", "unit", "value"],
            *([mix, title(server), figure, UNITS[figure], f"{study.figure(mix, server, figure):.5g}"]
              for mix, servers in study.samples.items() for server, figures in servers.items() for figure in figures),
            *(["idle", title(server), "memory_per_connection", "bytes", f"{held:.0f}"]
              for server, held in study.idle_bytes.items())]
