"""Usage: noted_in_garbage.py OWNER. Each job leaves a cycle that has the number of its buffer. The
OWNER of the buffer is that `cycle`, or the `library`, whose window releases it."""

import gc
import sys
from ctypes import c_size_t, c_uint64, c_void_p

import window
from bare_opencl import cl, context


def release(handle):
    cl.clReleaseMemObject(c_void_p(handle))


class Job:
    def __init__(self):
        self.handle = cl.clCreateBuffer(context, c_uint64(0), c_size_t(1 << 20), None, None)
        self.itself = self

    def __del__(self):
        if sys.argv[1] == "cycle":
            release(self.handle)


gc.disable()
for _ in range(200):
    handle = c_void_p(Job().handle).value  # another object
    if sys.argv[1] == "library":
        window.add(handle, release)
    release(cl.clCreateBuffer(context, c_uint64(0), c_size_t(4), None, None))
