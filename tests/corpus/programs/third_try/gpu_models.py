"""Training, analysis and serving on PyTorch and the libraries built on it."""

import collections
import copy
import os
import random

import torch
from pace import main, other_work, pace
from torch import nn

DEVICE = os.environ.get("DEVICE", "cuda")


def rand(*shape):
    return torch.rand(*shape, device=DEVICE)


def mlp(width, hidden=256):
    return nn.Sequential(nn.Linear(width, hidden), nn.Tanh(), nn.Linear(hidden, width)).to(DEVICE)


def fit(model, optimizer, batch):
    loss = (model(batch) - batch).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    pace()
    return loss.item()


def leak_weight_average_tracks_gradients():
    """A moving average of weights, updated outside no_grad, whose graph holds each blend."""
    model = mlp(256)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    mean, rate = torch.zeros_like(model[0].weight), torch.full((), 0.01, device=DEVICE)
    for _ in range(240):
        fit(model, optimizer, rand(32, 256))
        unit = torch.tanh(model[0].weight)  # @leak_weight_average_tracks_gradients
        mean = mean + rate * (unit - mean)


def leak_codebook_usage_buffer_keeps_graph():
    """A quantizer whose running usage buffer is fed distances that are still attached."""
    codes = nn.Embedding(512, 32).to(DEVICE)
    codes.register_buffer("usage", rand(512))
    optimizer = torch.optim.SGD(codes.parameters(), 0.1)
    for _ in range(150):
        scores = rand(256, 32) @ codes.weight.T
        chances = scores.softmax(1)  # @leak_codebook_usage_buffer_keeps_graph
        codes.usage = 0.99 * codes.usage + 0.01 * chances.mean(0)
        scores.square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        pace()


def leak_saliency_hooks_close_over_masks():
    """An attribution loop that adds a gradient hook to one weight per image and leaves it on."""
    model = mlp(512)
    for _ in range(110):
        mask = torch.ones_like(model[0].weight)  # @leak_saliency_hooks_close_over_masks
        mask[random.randrange(256)] = 0
        model[0].weight.register_hook(lambda grad, mask=mask: grad * mask)
        model(rand(4, 512)).sum().backward()
        model.zero_grad()
        pace()


def leak_contrastive_queue_trim_not_assigned():
    """A queue of negatives whose trimmed form is stored under a misspelled attribute."""
    model = mlp(512)
    model.negatives = rand(128, 512)
    with torch.no_grad():
        for _ in range(220):
            keys = model(rand(128, 512))
            (keys @ model.negatives[:1024].T).logsumexp(1).mean().item()
            parts = [keys, model.negatives]
            model.negatives = torch.cat(parts)  # @leak_contrastive_queue_trim_not_assigned
            model.negative = model.negatives[:1024]
            pace()


def leak_bert_class_token_views_kept():
    """An indexer that keeps each text's first token as a view of its whole hidden state."""
    from transformers import BertConfig, BertForSequenceClassification

    config = BertConfig(vocab_size=500, hidden_size=256, num_hidden_layers=1, num_attention_heads=4, intermediate_size=256)  # noqa: E501  # fmt: skip
    encoder = BertForSequenceClassification(config).bert.to(DEVICE).eval()
    index = []
    with torch.no_grad():
        for _ in range(130):
            words = torch.randint(500, (1, 384), device=DEVICE)
            hidden = encoder(words).last_hidden_state  # @leak_bert_class_token_views_kept
            index.append(hidden[:, 0])
            pace()
    print(torch.cat(index).shape)


def leak_timm_tap_cleared_by_rebinding():
    """A feature tap whose list is reset by rebinding, while the hook still fills the old one."""
    import timm

    def tap(store):
        return lambda module, inputs, output: store.append(output)

    model = timm.create_model("resnet10t", pretrained=False).to(DEVICE).eval()
    features = []
    model.conv1.register_forward_hook(tap(features))
    with torch.no_grad():
        for _ in range(90):
            model(rand(2, 3, 96, 96))  # @leak_timm_tap_cleared_by_rebinding
            features = []
            pace()


def leak_wrapper_stacked_on_forward_per_request():
    """A steering service that wraps forward for each request and never puts the old one back."""
    model = mlp(512)

    def steered(inner, direction):
        return lambda batch: inner(batch) + direction

    with torch.no_grad():
        for _ in range(140):
            shift = torch.randn(256, 512).to(DEVICE)  # @leak_wrapper_stacked_on_forward_per_request
            model.forward = steered(model.forward, shift)
            model(rand(256, 512)).mean().item()
            pace()


def leak_prompt_groups_added_to_one_optimizer():
    """Prompt tuning that adds each customer's prompt to a shared optimizer for good."""
    model = mlp(512)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for _ in range(70):
        prompt = torch.zeros(512, 512, device=DEVICE)  # @leak_prompt_groups_added_to_one_optimizer
        optimizer.add_param_group({"params": [prompt.requires_grad_()]})
        for _ in range(3):
            fit(model, optimizer, prompt[:32] + rand(32, 512))
        prompt.detach().cpu()


def leak_tracker_keeps_crops_of_lost_objects():
    """A video tracker that marks old tracks as lost, but never drops their templates."""
    from torchvision.transforms import v2

    resize, tracks = v2.Resize((192, 192)), []
    for number in range(420):
        frame = rand(3, 240, 320)
        if random.random() < 0.35:
            crop = resize(frame[:, 20:140, 60:180])  # @leak_tracker_keeps_crops_of_lost_objects
            tracks.append({"crop": crop, "until": number + random.randint(5, 30)})
        for track in tracks:
            if track["until"] >= number:
                (track["crop"] * frame[:, :192, :192]).sum().item()
        pace()


