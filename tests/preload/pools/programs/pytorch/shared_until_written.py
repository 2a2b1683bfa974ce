"""Keeps tensors that share their memory until they are written to. Prints how many still do."""

import ctypes

import torch

weights = [torch.ones(1 << 16, device="cuda") for _ in range(16)]
copies = [weight._lazy_clone() for weight in weights]
before = torch.cuda.memory_allocated()
ctypes.CDLL(None).gpuleak_snapshot()
print(sum(map(torch._C._is_cow_tensor, copies + weights)), torch.cuda.memory_allocated() - before)
