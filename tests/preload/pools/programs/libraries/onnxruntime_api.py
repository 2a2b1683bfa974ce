"""ONNX Runtime's CUDA arena through the C library, since Python's module has no call for it."""

import ctypes
import functools
import glob
import importlib.util
import os

from onnx_model import MODEL

# The places of these functions in struct OrtApi.
PLACES = {
    "CreateEnv": 3,
    "CreateSessionFromArray": 8,
    "CreateSessionOptions": 10,
    "CreateMemoryInfo": 68,
    "AllocatorAlloc": 75,
    "AllocatorFree": 76,
    "CreateAllocator": 131,
    "GetKeyValue": 297,
    "AllocatorGetStats": 319,
}
pointer = ctypes.c_void_p

package = os.path.dirname(importlib.util.find_spec("onnxruntime").origin)
library = ctypes.CDLL(*glob.glob(f"{package}/capi/libonnxruntime.so.*"))
library.OrtGetApiBase.restype = ctypes.POINTER(ctypes.CFUNCTYPE(ctypes.POINTER(pointer), pointer))
api = library.OrtGetApiBase()[0](23)


@functools.cache
def function(name, count):
    return ctypes.CFUNCTYPE(pointer, *[pointer] * count)(api[PLACES[name]])


def call(name, *arguments):
    return function(name, len(arguments))(*arguments)


def create(name, *arguments):
    made = pointer()
    assert not call(name, *arguments, ctypes.addressof(made)), name
    return made


environment, options = create("CreateEnv", 3, b"test"), create("CreateSessionOptions")
assert not library.OrtSessionOptionsAppendExecutionProvider_CUDA(options, 0)
session = create("CreateSessionFromArray", environment, MODEL, len(MODEL), options)
allocator = create("CreateAllocator", session, create("CreateMemoryInfo", b"Cuda", 1, 0, 0))


class Block:
    def __init__(self, size):
        self.address = create("AllocatorAlloc", allocator, size)

    def __del__(self):
        call("AllocatorFree", allocator, self.address)


def in_use():
    return int(
        ctypes.string_at(call("GetKeyValue", create("AllocatorGetStats", allocator), b"InUse"))
    )
