"""Usage: stages.py [--delete|--tiles]. A frame outlives its use, through the next stage."""

import sys

import pyopencl as cl
import pyopencl.array as cla
from pyopencl.tools import ImmediateAllocator, MemoryPool

queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
pool = MemoryPool(ImmediateAllocator(queue))
touch = cl.Program(queue.context, "kernel void f(global int *it) { *it = 1; }").build().f


def make(mebibytes):
    return cla.empty(queue, mebibytes << 20, "uint8", allocator=pool)


table = make(8)
tiles = [make(80) for _ in range(4) if "--tiles" in sys.argv]
for index in range(len(tiles)):
    touch(queue, (1,), None, tiles[index].data).wait()
for _ in range(20):
    frame = make(32)
    touch(queue, (1,), None, frame.data).wait()  # @last-use
    if "--delete" in sys.argv:
        del frame
    result = make(64)
    for _ in range(4):
        touch(queue, (1,), None, result.data).wait()
        touch(queue, (1,), None, table.data).wait()
    del result
