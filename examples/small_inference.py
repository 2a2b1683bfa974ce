"""An inference loop whose page-locked buffers are tiny, in a process that takes gigabytes.

LD_PRELOAD=libgpuleak.so python3 small_inference.py
"""

import time

import torch

SECONDS = 5


def main() -> None:
    model = torch.nn.Sequential(
        torch.nn.Conv2d(3, 16, 3),
        torch.nn.ReLU(),
        torch.nn.AdaptiveAvgPool2d(1),
        torch.nn.Flatten(),
        torch.nn.Linear(16, 10),
    ).cuda()
    image = torch.zeros(1, 3, 224, 224, pin_memory=True)
    scores = torch.zeros(1, 10, pin_memory=True)

    deadline = time.monotonic() + SECONDS
    with torch.no_grad():
        while time.monotonic() < deadline:
            scores.copy_(model(image.cuda(non_blocking=True)))
    print(f"page-locked buffers: {image.nbytes + scores.nbytes} bytes")


if __name__ == "__main__":
    main()
