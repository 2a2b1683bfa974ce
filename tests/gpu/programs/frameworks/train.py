"""Trains ResNet-18 on noise for a few seconds: long enough for its footprint to be sampled."""

import time

import torch
import torchvision

model = torchvision.models.resnet18().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
images = torch.randn(32, 3, 224, 224, device="cuda")
labels = torch.randint(1000, (32,), device="cuda")


def step():
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    return loss.item()


step()
deadline = time.monotonic() + 3
while time.monotonic() < deadline:
    step()
print(torch.cuda.memory_reserved())
