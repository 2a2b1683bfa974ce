"""Trains a small model: `correct`, `hoarding` (keeps each output), or `raw` (loses a block)."""

import ctypes
import sys

import torch

mode = sys.argv[1]
model = torch.nn.Sequential(
    torch.nn.Conv2d(3, 16, 3), torch.nn.BatchNorm2d(16), torch.nn.ReLU(), torch.nn.Linear(62, 62)
).cuda()
optimiser = torch.optim.Adam(model.parameters())
batch = torch.randn(32, 3, 64, 64).pin_memory()
kept = []
for _ in range(150):
    output = model(batch.cuda(non_blocking=True))
    optimiser.zero_grad()
    output.square().mean().backward()
    optimiser.step()
    if mode == "hoarding":
        kept.append(output.detach())
torch.cuda.synchronize()
if mode == "raw":
    block = ctypes.c_uint64()
    driver = ctypes.CDLL("libcuda.so.1")
    driver.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(4096))  # @forgotten
print("trained")
