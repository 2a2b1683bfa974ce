"""Usage: walked_training.py WALKS. Trains in a thread, twice: undisturbed, and then while the main
thread has the objects walked again and again. Prints what each run came to."""

import ctypes
import sys
import threading
import time

import torch

explain = ctypes.CDLL(None).gpuleak_explain_since
explain.argtypes = [ctypes.c_uint64, ctypes.c_char_p, ctypes.c_size_t]
mark = ctypes.CDLL(None).gpuleak_mark


def train(outcomes):
    torch.cuda.reset_peak_memory_stats()
    start = torch.cuda.memory_allocated()
    inputs = torch.full([256], 0.5, device="cuda")
    weights = [torch.full([256], 1.0, device="cuda", requires_grad=True) for _ in range(12)]
    for _ in range(20):
        output = inputs
        for weight in weights:
            weight.grad = None
            output = (output * weight).sin()
        output.backward(inputs)
        with torch.no_grad():
            for weight in weights:
                weight -= 0.01 * weight.grad
    peak = torch.cuda.max_memory_allocated() - start
    loss = output.sum().item() if "--real" in sys.argv else None
    outcomes.add((loss, peak, sys.getrefcount(inputs), sys.getrefcount(weights[0])))


def keep_training(outcomes, done):
    while not done.is_set():
        train(outcomes)


alone, walked, done = set(), set(), threading.Event()
train(alone)
since = mark()
held = torch.ones(1, device="cuda")
thread = threading.Thread(target=keep_training, args=(walked, done))
thread.start()
for _ in range(int(sys.argv[1])):
    explain(since, ctypes.create_string_buffer(8), 8)
done.set()
thread.join()
print(alone)
print(walked)
# PyTorch aborts if its thread for backward() still wants the GIL when Python shuts down.
time.sleep(0.5)
