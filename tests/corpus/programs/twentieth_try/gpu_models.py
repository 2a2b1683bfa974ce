"""Training jobs and services on PyTorch and its libraries, some leaking and some healthy."""

import collections
import functools
import random
import weakref
from concurrent.futures import ThreadPoolExecutor

import pace


def seeded_torch(seed):
    import torch

    random.seed(seed)
    torch.manual_seed(seed)
    return torch


def tiny_llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=1000,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=4,
        max_position_embeddings=2048,
    )
    return LlamaForCausalLM(config).to("cuda").eval()


def quiet_trainer(epochs):
    import lightning

    return lightning.Trainer(
        accelerator="gpu",
        devices=1,
        max_epochs=epochs,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
    )


def leak_router_terms_undrained_in_serving():
    """Serves a mixture-of-experts layer that records its routing for the balance loss.
    Only the training loop drains that record, so every served request adds to it for good."""
    torch = seeded_torch(1)
    nn = torch.nn

    class Mixture(nn.Module):
        def __init__(self):
            super().__init__()
            self.router = nn.Linear(256, 8)
            self.experts = nn.ModuleList(nn.Linear(256, 256) for _ in range(8))
            self.routing = []

        def forward(self, tokens):
            gates = self.router(tokens).softmax(-1)  # @leak_router_terms_undrained_in_serving
            self.routing.append(gates)
            outputs = torch.stack([expert(tokens) for expert in self.experts], dim=-1)
            return (outputs * gates.unsqueeze(1)).sum(-1)

        def balance_loss(self):
            load = torch.cat(self.routing).mean(0)
            self.routing.clear()
            return load.square().sum()

    model = Mixture().to("cuda")
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for _ in range(60):
        tokens = torch.randn(1024, 256, device="cuda")
        loss = (model(tokens) - tokens).square().mean() + 0.01 * model.balance_loss()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        pace.pace()

    model.eval()
    with torch.inference_mode():
        for _ in range(1200):
            tokens = torch.randn(random.randint(200, 3000), 256, device="cuda")
            model(tokens).mean().item()
            pace.pace()


def leak_customer_lora_left_in_base_model():
    """A tuning service trains one LoRA adapter for each job and exports it to the host.
    It never calls delete_adapter, so the shared base model keeps every finished adapter."""
    torch = seeded_torch(2)
    from peft import LoraConfig, get_peft_model, get_peft_model_state_dict

    def recipe():
        return LoraConfig(r=64, target_modules=["q_proj", "v_proj", "up_proj", "down_proj"])

    model = get_peft_model(tiny_llama(), recipe())
    model.train()
    for job in range(36):
        name = f"job{job}"
        model.add_adapter(name, recipe())  # @leak_customer_lora_left_in_base_model
        model.set_adapter(name)
        optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], 1e-3)
        for _ in range(4):
            tokens = torch.randint(1000, (4, 64), device="cuda")
            model(input_ids=tokens, labels=tokens, use_cache=False).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            pace.pace()
        weights = get_peft_model_state_dict(model, adapter_name=name, save_embedding_layers=False)
        export = {key: value.cpu() for key, value in weights.items()}
        assert export


