"""Services and training jobs on PyTorch and its libraries; half leak GPU memory."""

import collections
import copy
import functools
import gc
import heapq
import random

import pace

DEVICE = "cuda"


def seeded_torch(seed):
    import torch

    random.seed(seed)
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    return torch


def small_encoder(**overrides):
    """Arguments for the config of a BERT-like model."""
    sizes = {
        "vocab_size": 2000,
        "hidden_size": 256,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "intermediate_size": 512,
    }
    return sizes | overrides


def small_llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(**small_encoder(hidden_size=512, num_key_value_heads=4))
    return LlamaForCausalLM(config).to(DEVICE).eval()


def quiet_trainer(**options):
    import lightning

    return lightning.Trainer(
        accelerator=DEVICE,
        devices=1,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **options,
    )


def leak_lease_clause_highlighter():
    """Highlights the tokens behind each lease clause's class. Every request registers a forward
    hook and never removes it, so each hook keeps a copy of an activation alive."""
    torch = seeded_torch(1)
    from transformers import BertConfig, BertForSequenceClassification

    model = BertForSequenceClassification(BertConfig(**small_encoder(num_labels=7)))
    model.to(DEVICE).eval()

    def explain(tokens):
        seen = {}

        def remember(module, inputs, output):
            if "hidden" not in seen:
                seen["hidden"] = output.clone()  # @leak_lease_clause_highlighter

        model.bert.encoder.layer[-1].output.register_forward_hook(remember)
        with torch.no_grad():
            labels = model(input_ids=tokens).logits.argmax(-1)
        return labels.tolist(), seen["hidden"].norm(dim=-1).topk(5).indices.tolist()

    for _ in range(220):
        explain(torch.randint(2000, (4, random.randint(64, 192)), device=DEVICE))
        pace.pace()


def leak_pothole_segmenter_live_precision():
    """Monitors a road segmenter on a stream of audited frames. The exact average precision metric
    stores every pixel's score, and only the other metric is reset after each report."""
    torch = seeded_torch(2)
    from torchmetrics.classification import BinaryAveragePrecision, BinaryJaccardIndex

    nn = torch.nn
    model = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 1, 1))
    model.to(DEVICE).eval()
    precision = BinaryAveragePrecision().to(DEVICE)
    overlap = BinaryJaccardIndex().to(DEVICE)
    for step in range(1, 361):
        frames = torch.rand(2, 3, 128, 128, device=DEVICE)
        truth = (frames[:, :1] > 0.9).long()  # @leak_pothole_segmenter_live_precision
        with torch.no_grad():
            scores = model(frames).sigmoid()  # @leak_pothole_segmenter_live_precision
        precision.update(scores, truth)  # @leak_pothole_segmenter_live_precision
        overlap.update(scores, truth)
        if step % 120 == 0:
            print(f"AP {precision.compute():.3f} IoU {overlap.compute():.3f}")
            overlap.reset()
        pace.pace()


def leak_gearbox_vibration_autoencoder():
    """Trains an autoencoder with Lightning. Validation residuals are collected for an alarm
    threshold at the end of each epoch, and the list is never cleared."""
    torch = seeded_torch(3)
    import lightning
    from torch.utils.data import DataLoader

    nn = torch.nn

    class Autoencoder(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = nn.Sequential(nn.Linear(4096, 64), nn.GELU(), nn.Linear(64, 4096))
            self.residuals = []

        def training_step(self, batch, index):
            pace.pace()
            return nn.functional.mse_loss(self.net(batch), batch)

        def validation_step(self, batch, index):
            residual = self.net(batch) - batch  # @leak_gearbox_vibration_autoencoder
            self.residuals.append(residual)

        def on_validation_epoch_end(self):
            errors = torch.cat([each.square().mean(1) for each in self.residuals])
            self.log("alarm_threshold", errors.quantile(0.99))

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 1e-3)

    spectra = torch.randn(1024, 4096)
    quiet_trainer(max_epochs=24, num_sanity_val_steps=0).fit(
        Autoencoder(),
        DataLoader(spectra[:768], batch_size=64, shuffle=True),
        DataLoader(spectra[768:], batch_size=128),
    )


