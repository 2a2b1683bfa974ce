"""`compute.py FRAMEWORK`: keeps 64 MiB on the GPU, computes with it, and prints the result."""

import sys

COUNT = 16 << 20


def with_torch():
    import torch

    kept = torch.arange(COUNT, dtype=torch.int32, device="cuda")
    square = kept[:4096].reshape(64, 64).double()
    return kept, float((square @ square).sum())


def with_cupy():
    import cupy

    kept = cupy.arange(COUNT, dtype=cupy.int32)
    return kept, int((kept % 7).sum())


def with_jax():
    import jax.numpy as jnp

    kept = jnp.arange(COUNT, dtype=jnp.int32)
    assert kept.device.platform == "gpu"
    return kept, int((kept % 7).sum())


def with_numba():
    import numpy

    numpy.row_stack = numpy.vstack  # numba-cuda asks for this alias, which NumPy 2.5 dropped
    from numba import cuda

    @cuda.jit
    def number(values):
        values[cuda.grid(1)] = cuda.grid(1) % 7

    kept = cuda.device_array(COUNT, dtype="int32")
    number[COUNT // 256, 256](kept)
    return kept, int(kept.copy_to_host().sum())


kept, result = globals()[f"with_{sys.argv[1]}"]()
print(result)
