"""Usage: opencl_pools.py pyopencl|opencv. Seeded random blocks from a real pool. Prints the bytes
and the count in use at each snapshot."""

import ctypes
import random
import sys

if sys.argv[1] == "pyopencl":
    import pyopencl as cl
    import pyopencl.tools as tools

    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    make = tools.MemoryPool(tools.ImmediateAllocator(queue))
else:
    import cv2

    def make(size):
        return cv2.UMat(1, size, cv2.CV_8UC1)


draw, live = random.Random(3), []
for _ in range(3):
    for _ in range(80):
        if live and draw.random() < 0.45:
            live.pop(draw.randrange(len(live)))
        else:
            size = draw.randrange(1, 1 << 16)
            live.append((size, make(size)))  # @block
    print(sum(size for size, _ in live), len(live))
    ctypes.CDLL(None).gpuleak_snapshot()
