"""The workloads, who runs each, and the targets."""

from dataclasses import dataclass

NAMES = {"skua": "Skua", "go": "Go", "tokio": "Tokio", "tokio-current": "Tokio current-thread", "rayon": "Rayon",
         "tbb": "oneTBB", "libuv": "libuv", "openmp": "OpenMP", "epoll": "bare epoll", "redis": "Redis",
         "nginx": "nginx", "fftw": "FFTW threads"}

# A contender is written PROGRAM, or PROGRAM:VARIANT where the program knows the work under another name.
SKUA = "skua"
LEVEL = 1.0  # the target of being level with a peer
AHEAD = 1.05  # the target of being better than level


def at(workers: int, contenders: tuple[str, ...]) -> list[str]:
    """Tokio's current-thread runtime counts as Tokio at one worker."""
    current = [name.replace("tokio", "tokio-current") for name in contenders if name.partition(":")[0] == "tokio"]
    return [*contenders, *(current if workers == 1 else ())]


@dataclass(frozen=True)
class Target:
    """At each worker count, the best of `against` divided by Skua's figure should reach `ratio`."""

    against: tuple[str, ...]
    ratio: float


@dataclass(frozen=True)
class Workload:
    name: str
    peers: tuple[str, ...]
    targets: tuple[Target, ...] = ()
    others: tuple[str, ...] = ()  # peers that run only on request
    variants: tuple[str, ...] = ()  # other ways to write it with Skua
    figures: tuple[str, ...] = ()  # lower is better; default: one, named as the workload is
    untargeted: tuple[str, ...] = ()  # the figures to which the targets do not apply
    whole_program: bool = False
    parallel_loop: bool = False

    @property
    def compared(self) -> tuple[str, ...]:
        return self.figures or (self.name,)

    def targets_of(self, figure: str) -> tuple[Target, ...]:
        return () if figure in self.untargeted else self.targets

    def contenders(self, workers: int, all_peers: bool) -> list[str]:
        named = (*self.peers, *(peer for target in self.targets for peer in target.against))
        return list(dict.fromkeys([SKUA, *self.variants, *at(workers, named + (self.others if all_peers else ()))]))


GO, TOKIO, RAYON = ("go",), ("tokio",), ("rayon",)
WAITING = (*GO, *TOKIO)
FORKING = (*RAYON, "tbb")
NOT_FORKING = (*WAITING, "openmp")
LOOP_SIZES = {"1k": 1000, "30k": 30_000, "1m": 1_000_000}  # floats
PAUSED, FROM_MAIN = "_paused", "_main"
EVEN_LOOPS = [f"loop_{size}{pauses}" for pauses in ("", PAUSED) for size in LOOP_SIZES]


def ahead(name: str, peers: tuple[str, ...], ratio: float, others: tuple[str, ...] = ()) -> Workload:
    return Workload(name, peers, (Target(peers, ratio),), others)


def recursion(name: str, *variants: str) -> Workload:
    return Workload(name, FORKING, (Target(RAYON, 2.5),), NOT_FORKING, tuple(f"{SKUA}:{each}" for each in variants))


def mostly_computes(name: str, peers: tuple[str, ...]) -> Workload:
    return Workload(name, peers, whole_program=True)


def mostly_schedules(name: str) -> Workload:
    return Workload(name, WAITING, (Target(GO, 3), Target(TOKIO, 1.5)), whole_program=True)


def even_loop(name: str) -> Workload:
    peers = ("openmp", "tbb", f"tbb:{name.removesuffix(FROM_MAIN)}_static")
    return Workload(name, peers, (Target(peers, LEVEL),), parallel_loop=True)


def uneven_loop(name: str) -> Workload:
    return Workload(name, ("openmp",), (Target(("openmp",), LEVEL),), ("tbb",), parallel_loop=True)


def transforms(name: str, ratio: float) -> Workload:
    peers = ("fftw", "openmp")
    return Workload(name, peers, (Target(peers, ratio),), parallel_loop=True)


