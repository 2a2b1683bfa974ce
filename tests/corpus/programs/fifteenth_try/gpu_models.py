"""Training, evaluation and serving loops on PyTorch and the libraries built on it."""

import collections
import functools
import heapq
import random

import pace

DEVICE = "cuda"


def seeded_torch():
    import torch

    random.seed(15)
    torch.manual_seed(15)
    return torch


def perceptron(inputs, hidden, outputs):
    from torch import nn

    layers = nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))
    return layers.to(DEVICE)


def small_llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=512,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=4,
        max_position_embeddings=512,
    )
    return LlamaForCausalLM(config).to(DEVICE).eval()


def train_step(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def leak_chat_caches_closed_by_wrong_id():
    """Conversations are filed under an integer and closed by its string, so their caches stay."""
    torch = seeded_torch()
    model = small_llama()
    caches = {}

    @torch.inference_mode()
    def reply(conversation, tokens):
        past = caches.get(conversation)
        out = model(tokens, past_key_values=past)  # @leak_chat_caches_closed_by_wrong_id
        caches[conversation] = out.past_key_values
        return out.logits[0, -1].argmax().item()

    def close(url):
        caches.pop(url.rsplit("/", 1)[1], None)

    for conversation in range(150):
        for _ in range(2):
            token = reply(conversation, torch.randint(512, (1, 48), device=DEVICE))
            pace.pace()
        close(f"/chats/{conversation}")
    print("last token", token)


def leak_drift_centre_keeps_autograd_history():
    """A drift monitor averages embeddings with autograd on, which chains every forward pass."""
    torch = seeded_torch()
    encoder = perceptron(256, 1024, 128).eval()
    centre = torch.zeros(128, device=DEVICE)
    for _ in range(500):
        batch = torch.randn(64, 256, device=DEVICE)  # @leak_drift_centre_keeps_autograd_history
        embedding = encoder(batch)  # @leak_drift_centre_keeps_autograd_history
        centre = 0.99 * centre + 0.01 * embedding.mean(0)
        drift = (embedding.mean(0) - centre).norm().item()
        pace.pace()
    print(f"drift {drift:.3f}")


def leak_splat_resampling_orphans_adam_moments():
    """Resampling swaps a parameter and leaves the old one and its moments in the optimizer."""
    torch = seeded_torch()
    count = 20_000
    target = torch.rand(count, 8, device=DEVICE)
    splats = torch.nn.Parameter(torch.rand(count, 8, device=DEVICE))
    optimizer = torch.optim.Adam([splats], lr=0.01)
    for step in range(1, 601):
        loss = (splats - target).square().mean()
        loss.backward()
        optimizer.step()  # @leak_splat_resampling_orphans_adam_moments
        optimizer.zero_grad()
        if step % 10 == 0:
            order = torch.randperm(count, device=DEVICE)
            resampled = splats.detach()[order]  # @leak_splat_resampling_orphans_adam_moments
            target = target[order]
            splats = torch.nn.Parameter(resampled)
            optimizer.param_groups[0]["params"][0] = splats
        pace.pace()
    print(f"loss {loss.item():.5f}")


def leak_trial_adapters_stay_on_base_model():
    """A seed sweep adds a LoRA adapter for each trial and never deletes the finished ones."""
    torch = seeded_torch()
    from peft import LoraConfig, get_peft_model

    def lora():
        return LoraConfig(r=32, target_modules=["0", "2"])

    model = get_peft_model(perceptron(512, 1024, 16), lora())
    inputs = torch.randn(64, 512, device=DEVICE)
    labels = torch.randint(16, (64,), device=DEVICE)
    best = float("inf")
    for trial in range(80):
        model.add_adapter(f"trial{trial}", lora())  # @leak_trial_adapters_stay_on_base_model
        model.set_adapter(f"trial{trial}")
        optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=0.5)
        for _ in range(4):
            loss = train_step(optimizer, torch.nn.functional.cross_entropy(model(inputs), labels))
            pace.pace()
        optimizer.zero_grad()
        best = min(best, loss)
    print(f"best loss {best:.3f}")


