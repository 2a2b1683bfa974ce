"""What a whole job pays, against processes that have never loaded gpuleak. Every step counts, so
the searches for holders do too.

A process is a little faster or slower for life, so each side has several. They take turns, and
whatever else the machine does falls on both sides alike.
"""

import math
import random
import statistics
import sys

from measure import duration, workers_of
from pytorch import require_models
from speed import HERE

# name: (the steps in a turn, the title, the target)
ROWS = {
    "training": (16, "Training ResNet-18 on 32 images", "1.01x"),
    "decoding": (64, "A small Llama decoding", "1.02x"),
}


def ratio_of(watched, bare):
    """Of the geometric means, with an interval of two standard errors."""
    logs = [[math.log(figure) for figure in side] for side in (watched, bare)]
    middle = statistics.fmean(logs[0]) - statistics.fmean(logs[1])
    error = 2 * math.sqrt(sum(statistics.variance(side) / len(side) for side in logs))
    low, middle, high = (math.exp(middle + shift) for shift in (-error, 0, error))
    return f"{middle:.3f}x  {low:.3f}-{high:.3f}"


def measure(workers, steps, turns):
    """{what: {worker: nanoseconds}}"""
    times = {worker: [] for worker in workers}
    for turn in range(turns):
        for worker in random.Random(turn).sample(workers, len(workers)):
            times[worker].append(worker.ask(f"run {steps}") / steps)
    return {
        "The mean of all steps": {each: statistics.fmean(times[each]) for each in workers},
        "In the median turn": {each: statistics.median(times[each]) for each in workers},
        "The longest step": {each: each.ask("longest") for each in workers},
        "Set-up, all at once": {each: each.ask("set-up") for each in workers},
    }


def show(what, sides):
    print(f"  {what}")
    for side, figures in sides.items():
        spread = f"({duration(min(figures))} to {duration(max(figures))})"
        ratio = ratio_of(figures, sides["bare"]) if side != "bare" else ""
        line = f"    {side:<14}{duration(statistics.median(figures)):>11}  {spread:<26}{ratio}"
        print(line.rstrip(), flush=True)


def run(bench, names):
    require_models()
    for name in names:
        steps, title, target = ROWS[name]
        command = [sys.executable, HERE / "whole_job.py", name]
        variants = {
            "bare": (bench.copies, command, bench.bare()),
            "gpuleak": (bench.copies, command, bench.watched()),
            "with a pile": (bench.copies, [*command, "pile"], bench.watched()),
        }
        with workers_of(variants) as sides:
            everyone = [worker for copies in sides.values() for worker in copies]
            measured = measure(everyone, steps, bench.turns)
            print(f"\n{title}, {steps * bench.turns:,} steps  (target: {target})")
            for what, figures in measured.items():
                show(what, {side: [figures[each] for each in sides[side]] for side in sides})
