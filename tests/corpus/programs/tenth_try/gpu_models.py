"""Small training and serving jobs in PyTorch. The first argument names the one to run."""

import atexit
import collections
import functools
import heapq
import itertools
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import pace

DEVICE = "cuda"


def mlp(*widths):
    from torch import nn

    layers = []
    for inputs, outputs in itertools.pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.Tanh()]
    return nn.Sequential(*layers[:-1]).to(DEVICE)


def small_gpt(vocabulary=2000):
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(
        vocab_size=vocabulary, n_embd=256, n_layer=3, n_head=4, bos_token_id=0, eos_token_id=1
    )
    return GPT2LMHeadModel(config).to(DEVICE).eval()


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def leak_self_distillation_center():
    """Centres a teacher's outputs on a running mean. The mean is never detached, so it holds
    the teacher's graph for every batch."""
    import torch

    student, teacher = mlp(256, 1024, 64), mlp(256, 1024, 64)
    optimizer = torch.optim.SGD(student.parameters(), lr=0.01)
    center = torch.zeros(64, device=DEVICE)
    for _ in range(180):
        batch = torch.randn(256, 256, device=DEVICE)
        scores = teacher(batch)  # @leak_self_distillation_center
        target = (scores - center).softmax(-1).detach()
        descend(optimizer, torch.nn.functional.cross_entropy(student(batch), target))
        center = 0.9 * center + 0.1 * scores.mean(0)
        pace.pace()
    print(center.norm().item())


def leak_padding_mask_memoised_on_tensor():
    """Memoises attention masks by their lengths. Tensors hash by identity, so equal lengths
    never hit the cache and every mask stays."""
    import torch

    positions = torch.arange(256, device=DEVICE)
    causal = positions[None, :] <= positions[:, None]

    @functools.cache
    def mask_for(lengths):
        valid = positions[None, :] < lengths.to(DEVICE)[:, None]
        return valid[:, None, None, :] & causal  # @leak_padding_mask_memoised_on_tensor

    with torch.no_grad():
        for _ in range(240):
            x = torch.randn(8, 4, 256, 32, device=DEVICE)
            mask = mask_for(torch.tensor([256, 192, 128, 64] * 2))
            out = torch.nn.functional.scaled_dot_product_attention(x, x, x, attn_mask=mask)
            pace.pace()
    print(out.mean().item())


def leak_abandoned_completion_streams():
    """Streams completions to clients. A client that hangs up leaves its suspended generator,
    with its key-value cache, in the table of streams."""
    import torch

    model, streams, rng = small_gpt(), {}, random.Random(3)

    def complete(ids):
        cache = None
        for _ in range(3):
            out = model(ids, past_key_values=cache)  # @leak_abandoned_completion_streams
            cache, ids = out.past_key_values, out.logits[:, -1:].argmax(-1)
            del out
            yield ids.item()

    with torch.no_grad():
        for request in range(140):
            prompt = torch.randint(2000, (1, rng.randrange(160, 320)), device=DEVICE)
            streams[request] = complete(prompt)
            for _token in streams[request]:
                if rng.random() < 0.12:
                    break
            else:
                del streams[request]
            pace.pace()
    print("served", request + 1)


def leak_sweep_trials_held_by_exit_handler():
    """Sweeps learning rates. Each trial registers an exit handler in case it is interrupted
    and never unregisters it, so every finished trial's model stays."""
    import torch

    class Trial:
        def __init__(self, rate):
            self.model = torch.nn.Linear(2048, 768)
            self.model.to(DEVICE)  # @leak_sweep_trials_held_by_exit_handler
            self.rate, self.finished = rate, False
            atexit.register(self.report_interruption)

        def report_interruption(self):
            if not self.finished:
                print("interrupted at rate", self.rate)

        def fit(self, x):
            optimizer = torch.optim.Adam(self.model.parameters(), lr=self.rate)
            for _ in range(10):
                loss = (self.model(x) - x[:, :768]).square().mean()
                descend(optimizer, loss)
                pace.pace()
            optimizer.zero_grad()
            self.finished = True
            return loss.item()

    x = torch.randn(64, 2048, device=DEVICE)
    print(min(Trial(1e-5 * 1.3**i).fit(x) for i in range(22)))
    pace.other_work()