WORKLOADS = {workload.name: workload for workload in (
    ahead("spawn", WAITING + FORKING, 4, ("openmp",)),
    ahead("submit", WAITING + FORKING, 4, ("libuv",)),
    recursion("fib", "fib_fork"),
    Workload("fib_typed", FORKING, (Target(RAYON, 5),), NOT_FORKING),
    recursion("tree", "tree_split", "tree_fork"),
    recursion("skynet", "skynet_split", "skynet_fork"),
    Workload("nqueens", FORKING, others=NOT_FORKING),
    Workload("join_forward", (), variants=("skua:join_reverse",)),
    ahead("yield", WAITING, 3),
    ahead("future", WAITING, 4),
    Workload("request", GO),
    ahead("pingpong", WAITING, 3),
    Workload("timed_wait", GO),
    Workload("pipeline", WAITING),
    ahead("chan", WAITING, 1.5),
    ahead("chan_batch", WAITING, 5, ("go:chan_arrays",)),
    Workload("mutex", WAITING, (Target(GO, LEVEL),), ("tokio:mutex_std",)),
    ahead("limiter", (*WAITING, "go:limiter_lock"), 3),
    ahead("limited", (*WAITING, "go:limited_lock"), 4),
    Workload("mutex_held", GO),
    Workload("mutex_work", GO),
    ahead("rwlock", GO, LEVEL),
    Workload("cond", GO),
    Workload("chan_large", GO),
    Workload("select_busy", GO),
    Workload("select_idle", GO),
    ahead("timer", WAITING, 3, ("libuv",)),
    Workload("sleep", GO, (Target(GO, 8),), TOKIO, figures=("sleep_p50", "sleep_p99", "sleep_cpu"),
             untargeted=("sleep_cpu",)),
    Workload("wake", TOKIO + RAYON, others=("go", "tbb"), figures=("wake_p50", "wake_p99", "wake_cpu")),
    Workload("park", GO, others=TOKIO, figures=("park", "park_bytes")),
    Workload("blocking", GO, others=TOKIO),
    Workload("http", (*WAITING, "libuv"), (Target(("epoll",), 1 / 1.03),), figures=("http_cpu",)),
    *(even_loop(name + caller) for caller in ("", FROM_MAIN) for name in EVEN_LOOPS),
    uneven_loop("loop_triangle"),
    uneven_loop("loop_spikes"),
    uneven_loop("loop_front"),
    transforms("fftw", LEVEL),
    transforms("fftw_nested", AHEAD),
    mostly_computes("sort", GO + RAYON),
    mostly_computes("matmul", GO + RAYON),
    mostly_computes("stencil", GO + RAYON),
    mostly_computes("stages", WAITING),
    mostly_schedules("broadcast"),
    mostly_schedules("fanout"),
    mostly_schedules("sieve"),
    mostly_schedules("service"),
    mostly_computes("cache", WAITING),
    mostly_schedules("crawler"),
    mostly_schedules("build"),
    mostly_schedules("bank"),
    mostly_schedules("connections"),
)}

# The peers' names for workloads that only Skua writes in a second way.
PEER_NAMES = {"fib_typed": "fib", "chan_batch": "chan", **{name + FROM_MAIN: name for name in EVEN_LOOPS}}

# Why Skua is behind, for the figures where that follows from its design.
REASONS = {
    "park_bytes": "A C stack cannot move, so it cannot start smaller than a page. Go's starts at 2 KiB.",
    "park": "The kernel installs a guard and faults in a page for each new stack. A reused stack costs neither.",
    "sleep_cpu": "Skua wakes more often to be on time, where Go wakes every millisecond and is that much later.",
}


def find(name: str) -> Workload | None:
    """The workload of that name, or the one that runs it as a variant."""
    for workload in WORKLOADS.values():
        if name == workload.name or f"{SKUA}:{name}" in workload.variants:
            return workload
    return None


def title(contender: str) -> str:
    name, _, variant = contender.partition(":")
    return NAMES.get(name, name.replace(SKUA, "Skua", 1)) + (f" ({variant})" if variant else "")
