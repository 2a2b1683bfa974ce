"""A worker as in worker.h: a training job, which answers with the blocks that it has made."""

import sys

import torch
import torchvision

model = torchvision.models.resnet18().cuda()
optimizer = torch.optim.AdamW(model.parameters())
images = torch.randn(2, 3, 224, 224, device="cuda")
small = [torch.ones(8, device="cuda") for _ in range(1000)]


def blocks_made():
    return torch.cuda.memory_stats()["allocation.all.allocated"]


print("= 0", flush=True)
for line in sys.stdin:
    work, goal = line.split()
    while blocks_made() < int(goal):
        optimizer.zero_grad()
        model(images).sum().backward()
        optimizer.step()
        for _ in range(100 if work == "quickly" else 0):
            torch._foreach_neg(small)
    print("=", blocks_made(), flush=True)
