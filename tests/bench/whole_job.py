"""Usage: whole_job.py training|decoding [pile]. A worker as in worker.h, which knows nothing of
gpuleak. With `pile` it keeps each step's result.

`run N` takes N steps and answers with their time. `set-up` and `longest` answer with the
time up to the end of the first step, and with that of the longest step since."""

import contextlib
import itertools
import os
import sys
import time
from pathlib import Path

TOKENS_PER_REQUEST = 32


def training():
    import torch
    import torchvision

    model = torchvision.models.resnet18().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    images = torch.randn(32, 3, 224, 224, device="cuda")
    labels = torch.randint(1000, (32,), device="cuda")
    while True:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        loss.item()
        yield loss.detach()


def decoding():
    import torch
    import transformers

    torch.set_grad_enabled(False)
    sizes = {"hidden_size": 512, "intermediate_size": 1024, "num_attention_heads": 8}
    config = transformers.LlamaConfig(vocab_size=4000, num_hidden_layers=4, **sizes)
    model = transformers.LlamaForCausalLM(config).cuda().eval()
    while True:
        token, cache = torch.ones(1, 1, dtype=torch.long, device="cuda"), None
        for _ in range(TOKENS_PER_REQUEST):
            output = model(token, past_key_values=cache)
            token, cache = output.logits.argmax(-1), output.past_key_values
            token.item()
            yield output.logits


def pin_threads():
    """Cores differ, so every worker runs on the same two: for the forward and backward passes."""
    cores = sorted(os.sched_getaffinity(0))[-2:]
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            is_main = int(thread.name) == os.getpid()
            os.sched_setaffinity(int(thread.name), [cores[-1 if is_main else 0]])


def main(job, *keeps_results):
    start = time.perf_counter_ns()
    steps, pile = globals()[job](), []
    next(steps)
    figures = {"set-up": time.perf_counter_ns() - start, "longest": 0}
    pin_threads()
    print("= 0", flush=True)
    for line in sys.stdin:
        name, _, count = line.strip().partition(" ")
        start = before = time.perf_counter_ns()
        for result in itertools.islice(steps, int(count or 0)):
            if keeps_results:
                pile.append(result)
            now = time.perf_counter_ns()
            figures["longest"], before = max(figures["longest"], now - before), now
        print("=", figures.get(name, before - start), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