def leak_mule_account_graph_scoring():
    """Scores bank accounts on each snapshot of a payments graph. The model is in eval mode but
    autograd is on, so the recurrent state holds the activations of every snapshot so far."""
    torch = seeded_torch(4)
    from torch_geometric.nn import SAGEConv

    accounts = 600
    conv = SAGEConv(16, 32).to(DEVICE).eval()
    cell = torch.nn.GRUCell(32, 32).to(DEVICE).eval()
    head = torch.nn.Linear(32, 1).to(DEVICE).eval()
    state = torch.zeros(accounts, 32, device=DEVICE)
    flagged = 0
    for _ in range(260):
        features = torch.randn(accounts, 16, device=DEVICE)  # @leak_mule_account_graph_scoring
        shape = (2, random.randint(1500, 4000))
        edges = torch.randint(accounts, shape, device=DEVICE)  # @leak_mule_account_graph_scoring
        messages = conv(features, edges).relu()  # @leak_mule_account_graph_scoring
        state = cell(messages, state)  # @leak_mule_account_graph_scoring
        flagged += int((head(state) > 0.3).sum())
        pace.pace()
    print(flagged)


def leak_bakery_demand_refits():
    """Fits a fresh demand model for each shop with one shared Accelerator. It keeps every model
    and optimizer it has prepared, because free_memory is never called."""
    torch = seeded_torch(5)
    from accelerate import Accelerator

    nn = torch.nn
    accelerator = Accelerator(cpu=DEVICE == "cpu")

    def fit():
        model = nn.Sequential(
            nn.Linear(56, 640), nn.ReLU(), nn.Linear(640, 640), nn.ReLU(), nn.Linear(640, 7)
        )
        optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
        model, optimizer = accelerator.prepare(model, optimizer)  # @leak_bakery_demand_refits
        sales = torch.rand(128, 63, device=accelerator.device)
        for _ in range(8):
            loss = nn.functional.l1_loss(model(sales[:, :56]), sales[:, 56:])
            accelerator.backward(loss)
            optimizer.step()  # @leak_bakery_demand_refits
            optimizer.zero_grad()
        return loss.item()

    for shop in range(45):
        print(shop, round(fit(), 4))
        torch.cuda.empty_cache()
        pace.pace()


def leak_airline_rebooking_chat():
    """Keeps a key-value cache for each open chat. It is dropped when the passenger says goodbye,
    but not when the connection just goes away."""
    torch = seeded_torch(6)
    from transformers import DynamicCache

    model = small_llama()
    caches = {}
    turns_left = {}
    for request in range(320):
        if len(turns_left) < 6:
            turns_left[request] = random.randint(2, 4)
            caches[request] = DynamicCache(config=model.config)
        chat = random.choice(list(turns_left))
        tokens = torch.randint(2000, (1, random.randint(40, 110)), device=DEVICE)
        with torch.inference_mode():
            out = model(tokens, past_key_values=caches[chat])  # @leak_airline_rebooking_chat
        out.logits[0, -1].argmax().item()
        turns_left[chat] -= 1
        if not turns_left[chat]:
            del turns_left[chat]
            said_goodbye = random.random() < 0.65
            if said_goodbye:
                del caches[chat]
        pace.pace()


def leak_badger_sett_camera_thumbnails():
    """Classifies wildlife camera frames and logs a thumbnail whenever the motion sensor fired.
    The log is never trimmed, and each thumbnail is a view that keeps its whole frame alive."""
    torch = seeded_torch(7)
    from torchvision.models import squeezenet1_1
    from torchvision.transforms.v2 import functional

    model = squeezenet1_1(num_classes=5).to(DEVICE).eval()
    raw = torch.randint(256, (3, 720, 1280), dtype=torch.uint8)
    sightings = []
    for index in range(400):
        frame = raw.to(DEVICE, copy=True)  # @leak_badger_sett_camera_thumbnails
        small = functional.resize(frame.float() / 255, [96, 160], antialias=False)
        with torch.no_grad():
            species = model(small[None]).argmax().item()
        if random.random() < 0.1:
            top, left = random.randrange(650), random.randrange(1200)
            sightings.append((index, species, functional.crop(frame, top, left, 64, 64)))
        pace.pace()
    print(len(sightings))


