"""Usage: timers.py SEED. One line makes events that live for up to 40 rounds, and on a random path
ones that are kept. Prints how many of those there were."""

import collections
import random
import sys

import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
choose, due, kept = random.Random(int(sys.argv[1])), collections.defaultdict(list), []
for number in range(600):
    cl.enqueue_copy(queue, bytearray(4), buffer)
    due.pop(number, None)
    place = kept if choose.random() < 0.2 else due[number + choose.randrange(1, 40)]
    place.append(cl.UserEvent(context))  # @timer
    place[-1].set_status(cl.command_execution_status.COMPLETE)
print(len(kept))
