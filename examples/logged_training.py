"""Logs GPU memory to TensorBoard at every step, and asks for leaks after each epoch.

python -m gpuleak logged_training.py

With Weights & Biases, the loop over the figures is `wandb.log(gpuleak.stats())`.
"""

import gpuleak
import torch
from torch.utils.tensorboard import SummaryWriter

STEPS = 100

model = torch.nn.Linear(512, 512, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
writer = SummaryWriter()
outputs = []

for epoch in range(3):
    for step in range(STEPS):
        output = model(torch.randn(256, 512, device="cuda"))
        optimizer.zero_grad()
        output.square().mean().backward()
        optimizer.step()
        outputs.append(output.detach())  # The leak: nothing empties this list.
        for name, value in gpuleak.stats().items():
            writer.add_scalar(name, value, epoch * STEPS + step)

    report = gpuleak.snapshot(write=False)
    if report and any(site["leak"] for site in report["sites"]):
        writer.add_text("gpuleak", report["diagnosis"][0], epoch)
        print(f"After epoch {epoch}: {report['diagnosis'][0]}")
writer.close()