def leak_epoch_similarity_metric_never_reset():
    """A metric meant to cover one epoch is never reset and holds the batches of all epochs."""
    torch = seeded_torch()
    from torchmetrics.regression import CosineSimilarity

    teacher, student = perceptron(64, 512, 256), perceptron(64, 128, 256)
    optimizer = torch.optim.AdamW(student.parameters(), lr=1e-3)
    similarity = CosineSimilarity(reduction="mean").to(DEVICE)
    for _ in range(15):
        for _ in range(30):
            batch = torch.randn(128, 64, device=DEVICE)
            with torch.no_grad():
                wanted = teacher(batch)  # @leak_epoch_similarity_metric_never_reset
            guessed = student(batch)  # @leak_epoch_similarity_metric_never_reset
            train_step(optimizer, torch.nn.functional.mse_loss(guessed, wanted))
            similarity.update(guessed.detach(), wanted)
            pace.pace()
        epoch_score = similarity.compute().item()
    print(f"similarity {epoch_score:.3f}")


def leak_rejected_scans_pinned_by_tracebacks():
    """A service keeps exceptions to count them, and their tracebacks keep the scans alive."""
    torch = seeded_torch()
    segmenter = torch.nn.Conv2d(1, 4, 3, padding=1).to(DEVICE)
    failures = []

    @torch.no_grad()
    def segment(upload):
        scan = upload.to(DEVICE, torch.float32)  # @leak_rejected_scans_pinned_by_tracebacks
        if scan.std().item() < 1:
            raise ValueError("the scan is blank")
        return segmenter(scan / 255).argmax(1).count_nonzero().item()

    for _ in range(600):
        brightest = 1 if random.random() < 0.12 else 256
        try:
            segment(torch.randint(brightest, (1, 1, 384, 384), dtype=torch.uint8))
        except ValueError as error:
            failures.append(error)
        pace.pace()
    print("rejected", len(failures))


def leak_padding_bias_memoised_by_tensor_identity():
    """A memoised mask builder takes a tensor, which hashes by identity, so it never hits."""
    torch = seeded_torch()
    positions = torch.arange(96, device=DEVICE)
    distance = -0.1 * (positions[:, None] - positions).abs()

    @functools.cache
    def attention_bias(lengths):
        padding = -1e4 * (positions >= lengths.to(DEVICE).view(-1, 1, 1, 1))
        return distance + padding  # @leak_padding_bias_memoised_by_tensor_identity

    for _ in range(500):
        lengths = torch.full((8,), random.choice([32, 64, 96]))
        tokens = torch.randn(8, 4, 96, 32, device=DEVICE)
        scores = tokens @ tokens.transpose(2, 3) / 32**0.5 + attention_bias(lengths)
        energy = (scores.softmax(-1) @ tokens).square().mean().item()
        pace.pace()
    print(f"energy {energy:.3f}")


def leak_heatmap_hook_added_on_each_explanation():
    """Each explanation registers a forward hook that is never removed and holds its own map."""
    torch = seeded_torch()
    from torchvision.models import squeezenet1_1

    model = squeezenet1_1(num_classes=10).to(DEVICE).eval()

    @torch.no_grad()
    def explain(images):
        captured = {}

        def capture(_module, _inputs, output):
            captured["map"] = output.clone()  # @leak_heatmap_hook_added_on_each_explanation

        model.features[4].register_forward_hook(capture)
        model(images)
        return captured["map"].mean(1).flatten().argmax().item()

    for _ in range(250):
        hottest = explain(torch.rand(1, 3, 128, 128, device=DEVICE))
        pace.pace()
    print("hottest cell", hottest)


