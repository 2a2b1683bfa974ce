"""Loses 100 buffers. Two untyped pointers lead from a result to one, as stale bytes may."""

from ctypes import c_void_p

import results
from bare_opencl import allocate, cl

bystander = results.make(0)
for number in range(100):
    (results.set_scratch if number == 2 else id)(allocate(4096))  # @lost
    cl.clReleaseMemObject(c_void_p(allocate(4)))
