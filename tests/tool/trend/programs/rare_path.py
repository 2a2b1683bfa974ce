"""Usage: rare_path.py SEED. Each request makes a buffer, and a few that fail keep it in a global.
The last one does not fail. Prints how many did."""

import random
import sys

import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
failed = []


def serve(fails):
    frame = cl.Buffer(context, cl.mem_flags.READ_WRITE, 2 << 20)
    cl.enqueue_copy(queue, bytearray(4), frame)
    if fails:
        failed.append(frame)


choose = random.Random(int(sys.argv[1]))
failures = {choose.randrange(start, start + 20) for start in range(0, 280, 20)}
for number in range(281):
    serve(number in failures)
print(len(failed))
