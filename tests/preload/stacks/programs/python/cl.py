"""OpenCL through ctypes, which releases the GIL for each call."""

import ctypes
from ctypes import byref, c_size_t, c_uint64, c_void_p

opencl = ctypes.CDLL("libOpenCL.so.1")
create_buffer, release = opencl.clCreateBuffer, opencl.clReleaseMemObject
create_buffer.restype = opencl.clCreateContext.restype = c_void_p
create_buffer.argtypes = [c_void_p, c_uint64, c_size_t, c_void_p, c_void_p]
release.argtypes = [c_void_p]

platform, device = c_void_p(), c_void_p()
assert opencl.clGetPlatformIDs(1, byref(platform), None) == 0
assert opencl.clGetDeviceIDs(platform, c_uint64(0xFFFFFFFF), 1, byref(device), None) == 0
context = opencl.clCreateContext(None, 1, byref(device), None, None, None)
assert context


def buffer(size):
    return create_buffer(context, 0, size, None, None)