def leak_latency_events_kept_when_not_sampled():
    """Every request records two timing events, but only the sampled requests give theirs up."""
    torch = seeded_torch()
    ranker = perceptron(128, 256, 1).eval()
    timers = {}
    slowest = 0.0
    for request in range(1500):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        timers[request] = (start, end)
        start.record()  # @leak_latency_events_kept_when_not_sampled
        with torch.no_grad():
            scores = ranker(torch.randn(32, 128, device=DEVICE))
        end.record()  # @leak_latency_events_kept_when_not_sampled
        winner = scores.argmax().item()
        if request % 20 == 0:
            start, end = timers.pop(request)
            end.synchronize()
            slowest = max(slowest, start.elapsed_time(end))
        pace.pace()
    print("winner", winner, "timed", slowest > 0)


def healthy_contrastive_negatives_fill_their_queue():
    """A queue of negative keys grows for more than half of the run, then stays at its limit."""
    torch = seeded_torch()
    normalize = torch.nn.functional.normalize
    encoder = perceptron(128, 512, 256)
    optimizer = torch.optim.SGD(encoder.parameters(), lr=0.05)
    negatives = collections.deque(maxlen=300)
    labels = torch.arange(128, device=DEVICE)
    for _ in range(500):
        batch = torch.randn(128, 128, device=DEVICE)
        with torch.no_grad():
            keys = normalize(encoder(batch + 0.1 * torch.randn_like(batch)))
        candidates = torch.cat([keys, *random.sample(negatives, min(8, len(negatives)))])
        logits = normalize(encoder(batch)) @ candidates.T / 0.2
        loss = train_step(optimizer, torch.nn.functional.cross_entropy(logits, labels))
        negatives.append(keys)
        pace.pace()
    print(f"loss {loss:.3f}")


def healthy_story_decoding_drops_each_cache():
    """The key-value cache grows with each token of a story and is dropped at the story's end."""
    torch = seeded_torch()
    model = small_llama()

    @torch.inference_mode()
    def write_stories(length):
        tokens, past = torch.randint(512, (16, 12), device=DEVICE), None
        for _ in range(length):
            out = model(tokens, past_key_values=past)
            tokens, past = out.logits[:, -1:].argmax(-1), out.past_key_values
            pace.pace()
        return tokens.sum().item()

    print("checksum", sum(write_stories(length) for length in (40, 70, 60, 110, 150)))


def healthy_lightning_tabular_regression_fit():
    """An ordinary Lightning fit with logged losses."""
    torch = seeded_torch()
    import lightning
    from torch.utils.data import DataLoader, TensorDataset

    class Regressor(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = perceptron(32, 256, 1)

        def training_step(self, batch, _index):
            features, prices = batch
            loss = torch.nn.functional.mse_loss(self.net(features), prices)
            self.log("loss", loss, on_step=False, on_epoch=True)
            pace.pace()
            return loss

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters(), lr=1e-3)

    features = torch.randn(2048, 32)
    rows = TensorDataset(features, features[:, :4].sum(1, keepdim=True))
    trainer = lightning.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=10,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Regressor(), DataLoader(rows, batch_size=64, shuffle=True))
    print(f"loss {trainer.callback_metrics['loss'].item():.3f}")


def healthy_graph_curriculum_of_larger_networks():
    """A graph network trains on ever larger graphs, up to a fixed size, and keeps none of them."""
    torch = seeded_torch()
    from torch_geometric.nn import GraphSAGE

    model = GraphSAGE(32, 128, num_layers=2, out_channels=4).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for step in range(320):
        nodes = min(500 + 25 * step, 6000) + random.randrange(200)
        features = torch.randn(nodes, 32, device=DEVICE)
        edges = torch.randint(nodes, (2, 6 * nodes), device=DEVICE)
        labels = features[:, :4].argmax(1)
        logits = model(features, edges)
        loss = train_step(optimizer, torch.nn.functional.cross_entropy(logits, labels))
        pace.pace()
    print(f"loss {loss:.2f}")


def healthy_language_heads_load_on_first_use():
    """One head for each of 24 languages loads on first use; the rare languages come late."""
    torch = seeded_torch()
    encoder = perceptron(128, 512, 512).eval()
    languages = range(24)
    popularity = [1 / (rank + 1) ** 1.6 for rank in languages]
    heads = {}
    for language in random.choices(languages, popularity, k=800):
        if language not in heads:
            heads[language] = perceptron(512, 512, 300).eval()
        with torch.inference_mode():
            sentence = torch.randn(1, 128, device=DEVICE)
            intent = heads[language](encoder(sentence)).argmax().item()
        pace.pace()
    print("heads", len(heads), "last intent", intent)


