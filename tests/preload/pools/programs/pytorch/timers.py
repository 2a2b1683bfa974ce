"""Usage: timers.py all|last. Times each request, and keeps the events of all, or of the last 50."""

import ctypes
import sys

import torch

driver = ctypes.CDLL("libcuda.so.1")


def work_on(tensor):
    """PyTorch's own copies do not reach the stand-in driver."""
    driver.cuMemcpyDtoH_v2(ctypes.create_string_buffer(4), ctypes.c_uint64(tensor.data_ptr()), 4)


def serve(most):
    weights = [torch.empty(256, device="cuda") for _ in range(20)]
    timers = {}
    for request in range(400):
        timers[request] = start = torch.cuda.Event(enable_timing=True)
        start.record()
        work_on(weights[request % len(weights)])
        timers.pop(request - most, None)


serve({"all": 400, "last": 50}[sys.argv[1]])
