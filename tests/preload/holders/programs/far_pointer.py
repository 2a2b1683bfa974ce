"""Loses 100 buffers. Two untyped pointers lead from a result to one, as stale bytes may."""

from ctypes import c_size_t, c_uint64, c_void_p

import results
from bare_opencl import cl, context


def allocate(size):
    return cl.clCreateBuffer(context, c_uint64(0), c_size_t(size), None, None)


bystander = results.make(0)
for number in range(100):
    (results.set_scratch if number == 2 else id)(allocate(4096))  # @lost
    cl.clReleaseMemObject(c_void_p(allocate(4)))