def leak_defect_camera_feature_tap():
    """Scores camera frames by a ResNet's early features. The hook appends each frame's
    features to a list of which only the last entry is read."""
    import torch
    import torchvision

    net = torchvision.models.resnet18(weights=None).to(DEVICE).eval()
    taps = []

    def tap(_module, _inputs, output):
        taps.append(output.clone())  # @leak_defect_camera_feature_tap

    net.layer1.register_forward_hook(tap)
    worst = 0.0
    with torch.inference_mode():
        for _ in range(160):
            net(torch.rand(1, 3, 192, 192, device=DEVICE))
            worst = max(worst, taps[-1].std().item())
            pace.pace()
    print(worst)


def leak_reranker_scores_pin_hidden_states():
    """Keeps one relevance score for each passage. A score is a view, which holds the whole
    batch's hidden states."""
    import torch
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=3000,
        hidden_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=512,
    )
    model = BertModel(config).to(DEVICE).eval()
    scores = []
    with torch.no_grad():
        for _ in range(130):
            ids = torch.randint(1, 3000, (8, 128), device=DEVICE)
            hidden = model(ids).last_hidden_state  # @leak_reranker_scores_pin_hidden_states
            scores.append(hidden[:, 0, 0])
            pace.pace()
    print(torch.cat(scores).topk(5).indices.tolist())


def leak_failed_upscales_keep_tracebacks():
    """Upscales uploads on a worker. Failures are saved to be counted, and each exception's
    traceback holds the frame with the uploaded image."""
    import torch

    net = torch.nn.Sequential(torch.nn.Conv2d(3, 12, 3, padding=1), torch.nn.PixelShuffle(2))
    net.to(DEVICE)

    @torch.no_grad()
    def upscale(upload):
        image = upload.to(DEVICE)  # @leak_failed_upscales_keep_tracebacks
        if image.shape[1] != 3:
            raise ValueError("expected an RGB image")
        return net(image).mean().item()

    failures, rng = [], random.Random(5)
    with ThreadPoolExecutor(1) as pool:
        for _ in range(220):
            channels = 4 if rng.random() < 0.15 else 3
            error = pool.submit(upscale, torch.rand(1, channels, 384, 384)).exception()
            if error is not None:
                failures.append(error)
            pace.pace()
    print(len(failures), "uploads failed")


def leak_hard_example_heap_never_trimmed():
    """Tracks the four hardest segmentation examples. All examples go on the heap, though one
    that falls out of the top four can never return to it."""
    import torch

    net = torch.nn.Conv2d(3, 8, 3, padding=1).to(DEVICE)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    hardest = []
    for step in range(260):
        image = torch.rand(1, 3, 192, 192, device=DEVICE)
        logits = net(image)
        loss = torch.nn.functional.cross_entropy(logits, (image[:, 0] * 7).long())
        descend(optimizer, loss)
        predicted = logits.argmax(1)  # @leak_hard_example_heap_never_trimmed
        heapq.heappush(hardest, (-loss.item(), step, predicted))
        if step % 65 == 64:
            print([mask.unique().numel() for _, _, mask in heapq.nsmallest(4, hardest)])
        pace.pace()


def healthy_story_decoding_with_full_context():
    """Decodes a batch of stories. The key-value cache grows with each token, and every step
    attends to all of it."""
    import torch

    model, cache = small_gpt(), None
    ids = torch.randint(2000, (32, 8), device=DEVICE)
    with torch.no_grad():
        for _ in range(300):
            out = model(ids, past_key_values=cache, use_cache=True)
            cache = out.past_key_values
            ids = torch.multinomial(out.logits[:, -1].softmax(-1), 1)
            pace.pace()
    print(ids[:4].tolist())


def healthy_progressive_resizing_in_stages():
    """Trains on larger images at each stage. Memory rises with the image size, and nothing
    from an earlier stage is kept."""
    import torch
    import torchvision

    net = torchvision.models.resnet18(weights=None, num_classes=10).to(DEVICE)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01, momentum=0.9)
    for side in range(48, 161, 16):
        for _ in range(6):
            images = torch.rand(8, 3, side, side, device=DEVICE)
            labels = torch.randint(10, (8,), device=DEVICE)
            loss = torch.nn.functional.cross_entropy(net(images), labels)
            descend(optimizer, loss)
            pace.pace()
    print(loss.item())


