import collections

from pace import MIB, main, other_work, pace


def network():
    from torch import nn

    return nn.Sequential(nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 256)).cuda()


def batch():
    import torch

    pace()
    return torch.rand(1024, 256, device="cuda")


def leak_of_a_summed_loss():
    model, total = network(), 0
    for _ in range(50):
        total += model(batch()).mean()  # @leak_of_a_summed_loss
    other_work()


def leak_of_outputs_before_an_evaluation():
    model, history = network(), []
    for _ in range(50):
        output = model(batch())  # @leak_of_outputs_before_an_evaluation
        output.sum().backward()
        history.append(output.detach())
    for _ in range(200):
        model(batch()).sum().item()
    other_work()


def leak_of_cupy_arrays():
    import cupy

    kept = []
    for step in range(50):
        kept.append(cupy.ones(MIB) * step)  # @leak_of_cupy_arrays
    other_work()


def leak_of_jax_arrays():
    import jax.numpy as jnp

    kept = []
    for step in range(50):
        kept.append((jnp.ones(MIB) * step).block_until_ready())  # @leak_of_jax_arrays
    other_work()


def leak_of_numba_arrays():
    import numpy as np
    from numba import cuda

    kept = {}
    for step in range(50):
        kept[step] = cuda.to_device(np.ones(MIB))  # @leak_of_numba_arrays
        kept[step].copy_to_host()
    other_work()


def healthy_joined_predictions():
    import torch

    model = network()
    with torch.no_grad():
        predictions = [model(batch()) for _ in range(50)]
    other_work()
    print(torch.cat(predictions).shape)


def healthy_single_pass_of_a_deep_model():
    from torch import nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = network()

        def forward(self, rows):
            return rows + self.layers(rows)

    print(nn.Sequential(*[Block() for _ in range(24)])(batch()).shape)


def healthy_replay_buffer():
    model, recent = network(), collections.deque(maxlen=20)
    for _ in range(100):
        recent.append(batch())
        model(recent[0]).sum().backward()
    other_work()


def healthy_cupy_stack():
    import cupy

    planes = [cupy.ones(MIB) * step for step in range(50)]
    print(cupy.stack(planes).sum())


def healthy_jax_descent():
    import jax
    import jax.numpy as jnp

    weights, slope = jnp.ones(MIB), jax.jit(jax.grad(lambda x: (x**2).sum()))
    for _ in range(100):
        weights = weights - 0.1 * slope(weights)
    print(weights.sum())


main(globals())