def healthy_weight_soup_of_best_snapshots():
    """The eight best snapshots of the weights stay on the GPU and are averaged at the end."""
    torch = seeded_torch()
    mse = torch.nn.functional.mse_loss
    model = perceptron(256, 2048, 256)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-4)
    held_out = torch.randn(256, 256, device=DEVICE)
    best = []
    for step in range(1, 501):
        batch = torch.randn(64, 256, device=DEVICE)
        train_step(optimizer, mse(model(batch), batch.tanh()))
        if step % 25 == 0:
            with torch.no_grad():
                error = mse(model(held_out), held_out.tanh()).item()
            weights = {name: value.clone() for name, value in model.state_dict().items()}
            heapq.heappush(best, (-error, step, weights))
            if len(best) > 8:
                heapq.heappop(best)
        pace.pace()
    soup = {name: sum(entry[2][name] for entry in best) / len(best) for name in weights}
    model.load_state_dict(soup)
    with torch.no_grad():
        print(f"error {mse(model(held_out), held_out.tanh()).item():.4f}")


def healthy_vit_photo_index_built_once_for_lookups():
    """A fixed gallery is embedded batch by batch, joined into one index, and then searched."""
    torch = seeded_torch()
    from timm.models.vision_transformer import VisionTransformer

    model = VisionTransformer(
        img_size=32, patch_size=8, embed_dim=192, depth=2, num_heads=3, num_classes=0
    )
    model = model.to(DEVICE).eval()
    gallery = torch.rand(6400, 3, 32, 32)

    @torch.inference_mode()
    def embed(images):
        pace.pace()
        return torch.nn.functional.normalize(model(images.to(DEVICE)))

    index = torch.cat([embed(images) for images in gallery.split(32)])
    found = 0
    for wanted in random.sample(range(len(gallery)), 150):
        query = embed(gallery[wanted : wanted + 1] * 0.98)
        found += (query @ index.T).argmax().item() == wanted
    print("found", found)


def healthy_accelerate_thaws_six_blocks_in_turn():
    """Six blocks are unfrozen one by one, and each gains gradients and moments once."""
    torch = seeded_torch()
    from accelerate import Accelerator

    accelerator = Accelerator()
    blocks = [perceptron(256, 1024, 256).requires_grad_(False) for _ in range(6)]
    model = torch.nn.Sequential(*blocks)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    model, optimizer = accelerator.prepare(model, optimizer)
    for block in reversed(blocks):
        block.requires_grad_(True)
        for _ in range(60):
            batch = torch.randn(64, 256, device=accelerator.device)
            loss = torch.nn.functional.mse_loss(model(batch), batch.sin())
            accelerator.backward(loss)
            optimizer.step()
            optimizer.zero_grad()
            pace.pace()
    print(f"loss {loss.item():.3f}")


def healthy_caption_stream_detaches_its_state():
    """A recurrent model trains on a stream, detaching its state and its running loss."""
    torch = seeded_torch()
    recurrent = torch.nn.GRU(40, 128, batch_first=True).to(DEVICE)
    head = torch.nn.Linear(128, 40).to(DEVICE)
    optimizer = torch.optim.Adam([*recurrent.parameters(), *head.parameters()], lr=1e-3)
    state = None
    running = torch.zeros((), device=DEVICE)
    for _ in range(400):
        audio = torch.randn(16, 24, 40, device=DEVICE)
        outputs, state = recurrent(audio, state)
        loss = torch.nn.functional.mse_loss(head(outputs), audio)
        train_step(optimizer, loss)
        state = state.detach()
        running = 0.95 * running + 0.05 * loss.detach()
        pace.pace()
    print(f"running loss {running.item():.3f}")


pace.main(globals())
