"""OpenCL through ctypes alone, with a context."""

import ctypes
from ctypes import c_size_t, c_uint64, c_void_p

cl = ctypes.CDLL("libOpenCL.so.1")
cl.clCreateContext.restype = cl.clCreateBuffer.restype = c_void_p
platform, device = c_void_p(), c_void_p()
cl.clGetPlatformIDs(1, ctypes.byref(platform), None)
cl.clGetDeviceIDs(platform, c_uint64(0xFFFFFFFF), 1, ctypes.byref(device), None)
context = c_void_p(cl.clCreateContext(None, 1, ctypes.byref(device), None, None, None))


def allocate(size):
    return cl.clCreateBuffer(context, c_uint64(0), c_size_t(size), None, None)
