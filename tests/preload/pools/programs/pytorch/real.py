"""Seeded random tensors, a model, and three things that are kept. Prints what PyTorch says is in
use at each snapshot."""

import ctypes
import os
import random

import torch

snapshot = ctypes.CDLL(None).gpuleak_snapshot
draw, live = random.Random(5), []


def checkpoint():
    print(torch.cuda.memory_allocated())
    snapshot()


for _ in range(3):
    for _ in range(100):
        if live and draw.random() < 0.45:
            live.pop(draw.randrange(len(live)))
        else:
            live.append(torch.empty(int(2 ** draw.uniform(2, 20)), device="cuda"))
    checkpoint()
live.clear()

model = torch.nn.ParameterList([torch.nn.Parameter(torch.ones(1 << 16))]).cuda()
inputs, history, total = torch.ones(1 << 16, device="cuda"), [], 0
for step in range(20):
    output = model[0] * inputs  # @forward
    output.backward(inputs)
    history.append({"step": step, "output": output.detach()})
    total = total + (model[0] + inputs).sin()  # @summed
with torch.autograd.graph.saved_tensors_hooks(lambda x: x, lambda _: os._exit(70)):
    packed = (model[0] * 2).sin()
pinned = torch.empty(1 << 16, pin_memory=True)  # @pinned
checkpoint()
try:
    torch.empty(1 << 40, device="cuda")  # @huge
except RuntimeError:
    snapshot()
