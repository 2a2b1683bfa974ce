"""Usage: turns.py MOST ORDER [killed]. Three callers take turns to give each listener a new buffer,
in place of its last. ORDER has a letter for each call of one round. Each round adds a listener,
until there are MOST. With `killed`, it dies in the middle of one more call."""

import os
import signal
import sys

import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
listeners = []


def refresh(count=None):
    for listener in listeners[:count]:
        listener["frame"] = cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 20)
        cl.enqueue_copy(queue, bytearray(4), listener["frame"])


callers = {
    "a": lambda count: refresh(count),
    "b": lambda count: refresh(count),
    "c": lambda count: refresh(count),
}
most, order, *killed = sys.argv[1:]
for number in range(60 + len(killed)):
    listeners += [{}] * (len(listeners) < min(int(most), 60))
    for letter in order:
        callers[letter](30 if number == 60 else None)
        if number == 60:
            os.kill(os.getpid(), signal.SIGKILL)
