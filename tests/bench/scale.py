"""How the recorder's memory and the time of a report grow with the program."""

import itertools
import json
import signal
import statistics
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from cases import snapshot
from commands import paused
from harness import wait_for
from measure import CannotRun, duration, workers_of
from real_pytorch import RELEASES, environment_for
from speed import HERE, null_runtime, opencl_worker, require_gpu


def resident_bytes(worker):
    """Without shared memory, since the ledger is counted by the room that it takes as a file."""
    lines = Path(f"/proc/{worker.process.pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) << 10 for line in lines if line.startswith(("RssA", "RssF")))


class Pair:
    """The same work, bare and watched."""

    def __init__(self, workers, ledgers):
        [self.bare], [self.watched] = workers["bare"], workers["gpuleak"]
        self.ledgers = ledgers

    def ask(self, request):
        return self.bare.ask(request), self.watched.ask(request)

    def added_bytes(self):
        ledger = sum(file.stat().st_blocks * 512 for file in self.ledgers.rglob("*"))
        return resident_bytes(self.watched) - resident_bytes(self.bare) + ledger

    def report_time(self):
        return duration(self.watched.time_exit() - self.bare.time_exit())


@contextmanager
def new_pair(bench):
    command = opencl_worker(bench, null_runtime(bench))
    with tempfile.TemporaryDirectory(dir="/dev/shm") as ledgers:
        watched = bench.watched(GPULEAK_LEDGER_DIR=ledgers)
        with workers_of(
            {"bare": (1, command, bench.bare()), "gpuleak": (1, command, watched)}
        ) as both:
            pair = Pair(both, Path(ledgers))
            pair.ask("pairs 1")
            yield pair
            pair.watched.errors.seek(0)
            for line in pair.watched.errors:
                if "dropped" in line or "not recorded" in line:
                    print(f"  the report says: {line.strip()}")


def say(what, figure):
    print(f"  {what:<42}{figure}", flush=True)


def mebibytes(size):
    return f"{size / (1 << 20):.2f} MiB"


def handles(bench, count):
    print(f"\n{count:,} live handles")
    with new_pair(bench) as pair:
        before = pair.added_bytes()
        bare, watched = pair.ask(f"grow {count}")
        say("memory for each", f"{(pair.added_bytes() - before) / count:.0f} bytes")
        say("longest call", f"{duration(watched)} (bare: {duration(bare)})")
        say(
            "longest pair during a snapshot",
            duration(pair.watched.ask(f"snapshot {signal.SIGUSR1:d}")),
        )
        say("report at exit", pair.report_time())


def sites(bench, count):
    print(f"\n{count:,} sites, 50 frames deep")
    with new_pair(bench) as pair:
        before = pair.added_bytes()
        pair.ask(f"sites {count}")
        say("memory for each, newly made", f"{(pair.added_bytes() - before) / count:.0f} bytes")
        for _ in range(150):
            pair.watched.ask(f"sites {count}")
        say("and after 300 pairs at each", f"{(pair.added_bytes() - before) / count:.0f} bytes")
        say("report at exit", pair.report_time())


def flat(bench):
    print("\nThe recorder's memory")
    with new_pair(bench) as pair:
        say("after one pair", mebibytes(pair.added_bytes()))
        for millions, more in [(1, 1), (10, 9), (100, 90)]:
            pair.watched.ask(f"pairs {more * 1_000_000}")
            say(f"after {millions} million", mebibytes(pair.added_bytes()))


def reporter_bytes(ledgers):
    """What the reporter of the ledger in this folder has resident."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if bytes(ledgers) in (process / "cmdline").read_bytes():
                status = (process / "status").read_text()
                return int(status.partition("VmRSS:")[2].split()[0]) << 10
    return 0


def long_job(bench, title, script, requests, **variables):
    command = [sys.executable, HERE / script]
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        ledgers, report = Path(folder), bench.tool.json_path
        watched = bench.tool.environment(GPULEAK_LEDGER_DIR=ledgers, **variables)
        variants = {"bare": (1, command, bench.bare(**variables)), "gpuleak": (1, command, watched)}
        with workers_of(variants) as both:
            pair = Pair(both, ledgers)
            pair.bare.ask(requests[0])
            print(f"\n{title}")
            for request in requests:
                blocks = pair.watched.ask(request)
                report.unlink(missing_ok=True)
                pair.watched.process.send_signal(signal.SIGUSR1)
                wait_for(report.exists, "a snapshot")
                sizes = [pair.added_bytes(), reporter_bytes(ledgers), report.stat().st_size]
                figures = "recorder {}, reporter {}, JSON {}".format(*map(mebibytes, sizes))
                say(f"after {blocks:,.0f} blocks", figures)
            pair.watched.time_exit()
            stored = json.loads(report.read_text())
            delay = report.stat().st_mtime - stored["process"]["start_time"] - stored["time"]
            say("report at exit", duration(1e9 * delay))


def training_job(bench, _names):
    require_gpu()
    long_job(bench, "Training ResNet-18", "torch_job.py", ["training 100000", "training 1000000"])


def many_blocks(bench):
    if not isinstance(RELEASES[0], Path):
        raise CannotRun("needs scripts/install-pytorch")
    requests = [f"tensors {millions}000000" for millions in (1, 10, 100)]
    variables = environment_for(bench.tool, RELEASES[0])
    long_job(bench, "PyTorch over the stand-in driver", "torch_job.py", requests, **variables)


def generated_code(bench):
    requests = [f"requests {count}" for count in (40_000, 400_000, 4_000_000)]
    long_job(bench, "A service that compiles code for each request", "generated_job.py", requests)


def seconds_of_a_search(bench, objects, order):
    process = paused(bench.tool, sys.executable, HERE / "search_job.py", objects, order)
    totals = [snapshot(bench.tool, process)["search_seconds"] for _ in range(8)]
    bench.tool.finish(process)
    return statistics.median(later - earlier for earlier, later in itertools.pairwise(totals))


def search(bench):
    print("\nA search for holders, for each million Python objects")
    base = seconds_of_a_search(bench, 0, "ordered")
    for order in ("ordered", "shuffled"):
        say(order, duration(1e9 * (seconds_of_a_search(bench, 1_000_000, order) - base)))


ROWS = {
    "flat": flat,
    "blocks": many_blocks,
    "generated": generated_code,
    "search": search,
    "handles": lambda bench: handles(bench, 1_000_000),
    "site-memory": lambda bench: sites(bench, 10_000),
    "handles-10x": lambda bench: handles(bench, 10_000_000),
    "site-memory-3x": lambda bench: sites(bench, 30_000),
}


def run(bench, names):
    for name in names:
        ROWS[name](bench)
