"""Usage: timers.py all|last. Times each request, and keeps the events of all, or of the last 50."""

import sys

import torch
from steps import read


def serve(most):
    weights = [torch.empty(256, device="cuda") for _ in range(20)]
    timers = {}
    for request in range(400):
        timers[request] = start = torch.cuda.Event(enable_timing=True)
        start.record()
        read(weights[request % len(weights)].data_ptr())
        timers.pop(request - most, None)


serve({"all": 400, "last": 50}[sys.argv[1]])