def leak_tagger_precision_metric_not_reset():
    """Trains a multi-label tagger in Lightning and calls its two metrics by hand.
    The epoch hook resets only the F1 score, so the ranking metric keeps all epochs' scores."""
    torch = seeded_torch(3)
    import lightning
    from torchmetrics.classification import BinaryAveragePrecision, BinaryF1Score

    class Tagger(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = torch.nn.Sequential(
                torch.nn.Linear(128, 512), torch.nn.ReLU(), torch.nn.Linear(512, 200)
            )
            self.f1 = BinaryF1Score()
            self.ranking = BinaryAveragePrecision()

        def training_step(self, batch, index):
            features, tags = batch
            pace.pace()
            return torch.nn.functional.binary_cross_entropy_with_logits(
                self.net(features), tags.float()
            )

        def validation_step(self, batch, index):
            features, tags = batch
            scores = self.net(features).sigmoid()
            self.f1.update(scores, tags)
            self.ranking.update(scores, tags)  # @leak_tagger_precision_metric_not_reset
            pace.pace()

        def on_validation_epoch_end(self):
            self.log("f1", self.f1.compute().item())
            self.log("average_precision", self.ranking.compute().item())
            self.f1.reset()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), lr=1e-3)

        def transfer_batch_to_device(self, batch, device, dataloader_idx):
            return [x.to(device) for x in batch]  # @leak_tagger_precision_metric_not_reset

    def loader(batches):
        data = [(torch.randn(128, 128), torch.rand(128, 200).lt(0.1).long()) for _ in batches]
        return torch.utils.data.DataLoader(data, batch_size=None)

    quiet_trainer(20).fit(Tagger(), loader(range(16)), loader(range(8)))


def leak_hung_up_completions_keep_kv():
    """A streaming completion server keeps a key-value cache for each open request.
    It drops the cache at the end of an answer, but not when the client hangs up before that."""
    torch = seeded_torch(4)
    model = tiny_llama()
    open_requests = {}

    def stream(request, tokens, length):
        for _ in range(length):
            past = open_requests.get(request)
            out = model(tokens, past_key_values=past)  # @leak_hung_up_completions_keep_kv
            open_requests[request] = out.past_key_values
            tokens = out.logits[:, -1:].argmax(-1)
            yield tokens.item()
        del open_requests[request]

    with torch.inference_mode():
        for request in range(170):
            prompt = torch.randint(1000, (1, random.randint(100, 900)), device="cuda")
            hangs_up = random.random() < 0.2
            for sent, _token in enumerate(stream(request, prompt, 5)):
                if hangs_up and sent == 2:
                    break
            pace.pace()


def leak_rejected_scans_pinned_by_futures():
    """A worker thread segments scans, and the futures of rejected scans are kept for a report.
    Each holds an exception whose traceback holds the worker's frame and its GPU tensors."""
    torch = seeded_torch(5)
    nn = torch.nn
    model = nn.Sequential(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 4, 1))
    model = model.to("cuda").eval()

    @torch.no_grad()
    def segment(scan):
        pixels = scan.to("cuda")  # @leak_rejected_scans_pinned_by_futures
        logits = model(pixels)  # @leak_rejected_scans_pinned_by_futures
        if not logits.isfinite().all().item():
            raise ValueError("the scan has dead pixels")
        return logits.argmax(1).byte().cpu()

    rejected = []
    with ThreadPoolExecutor(max_workers=1) as pool:
        for _ in range(600):
            scan = torch.rand(1, 1, 512, 512)
            if random.random() < 0.04:
                scan[0, 0, 17, 40] = float("nan")
            future = pool.submit(segment, scan)
            if future.exception() is not None:
                rejected.append(future)
            pace.pace()
    print(len(rejected), "scans rejected")


def leak_edge_weights_memoised_by_identity():
    """Scores transaction graphs, and memoises their edge normalisation to share it by layer.
    Tensors hash by identity, so the unbounded cache keeps an entry for every graph it saw."""
    torch = seeded_torch(6)
    from torch_geometric.nn import GCNConv
    from torch_geometric.nn.conv.gcn_conv import gcn_norm

    @functools.lru_cache(maxsize=None)
    def normalised(edges, nodes):
        return gcn_norm(edges, num_nodes=nodes)  # @leak_edge_weights_memoised_by_identity

    layers = torch.nn.ModuleList(GCNConv(32, 32, normalize=False) for _ in range(3))
    layers = layers.to("cuda").eval()
    with torch.no_grad():
        for _ in range(700):
            nodes = random.randint(300, 2500)
            links = torch.randint(nodes, (2, nodes * 5))
            edges = links.to("cuda")  # @leak_edge_weights_memoised_by_identity
            x = torch.randn(nodes, 32, device="cuda")
            for layer in layers:
                x = layer(x, *normalised(edges, nodes)).relu()
            x.max().item()
            pace.pace()


