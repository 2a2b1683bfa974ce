"""A PyTorch job with forked data-loader workers, a CUDA graph and torch.compile."""

import torch
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(1)
weights = torch.randn(64, 64).cuda()
loader = DataLoader(TensorDataset(torch.randn(256, 64)), 32, num_workers=2, pin_memory=True)

fixed_input = torch.zeros(32, 64, device="cuda")
torch.relu(fixed_input @ weights)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    fixed_output = torch.relu(fixed_input @ weights)

compiled = torch.compile(lambda values: values.sin() + values.cos())

for _ in range(2):
    for (batch,) in loader:
        fixed_input.copy_(batch, non_blocking=True)
        graph.replay()
        print(compiled(fixed_output).sum().item())
