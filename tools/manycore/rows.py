"""The model's workloads and their targets."""

from typing import Literal, NamedTuple

Figure = Literal["speed-up", "lateness", "CPU"]

MOST_MEMBARRIERS = 1000  # a second, in every run
TOLERANCE = 1 / 3  # of a bound, while a cost is doubled


class Target(NamedTuple):
    """The row's figure at `workers`, as a multiple of that at `base`: a least speed-up, or a most of anything else."""
    figure: Figure
    workers: int
    bound: float
    base: int = 1


class Row(NamedTuple):
    description: str
    targets: tuple[Target, ...] = ()
    warm_up_ms: int = 5
    window_ms: int = 20  # at 16 workers or more; longer at fewer
    needs_clients: bool = False
    pools: int = 1


UNEVEN_LOOP_TARGETS = (Target("speed-up", 64, 35), Target("speed-up", 2, 1.9))

ROWS = {
    "loop5": Row("one task repeats a `parallel_for` of 64 pieces of 5 µs", (Target("speed-up", 64, 20),)),
    "loop50": Row("the same with pieces of 50 µs", (Target("speed-up", 64, 40),), window_ms=40),
    "front": Row("one task repeats a `parallel_for` with no grain, of 64,000 iterations and 13 ms, all in the first 1%",
                 UNEVEN_LOOP_TARGETS),
    "triangle": Row("the same with costs that rise evenly from 0", UNEVEN_LOOP_TARGETS),
    "spikes": Row("the same with all the cost in a random 1% of the iterations", UNEVEN_LOOP_TARGETS),
    "groups": Row("2 clients a worker each repeat: a group with a timeout, four 200 ns tasks, wait, destroy",
                  (Target("speed-up", 64, 50),)),
    "pools": Row("8 clients a worker each ask a second pool of the same size for 2 µs of work, and wait for the reply",
                 (Target("speed-up", 48, 30),), warm_up_ms=10, pools=2),
    "echo": Row("an echo server, 16 connections a worker, 5 µs of system calls a request",
                (Target("speed-up", 64, 50),), needs_clients=True),
    "connect": Row("the same with a connection for each request, and a listener for each worker",
                   (Target("speed-up", 64, 40),), needs_clients=True),
    "pairs": Row("2 pairs of tasks a worker each pass a message to and fro, with 1 µs of work on each side",
                 (Target("speed-up", 64, 60), Target("speed-up", 128, 110))),
    "batches": Row("2 tasks a worker each repeat: spawn 64 tasks of 1 µs, and wait for them",
                   (Target("speed-up", 64, 60), Target("speed-up", 128, 110))),
    "sleepers": Row("100 tasks a worker each sleep for 1 to 10 ms, again and again; the latency is their lateness",
                    (Target("lateness", 64, 1.5),), warm_up_ms=30, window_ms=80),
    "light": Row("an echo server under Poisson arrivals that need two cores: 100,000 requests of 20 µs a second",
                 (Target("CPU", 64, 1.5, base=4),), window_ms=100, needs_clients=True),
    "echo-open": Row("the echo server under Poisson arrivals of 50,000 requests a second for each worker",
                     needs_clients=True),
    # Its `membarrier` calls come in bursts, and the window must include the pause that follows one.
    "tree": Row("one task repeats a recursion of `skua_invoke` with 131,072 leaves of 200 ns", window_ms=100),
    "spawn": Row("one task repeats: spawn 10,000 tasks of 1 µs, and wait for them"),
    "replies": Row("a client for every 4 workers repeats: make a channel, spawn four 2 µs tasks that reply on it, "
                   "receive, destroy"),
}

# The rows of the table in BENCHMARKS.md. Every row that has a target is in one.
SUMMARY = {
    "A `parallel_for` of 64 pieces of 5 µs; of 50 µs": ("loop5", "loop50"),
    "Uneven loops: front-loaded; a triangle; spikes": ("front", "triangle", "spikes"),
    "Groups of four tasks, with a timeout": ("groups",),
    "Requests from one pool to another": ("pools",),
    "An echo server; with a connection for each request": ("echo", "connect"),
    "Independent pairs of tasks; independent batches": ("pairs", "batches"),
    "Mean lateness of 100 sleepers a worker": ("sleepers",),
    "CPU of a load that needs two cores": ("light",),
}

# The costs that the sensitivity check doubles, one at a time.
UNCERTAIN_COSTS = ("line_group", "line_socket", "line_remote", "wake_call", "wake_latency", "membarrier",
                   "membarrier_thread", "interrupt", "epoll_call", "epoll_lock")
