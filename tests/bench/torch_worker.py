"""Usage: torch_worker.py [SWITCH STARTED OPTIONS LEDGER]. A worker as in worker.h, for PyTorch.

A request is `WORK NUMBER MODE`. The mode is `bare`, `gpuleak`, `pile` (which also keeps a tensor in
each step), or `history` for PyTorch's own recorder. With the arguments of switch.c, gpuleak is off
in the first and the last. The mode `reading` answers with the ratio that a pile costs a step.
"""

import ctypes
import functools
import random
import sys
import time
import types
from pathlib import Path

import torch
import torchvision
from whole_job import pin_threads

pile = []


@functools.cache
def resnet(batch_size):
    model = torchvision.models.resnet18().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    images = torch.randn(batch_size, 3, 224, 224, device="cuda")
    labels = torch.randint(1000, (batch_size,), device="cuda")

    def step():
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        optimizer.zero_grad()  # last, so that no block is made in one mode and freed in another

    return step, 1


@functools.cache
def llama(layers):
    import transformers

    sizes = {"hidden_size": 512, "intermediate_size": 1024, "num_attention_heads": 8}
    config = transformers.LlamaConfig(vocab_size=4000, num_hidden_layers=layers, **sizes)
    model = transformers.LlamaForCausalLM(config).cuda().eval()
    token = torch.ones(1, 1, dtype=torch.long, device="cuda")

    @torch.no_grad()
    def decode():
        cache = None
        for _ in range(2):
            cache = model(token, past_key_values=cache).past_key_values

    return decode, 2


def blocks(frames):
    def make(depth=frames - 4):
        if depth:
            return make(depth - 1)
        for _ in range(1000):
            torch.empty(256, device="cuda")
        return None

    return make, 1000


@functools.cache
def switch():
    maps = Path("/proc/self/maps").read_text().splitlines()
    bias = next(int(line.split("-")[0], 16) for line in maps if "libgpuleak.so" in line)
    bias, started, options, ledger = map(ctypes.c_void_p, [bias, *map(int, sys.argv[2:])])
    library = ctypes.CDLL(sys.argv[1])
    library.stop_reading.restype = ctypes.c_bool
    return types.SimpleNamespace(
        record=functools.partial(library.switch_recording, bias, started, options),
        stop_reading=functools.partial(library.stop_reading, bias, ledger),
    )


def switch_to(mode):
    torch.cuda.memory._record_memory_history(
        "all" if mode == "history" else None, max_entries=100_000
    )
    if len(sys.argv) > 1:
        switch().record(mode in ("gpuleak", "pile", "reading"))


def cost_of_reading(step):
    """Two single steps in a row, which a busy host slows alike. One adds to the pile, and in the
    other no launch is read, as in a job without one."""
    times = {}
    while len(times) < 2:
        times = {}
        for keeps in random.sample([True, False], 2):
            switch().stop_reading()
            start = time.perf_counter_ns()
            if keeps:
                pile.append(torch.ones(256, device="cuda"))
            else:
                torch.ones(256, device="cuda")
            step()
            torch.cuda.synchronize()
            elapsed = time.perf_counter_ns() - start
            if switch().stop_reading() == keeps:
                times[keeps] = elapsed
    return times[True] / times[False]


def measure(work, number, mode, steps=2):
    switch_to(mode)
    step, units = globals()[work](int(number))
    if mode == "reading":
        return cost_of_reading(step)
    for index in range(1 + steps):
        if index == 1:
            torch.cuda.synchronize()
            start = time.perf_counter_ns()
        step()
        kept = torch.ones(256, device="cuda")
        pile.extend([kept] * (mode == "pile"))
    torch.cuda.synchronize()
    return (time.perf_counter_ns() - start) / steps / units


torch.ones(1, device="cuda", requires_grad=True).sum().backward()  # starts the backward thread
pin_threads()
print("= 0", flush=True)
for line in sys.stdin:
    print("=", measure(*line.split()), flush=True)
