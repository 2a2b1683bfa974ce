"""Usage: other_allocators.py pluggable|mempool|own_mempool|rmm|jax keep|drop [ALLOCATOR.so]

JAX's allocator is chosen by XLA_PYTHON_CLIENT_ALLOCATOR."""

import contextlib
import sys

way, keeps = sys.argv[1], sys.argv[2] == "keep"
scope = contextlib.nullcontext()
if way == "jax":
    from jax import numpy as library

    source = library.ones(1 << 19)
else:
    import torch

    if way in ("pluggable", "own_mempool"):
        allocator = torch.cuda.memory.CUDAPluggableAllocator(sys.argv[3], "take", "give_back")
    if way == "rmm":
        import rmm
        from rmm.allocators.torch import rmm_torch_allocator as allocator

        rmm.reinitialize(pool_allocator=True, initial_pool_size=1 << 30)
    if way in ("pluggable", "rmm"):
        torch.cuda.memory.change_current_allocator(allocator)
    else:
        pool = torch.cuda.MemPool(allocator.allocator() if way == "own_mempool" else None)
        scope = torch.cuda.use_mem_pool(pool)
    source = torch.ones(1 << 19, device="cuda")

results = []
with scope:
    for _ in range(100):
        doubled = source * 2  # @kept
        float((source + 1).sum())
        if keeps:
            results.append(doubled)
        del doubled
