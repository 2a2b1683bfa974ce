"""`memory_pool.py healthy|keeps`: buffers from PyOpenCL's pool, which outlives the program."""

import ctypes
import sys
import time

import pyopencl as cl
from pyopencl.tools import ImmediateAllocator, MemoryPool

context = cl.Context(cl.get_platforms()[0].get_devices())
pool = MemoryPool(ImmediateAllocator(cl.CommandQueue(context)))
kept = []
ctypes.pythonapi.Py_IncRef(ctypes.py_object(pool))
ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))
for _ in range(40):
    block = pool.allocate(100_000)  # @block
    if sys.argv[1] == "keeps":
        kept.append(block)
    time.sleep(0.02)
