"""PyTorch, transformers, JAX, CuPy and Numba programs, each modelled on a public bug report."""

import collections
import functools
import random

from pace import main, other_work, pace


def perceptron(inputs, hidden, outputs):
    from torch import nn

    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs)).cuda()


def tiny_language_model():
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(
        vocab_size=256, n_embd=256, n_layer=4, n_head=4, bos_token_id=0, eos_token_id=0
    )
    return GPT2LMHeadModel(config).cuda().eval()


def leak_validation_sum_keeps_graphs():
    """Sums validation losses with autograd on, so the sum holds the activations of every batch.
    https://github.com/mravanelli/pytorch-kaldi/pull/41"""
    import torch

    model = perceptron(40, 2048, 10).eval()
    total = 0
    for _ in range(80):
        features = torch.randn(256, 40, device="cuda")
        labels = torch.randint(10, (256,), device="cuda")
        logits = model(features)  # @leak_validation_sum_keeps_graphs
        total = total + torch.nn.functional.cross_entropy(logits, labels)
        pace()
    other_work()
    print(total.item() / 80)


def leak_failed_requests_keep_frames():
    """A server keeps the exceptions of failed requests to count them, and so keeps their tensors.
    https://github.com/vllm-project/vllm-omni/pull/6385"""
    import torch

    decoder = perceptron(256, 256, 3)

    def render(frames, strength):
        latents = torch.randn(frames, 512, 256, device="cuda")  # @leak_failed_requests_keep_frames
        if strength > 1:
            raise ValueError("the strength is above 1")
        with torch.no_grad():
            return decoder(latents * strength).cpu()

    chance = random.Random(1)
    failures = []
    for _ in range(150):
        try:
            render(chance.randint(4, 12), chance.uniform(0, 1.2))
        except ValueError as error:
            failures.append(error)
        pace()
    other_work()
    print(len(failures), "requests failed")


def leak_saliency_hook_saves_every_pass():
    """A forward hook saves its output for each image, and only the latest is ever looked at.
    https://github.com/utkuozbulak/pytorch-cnn-visualizations/issues/53"""
    import torch

    model = perceptron(48, 512, 10)
    activations = []
    model[1].register_forward_hook(lambda module, inputs, out: activations.append(out.detach()))
    for _ in range(60):
        patches = torch.randn(1024, 48, device="cuda", requires_grad=True)
        scores = model(patches)  # @leak_saliency_hook_saves_every_pass
        model.zero_grad()
        scores.mean(0).max().backward()
        saliency = patches.grad.abs().sum(1) * activations[-1].mean(1)
        assert saliency.cpu().shape == (1024,)
        pace()
    other_work()


def leak_chat_history_holds_kv_caches():
    """Each reply in a history carries the model's raw output, whose KV cache is never used again.
    https://github.com/generative-computing/mellea/pull/544"""
    import torch

    model = tiny_language_model()
    chance = random.Random(2)
    history = []
    for _ in range(50):
        prompt = torch.randint(256, (1, chance.randint(100, 400)), device="cuda")
        with torch.no_grad():
            output = model(prompt, use_cache=True)  # @leak_chat_history_holds_kv_caches
        history.append({"token": output.logits[0, -1].argmax().item(), "raw": output})
        pace()
    other_work()
    print([reply["token"] for reply in history])


def leak_jit_cache_pins_static_self():
    """Makes an agent for each trial. It is a static argument, so jit's cache keeps every one.
    https://github.com/mlaux1/rl-blox/pull/157"""
    import jax
    import jax.numpy as jnp

    class Agent:
        def __init__(self, discount):
            self.discount = discount
            self.values = jnp.ones((2048, 1024), jnp.float32)  # @leak_jit_cache_pins_static_self

        @functools.partial(jax.jit, static_argnums=0)
        def target(self, values):
            return 1 + self.discount * values[0, 0]

    for trial in range(30):
        agent = Agent(0.9 + trial / 1000)
        assert float(agent.target(agent.values)) > 1
        pace()
    other_work()


def healthy_replay_memory_fills_up():
    """Learns from a replay memory on the GPU, which grows until it holds 120 transitions.
    https://github.com/toshikwa/sac-discrete.pytorch/issues/28"""
    import torch

    network = perceptron(4 * 84 * 84, 64, 1)
    optimizer = torch.optim.Adam(network.parameters())
    chance = random.Random(4)
    memory = collections.deque(maxlen=120)
    for step in range(200):
        memory.append((torch.rand(4 * 84 * 84, device="cuda"), chance.random()))
        if step >= 32:
            states, rewards = zip(*chance.sample(list(memory), 16))
            values = network(torch.stack(states)).squeeze(1)
            loss = torch.nn.functional.mse_loss(values, torch.tensor(rewards, device="cuda"))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        pace()
    other_work()


def healthy_ranking_metric_needs_all_scores():
    """Keeps the scores of a whole test set, because average precision has to sort them all.
    https://github.com/Lightning-AI/torchmetrics/issues/3294"""
    import torch

    model = perceptron(64, 256, 16).eval()
    scores, labels = [], []
    with torch.no_grad():
        for _ in range(100):
            scores.append(model(torch.randn(2048, 64, device="cuda")).sigmoid())
            labels.append(torch.randint(2, (2048, 16), device="cuda"))
            pace()
    other_work()
    order = torch.cat(scores).flatten().argsort(descending=True)
    hits = torch.cat(labels).flatten()[order]
    precision = hits.cumsum(0) / torch.arange(1, len(hits) + 1, device="cuda")
    print(((precision * hits).sum() / hits.sum()).item())


def healthy_kv_cache_grows_while_decoding():
    """Decodes 150 tokens one at a time. Each step reads the whole KV cache, and lengthens it.
    https://github.com/huggingface/transformers/issues/15426"""
    import torch

    model = tiny_language_model()
    tokens = torch.randint(256, (16, 24), device="cuda")
    cache = None
    text = []
    with torch.no_grad():
        for _ in range(150):
            output = model(tokens, past_key_values=cache, use_cache=True)
            cache = output.past_key_values
            tokens = output.logits[:, -1:].argmax(-1)
            text.append(tokens[0].item())
            pace()
    other_work()
    print(text)


def healthy_fft_plans_for_many_lengths():
    """Transforms clips of 24 lengths. CuPy keeps the latest 16 plans, with their work areas.
    https://github.com/cupy/cupy/issues/4282"""
    import cupy
    import numpy as np

    chance = random.Random(6)
    for _ in range(60):
        clip = cupy.asarray(np.ones(16384 * chance.randint(1, 24), np.complex64))
        assert cupy.fft.fft(clip).get()[0].real > 0
        pace()
    other_work()


def healthy_numba_defers_its_frees():
    """Uploads a new array in each round. Numba frees the old ones in batches, some time later.
    https://github.com/numba/numba/issues/8959"""
    import numpy as np
    from numba import cuda

    for number in range(75):
        samples = cuda.to_device(np.full(1000000, number, np.float32))
        result = cuda.device_array_like(samples)
        result.copy_to_device(samples)
        assert result.copy_to_host()[0] == number
        pace()
    other_work()


main(globals())