def leak_recipe_translation_encoder_memo():
    """Memoizes a T5 encoder over a dozen recipe templates. Tensors hash by identity, so the
    unbounded cache never hits across requests and gains an entry for each."""
    torch = seeded_torch(8)
    from transformers import T5Config, T5ForConditionalGeneration

    config = T5Config(vocab_size=2000, d_model=256, d_kv=32, d_ff=512, num_layers=1, num_heads=4)
    model = T5ForConditionalGeneration(config).to(DEVICE).eval()
    templates = [[random.randrange(2, 2000) for _ in range(160)] for _ in range(12)]

    @functools.cache
    def encode(tokens):
        return model.encoder(input_ids=tokens)  # @leak_recipe_translation_encoder_memo

    for _ in range(280):
        text = random.choice(templates)
        tokens = torch.tensor([text], device=DEVICE)  # @leak_recipe_translation_encoder_memo
        with torch.no_grad():
            for language in (5, 6):
                prefix = torch.tensor([[0, language]], device=DEVICE)
                out = model(encoder_outputs=encode(tokens), decoder_input_ids=prefix)
                out.logits[0, -1].argmax().item()
        pace.pace()


def leak_dental_scan_rejected_futures():
    """Normalizes scans on a worker thread and keeps the failed futures for an error page. Each
    one's traceback holds the worker's frame, and with it the scan on the GPU."""
    torch = seeded_torch(9)
    from concurrent.futures import ThreadPoolExecutor

    def normalize(scan, exposure):
        volume = scan.to(DEVICE, torch.float32)  # @leak_dental_scan_rejected_futures
        volume.mul_(exposure)
        if volume.std().item() < 100:
            raise ValueError("the scan is underexposed")
        smooth = torch.nn.functional.avg_pool3d(volume[None], 2)
        return ((smooth - smooth.mean()) / smooth.std()).amax().item()

    scan = torch.randint(4096, (64, 128, 128), dtype=torch.int16)
    failures = []
    with ThreadPoolExecutor(2) as pool:
        for _ in range(600):
            future = pool.submit(normalize, scan, 0.01 if random.random() < 0.07 else 1.0)
            if future.exception() is not None:
                failures.append(future)
            pace.pace()
    print(len(failures), "rejected")


def healthy_text_adventure_narrator():
    """Narrates endless games with a key-value cache that grows at every turn. At the context
    limit the cache is rebuilt from the last few tokens."""
    torch = seeded_torch(10)
    from transformers import DynamicCache

    model = small_llama()
    cache = DynamicCache(config=model.config)
    recent = collections.deque(maxlen=8)
    for _ in range(300):
        tokens = torch.randint(2000, (8, 8), device=DEVICE)
        recent.append(tokens)
        if cache.get_seq_length() + tokens.shape[1] > 1024:
            cache = DynamicCache(config=model.config)
            tokens = torch.cat(list(recent), dim=1)
        with torch.inference_mode():
            out = model(tokens, past_key_values=cache, logits_to_keep=1)
        out.logits.argmax(-1).tolist()
        pace.pace()


def healthy_denim_weave_defect_bank():
    """Scores fabric images against the patch features of recent ones. The bank fills for more
    than half of the run, and then the oldest entry makes room for the newest."""
    torch = seeded_torch(11)
    from torchvision.models import resnet18

    backbone = torch.nn.Sequential(*list(resnet18().children())[:6]).to(DEVICE).eval()
    bank = collections.deque(maxlen=200)
    worst = 0.0
    for _ in range(340):
        with torch.no_grad():
            patches = backbone(torch.rand(1, 3, 192, 192, device=DEVICE))[0].flatten(1).T
        if len(bank) >= 8:
            reference = torch.cat(random.sample(list(bank), 8))
            worst = max(worst, torch.cdist(patches, reference).amin(1).max().item())
        bank.append(patches)
        pace.pace()
    print(worst)


