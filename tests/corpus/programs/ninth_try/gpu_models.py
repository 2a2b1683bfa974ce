"""Training and serving jobs in PyTorch. Run one with: python gpu_models.py NAME"""

import collections
import copy
import functools
import gc
import heapq
import queue
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from pace import main, other_work, pace

DEVICE = "cuda"


def small_convnet(outputs):
    from torch import nn

    return nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, outputs),
    ).to(DEVICE)


def small_gpt():
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(
        vocab_size=512,
        n_positions=512,
        n_embd=256,
        n_layer=3,
        n_head=4,
        bos_token_id=0,
        eos_token_id=1,
    )
    return GPT2LMHeadModel(config).to(DEVICE).eval()


def small_bert():
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=512,
        hidden_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=512,
        max_position_embeddings=256,
    )
    return BertModel(config).to(DEVICE).eval()


def leak_distillation_centre_holds_teacher_graphs():
    """Self-distillation with a running centre of the teacher's outputs. The teacher runs with
    gradients on, so the centre chains together the activations of every step."""
    import torch

    student = small_convnet(64)
    teacher = copy.deepcopy(student)
    optimizer = torch.optim.SGD(student.parameters(), lr=0.01)
    centre = torch.zeros(64, device=DEVICE)
    for _ in range(120):
        images = torch.rand(8, 3, 48, 48, device=DEVICE)
        scores = teacher(images)  # @leak_distillation_centre_holds_teacher_graphs
        target = ((scores - centre) / 0.05).softmax(1).detach()
        loss = torch.nn.functional.cross_entropy(student(images.flip(3)), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        centre = 0.9 * centre + 0.1 * scores.mean(0)
        with torch.no_grad():
            for slow, fast in zip(teacher.parameters(), student.parameters(), strict=True):
                slow.lerp_(fast, 0.01)
        pace()
    print("loss", loss.item())


def leak_saliency_hook_added_per_request():
    """Draws a heat map for each photo. Every explainer adds a hook to the shared network and
    never removes it, so each old explainer lives on with a copy of the activations."""
    import torch
    from torchvision.models import resnet18

    network = resnet18(weights=None, num_classes=20).to(DEVICE).eval()

    class Explainer:
        def __init__(self, layer):
            self.maps = None
            layer.register_forward_hook(self.capture)

        def capture(self, module, inputs, output):
            self.maps = output.clone()  # @leak_saliency_hook_added_per_request

        def heat_map(self, photo):
            with torch.no_grad():
                network(photo)
            return self.maps.mean(1).cpu()

    for _ in range(110):
        heat = Explainer(network.layer1).heat_map(torch.rand(1, 3, 224, 224, device=DEVICE))
        pace()
    print("hottest", heat.max().item())


def leak_chat_cache_of_disconnected_clients():
    """Streams replies from a language model. A finished reply frees its attention cache, but the
    cache of a client that hangs up in mid-reply stays in the table."""
    import torch

    model = small_gpt()
    rng = random.Random(3)
    caches = {}

    @torch.no_grad()
    def advance(client, tokens):
        inputs = {"input_ids": tokens, "past_key_values": caches.get(client), "use_cache": True}
        result = model(**inputs)  # @leak_chat_cache_of_disconnected_clients
        caches[client] = result.past_key_values
        return result.logits[:, -1:].argmax(-1)

    def reply(client, tokens):
        for _ in range(4):
            tokens = advance(client, tokens)
            yield tokens.item()
        del caches[client]

    sent = 0
    for client in range(140):
        prompt = torch.randint(2, 512, (1, rng.choice([192, 256, 320])), device=DEVICE)
        for _ in reply(client, prompt):
            sent += 1
            if rng.random() < 0.1:
                break
        pace()
    print("tokens sent", sent)


def leak_rejected_scans_kept_by_tracebacks():
    """Segments CT volumes and lists the failures at the end. The stored exceptions hold their
    frames, and with them each rejected volume, though only the messages are wanted."""
    import torch

    network = torch.nn.Conv3d(1, 2, 3, padding=1).to(DEVICE)
    rng = random.Random(11)

    @torch.no_grad()
    def segment(scan, spacing):
        volume = scan.to(DEVICE)  # @leak_rejected_scans_kept_by_tracebacks
        volume.clamp_(-1, 1)
        if spacing > 4:
            raise ValueError(f"slices are {spacing:.1f} mm apart")
        return network(volume).argmax(1).sum().item()

    failures, voxels = [], 0
    for _ in range(160):
        try:
            voxels += segment(torch.randn(1, 1, 48, 96, 96), rng.uniform(0.5, 5))
        except ValueError as error:
            failures.append(error)
        pace()
    other_work()
    print(voxels, "voxels;", len(failures), "failures:", [str(error) for error in failures[:2]])


def leak_sweep_trials_in_method_cache():
    """Tries many ridge penalties on random features. A cache on the method has self in its key,
    so every finished trial stays alive with its projection matrix."""
    import torch

    inputs = torch.randn(512, 1024, device=DEVICE)
    labels = inputs[:, :8].sum(1, keepdim=True)

    class Trial:
        def __init__(self, width, penalty):
            shape = (1024, width)
            self.mix = torch.randn(shape, device=DEVICE)  # @leak_sweep_trials_in_method_cache
            self.penalty = penalty

        @functools.cache  # noqa: B019
        def error(self):
            features = torch.tanh(inputs @ self.mix / 32)
            weights = torch.zeros(features.shape[1], 1, device=DEVICE)
            for _ in range(10):
                residual = features @ weights - labels
                weights -= 0.05 * (features.T @ residual / 512 + self.penalty * weights)
            return residual.square().mean().item()

    rng = random.Random(5)
    best = float("inf")
    for _ in range(90):
        trial = Trial(rng.choice([256, 384, 512, 768]), 10 ** rng.uniform(-4, 0))
        best = min(best, trial.error())
        pace()
    print("best", best)


def leak_splat_resampling_leaves_adam_state():
    """Fits a cloud of splats and resamples it every few steps. The optimizer's state for the
    replaced parameter is copied across but never deleted."""
    import torch

    def select(tensor, rows):
        return tensor.detach()[rows]  # @leak_splat_resampling_leaves_adam_state

    count = 30_000
    splats = torch.nn.Parameter(torch.randn(count, 14, device=DEVICE))
    optimizer = torch.optim.Adam([splats], lr=0.01)
    for step in range(1, 361):
        loss = (splats[:, :3].norm(dim=1) - 1).square().mean() + splats[:, 3:].square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % 12 == 0:
            rows = torch.randint(count, (count,), device=DEVICE)
            old = optimizer.state[splats]
            splats = torch.nn.Parameter(select(splats, rows))
            optimizer.param_groups[0]["params"] = [splats]
            optimizer.state[splats] = {
                "step": old["step"],
                "exp_avg": select(old["exp_avg"], rows),
                "exp_avg_sq": select(old["exp_avg_sq"], rows),
            }
        pace()
    print("loss", loss.item())


def leak_sentence_vectors_view_whole_hidden_states():
    """Embeds documents by their first token. Each kept slice is a view, which holds the hidden
    states of all the other tokens too."""
    import torch

    encoder = small_bert()
    vectors = []
    with torch.inference_mode():
        for _ in range(100):
            tokens = torch.randint(512, (8, 160), device=DEVICE)
            result = encoder(tokens)  # @leak_sentence_vectors_view_whole_hidden_states
            vectors.append(result.last_hidden_state[:, 0])
            pace()
        index = torch.cat(vectors).cpu()
    other_work()
    print("index", tuple(index.shape))


def leak_preview_subscriber_never_reads():
    """Upscales video and publishes each frame to its subscribers. The preview window closes
    partway through without unsubscribing, and its queue fills from then on."""
    import torch
    from torch import nn

    upscaler = nn.Sequential(nn.Conv2d(3, 12, 3, padding=1), nn.PixelShuffle(2)).to(DEVICE)
    subscribers = {"encoder": queue.SimpleQueue(), "preview": queue.SimpleQueue()}
    brightness = 0.0
    with torch.no_grad():
        for number in range(400):
            small = torch.rand(1, 3, 120, 160, device=DEVICE)
            frame = upscaler(small)  # @leak_preview_subscriber_never_reads
            for inbox in subscribers.values():
                inbox.put(frame)
            brightness += subscribers["encoder"].get().mean().item()
            if number < 170:
                subscribers["preview"].get().cpu()
            pace()
    print("brightness", brightness / 400)


def healthy_dqn_replay_buffer_fills():
    """Q-learning from pixels. The replay buffer grows for most of the run, is sampled all along,
    and drops its oldest entry once it is full."""
    import torch

    network = small_convnet(4)
    optimizer = torch.optim.RMSprop(network.parameters(), lr=1e-4)
    replay = collections.deque(maxlen=700)
    rng = random.Random(2)
    screen = torch.rand(3, 84, 84, device=DEVICE)
    for step in range(900):
        following = 0.9 * screen + 0.1 * torch.rand_like(screen)
        replay.append((screen, rng.randrange(4), rng.random(), following))
        screen = following
        if step >= 32 and step % 4 == 0:
            before, actions, rewards, after = zip(*rng.sample(replay, 16), strict=True)
            with torch.no_grad():
                future = network(torch.stack(after)).amax(1)
                target = torch.tensor(rewards, device=DEVICE) + 0.9 * future
            taken = torch.tensor(actions, device=DEVICE)[:, None]
            values = network(torch.stack(before)).gather(1, taken)[:, 0]
            optimizer.zero_grad()
            torch.nn.functional.smooth_l1_loss(values, target).backward()
            optimizer.step()
        pace()
    print("transitions", len(replay))


def healthy_story_sampling_extends_attention_cache():
    """Samples a batch of long stories token by token. The attention cache grows until the last
    step, and every step reads all of it."""
    import torch

    model = small_gpt()
    tokens = torch.randint(2, 512, (48, 8), device=DEVICE)
    cache, story = None, []
    with torch.inference_mode():
        for _ in range(300):
            result = model(input_ids=tokens, past_key_values=cache, use_cache=True)
            cache = result.past_key_values
            tokens = torch.multinomial(result.logits[:, -1].softmax(-1), 1)
            story.append(tokens.cpu())
            pace()
    print("stories", tuple(torch.cat(story, 1).shape))


def healthy_progressive_resizing_schedule():
    """Trains on larger and larger crops. Memory rises with each stage of a fixed schedule, and
    nothing from an earlier stage is kept."""
    import torch
    from torchvision.models import resnet18

    network = resnet18(weights=None, num_classes=10).to(DEVICE)
    optimizer = torch.optim.SGD(network.parameters(), lr=0.01, momentum=0.9)
    for side in range(64, 177, 16):
        for _ in range(8):
            images = torch.rand(8, 3, side, side, device=DEVICE)
            labels = torch.randint(10, (8,), device=DEVICE)
            loss = torch.nn.functional.cross_entropy(network(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            pace()
    print("loss", loss.item())


def healthy_late_interaction_index_then_search():
    """Encodes a fixed collection token by token, then searches it. Each stored block lies idle
    while the index is built, and then takes part in every query."""
    import torch

    encoder = small_bert()

    def encode(count, length):
        tokens = torch.randint(512, (count, length), device=DEVICE)
        return torch.nn.functional.normalize(encoder(tokens).last_hidden_state, dim=-1)

    with torch.inference_mode():
        blocks = []
        for _ in range(120):
            blocks.append(encode(8, 128))
            pace()
        for _ in range(3):
            question = encode(1, 16)[0]
            scores = torch.cat([(block @ question.T).amax(1).sum(1) for block in blocks])
            print("best passage", scores.argmax().item())
    other_work()


def healthy_deblurring_with_lbfgs_history():
    """Deblurs a picture with L-BFGS. The optimizer stores two image-sized vectors per iteration,
    uses them all, and keeps no more than its history size."""
    import torch

    def blur(picture):
        return torch.nn.functional.avg_pool2d(picture, 7, stride=1, padding=3)

    observed = blur(torch.rand(1, 3, 256, 256, device=DEVICE))
    estimate = torch.zeros_like(observed, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [estimate], max_iter=1, history_size=60, tolerance_grad=0, tolerance_change=0
    )

    def closure():
        optimizer.zero_grad()
        loss = (blur(estimate) - observed).square().sum()
        loss.backward()
        return loss

    for _ in range(80):
        loss = optimizer.step(closure)
        pace()
    print("loss", loss.item())


def healthy_gradual_unfreezing_adds_optimizer_state():
    """Fine-tunes a deep network, unfreezing one more layer at a time. Gradients and Adam moments
    appear for each new layer, up to the size of the network."""
    import torch
    from torch import nn

    layers = nn.ModuleList(nn.Linear(768, 768) for _ in range(20)).to(DEVICE)
    layers.requires_grad_(False)
    optimizer = torch.optim.AdamW(layers.parameters(), lr=1e-5)
    for thawed in reversed(layers):
        thawed.requires_grad_(True)
        for _ in range(8):
            hidden = inputs = torch.randn(32, 768, device=DEVICE)
            for layer in layers:
                hidden = hidden + 0.1 * torch.tanh(layer(hidden))
            loss = nn.functional.mse_loss(hidden, inputs.roll(1, 1))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            pace()
    print("loss", loss.item())


def healthy_hardest_batches_heap():
    """Keeps the forty worst validation batches for a report. A harder batch pushes out the
    easiest of them, so old batches may stay for long but their number is fixed."""
    import torch

    network = small_convnet(10).eval()
    worst = []
    with torch.no_grad():
        for number in range(350):
            images = torch.rand(8, 3, 112, 112, device=DEVICE)
            labels = torch.randint(10, (8,), device=DEVICE)
            loss = torch.nn.functional.cross_entropy(network(images), labels).item()
            if len(worst) < 40:
                heapq.heappush(worst, (loss, number, images))
            else:
                heapq.heappushpop(worst, (loss, number, images))
            pace()
    sheet = torch.cat([images.cpu() for _, _, images in sorted(worst)])
    print("contact sheet", tuple(sheet.shape))


def healthy_planner_trees_collected_between_games():
    """Plans moves with trees of latent states. Parents and children refer to each other, so old
    trees linger until the collection that follows each game frees them."""
    import torch

    dynamics = torch.nn.Conv2d(32, 32, 3, padding=1).to(DEVICE)
    rng = random.Random(8)

    class Node:
        def __init__(self, latent, parent=None):
            self.latent, self.parent, self.children = latent, parent, []
            self.value = latent.mean().item()
            if parent is not None:
                parent.children.append(self)

    @torch.no_grad()
    def plan():
        nodes = [Node(torch.randn(1, 32, 38, 38, device=DEVICE))]
        for _ in range(12):
            parent = rng.choice(nodes)
            nodes.append(Node(torch.tanh(dynamics(parent.latent) + rng.random()), parent))
        return max(node.value for node in nodes)

    score = 0.0
    for moves in (22, 30, 26, 41, 35):
        for _ in range(moves):
            score += plan()
            pace()
        gc.collect()
    print("score", score)


if __name__ == "__main__":
    main(globals())
