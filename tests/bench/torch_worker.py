"""Usage: torch_worker.py [SWITCH STARTED OPTIONS]. A worker as in worker.h, for PyTorch.

A request is `WORK NUMBER MODE`. The mode is `bare`, `gpuleak`, `pile` (which also keeps a tensor in
each step), or `history` for PyTorch's own recorder. With the arguments of switch.c, gpuleak is off
in the first and the last.
"""

import ctypes
import functools
import sys
import time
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
    addresses = map(ctypes.c_void_p, [bias, *map(int, sys.argv[2:])])
    return functools.partial(ctypes.CDLL(sys.argv[1]).switch_recording, *addresses)


def switch_to(mode):
    torch.cuda.memory._record_memory_history(
        "all" if mode == "history" else None, max_entries=100_000
    )
    if len(sys.argv) > 1:
        switch()(mode in ("gpuleak", "pile"))


def measure(work, number, mode, steps=2):
    switch_to(mode)
    step, units = globals()[work](int(number))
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