def healthy_solar_yield_rank_validation():
    """Evaluates three checkpoints with metrics that store every prediction. They pile up during
    a pass over the fixed validation set and are reset after it."""
    torch = seeded_torch(12)
    from torchmetrics import MeanAbsoluteError, MetricCollection, SpearmanCorrCoef

    metrics = MetricCollection([SpearmanCorrCoef(), MeanAbsoluteError()]).to(DEVICE)
    for checkpoint in range(3):
        model = torch.nn.Linear(24, 96).to(DEVICE).eval()
        weather_source = torch.Generator(DEVICE).manual_seed(12)
        for _ in range(110):
            weather = torch.rand(256, 24, device=DEVICE, generator=weather_source)
            measured = weather.repeat(1, 4).square()
            with torch.no_grad():
                metrics.update(model(weather).flatten(), measured.flatten())
            pace.pace()
        print(checkpoint, {name: float(value) for name, value in metrics.compute().items()})
        metrics.reset()


def healthy_sourdough_sensor_gradual_unfreezing():
    """Fine-tunes with Lightning, unfreezing one more block in each epoch. Gradients and Adam
    state grow in steps until all eight blocks are training."""
    torch = seeded_torch(13)
    import lightning
    from torch.utils.data import DataLoader, TensorDataset

    nn = torch.nn

    class Regressor(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            blocks = [nn.Sequential(nn.Linear(1024, 1024), nn.GELU()) for _ in range(8)]
            self.blocks = nn.Sequential(*blocks).requires_grad_(False)
            self.head = nn.Linear(1024, 1)

        def on_train_epoch_start(self):
            if 1 <= self.current_epoch <= len(self.blocks):
                self.blocks[-self.current_epoch].requires_grad_(True)

        def training_step(self, batch, index):
            readings, acidity = batch
            pace.pace()
            return nn.functional.mse_loss(self.head(self.blocks(readings)), acidity)

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 1e-4)

    data = TensorDataset(torch.randn(640, 1024), torch.rand(640, 1))
    quiet_trainer(max_epochs=13).fit(Regressor(), DataLoader(data, batch_size=32, shuffle=True))


def healthy_zeolite_graph_size_curriculum():
    """Trains a graph network on crystals ordered from small to large. The allocator reserves
    more as the batches grow, but nothing outlives a step and the size has a cap."""
    torch = seeded_torch(14)
    from torch_geometric.nn import GIN, global_mean_pool

    model = GIN(32, 128, num_layers=3, out_channels=1).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4)
    for step in range(240):
        atoms = min(40 + 3 * step, 560) - random.randrange(16)
        crystal = torch.arange(16, device=DEVICE).repeat_interleave(atoms)
        source = torch.arange(16 * atoms, device=DEVICE).repeat(4)
        target = crystal[source] * atoms + torch.randint_like(source, atoms)
        features = torch.randn(16 * atoms, 32, device=DEVICE)
        energies = model(features, torch.stack([source, target]))
        loss = (global_mean_pool(energies, crystal, 16) + 1).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        pace.pace()


