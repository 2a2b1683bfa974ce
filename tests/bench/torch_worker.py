"""The PyTorch rows: a worker as in worker.h, which times ResNet-18 training steps.

With the argument `history`, PyTorch's own recording of allocations is on.
"""

import contextlib
import os
import sys
import time

import torch
import torchvision

STEPS = 3

if "history" in sys.argv:
    torch.cuda.memory._record_memory_history(max_entries=100_000)
model = torchvision.models.resnet18().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)


def step(images, labels):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()


def time_steps(batch_size):
    images = torch.randn(batch_size, 3, 224, 224, device="cuda")
    labels = torch.randint(1000, (batch_size,), device="cuda")
    step(images, labels)
    torch.cuda.synchronize()
    start = time.perf_counter_ns()
    for _ in range(STEPS):
        step(images, labels)
    torch.cuda.synchronize()
    return (time.perf_counter_ns() - start) / STEPS


def pin_threads():
    """Cores differ, so every worker runs on the same two: for the forward and backward passes."""
    cores = sorted(os.sched_getaffinity(0))[-2:]
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores)


step(torch.randn(2, 3, 224, 224, device="cuda"), torch.zeros(2, dtype=torch.long, device="cuda"))
pin_threads()
print("= 0", flush=True)
for line in sys.stdin:
    print("=", time_steps(int(line.split()[1])), flush=True)
