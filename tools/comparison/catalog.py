"""The workloads, who runs each, and the targets."""

from dataclasses import dataclass

NAMES = {"skua": "Skua", "go": "Go", "tokio": "Tokio", "rayon": "Rayon", "tbb": "oneTBB", "libuv": "libuv",
         "openmp": "OpenMP"}

# A contender is written PROGRAM, or PROGRAM:VARIANT where the program knows the work under another name.
SKUA = "skua"


@dataclass(frozen=True)
class Target:
    """The best of `against` divided by Skua's figure should reach `ratio`. Lower figures are better."""

    figure: str
    against: tuple[str, ...]
    ratio: float | None = None  # None: only reported, unless there is a ceiling
    ratio_alone: float | None = None  # replaces `ratio` at one worker
    ceiling: float | None = None  # a bound on Skua's own figure

    def wanted(self, workers: int) -> float | None:
        return self.ratio_alone if workers == 1 and self.ratio_alone else self.ratio


@dataclass(frozen=True)
class Workload:
    name: str
    targets: tuple[Target, ...]
    others: tuple[str, ...] = ()  # peers that no target names
    variants: tuple[str, ...] = ()  # other ways to write it with Skua
    whole_program: bool = False

    def contenders(self, all_peers: bool) -> list[str]:
        named = [peer for target in self.targets for peer in target.against]
        return list(dict.fromkeys([SKUA, *self.variants, *named, *(self.others if all_peers else ())]))


def simple(name: str, against: tuple[str, ...], ratio: float, others: tuple[str, ...] = (),
           variants: tuple[str, ...] = ()) -> Workload:
    return Workload(name, (Target(name, against, ratio),), others, variants)


def program(name: str, rust_peer: str, over_go: float | None = None) -> Workload:
    level = Target(name, ("go", rust_peer), 1)
    return Workload(name, (level, Target(name, ("go",), over_go)) if over_go else (level,), whole_program=True)


GO = ("go",)
WAITING = ("go", "tokio")
FORKING = ("rayon", "tbb")
NOT_FORKING = (*WAITING, "openmp")
WAKING = ("tokio", "rayon")

WORKLOADS = {workload.name: workload for workload in (
    simple("spawn", WAITING + FORKING, 4, ("openmp",)),
    simple("submit", WAITING + FORKING, 4, ("libuv",)),
    simple("fib", FORKING, 2, NOT_FORKING, ("skua:fib_fork",)),
    simple("tree", FORKING, 2, NOT_FORKING, ("skua:tree_split",)),
    simple("skynet", FORKING, 2, NOT_FORKING, ("skua:skynet_split",)),
    simple("nqueens", FORKING, 1, NOT_FORKING),
    simple("join_forward", ("skua:join_reverse",), 1 / 1.5),
    simple("yield", WAITING, 3),
    simple("future", WAITING, 3),
    simple("request", GO, 2),
    simple("pingpong", WAITING, 3),
    simple("timed_wait", GO, 2),
    Workload("pipeline", (Target("pipeline", WAITING, 1.7, ratio_alone=1),)),
    simple("chan", WAITING, 2),
    Workload("mutex", (Target("mutex", WAITING, 3, ratio_alone=1),), ("tokio:mutex_std",)),
    simple("limiter", (*WAITING, "go:limiter_lock"), 3),
    simple("limited", (*WAITING, "go:limited_lock"), 5),
    simple("mutex_held", GO, 1),
    simple("mutex_work", GO, 1),
    simple("rwlock", GO, 1),
    simple("cond", GO, 1),
    simple("chan_large", GO, 1),
    simple("select_busy", GO, 1),
    simple("select_idle", GO, 1),
    simple("timer", ("go", "libuv"), 4, ("tokio",)),
    Workload("sleep", (Target("sleep_p50", GO, 2), Target("sleep_p99", GO, 2), Target("sleep_cpu", GO)), ("tokio",)),
    Workload("wake", (Target("wake_p50", WAKING, 1), Target("wake_p99", WAKING), Target("wake_cpu", WAKING, 1)),
             ("go", "tbb")),
    Workload("park", (Target("park", GO, 1), Target("park_bytes", GO, ceiling=5000)), ("tokio",)),
    simple("blocking", GO, 1, ("tokio",)),
    Workload("http", (Target("http_cpu", (*WAITING, "libuv"), 1.1),)),
    program("sort", "rayon"),
    program("matmul", "rayon"),
    program("stencil", "rayon"),
    program("stages", "tokio"),
    program("broadcast", "tokio", over_go=2),
    program("fanout", "tokio", over_go=2),
    program("sieve", "tokio", over_go=2),
    program("service", "tokio", over_go=2),
    program("cache", "tokio"),
)}

# The figures that README.md repeats.
HEADLINES = {"spawn": "Spawn a task", "submit": "Submit from a plain thread", "fib": "Fork and join",
             "future": "Start a future and get it", "pingpong": "Channel round trip", "chan": "Buffered channel",
             "mutex": "A mutex that 64 tasks share", "limiter": "A limiter that 1,000 tasks share",
             "timer": "Arm and cancel a timer", "http_cpu": "HTTP request, in CPU time"}


def find(name: str) -> Workload | None:
    """The workload of that name, or the one that runs it as a variant."""
    for workload in WORKLOADS.values():
        if name == workload.name or f"{SKUA}:{name}" in workload.contenders(all_peers=False):
            return workload
    return None


def title(contender: str) -> str:
    name, _, variant = contender.partition(":")
    return NAMES.get(name, name.replace(SKUA, "Skua", 1)) + (f" ({variant})" if variant else "")
