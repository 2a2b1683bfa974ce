"""Usage: epochs.py SEED CALLERS KIND. Each step of each epoch adds a buffer to one list, and a
validation may follow. It prints how many the list has in the end.

CALLERS says how the epochs are called: from one `loop`, by different `native` code, as the
interpreter does once it has specialised a call, or from different `lines`. KIND is one of:

  never-reset  the whole list is read after each epoch
  small        the list is never read, and its buffers are small
  bounded      the same with large ones, in a deque that is not yet full
  reset        the list is read and emptied after each epoch
  joined       it is read once, after the last
  staged       as never-reset, but then it is the data for a long run
"""

import collections
import functools
import random
import sys

import pyopencl as cl

seed, callers, kind = sys.argv[1:]
choose = random.Random(seed)
epochs = [2, 3, 5, 12][int(seed) % 4]
steps, work = choose.randrange(10, 40), choose.choice([1, 4, 15])
validation = int(choose.choice([0, 0.4, 1]) * steps * work)

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
weights = cl.Buffer(context, 0, 4096)
kept = collections.deque(maxlen=1000) if kind == "bounded" else []


def read(buffers):
    for buffer in buffers:
        cl.enqueue_copy(queue, bytearray(4), buffer)


def epoch(_=None):
    for _ in range(steps):
        kept.append(cl.Buffer(context, 0, 4096 if kind == "small" else 1 << 19))
        read([kept[-1]] + [weights] * (work - 1))
    read([weights] * validation)
    if kind in ("never-reset", "reset", "staged"):
        read(kept)
    if kind == "reset":
        kept.clear()


first, later = {
    "loop": (epoch, epoch),
    "native": (epoch, functools.partial(max, [0], key=epoch)),
    "lines": (epoch, lambda: epoch()),
}[callers]
for call in [first] + [later] * (epochs - 1):
    call()
for _ in range({"joined": 1, "staged": 50}.get(kind, 0)):
    read(kept)
print(len(kept))