def leak_resampled_points_orphan_adam_state():
    """Fits a point cloud and regularly replaces its worst points with copies of good ones.
    The new parameter enters the optimizer, but the old one and its moments stay in its state."""
    torch = seeded_torch(7)
    count = 60_000
    points = torch.nn.Parameter(torch.randn(count, 14, device="cuda"))
    optimizer = torch.optim.Adam([points], lr=1e-2)
    for step in range(1, 1501):
        error = (points.norm(dim=1) - 1).square()
        error.mean().backward()
        optimizer.step()  # @leak_resampled_points_orphan_adam_state
        optimizer.zero_grad()
        if step % 60 == 0:
            order = error.detach().argsort()
            keep = torch.cat([order[:-1000], order[:1000]])
            resampled = points.detach()[keep]  # @leak_resampled_points_orphan_adam_state
            points = torch.nn.Parameter(resampled)
            optimizer.param_groups[0]["params"][0] = points
        pace.pace()


def leak_camera_session_finalizer_holds_self():
    """Each camera session keeps a background image and registers a clean-up finalizer.
    The finalizer is a bound method, which keeps the session alive until the process exits."""
    torch = seeded_torch(8)
    from torchvision.transforms.v2 import functional as transforms

    class Session:
        def __init__(self, frame):
            self.background = frame.float()  # @leak_camera_session_finalizer_holds_self
            weakref.finalize(self, self.close)

        def motion(self, frame):
            smooth = transforms.gaussian_blur(frame.float(), [5, 5])
            self.background.lerp_(smooth, 0.05)
            return (smooth - self.background).abs().mean().item()

        def close(self):
            self.background = None

    def grab(size):
        return torch.randint(256, (3, *size), dtype=torch.uint8, device="cuda")

    sizes = [(480, 640), (720, 1280), (1080, 1920)]
    cameras = {}
    for _ in range(1400):
        camera = random.randrange(6)
        frame = grab(sizes[camera % 3])
        reconnected = random.random() < 0.025
        if reconnected or camera not in cameras:
            cameras[camera] = Session(frame)
        cameras[camera].motion(frame)
        pace.pace()


def leak_sensor_state_carries_autograd_history():
    """Watches a sensor stream with a recurrent cell whose state goes from reading to reading.
    The model is in eval mode but autograd is on, so the state drags along all its history."""
    torch = seeded_torch(9)
    cell = torch.nn.GRUCell(24, 96).to("cuda").eval()
    head = torch.nn.Linear(96, 1).to("cuda").eval()
    state = torch.zeros(8, 96, device="cuda")
    alarms = 0
    for _ in range(2500):
        reading = torch.randn(8, 24).to("cuda")  # @leak_sensor_state_carries_autograd_history
        state = cell(reading, state)  # @leak_sensor_state_carries_autograd_history
        alarms += head(state).max().item() > 0.5
        pace.pace()
    print(alarms, "alarms")


def healthy_blocks_thawed_one_per_stage():
    """Fine-tunes a vision transformer and unfreezes one more block at each stage.
    Gradients, moments and activations grow in steps until all eight blocks are training."""
    torch = seeded_torch(10)
    from timm.models.vision_transformer import VisionTransformer

    model = VisionTransformer(
        img_size=64, patch_size=8, embed_dim=256, depth=8, num_heads=4, num_classes=10
    ).to("cuda")
    model.requires_grad_(False)
    model.head.requires_grad_(True)
    optimizer = torch.optim.AdamW(model.head.parameters(), lr=1e-3)
    frozen = list(model.blocks)
    for step in range(1, 221):
        if step % 20 == 0 and frozen:
            block = frozen.pop().requires_grad_(True)
            optimizer.add_param_group({"params": list(block.parameters()), "lr": 1e-4})
        images = torch.randn(32, 3, 64, 64, device="cuda")
        labels = torch.randint(10, (32,), device="cuda")
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
        pace.pace()


