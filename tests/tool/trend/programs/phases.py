"""Usage: phases.py SEED CALLERS IDIOM. One function is run for a few phases, as for a validation
and then a test. CALLERS says whether from one `loop`, or from different `lines`. IDIOM says what
becomes of its buffers. It prints how many have leaked."""

import collections
import random
import sys

import pyopencl as cl

seed, callers, idiom = sys.argv[1:]
choose = random.Random(seed)
lengths = [choose.randrange(36, 120) for _ in range(choose.choice([2, 2, 3, 4]))]
work, between = choose.choice([0, 3, 10]), choose.choice([0, 0, 100, 600])
after, capacity = choose.choice([0, 0, 50, 1000]), choose.choice([8, 16, 30])

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
weights = cl.Buffer(context, 0, 4096)
kept, slots = collections.deque(), {}


def read(buffers):
    for buffer in buffers:
        cl.enqueue_copy(queue, bytearray(4), buffer)


def make():
    read([weights] * work)
    buffer = cl.Buffer(context, 0, 1 << 19)
    read([buffer])
    return buffer


def local(length):
    outputs = [make() for _ in range(length)]
    read(outputs)


def returned(length):
    return [make() for _ in range(length)]


def cleared(length):
    kept.clear()
    kept.extend(make() for _ in range(length))
    read(kept)


def drained(length):
    kept.extend(make() for _ in range(length))
    while kept:
        read([kept.popleft()])


def window(length):
    for _ in range(length):
        kept.append(make())
        if len(kept) > capacity:
            kept.popleft()


def overwritten(length):
    for number in range(length):
        slots[number % capacity] = make()


def leak_every_step(length):
    kept.extend(make() for _ in range(length))


def leak_results(length):
    kept.extend(returned(length))
    read(list(kept)[-length:])


def leak_a_few(length):
    for number in range(length // 2):
        buffer = make()
        if number % (length // 12 + 1) == 1:
            kept.append(buffer)


def leak_after_calibration(length):
    if "calibrated" not in slots:
        cleared(length)
        kept.clear()
        slots["calibrated"] = True
    else:
        leak_every_step(length)


phase = globals()[idiom]
calls = [
    lambda length: phase(length),
    lambda length: phase(length),
    lambda length: phase(length),
    lambda length: phase(length),
]
for number, length in enumerate(lengths):
    read([weights] * (between if number else 0))
    result = calls[number if callers == "lines" else 0](length)
    read(result or [])
read([weights] * after)
print(len(kept) if idiom.startswith("leak") else 0)