def healthy_pixel_agent_replay_memory():
    """Learns values from a replay memory, which fills for most of the run and then drops its
    oldest observation for each new one."""
    import torch

    net, rng = mlp(4 * 21 * 21, 128, 1), random.Random(0)
    optimizer = torch.optim.Adam(net.parameters())
    replay = collections.deque(maxlen=600)
    for step in range(800):
        replay.append(torch.rand(4, 84, 84, device=DEVICE))
        if step >= 32 and step % 4 == 0:
            batch = torch.stack(rng.sample(list(replay), 32))
            values = net(torch.nn.functional.avg_pool2d(batch, 4).flatten(1))
            descend(optimizer, (values[:, 0] - batch.mean((1, 2, 3))).square().mean())
        pace.pace()
    print(values.mean().item())


def healthy_language_adapters_lazy_moments():
    """Tunes one adapter for each of 40 languages. Adam makes an adapter's moments when its
    language first turns up, so memory climbs towards a fixed limit."""
    import torch

    adapters = torch.nn.ModuleList(mlp(512, 256, 512) for _ in range(40))
    optimizer = torch.optim.AdamW(adapters.parameters(), lr=1e-3)
    shares = [1 / rank for rank in range(1, 41)]
    for language in random.Random(2).choices(range(40), shares, k=400):
        x = torch.randn(32, 512, device=DEVICE)
        loss = (adapters[language](x) - x).square().mean()
        descend(optimizer, loss)
        pace.pace()
    print(loss.item())


def healthy_photo_library_duplicate_search():
    """Embeds a photo library batch by batch, then compares all photos with one another. Every
    embedding that it keeps is needed for the comparison."""
    import torch

    encoder = torch.nn.Conv2d(3, 64, 4, stride=4).to(DEVICE)
    embeddings = []
    with torch.no_grad():
        for _ in range(150):
            features = encoder(torch.randn(8, 3, 64, 64, device=DEVICE)).flatten(1)
            embeddings.append(torch.nn.functional.normalize(features, dim=1))
            pace.pace()
        library = torch.cat(embeddings)
        similarity = (library @ library.T).fill_diagonal_(-1)
    print(similarity.max().item())
    pace.other_work()


def healthy_controller_backprop_through_rollout():
    """Trains a controller through a long simulated rollout. The graph grows at each step,
    and the backward pass uses and frees all of it."""
    import torch

    policy = mlp(32, 512, 32)
    optimizer = torch.optim.Adam(policy.parameters())
    for _ in range(2):
        state, cost = torch.randn(256, 32, device=DEVICE), 0
        for _ in range(250):
            state = 0.99 * state + 0.02 * policy(state)
            cost = cost + state.square().mean()
            pace.pace()
        descend(optimizer, cost)
    print(cost.item())


def healthy_training_curve_kept_on_device():
    """Keeps each step's detached loss on the device to avoid waiting for it. All of these
    scalars go into the curve that is printed at the end."""
    import torch

    net = mlp(64, 256, 1)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.02)
    curve = []
    for _ in range(900):
        x = torch.randn(128, 64, device=DEVICE)
        loss = (net(x)[:, 0] - x[:, 0].sin()).square().mean()
        descend(optimizer, loss)
        curve.append(loss.detach())
        pace.pace()
    print(torch.stack(curve).view(9, 100).median(1).values.tolist())


def healthy_tenant_models_least_recently_used():
    """Serves many tenants from a cache of twelve models. Loading goes on for the whole run,
    but each load beyond the twelfth evicts a model."""
    import torch

    @functools.lru_cache(maxsize=12)
    def model_of(tenant):
        torch.manual_seed(tenant)
        return mlp(512, 512 + 64 * (tenant % 9), 512).eval()

    rng = random.Random(9)
    with torch.inference_mode():
        for request in range(400):
            tenant = request // 16 + int(rng.expovariate(0.3))
            answer = model_of(tenant)(torch.randn(4, 512, device=DEVICE)).sum().item()
            pace.pace()
    print(answer, model_of.cache_info())


if __name__ == "__main__":
    pace.main(globals())
