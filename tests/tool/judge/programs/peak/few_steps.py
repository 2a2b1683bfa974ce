"""Usage: few_steps.py [run-out]. Keeps a layer's output in each of too few steps for a pile."""

import sys

import torch


def main():
    model = torch.nn.Linear(256, 4096).cuda().requires_grad_(False)
    batch = torch.ones(4096, 256, device="cuda")
    outputs = []
    for _ in range(6):
        outputs.append(model(batch))
        for _ in range(4):
            batch.add_(1)
    if sys.argv[1:]:
        torch.empty(1 << 38, device="cuda")


main()
