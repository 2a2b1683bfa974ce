"""A PyTorch training loop whose log keeps each step's output on the GPU."""

from __future__ import annotations

import torch
from torch import nn


class Trainer:
    def __init__(self) -> None:
        layers = [nn.Linear(1024, 4096), nn.ReLU(), nn.Linear(4096, 1024)]
        self.model = nn.Sequential(*layers).cuda()
        self.optimizer = torch.optim.Adam(self.model.parameters())
        self.history: list[dict[str, object]] = []

    def step(self, batch: torch.Tensor) -> None:
        output = self.model(batch)
        loss = nn.functional.mse_loss(output, batch)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.history.append({"loss": loss.item(), "output": output.detach()})


trainer = Trainer()
for _ in range(600):
    trainer.step(torch.randn(512, 1024, device="cuda"))