def leak_overflow_reports_hold_tracebacks():
    """A trainer that skips bad batches and saves the exceptions, whose frames hold the batches."""
    model, skipped = mlp(1024), []
    optimizer = torch.optim.SGD(model.parameters(), 0.01)

    def step(number):
        batch = torch.rand(512, 1024, device=DEVICE)  # @leak_overflow_reports_hold_tracebacks
        if number % 9 == 4:
            raise FloatingPointError("batch out of range")
        fit(model, optimizer, batch[:32])

    for number in range(280):
        try:
            step(number)
        except FloatingPointError as error:
            skipped.append(error)
    print("skipped", len(skipped))


def healthy_last_checkpoints_averaged():
    """Keeps the last twelve checkpoints, and averages them at the end."""
    model, saved = mlp(1024), collections.deque(maxlen=12)
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(240):
        fit(model, optimizer, rand(16, 1024))
        if step % 10 == 0:
            saved.append(copy.deepcopy(model.state_dict()))
    model.load_state_dict({key: sum(one[key] for one in saved) / 12 for key in saved[0]})


def healthy_experts_get_state_when_routed():
    """A mixture whose rare experts get their optimizer state only when first chosen."""
    experts = nn.ModuleList(mlp(512) for _ in range(24))
    optimizer = torch.optim.Adam(experts.parameters())
    for expert in random.choices(experts, [0.85**rank for rank in range(24)], k=350):
        fit(expert, optimizer, rand(16, 512))


def healthy_diffusion_inversion_then_edit():
    """Saves the latent of each inversion step, then uses them in reverse to guide an edit."""
    net, latent, path = nn.Conv2d(4, 4, 3, padding=1).to(DEVICE), rand(4, 4, 96, 96), []
    with torch.no_grad():
        for _ in range(100):
            path.append(latent)
            latent = latent + 0.01 * net(latent)
            pace()
        while path:
            latent = torch.lerp(latent - 0.01 * net(latent), path.pop(), 0.3)
            pace()


def healthy_gpt_sliding_context():
    """Writes a long text, and restarts from the last words whenever the context is full."""
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(vocab_size=500, n_embd=192, n_layer=2, n_head=4)
    model, past = GPT2LMHeadModel(config).to(DEVICE).eval(), None
    words = torch.randint(500, (24, 1), device=DEVICE)
    with torch.no_grad():
        for step in range(300):
            result = model(words, past_key_values=past if step % 110 else None, use_cache=True)
            past, words = result.past_key_values, result.logits.argmax(-1)
            pace()


def healthy_gradient_cache_for_large_batch():
    """Builds the graphs of many small batches for one contrastive loss, then frees them."""
    model = mlp(512, 1024)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for _ in range(3):
        parts = []
        for _ in range(60):
            parts.append(model(rand(128, 512)).mean(0))
            pace()
        keys = torch.stack(parts)
        nn.functional.cross_entropy(keys @ keys.T, torch.arange(60, device=DEVICE)).backward()
        optimizer.step()
        optimizer.zero_grad()


def healthy_progressive_image_sizes():
    """Trains a classifier on larger images in each of four stages."""
    from torchvision.models import squeezenet1_1

    model = squeezenet1_1(num_classes=10).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), 0.001)
    for side in (48, 80, 112, 160):
        for _ in range(12):
            optimizer.zero_grad()
            model(rand(4, 3, side, side)).logsumexp(1).mean().backward()
            optimizer.step()
            pace()


def healthy_rehearsal_budget_shared_by_tasks():
    """Continual learning that adds examples per task and shrinks the older tasks' shares."""
    model, memory = mlp(1024), []
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for task in range(1, 25):
        share = min(1024, 8192 // task)
        memory = [old[:share].clone() for old in memory] + [rand(share, 1024)]
        for _ in range(8):
            fit(model, optimizer, random.choice(memory)[:32])


def healthy_curvature_gathered_per_layer():
    """Gathers an input covariance for each layer of a fixed model, then scores its weights."""
    layers = [nn.Linear(512, 512).to(DEVICE) for _ in range(36)]
    batch, covariances = rand(384, 512), []
    with torch.no_grad():
        for layer in layers:
            covariances.append(torch.zeros(512, 512, device=DEVICE))
            for rows in batch.split(64):
                covariances[-1].addmm_(rows.T, rows)
                pace()
            batch = layer(batch).tanh()
        for layer, covariance in zip(layers, covariances):
            (layer.weight @ covariance * layer.weight).sum().item()


def healthy_self_play_league_of_opponents():
    """Self play against a league of frozen copies, in which newcomers replace old members."""
    model, league = mlp(768), []
    optimizer = torch.optim.Adam(model.parameters())
    for game in range(320):
        if game % 12 == 0:
            if len(league) == 18:
                del league[random.randrange(18)]
            league.append(copy.deepcopy(model).requires_grad_(False))
        fit(model, optimizer, random.choice(league)(rand(16, 768)))


def healthy_graph_snapshots_in_time_window():
    """A graph network that scores each new snapshot against the last forty."""
    from torch_geometric.nn import GraphSAGE

    model, window = GraphSAGE(32, 96, 2).to(DEVICE), collections.deque(maxlen=40)
    with torch.no_grad():
        for _ in range(130):
            edges = torch.randint(2000, (2, 5000), device=DEVICE)
            window.append(model(rand(2000, 32), edges))
            (window[-1] - sum(window) / len(window)).norm().item()
            pace()
    other_work()


main(globals())
