"""The figures come through the C library, since Python's module has no call for them. That module
has a copy of the library inside it, and serves the second half."""

import ctypes
import glob
import importlib.util
import os
import sys

from onnx_model import MODEL
from steps import KEPT, MIB, compare, read, snapshot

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


def call(name, *arguments):
    return ctypes.CFUNCTYPE(pointer, *[pointer] * len(arguments))(api[PLACES[name]])(*arguments)


def create(name, *arguments):
    made = pointer()
    assert not call(name, *arguments, ctypes.addressof(made)), name
    return made


class Block:
    def __init__(self, size):
        self.address = create("AllocatorAlloc", allocator, size)

    def __del__(self):
        call("AllocatorFree", allocator, self.address)


def in_use():
    return int(
        ctypes.string_at(call("GetKeyValue", create("AllocatorGetStats", allocator), b"InUse"))
    )


def run(size):
    binding = session.io_binding()
    binding.bind_input("x", "cuda", 0, 1, [size // 4], source.data_ptr())
    binding.bind_output("y", "cuda")
    session.run_with_iobinding(binding)
    return binding.get_outputs()[0]


if sys.argv[1] == "c":
    package = os.path.dirname(importlib.util.find_spec("onnxruntime").origin)
    library = ctypes.CDLL(*glob.glob(f"{package}/capi/libonnxruntime.so.*"))
    library.OrtGetApiBase.restype = ctypes.POINTER(
        ctypes.CFUNCTYPE(ctypes.POINTER(pointer), pointer)
    )
    api = library.OrtGetApiBase()[0](23)
    environment, options = create("CreateEnv", 3, b"test"), create("CreateSessionOptions")
    assert not library.OrtSessionOptionsAppendExecutionProvider_CUDA(options, 0)
    session = create("CreateSessionFromArray", environment, MODEL, len(MODEL), options)
    allocator = create("CreateAllocator", session, create("CreateMemoryInfo", b"Cuda", 1, 0, 0))
    compare(Block, in_use)
    sys.exit()

import numpy  # noqa: E402
import onnxruntime  # noqa: E402

provider = ("CUDAExecutionProvider", {"gpu_mem_limit": 256 * MIB})
session = onnxruntime.InferenceSession(MODEL, providers=[provider])
source = onnxruntime.OrtValue.ortvalue_from_shape_and_type([MIB], numpy.float32, "cuda")
data, results = [], []
for _ in range(KEPT):
    data.append(run(MIB))  # @used
for _ in range(KEPT):
    results.append(run(MIB))  # @kept
    for each in data:
        read(each.data_ptr())
snapshot()
try:
    run(1000 * MIB)  # @huge
except Exception:
    snapshot()
