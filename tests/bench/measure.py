"""Runs workers (see worker.h) side by side, and prints how they compare."""

import random
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path


class CannotRun(Exception):
    """Says what a row needs and this machine lacks."""


class Worker:
    def __init__(self, command, environment):
        self.errors = tempfile.TemporaryFile("w+")  # noqa: SIM115 - closed by `kill`
        self.process = subprocess.Popen(
            [str(word) for word in command],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
        )

    def answer(self):
        for line in self.process.stdout:
            if line.startswith("= "):
                return float(line[2:])
        self.errors.seek(0)
        raise CannotRun(f"{Path(self.process.args[0]).name} ended: {self.errors.read(500).strip()}")

    def ask(self, request):
        print(request, file=self.process.stdin, flush=True)
        return self.answer()

    def time_exit(self):
        """Nanoseconds from the end of its input until it is gone."""
        start = time.perf_counter_ns()
        self.process.stdin.close()
        self.process.wait()
        return time.perf_counter_ns() - start

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.errors.close()


@contextmanager
def workers_of(variants):
    """Starts {name: (copies, command, environment)}, and gives {name: [worker, ...]}.

    A process is a little faster or slower for life, by the luck of its addresses: hence copies.
    """
    workers = {
        name: [Worker(command, environment) for _ in range(copies)]
        for name, (copies, command, environment) in variants.items()
    }
    everyone = [worker for copies in workers.values() for worker in copies]
    try:
        for worker in everyone:
            worker.answer()
        yield workers
    finally:
        for worker in everyone:
            worker.process.stdin.close()
        for worker in everyone:
            try:
                worker.process.wait(timeout=60)
            except subprocess.TimeoutExpired:
                print(f"{worker.process.args[0]} did not end, and was killed")
            worker.kill()


def take_turns(workers, request, rounds):
    """Asks each worker in each round, in a new order. Returns {name: [each copy's median]}."""
    figures = {worker: [] for copies in workers.values() for worker in copies}
    order = list(figures)
    for round_number in range(rounds):
        random.Random(round_number).shuffle(order)
        for worker in order:
            # The peer is so slow that a few turns tell enough.
            if round_number < 3 or worker not in workers.get("peer", ()):
                figures[worker].append(worker.ask(request))
    return {
        name: [statistics.median(figures[worker]) for worker in copies]
        for name, copies in workers.items()
    }


def alternate(worker, request, modes, rounds):
    """Asks one worker in two modes, bare and another. Returns each round's (other, bare)."""
    for mode in modes[::-1]:
        worker.ask(f"{request} {mode}")
    figures = {mode: [] for mode in modes}
    for number in range(rounds):
        for mode in random.Random(number).sample(modes, len(modes)):
            figures[mode].append(worker.ask(f"{request} {mode}"))
    return list(zip(figures[modes[1]], figures[modes[0]]))


def duration(nanoseconds, sign="-"):
    for unit, size in [("s", 1e9), ("ms", 1e6), ("µs", 1e3)]:
        if abs(nanoseconds) >= size:
            return f"{nanoseconds / size:{sign}.2f} {unit}"
    return f"{nanoseconds:{sign}.0f} ns"


def show(title, target, figures):
    """Prints each variant against bare: its median, and that median's interval over its copies."""
    bare = statistics.median(figures["bare"])
    print(f"\n{title}" + (f"  (target: {target})" if target else ""))
    for name, copies in figures.items():
        middle = statistics.median(copies)
        low, high = interval(copies)
        spread = f"{low / bare:.3f}-{high / bare:.3f}" if len(copies) > 1 else ""
        added = duration(middle - bare, "+") if name != "bare" else ""
        line = f"  {name:<16}{duration(middle):>11}{added:>12}{middle / bare:9.3f}x  {spread}"
        print(line.rstrip(), flush=True)


def interval(values):
    """The median's 95% confidence interval, from the order of the values alone."""
    ordered = sorted(values)
    rank = max(int(len(ordered) / 2 - 0.98 * len(ordered) ** 0.5), 0)
    return ordered[rank], ordered[-1 - rank]


def show_paired(title, target, pairs):
    """Prints {name: [(figure, the bare figure of the same round), ...]}."""
    bare = statistics.median(bare for _, bare in next(iter(pairs.values())))
    print(f"\n{title}  (target: {target})\n  {'bare':<16}{duration(bare):>11}")
    for name, rounds in pairs.items():
        ratios = [figure / bare for figure, bare in rounds]
        added = duration(statistics.median(figure - bare for figure, bare in rounds), "+")
        spread = "{:.3f}-{:.3f}".format(*interval(ratios)) if len(ratios) > 1 else ""
        print(f"  {name:<27}{added:>12}{statistics.median(ratios):9.3f}x  {spread}", flush=True)