def healthy_rehearsal_reservoir_of_task_stream():
    """Continual learning with a rehearsal memory of 300 batches, kept by reservoir sampling.
    The memory fills early, and from then on a newcomer only ever replaces an older batch."""
    torch = seeded_torch(11)
    nn = torch.nn
    model = nn.Sequential(nn.Linear(3072, 256), nn.ReLU(), nn.Linear(256, 20)).to("cuda")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    reservoir = []
    for seen in range(1300):
        images = torch.randn(16, 3072, device="cuda")
        labels = torch.randint(20, (16,), device="cuda")
        loss = nn.functional.cross_entropy(model(images), labels)
        if reservoir:
            old_images, old_labels = random.choice(reservoir)
            loss = loss + nn.functional.cross_entropy(model(old_images), old_labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if len(reservoir) < 300:
            reservoir.append((images, labels))
        elif (slot := random.randint(0, seen)) < 300:
            reservoir[slot] = (images, labels)
        pace.pace()


def healthy_four_chats_rebuilt_from_last_turns():
    """Four endless chats in one batch, whose key-value cache grows with every turn.
    Near the context limit the cache is rebuilt from the latest tokens, which bounds it."""
    torch = seeded_torch(12)
    model = tiny_llama()
    recent = collections.deque(maxlen=8)
    past = None
    with torch.inference_mode():
        for _ in range(520):
            tokens = torch.randint(1000, (4, random.randint(4, 20)), device="cuda")
            recent.append(tokens)
            if past is not None and past.get_seq_length() > 2000:
                past = None
                tokens = torch.cat(list(recent), dim=1)
            out = model(tokens, past_key_values=past, use_cache=True)
            past = out.past_key_values
            out.logits[:, -1].argmax(-1).tolist()
            del out
            pace.pace()


def healthy_furnace_gp_on_latest_readings():
    """Refits an exact Gaussian process after each batch of furnace readings.
    Its matrices grow with the square of the data until the window holds 700 readings."""
    torch = seeded_torch(13)
    import gpytorch

    class Process(gpytorch.models.ExactGP):
        def __init__(self, x, y, likelihood):
            super().__init__(x, y, likelihood)
            self.mean_module = gpytorch.means.ConstantMean()
            self.covar_module = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())

        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(
                self.mean_module(x), self.covar_module(x)
            )

    def readings():
        x = torch.rand(7, 3, device="cuda")
        return x, (4 * x).sin().sum(1) + 0.3 * torch.randn(7, device="cuda")

    x, y = readings()
    likelihood = gpytorch.likelihoods.GaussianLikelihood()
    model = Process(x, y, likelihood).to("cuda").train()
    evidence = gpytorch.mlls.ExactMarginalLogLikelihood(likelihood, model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(240):
        new_x, new_y = readings()
        x, y = torch.cat([x, new_x])[-700:], torch.cat([y, new_y])[-700:]
        model.set_train_data(x, y, strict=False)
        optimizer.zero_grad()
        (-evidence(model(x), y)).backward()
        optimizer.step()
        pace.pace()


def healthy_locale_heads_loaded_on_first_use():
    """An intent classifier loads the head for each of its 24 locales when first asked for it.
    Rare locales arrive late, so memory creeps up, but there are only 24 heads to load."""
    torch = seeded_torch(14)
    nn = torch.nn
    encoder = nn.EmbeddingBag(30_000, 512).to("cuda")
    popularity = [1 / rank**1.7 for rank in range(1, 25)]
    heads = {}
    with torch.no_grad():
        for locale in random.choices(range(24), popularity, k=2200):
            if locale not in heads:
                head = nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 150))
                heads[locale] = head.to("cuda").eval()
            words = torch.randint(30_000, (1, random.randint(3, 40)), device="cuda")
            heads[locale](encoder(words)).argmax().item()
            pace.pace()


