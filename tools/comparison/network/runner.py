"""Runs the servers of the network study on loopback, a fresh process for each run."""

import contextlib
import csv
import datetime
import socket
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..catalog import SKUA
from ..programs import ROOT, Program, make_certificate
from ..results import Cell, Failure
from ..runner import LOOPBACK, await_listener, cpu_seconds, environment, free_port, output_of, resident_bytes, wrk
from .study import JOBS, LOADS, UNITS, Load

BUILT = ROOT / "build/release/bench/network"
KV_KEYS, KV_BYTES, PROXY_CONNECTIONS = 10_000, 16 << 20, 64  # KV_BYTES caps the values, by using fewer keys

NGINX_CONFIGURATION = """
load_module /usr/lib/nginx/modules/ngx_stream_module.so;
daemon off; pid nginx.pid; worker_processes {workers};
events {{}}
stream {{
    server {{
        listen {host}:{port} ssl reuseport; proxy_pass {host}:{backend};
        ssl_certificate certificate.pem; ssl_certificate_key key.pem; ssl_protocols TLSv1.3;
    }}
}}
"""


@contextlib.contextmanager
def running(command: list[str], port: int, workers: int, directory: Path) -> Iterator[int]:
    """Gives the server's process id."""
    settings = environment(workers) | {"SKUA_WORKERS": str(workers)}
    if Path(command[0]).name == "nginx":
        settings["LD_PRELOAD"] = "libjemalloc.so.2"
    with subprocess.Popen(command, env=settings, cwd=directory, stdout=subprocess.DEVNULL) as server:
        try:
            await_listener(server, port)
            yield server.pid
        finally:
            server.terminate()  # nginx's workers would outlive a kill


def cpu_with_children(pid: int) -> float:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return sum(map(cpu_seconds, [pid, *map(int, children)]))


def drive_rpc(port: int, load: Load) -> tuple[int, dict[str, float]]:
    """Like the two below, gives the number of requests, and the figures that the client measured."""
    answered, seconds = output_of([str(BUILT / "rpc_load"), str(port), str(load.requests)], 1).split()
    return int(answered), {"rate": int(answered) / float(seconds)}


def drive_kv(port: int, load: Load) -> tuple[int, dict[str, float]]:
    """redis-benchmark fails if any reply is an error."""
    options = (f"-h {LOOPBACK} -p {port} -c {load.clients} -r {min(KV_KEYS, KV_BYTES // load.value_bytes)} "
               f"-d {load.value_bytes} -n {load.requests // 2} -P {load.pipeline}")
    if load.server == "proxy":
        options += " --tls --insecure"  # like wrk, it takes the study's own certificate unchecked
    tests = list(csv.DictReader(output_of(f"redis-benchmark {options} -t set,get --csv".split(), 1).splitlines()))
    return load.requests, {"p99": max(float(test["p99_latency_ms"]) for test in tests),
                           "rate": statistics.harmonic_mean([float(test["rps"]) for test in tests])}


def drive_http(port: int, _: Load) -> tuple[int, dict[str, float]]:
    requests, rate = wrk(f"https://{LOOPBACK}:{port}/", PROXY_CONNECTIONS, 1)
    return requests, {"rate": rate}


DRIVERS = {"rpc_load": drive_rpc, "redis-benchmark": drive_kv, "wrk": drive_http}


@dataclass
class Bench:
    programs: dict[str, Program]  # by contender; Skua's is the directory of its servers
    scratch: Path
    backend: int = 0  # the port behind the proxies

    def command(self, kind: str, contender: str, port: int, workers: int) -> list[str]:
        program = self.programs[contender].path
        if contender == "nginx":
            (self.scratch / "nginx.conf").write_text(
                NGINX_CONFIGURATION.format(workers=workers, host=LOOPBACK, port=port, backend=self.backend))
            return [str(program), "-p", str(self.scratch), "-c", "nginx.conf", "-e", "stderr"]
        if contender == "redis":
            return [str(program), "--bind", LOOPBACK, "--port", str(port), "--save", ""]
        if contender in (SKUA, JOBS):
            return [str(program / f"skua_{kind}"), *{
                "rpc": f"{port} {'jobs' if contender == JOBS else 'group'}", "kv": f"--port {port}",
                "proxy": f"--port {port} --upstream-port {self.backend} --certificate certificate.pem --key key.pem",
            }[kind].split()]
        return [str(program), kind + "-current" * (contender == "tokio-current"), str(port),
                *([str(self.backend), "certificate.pem", "key.pem"] if kind == "proxy" else [])]

    @contextlib.contextmanager
    def serving(self, kind: str, contender: str, workers: int) -> Iterator[tuple[int, int]]:
        """Gives the server's process id and port."""
        port = free_port()
        with running(self.command(kind, contender, port, workers), port, workers, self.scratch) as pid:
            yield pid, port

    @contextlib.contextmanager
    def ready_for_proxies(self, client: str) -> Iterator[None]:
        make_certificate(self.scratch)
        self.backend = free_port()
        command = ([str(self.programs["backend"].path), "http", str(self.backend)] if client == "wrk"
                   else self.command("kv", SKUA, self.backend, 1))
        with running(command, self.backend, 1, self.scratch):
            yield

    def run_once(self, load: Load, contender: str, workers: int) -> dict[str, float]:
        with self.serving(load.server, contender, workers) as (pid, port):
            before = cpu_with_children(pid)
            requests, figures = DRIVERS[load.client](port, load)
            return {"cpu": 1e6 * (cpu_with_children(pid) - before) / requests, **figures}

    def measure(self, name: str, workers: int, runs: int, share: float) -> Cell:
        """Each round starts with the next contender, so that none always runs first."""
        load = LOADS[name]._replace(requests=round(share * LOADS[name].requests))
        contenders = [each for each in load.contenders(workers) if each in self.programs]
        cell = Cell(name, workers, None, datetime.date.today().isoformat(),
                    {each: self.programs[each].version for each in contenders}, {}, {each: {} for each in contenders})
        with self.ready_for_proxies(load.client) if load.server == "proxy" else contextlib.nullcontext():
            for run in range(runs):
                first = run % len(contenders)
                for contender in contenders[first:] + contenders[:first]:
                    for figure, value in self.run_once(load, contender, workers).items():
                        cell.units[figure] = UNITS[figure]
                        cell.samples[contender].setdefault(figure, []).append(value)
        return cell

    def idle_bytes(self, contender: str, count: int) -> float:
        """For each connection to a kv server, once it has carried one command."""
        with contextlib.ExitStack() as connections, self.serving("kv", contender, 2) as (pid, port):
            empty = resident_bytes(pid)
            for _ in range(count):
                connection = connections.enter_context(socket.create_connection((LOOPBACK, port), timeout=30))
                connection.sendall(b"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n")
                if connection.recv(64) != b"$-1\r\n":
                    raise Failure(f"{contender} did not answer on every connection")
            full = resident_bytes(pid)
        return (full - empty) / count
