"""Loops of GPU frameworks, healthy but for `torch-keeps-losses`. Usage: NAME STEPS"""

import sys


def torch_model():
    import torch
    import torchvision

    model = torchvision.models.resnet18().cuda()
    images = torch.randn(8, 3, 128, 128, device="cuda")
    labels = torch.randint(1000, (8,), device="cuda")
    return model, lambda: torch.nn.functional.cross_entropy(model(images), labels)


def torch_training(steps):
    import torch

    model, loss_of_batch = torch_model()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        loss = loss_of_batch()
        loss.backward()
        optimizer.step()
        loss.item()


def torch_transformer(steps):
    """Its layers are alike and share their stacks, so its first step looks like a leak."""
    import torch

    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 24).cuda()
    tokens = torch.randn(16, 256, 512, device="cuda")
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        model(tokens).sum().backward()
        optimizer.step()
    torch.cuda.synchronize()


def torch_keeps_losses(steps):
    model, loss_of_batch = torch_model()
    model.eval()
    losses = []
    for _ in range(steps):
        losses.append(loss_of_batch())  # @kept
    print(sum(losses).item())


def jax_training(steps):
    import jax
    import jax.numpy as jnp

    def loss(weights, inputs):
        return jnp.tanh(inputs @ weights).sum()

    step = jax.jit(lambda weights, inputs: weights - 1e-3 * jax.grad(loss)(weights, inputs))
    weights = jnp.ones((512, 512))
    for number in range(steps):
        weights = step(weights, jnp.full((256, 512), number / steps)).block_until_ready()


def cupy_stencil(steps):
    import cupy

    field = cupy.ones((1024, 1024))
    for _ in range(steps):
        field = (cupy.roll(field, 1, 0) + cupy.roll(field, 1, 1)) / 2
        float(field.sum())


globals()[sys.argv[1].replace("-", "_")](int(sys.argv[2]))
