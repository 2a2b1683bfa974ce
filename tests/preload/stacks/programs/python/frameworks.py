"""Keeps GPU memory through the framework that its argument names, and snapshots what it kept."""

import ctypes
import sys

MEGABYTES = 1 << 20
kept = []


def with_torch():
    import torch

    for _ in range(8):
        kept.append(torch.empty(32 * MEGABYTES, dtype=torch.uint8, device="cuda"))  # @torch


def with_cupy():
    import cupy

    for _ in range(8):
        kept.append(cupy.empty(32 * MEGABYTES, dtype=cupy.uint8))  # @cupy


def with_jax():
    import jax
    import numpy

    host = numpy.zeros(32 * MEGABYTES, dtype=numpy.uint8)
    kept.append(jax.numpy.zeros(1) + 1)
    array = jax.device_put(host).block_until_ready()
    for _ in range(8):
        kept.append((array + 1).block_until_ready())  # @jax


def with_numba():
    from numba import cuda

    for _ in range(8):
        kept.append(cuda.device_array(32 * MEGABYTES, dtype="u1"))  # @numba


def training():
    import torch

    layers = [torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)]
    model = torch.nn.Sequential(*layers).cuda()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(500):
        optimiser.zero_grad()
        loss = model(torch.randn(32, 64, device="cuda")).square().mean()  # @loss
        loss.backward()
        optimiser.step()
        kept.append(loss)
    kept.extend([model, optimiser])
    print(torch.cuda.memory_allocated(), torch.cuda.memory_reserved())


def gradients():
    import torch

    torch.autograd.set_multithreading_enabled(False)
    weights = torch.ones(1000, device="cuda", requires_grad=True)
    for _ in range(100):
        loss = weights.square().sum()
        kept.append(torch.autograd.grad(loss, weights))  # @gradient


globals()[sys.argv[1]]()
ctypes.CDLL(None).gpuleak_snapshot()
