"""A worker as in worker.h. `KIND N` makes blocks until there have been N, and answers with their
number: by training ResNet-18, or from operations that the stand-in driver can run too."""

import functools
import sys

import torch


@functools.cache
def training():
    import torchvision

    model = torchvision.models.resnet18().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    images = torch.randn(2, 3, 224, 224, device="cuda")

    def step():
        optimizer.zero_grad()
        model(images).sum().backward()
        optimizer.step()

    return step


@functools.cache
def tensors():
    small = [torch.ones(8, device="cuda") for _ in range(1000)]
    return lambda: [torch._foreach_neg(small)[0].shape for _ in range(100)]


def blocks_made():
    return torch.cuda.memory_stats().get("allocation.all.allocated", 0)


print("= 0", flush=True)
for line in sys.stdin:
    kind, goal = line.split()
    while blocks_made() < int(goal):
        globals()[kind]()()
    print("=", blocks_made(), flush=True)
