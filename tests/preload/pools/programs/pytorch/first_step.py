"""Takes a snapshot in the middle of an optimizer's first step."""

import ctypes
import time

import torch

weights = [torch.ones(256, device="cuda", requires_grad=True) for _ in range(40)]
for weight in weights:
    weight.grad = weight.detach()
zeros_like, made = torch.zeros_like, []


def slowly(tensor, **options):
    made.append(time.sleep(0.002))
    if len(made) == 60:
        ctypes.CDLL(None).gpuleak_snapshot()
    return zeros_like(tensor, **options)


slowly.__code__ = slowly.__code__.replace(co_filename=torch.__file__)
torch.zeros_like = slowly
torch.optim.Adam(weights).step()
