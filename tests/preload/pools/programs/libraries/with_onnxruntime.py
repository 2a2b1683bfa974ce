"""Usage: with_onnxruntime.py c|python. Python's module has a copy of the C library inside it."""

import sys

from onnx_model import MODEL
from steps import KEPT, MIB, compare, read, snapshot


def run(size):
    binding = session.io_binding()
    binding.bind_input("x", "cuda", 0, 1, [size // 4], source.data_ptr())
    binding.bind_output("y", "cuda")
    session.run_with_iobinding(binding)
    return binding.get_outputs()[0]


if sys.argv[1] == "c":
    from onnxruntime_api import Block, in_use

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
