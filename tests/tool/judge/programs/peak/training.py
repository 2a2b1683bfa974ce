"""Usage: training.py [CHANGE...]. Trains a small language model, and prints its own sums as JSON.

As written, `logits` outlives its use, and the gradients live through an evaluation.
"""

import contextlib
import json
import sys

import torch
from torch import nn

CHANGES = set(sys.argv[1:])
WORDS, WIDTH, BATCH, LENGTH = 4000, 256, 32, 64
DEPTH = 6 if "shallow" in CHANGES else 12


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(WIDTH, 4 * WIDTH)
        self.down = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        return x + self.down(torch.relu(self.up(x)))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in range(DEPTH))
        self.lm_head = nn.Linear(WIDTH, WORDS, bias=False)

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return self.lm_head(x)  # @head


def bytes_of(tensors):
    """As the allocator rounds them."""
    return sum(-(-it.untyped_storage().nbytes() // 512) * 512 for it in tensors if it.is_cuda)


def saved_for_backward():
    saved = {}

    def weigh(tensor):
        saved[tensor.untyped_storage().data_ptr()] = bytes_of([tensor])
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(weigh, lambda it: it):
        loss_of(model(batch))
    for it in (*model.parameters(), batch, labels):
        saved.pop(it.untyped_storage().data_ptr(), None)
    return sum(saved.values())


def loss_of(scores):
    return nn.functional.cross_entropy(scores.view(-1, WORDS), labels)  # @loss


def profiled():
    if "profile" not in CHANGES:
        return contextlib.nullcontext()
    return torch.profiler.profile(record_shapes=True, profile_memory=True, with_stack=True)


def profilers_categories(profile):
    """Its bytes by category, when its own sum is highest."""
    from torch.profiler._memory_profiler import _CATEGORY_TO_INDEX, MemoryProfileTimeline

    _, rows = MemoryProfileTimeline(profile._memory_profile())._coalesce_timeline("cuda:0")
    row = max(rows, key=sum)
    return {str(it and it.name): row[at + 1] for it, at in _CATEGORY_TO_INDEX.items()}


if "cap" in CHANGES:
    torch.cuda.set_per_process_memory_fraction((200 << 20) / torch.cuda.mem_get_info()[1])
model = Model().cuda()
if "cap" in CHANGES:
    print(bytes_of(model.parameters()))
optimizer = torch.optim.Adam(model.parameters())
batch = torch.ones(BATCH, LENGTH, WIDTH, device="cuda")
labels = torch.zeros(BATCH * LENGTH, dtype=torch.long, device="cuda")
activations = saved_for_backward()
with profiled() as profile:
    for _ in range(8):
        logits = model(batch)
        loss = loss_of(logits)
        if "delete-logits" in CHANGES:
            del logits
        if "accumulate" not in CHANGES:
            optimizer.zero_grad()
        loss.backward()
        optimizer.step()  # @step
        if "zero-early" in CHANGES:
            optimizer.zero_grad()
        if "evaluate" in CHANGES:
            with torch.no_grad():
                model(batch.repeat(12, 1, 1)).sum().item()

sums = {
    "peak": torch.cuda.max_memory_allocated(),
    "reserved": torch.cuda.max_memory_reserved(),
    "activations": activations,
    "weights": bytes_of(model.parameters()),
    "optimizer-state": bytes_of(it for state in optimizer.state.values() for it in state.values()),
}
if profile:
    sums["profiler"] = profilers_categories(profile)
print(json.dumps(sums))
