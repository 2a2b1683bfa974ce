"""Trains a small language model. It leaks nothing, but needs more memory than it has to.

gpuleak run --peak -- python3 language_model.py
"""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(32000, 512)
        self.body = nn.TransformerEncoder(nn.TransformerEncoderLayer(512, 8, batch_first=True), 6)
        self.lm_head = nn.Linear(512, 32000)

    def forward(self, words: torch.Tensor) -> torch.Tensor:
        return self.lm_head(self.body(self.embed(words)))


model = Model().cuda()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(20):
    words = torch.randint(32000, (16, 256), device="cuda")
    logits = model(words)
    loss = nn.functional.cross_entropy(logits.flatten(0, 1), words.flatten())
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
