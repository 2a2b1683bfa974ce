"""Usage: search.py CANDIDATES STEPS [WAY...]. Each step makes and uses many buffers at one line,
and keeps the best. All is freed when the search returns."""

import collections
import random
import sys

import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
source = "kernel void score(global float *values) { values[0] += 1; }"
score = cl.Program(context, source).build().score


def sizes_of_steps(most, steps, ways):
    if "varied" in ways:
        return random.Random(steps).choices(range(6, most), k=steps)
    if "burst" in ways:
        return [10 * most] + [most] * (steps - 1)
    return [most - step * ("shrinking" in ways) for step in range(steps)]


def search(most, steps, ways):
    best = collections.deque(maxlen=12 if "limited" in ways else None)
    hoard = []
    recent = collections.deque(maxlen=3 if "window" in ways else 0)
    for step, count in enumerate(sizes_of_steps(most, steps, ways)):
        if "epochs" in ways and step % 13 == 0:
            best.clear()
        candidates = [cl.Buffer(context, 1, 1 << 18) for _ in range(count)]  # @candidates
        for index in range(count):
            score(queue, (1,), None, candidates[index])
        queue.finish()
        if "none" not in ways and not ("first" in ways and step >= 12):
            best.append(candidates[step * 7 % count])
        recent.append(candidates)
        if "cached" in ways and step < 8:
            hoard += candidates[1:5]
        if "late" in ways and step >= steps // 2:
            hoard += candidates
        if "dropped" in ways:
            del candidates
    for index in range(len(best) if "joined" in ways else 0):
        score(queue, (1,), None, best[index])
    queue.finish()


search(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