def healthy_duplicate_search_over_fixed_album():
    """Embeds an album of 9,600 photos, then compares all pairs to find duplicates.
    The list of embeddings grows all through the pass, but the search needs every one."""
    torch = seeded_torch(15)
    from torchvision.models import resnet18

    model = resnet18(weights=None)
    model.fc = torch.nn.Identity()
    model = model.to("cuda").eval()
    embeddings = []
    with torch.inference_mode():
        for _ in range(300):
            photos = torch.rand(32, 3, 64, 64, device="cuda")
            embeddings.append(torch.nn.functional.normalize(model(photos)))
            pace.pace()
        album = torch.cat(embeddings)
        duplicates = 0
        for batch in embeddings:
            second_best = (batch @ album.T).topk(2).values[:, 1]
            duplicates += (second_best > 0.999).sum().item()
            pace.pace()
    print(duplicates, "photos have a duplicate")


def healthy_depth_maps_held_for_epoch_median():
    """A Lightning depth model keeps its validation errors to take their median each epoch.
    The list grows through validation and the epoch hook clears it."""
    torch = seeded_torch(16)
    import lightning

    nn = torch.nn

    class Depth(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 1, 1))
            self.errors = []

        def error(self, images):
            pace.pace()
            return (self.net(images) - images.mean(1, keepdim=True)).abs()

        def training_step(self, batch, index):
            return self.error(batch).mean()

        def validation_step(self, batch, index):
            self.errors.append(self.error(batch))

        def on_validation_epoch_end(self):
            self.log("median_error", torch.cat(self.errors).median().item())
            self.errors.clear()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), lr=1e-3)

    def loader(batches):
        data = [torch.rand(8, 3, 96, 96) for _ in range(batches)]
        return torch.utils.data.DataLoader(data, batch_size=None)

    quiet_trainer(5).fit(Depth(), loader(40), loader(90))


def healthy_search_trees_swept_between_games():
    """Self-play with a tree search whose nodes hold latent states and point at their parents.
    Discarded trees are cycles, so they pile up during a game; a collection after it frees them."""
    import gc

    torch = seeded_torch(17)
    dynamics = torch.nn.Conv2d(32, 32, 3, padding=1).to("cuda").eval()

    class Node:
        def __init__(self, latent, parent=None):
            self.latent = latent
            self.parent = parent
            self.children = []
            self.value = latent.mean().item()

    def play(moves):
        latent = torch.randn(1, 32, 19, 19, device="cuda")
        for _ in range(moves):
            nodes = [Node(latent)]
            for _ in range(12):
                parent = random.choice(nodes)
                child = Node(dynamics(parent.latent + random.random()).tanh(), parent)
                parent.children.append(child)
                nodes.append(child)
            latent = max(nodes[0].children, key=lambda node: node.value).latent
            pace.pace()

    with torch.no_grad():
        for _ in range(7):
            play(random.randint(50, 130))
            gc.collect()


def healthy_league_keeps_thinned_opponents():
    """Trains a policy against snapshots of itself. When the league reaches 16 snapshots it
    drops every second one and takes them half as often, so it spans the run in bounded memory."""
    import copy

    torch = seeded_torch(18)
    nn = torch.nn
    policy = nn.Sequential(
        nn.Linear(128, 1024), nn.Tanh(), nn.Linear(1024, 1024), nn.Tanh(), nn.Linear(1024, 9)
    ).to("cuda")
    optimizer = torch.optim.Adam(policy.parameters(), lr=1e-4)
    payoff = torch.randn(9, 9, device="cuda")
    league, interval = [], 10
    for step in range(1150):
        if step % interval == 0:
            league.append(copy.deepcopy(policy).requires_grad_(False))
            if len(league) == 16:
                league, interval = league[::2], interval * 2
        boards = torch.randn(256, 128, device="cuda")
        theirs = random.choice(league)(boards).softmax(-1)
        reward = ((policy(boards).softmax(-1) @ payoff) * theirs).sum(-1).mean()
        (-reward).backward()
        optimizer.step()
        optimizer.zero_grad()
        pace.pace()


pace.main(globals())
