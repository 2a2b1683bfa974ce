"""Usage: beside_a_window.py LENGTH BYTES EVERY. One call makes the LENGTH buffers of a window, of
BYTES each, and in every EVERY of 600 rounds one of 1 MiB that is kept. With 0, none is."""

import collections
import sys

import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
length, size, every = map(int, sys.argv[1:])
recent, kept = collections.deque(maxlen=length), []
for number in range(1, 601):
    is_kept = every and number % every == 0
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 20 if is_kept else size)
    cl.enqueue_copy(queue, bytearray(4), buffer)
    (kept if is_kept else recent).append(buffer)
del buffer
