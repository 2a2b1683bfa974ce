"""Usage: piles.py NAME. Each piles buffers up in a way that has a conclusion of its own."""

import collections
import functools
import sys

import numpy as np
import pyopencl as cl

MIB = 1 << 20
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
host = np.zeros(MIB, np.uint8)


def read(buffer):
    cl.enqueue_copy(queue, host[:4], buffer)
    return buffer


def block(size=MIB):
    return read(cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host[:size]))  # @block


def pause():
    print("paused", flush=True)
    sys.stdin.readline()


def fill(kept, count=32, size=MIB):
    for _ in range(count):
        kept.append(block(size))
    return kept


def appended():
    kept = fill([])
    pause()
    return kept


def in_two_phases():
    kept = fill([], 16)
    fill(kept)
    pause()
    return kept


def comprehension():
    kept = [block() for _ in range(32)]
    pause()
    return kept


def small():
    kept = fill([], size=4096)
    pause()
    return kept


def read_each_round():
    kept = []
    for _ in range(32):
        kept.append(block())
        for buffer in kept:
            read(buffer)
    pause()


def computed():
    """Its making takes far more work than one later reading."""
    buffer = block()
    for _ in range(15):
        read(buffer)
    return buffer


def read_each_epoch():
    kept = []
    for _ in range(3):
        kept.extend(computed() for _ in range(32))
        for buffer in kept:
            read(buffer)
    pause()


def joined_after_a_look():
    """One old block is named on the way, as by a stray address in a kernel's arguments."""
    kept = []
    for step in range(32):
        kept.append(computed())
        if step == 24:
            read(kept[2])
    for buffer in kept:
        read(buffer)
    pause()


def bounded(bound=100):
    kept = fill(collections.deque(maxlen=bound))
    pause()
    return kept


def bounded_too_high():
    bounded(100_000_000)


def swelling(count=32):
    kept = collections.deque(maxlen=40)
    for number in range(count):
        kept.append(block(MIB // 8 + MIB * 7 // 8 * number // count))
    pause()
    return kept


def swelling_when_full():
    swelling(400)


def just_full():
    kept = fill(collections.deque(maxlen=100), 105)
    pause()
    return kept


def in_cycles():
    """Other objects make the collector catch up now and then."""
    others = []
    for _ in range(500):
        layer = Layer(None)
        layer.below = layer
        others.append([[] for _ in range(30)])
    pause()


def memoised():
    cached = functools.lru_cache(maxsize=64)(lambda _: block())
    for key in range(32):
        cached(key)
    pause()


def lazily_loaded():
    cached = functools.lru_cache(maxsize=None)(lambda _: block())
    for step in range(190):
        known = int(33 * (1 - 0.985**step))
        read(cached(known))
        read(cached(step % (known + 1)))
    pause()


def earlier():
    for size in [32] + [1] * 200:
        fill([], size)
    pause()


def one_call():
    import decoder

    steps = decoder.decode(queue, 40)
    pause()
    return steps


def beside_a_leak():
    lost, kept = [], []
    for _ in range(32):
        lost.append(block())
        kept.append(block(4096))
    pause()


def one_read_again():
    """The line also makes temporaries, and one of its old blocks is read in every round."""
    kept = []
    for step in range(32):
        for is_temporary in (True, False):
            kept.append(block())
            if is_temporary:
                kept.pop()
        read(kept[min(step, 4)])
    pause()


class Layer:
    def __init__(self, below):
        self.below, self.pixels = below, block()


def chained():
    top = None
    for _ in range(32):
        top = Layer(top)
    pause()


def released():
    kept = fill([])
    del kept
    pause()


globals()[sys.argv[1]]()