def healthy_parish_register_tagger_soup():
    """Trains a name tagger with Accelerate and keeps the five best snapshots on the GPU, to
    average at the end. A better snapshot replaces the worst."""
    torch = seeded_torch(15)
    from accelerate import Accelerator
    from transformers import BertConfig, BertForTokenClassification

    accelerator = Accelerator(cpu=DEVICE == "cpu", gradient_accumulation_steps=3)
    model = BertForTokenClassification(BertConfig(**small_encoder(num_labels=5)))
    optimizer = torch.optim.AdamW(model.parameters(), 3e-4)
    model, optimizer = accelerator.prepare(model, optimizer)
    held_out = torch.randint(2000, (16, 48), device=accelerator.device)
    best = []
    for step in range(1, 151):
        tokens = torch.randint(2000, (8, 48), device=accelerator.device)
        with accelerator.accumulate(model):
            accelerator.backward(model(tokens, labels=tokens % 5).loss)
            optimizer.step()
            optimizer.zero_grad()
        if step % 12 == 0:
            model.eval()
            with torch.no_grad():
                score = -model(held_out, labels=held_out % 5).loss.item()
            model.train()
            heapq.heappush(best, (score, step, copy.deepcopy(model.state_dict())))
            if len(best) > 5:
                heapq.heappop(best)
        pace.pace()
    states = [state for _, _, state in best]
    model.load_state_dict({key: sum(s[key] for s in states) / len(states) for key in states[0]})


def healthy_museum_catalogue_tenant_heads():
    """Tags objects for forty museums with one ViT and a head for each, loaded on first use.
    Rare museums keep appearing late in the run, but there are only forty."""
    torch = seeded_torch(16)
    from transformers import ViTConfig, ViTModel

    config = ViTConfig(
        hidden_size=192,
        num_hidden_layers=2,
        num_attention_heads=3,
        intermediate_size=384,
        image_size=96,
    )
    backbone = ViTModel(config).to(DEVICE).eval()
    museums = range(40)
    traffic = [1 / (rank + 1) for rank in museums]
    heads = {}
    for _ in range(450):
        (museum,) = random.choices(museums, traffic)
        if museum not in heads:
            heads[museum] = torch.nn.Linear(192, 2000 + 100 * museum).to(DEVICE)
        with torch.inference_mode():
            summary = backbone(torch.rand(1, 3, 96, 96, device=DEVICE)).pooler_output
            heads[museum](summary).topk(3).indices.tolist()
        pace.pace()


def healthy_shogi_search_tree_cycles():
    """Builds a search tree for each move, whose nodes hold tensors and point at their parents.
    Automatic collection is off for latency, and dead trees are collected after every game."""
    torch = seeded_torch(17)

    class Node:
        def __init__(self, latent, parent=None):
            self.latent, self.parent, self.children = latent, parent, []
            if parent is not None:
                parent.children.append(self)

    dynamics = torch.nn.Linear(256, 256).to(DEVICE)

    @torch.no_grad()
    def choose_move():
        nodes = [Node(torch.randn(81, 256, device=DEVICE))]
        for _ in range(12):
            parent = random.choice(nodes)
            nodes.append(Node(dynamics(parent.latent).tanh(), parent))
        return torch.stack([node.latent.mean() for node in nodes]).argmax().item()

    gc.freeze()
    gc.disable()
    for _ in range(6):
        for _ in range(random.randint(50, 130)):
            choose_move()
            pace.pace()
        gc.collect()
    gc.enable()


def healthy_toll_pricing_bucketed_graphs():
    """Serves a pricing model from CUDA graphs, captured when a batch size bucket is first needed.
    Rising traffic reaches new buckets during the run, and there are only eight."""
    torch = seeded_torch(18)

    nn = torch.nn
    model = nn.Sequential(nn.Linear(128, 2048), nn.ReLU(), nn.Linear(2048, 4)).to(DEVICE).eval()
    side = torch.cuda.Stream()
    graphs = {}

    @torch.no_grad()
    def capture(size):
        inputs = torch.zeros(size, 128, device=DEVICE)
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(2):
                model(inputs)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):
            outputs = model(inputs)
        return graph, inputs, outputs

    for tick in range(800):
        vehicles = random.randint(1, min(2048, 200 + 4 * tick))
        bucket = -(-vehicles // 256) * 256
        if bucket not in graphs:
            graphs[bucket] = capture(bucket)
        graph, inputs, outputs = graphs[bucket]
        inputs[:vehicles].copy_(torch.rand(vehicles, 128))
        graph.replay()
        outputs[:vehicles].cpu()
        pace.pace()


pace.main(globals())
