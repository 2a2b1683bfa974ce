"""Training and serving on PyTorch and the libraries built on it."""

import collections
import copy
import queue
import random
import threading
import uuid

from pace import main, other_work, pace


def small_gpt():
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(
        vocab_size=2000, n_embd=256, n_layer=4, n_head=4, bos_token_id=0, eos_token_id=1
    )
    return GPT2LMHeadModel(config).cuda().eval()


def leak_teacher_copy_nests_teachers():
    """Each task's teacher is a copy of the student, which includes all the teachers before it."""
    import torch
    from torch import nn

    student = nn.ModuleDict({"net": nn.Linear(512, 512)}).cuda()
    optimizer = torch.optim.SGD(student.parameters(), lr=0.01)
    for _task in range(45):
        student["teacher"] = copy.deepcopy(student)  # @leak_teacher_copy_nests_teachers
        for _ in range(4):
            batch = torch.randn(32, 512, device="cuda")
            with torch.no_grad():
                old = student["teacher"]["net"](batch)
            new = student["net"](batch)
            ((new - batch).square().mean() + (new - old).square().mean()).backward()
            optimizer.step()
            optimizer.zero_grad()
            pace()
    other_work()


def leak_wake_word_state():
    """A listener runs without no_grad, so its recurrent state holds the graph of all past audio."""
    import torch
    from torch import nn

    cell = nn.GRUCell(80, 256).cuda().eval()
    head = nn.Linear(256, 1).cuda().eval()
    state = None
    wakes = 0
    for _ in range(400):
        frames = torch.randn(32, 80, device="cuda")
        state = cell(frames, state)  # @leak_wake_word_state
        wakes += int((head(state) > 2).sum())
        pace()
    other_work()


def leak_loss_curve_retains_graphs():
    """Losses kept for a plot still own their activations, because backward retains the graph."""
    import torch
    from torch import nn

    net = nn.Sequential(
        nn.Conv2d(1, 24, 3, padding=1), nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(2), nn.Flatten()
    ).cuda()
    head = nn.Linear(96, 10).cuda()
    optimizer = torch.optim.Adam([*net.parameters(), *head.parameters()])
    digits = torch.rand(16, 1, 28, 28, device="cuda")
    labels = torch.randint(10, (16,), device="cuda")
    curve = []
    for _ in range(150):
        features = net(digits)  # @leak_loss_curve_retains_graphs
        loss = nn.functional.cross_entropy(head(features), labels)
        optimizer.zero_grad()
        loss.backward(retain_graph=True)
        optimizer.step()
        curve.append(loss)
        pace()
    print(min(loss.item() for loss in curve))
    other_work()


def leak_sweep_rows_hold_schedulers():
    """A sweep keeps each trial's scheduler for its last rate, and with it the trial's weights."""
    import torch
    from torch import nn

    inputs = torch.randn(64, 768, device="cuda")
    rows = []
    for trial in range(36):
        probe = nn.Linear(768, 768).cuda()  # @leak_sweep_rows_hold_schedulers
        optimizer = torch.optim.SGD(probe.parameters(), lr=0.01 * (trial + 1))
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
        for _ in range(8):
            loss = (probe(inputs) - inputs).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            scheduler.step()
            pace()
        rows.append((loss.item(), scheduler))
    print(min((score, scheduler.get_last_lr()) for score, scheduler in rows))
    other_work()


def leak_stopped_token_streams():
    """A stream cut at a stop word stays in the table, suspended with its prompt's logits."""
    import torch

    model = small_gpt()
    streams = {}

    @torch.no_grad()
    def tokens(request, prompt):
        for _ in range(4):
            logits = model(prompt, use_cache=False).logits  # @leak_stopped_token_streams
            token = logits[:, -1:].argmax(-1)
            prompt = torch.cat([prompt, token], 1)
            yield token.item()
        del streams[request]

    for request in range(120):
        streams[request] = tokens(request, torch.randint(2000, (1, 96), device="cuda"))
        for position, _token in enumerate(streams[request]):
            if request % 3 == 0 and position == 1:  # The stop word came.
                break
        pace()
    other_work()


def leak_smoothing_window_unset():
    """A misspelt setting leaves the window of masks unbounded; only the last five are read."""
    import torch
    from torchvision.models.segmentation import lraspp_mobilenet_v3_large

    settings = {"smooth_frames": 5}
    model = lraspp_mobilenet_v3_large(weights=None, weights_backbone=None, num_classes=8)
    model.cuda().eval()
    recent = collections.deque(maxlen=settings.get("smoothing_frames"))
    with torch.inference_mode():
        for _ in range(110):
            frame = torch.rand(1, 3, 128, 160, device="cuda")
            recent.append(model(frame)["out"].softmax(1))  # @leak_smoothing_window_unset
            torch.cat(list(recent)[-5:]).mean(0).argmax(0).cpu()
            pace()
    other_work()


def leak_retry_key_made_by_server():
    """Answers are kept for retries under a key that the server invents and no client learns."""
    import timm
    import torch

    model = timm.create_model("resnet10t", features_only=True, out_indices=(1,)).cuda().eval()
    answered = {}

    @torch.no_grad()
    def describe(image, key=None):
        key = key or uuid.uuid4().hex
        if key not in answered:
            answered[key] = model(image)[0]  # @leak_retry_key_made_by_server
        return answered[key].mean((2, 3)).tolist()

    for _ in range(140):
        describe(torch.rand(1, 3, 160, 160, device="cuda"))
        pace()
    other_work()


def leak_self_loops_added_again():
    """Each epoch adds self loops to the stored graph again; the layer discards the duplicates."""
    import torch
    from torch_geometric.data import Data
    from torch_geometric.nn import GCNConv
    from torch_geometric.utils import add_self_loops

    count = 20_000
    graph = Data(x=torch.randn(count, 8), edge_index=torch.randint(count, (2, 60_000))).cuda()
    conv = GCNConv(8, 4).cuda()
    optimizer = torch.optim.Adam(conv.parameters(), lr=0.01)
    for _epoch in range(110):
        graph.edge_index, _ = add_self_loops(graph.edge_index)  # @leak_self_loops_added_again
        optimizer.zero_grad()
        (conv(graph.x, graph.edge_index) - graph.x[:, :4]).square().mean().backward()
        optimizer.step()
        pace()
    other_work()


def quiet_trainer(**options):
    import lightning

    return lightning.Trainer(
        accelerator="cuda",
        devices=1,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **options,
    )


def leak_drift_callback_copies():
    """A callback appends a copy of the weights at every step but compares only the last two."""
    import lightning
    import torch
    from torch import nn
    from torch.utils.data import DataLoader

    class Denoiser(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(320, 320)

        def training_step(self, batch, _index):
            return (self.layer(batch + 0.1 * torch.randn_like(batch)) - batch).square().mean()

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    class Drift(lightning.Callback):
        def __init__(self):
            self.seen = []

        def on_train_batch_end(self, _trainer, module, *_):
            self.seen.append(module.layer.weight.detach().clone())  # @leak_drift_callback_copies
            if len(self.seen) > 1:
                module.log("drift", (self.seen[-1] - self.seen[-2]).norm().item())
            pace()

    loader = DataLoader(torch.randn(960, 320), batch_size=32)
    trainer = quiet_trainer(max_epochs=5, callbacks=[Drift()])
    trainer.fit(Denoiser(), loader)
    other_work()


def leak_monitor_queue_without_reader():
    """A worker feeds the preview queue even when the preview, its only reader, is switched off."""
    import torch
    from torch import nn

    net = nn.Sequential(nn.Conv2d(3, 12, 3, padding=1), nn.PixelShuffle(2)).cuda().eval()
    jobs, answers, previews = queue.Queue(), queue.Queue(), queue.Queue()
    show_previews = False

    def preview():
        while True:
            previews.get().cpu()

    def work():
        with torch.inference_mode():
            while (picture := jobs.get()) is not None:
                large = net(picture.cuda())  # @leak_monitor_queue_without_reader
                previews.put(large)
                answers.put(large.cpu())

    if show_previews:
        threading.Thread(target=preview, daemon=True).start()
    worker = threading.Thread(target=work)
    worker.start()
    for _ in range(160):
        jobs.put(torch.rand(1, 3, 96, 96))
        answers.get(timeout=60)
        pace()
    jobs.put(None)
    worker.join()
    other_work()


def healthy_beam_search_sorted_by_length():
    """Sentences are translated shortest first, so each batch needs more than the last."""
    import torch
    from transformers import T5Config, T5ForConditionalGeneration

    config = T5Config(
        vocab_size=2000, d_model=128, d_ff=512, num_layers=2, num_heads=4, decoder_start_token_id=0
    )
    model = T5ForConditionalGeneration(config).cuda().eval()
    translations = []
    for length in range(8, 200, 8):
        source = torch.randint(2, 2000, (4, length), device="cuda")
        translations += model.generate(source, num_beams=4, max_new_tokens=8).tolist()
        pace()
    other_work()


def healthy_batch_size_probe_then_training():
    """Ever larger batches are tried before training settles on one of them."""
    import torch
    from torch import nn

    net = nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 10)).cuda()
    optimizer = torch.optim.AdamW(net.parameters())

    def step(size):
        inputs = torch.randn(size, 512, device="cuda")
        loss = nn.functional.cross_entropy(net(inputs), inputs[:, :10].argmax(1))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        pace()
        return loss.item()

    for size in range(128, 4097, 128):
        step(size)
    torch.cuda.empty_cache()
    for _ in range(120):
        step(1024)
    other_work()


def healthy_classifier_zoo_loaded_on_request():
    """A service loads each of its six models when first asked for it; some are asked for rarely."""
    import timm
    import torch

    popularity = {
        "resnet10t": 40,
        "resnet18": 20,
        "mobilenetv3_small_050": 8,
        "regnetx_002": 4,
        "mobilenetv2_050": 2,
        "resnet14t": 1,
    }
    loaded = {}
    for name in random.Random(4).choices(list(popularity), list(popularity.values()), k=160):
        if name not in loaded:
            loaded[name] = timm.create_model(name, num_classes=20).cuda().eval()
        with torch.inference_mode():
            loaded[name](torch.rand(1, 3, 96, 96, device="cuda")).argmax().item()
        pace()
    other_work()


def healthy_lora_accumulates_uneven_batches():
    """Fine-tuning sums gradients over eight batches of any length and logs detached scalars."""
    import torch
    from peft import LoraConfig, get_peft_model

    config = LoraConfig(r=8, target_modules=["c_attn"], fan_in_fan_out=True)
    model = get_peft_model(small_gpt(), config).train()
    optimizer = torch.optim.AdamW(p for p in model.parameters() if p.requires_grad)
    lengths = random.Random(1)
    total = torch.zeros((), device="cuda")
    for step in range(1, 97):
        text = torch.randint(2000, (2, lengths.randint(16, 160)), device="cuda")
        loss = model(input_ids=text, labels=text).loss / 8
        loss.backward()
        total += loss.detach()
        if step % 8 == 0:
            optimizer.step()
            optimizer.zero_grad()
        pace()
    print(total.item())
    other_work()


def healthy_conformal_threshold_each_validation():
    """Validation gathers all its errors for an exact quantile and clears them at its end."""
    import lightning
    import torch
    from torch import nn
    from torch.utils.data import DataLoader

    class Forecaster(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(64, 2048)
            self.errors = []

        def error(self, batch):
            pace()
            return (self.layer(batch) - batch.repeat(1, 32)).abs()

        def training_step(self, batch, _index):
            return self.error(batch).mean()

        def validation_step(self, batch, _index):
            self.errors.append(self.error(batch))

        def on_validation_epoch_end(self):
            self.log("width", torch.cat(self.errors).quantile(0.9, dim=0).mean())
            self.errors.clear()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    training = DataLoader(torch.randn(1280, 64), batch_size=64)
    validation = DataLoader(torch.randn(3200, 64), batch_size=64)
    quiet_trainer(max_epochs=3).fit(Forecaster(), training, validation)
    other_work()


def healthy_kernel_distance_needs_features():
    """The kernel inception distance keeps every feature vector until its single compute."""
    import torch
    from torch import nn
    from torchmetrics.image.kid import KernelInceptionDistance

    extractor = nn.Sequential(nn.Conv2d(3, 32, 4, 4), nn.ReLU(), nn.Flatten())
    metric = KernelInceptionDistance(feature=extractor, subsets=20, subset_size=200).cuda()
    with torch.no_grad():
        for _ in range(70):
            metric.update(torch.rand(32, 3, 32, 32, device="cuda"), real=True)
            metric.update(torch.rand(32, 3, 32, 32, device="cuda") ** 2, real=False)
            pace()
        print(metric.compute()[0].item())
    other_work()


def healthy_jumping_knowledge_of_deep_graph_net():
    """Inference keeps the output of all its 48 layers, because the last stage pools over them."""
    import torch
    from torch_geometric.nn import JumpingKnowledge, SAGEConv

    layers = torch.nn.ModuleList(SAGEConv(64, 64) for _ in range(48)).cuda()
    hidden = torch.randn(5000, 64, device="cuda")
    edges = torch.randint(5000, (2, 30_000), device="cuda")
    outputs = []
    with torch.no_grad():
        for layer in layers:
            hidden = hidden + 0.1 * layer(hidden, edges).tanh()
            outputs.append(hidden)
            pace()
        JumpingKnowledge("max")(outputs).argmax(1).cpu()
    other_work()


def healthy_resized_photos_cached_by_sampler():
    """A data set caches each resized photo; sampling with replacement fills it ever more slowly."""
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, Dataset, RandomSampler
    from torchvision.transforms import v2

    resize, flip = v2.Resize((96, 96)), v2.RandomHorizontalFlip()

    class Photos(Dataset):
        def __init__(self):
            self.cache = {}

        def __len__(self):
            return 500

        def __getitem__(self, index):
            if index not in self.cache:
                self.cache[index] = resize(torch.rand(3, 160, 200).cuda())
            return flip(self.cache[index]), index % 5

    photos = Photos()
    net = nn.Sequential(nn.Conv2d(3, 5, 8, 8), nn.AdaptiveAvgPool2d(1), nn.Flatten()).cuda()
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    sampler = RandomSampler(photos, replacement=True, num_samples=1600)
    for batch, labels in DataLoader(photos, batch_size=8, sampler=sampler):
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(batch), labels.cuda()).backward()
        optimizer.step()
        pace()
    other_work()


def healthy_network_deepened_while_training():
    """Progressive stacking adds a block every few steps up to a set depth, and trains them all."""
    import torch
    from torch import nn

    blocks = nn.ModuleList([nn.Linear(512, 512).cuda()])
    optimizer = torch.optim.Adam(blocks.parameters(), lr=1e-4)
    for step in range(1, 181):
        if step % 10 == 0 and len(blocks) < 16:
            blocks.append(copy.deepcopy(blocks[-1]))
            optimizer.add_param_group({"params": list(blocks[-1].parameters())})
        hidden = inputs = torch.randn(64, 512, device="cuda")
        for block in blocks:
            hidden = hidden + 0.1 * block(hidden).relu()
        (hidden - inputs.roll(1, 1)).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        pace()
    other_work()


def healthy_long_contracts_prefilled_in_chunks():
    """Each contract is scored in chunks through a cache that grows, then goes with the contract."""
    import torch

    model = small_gpt()

    @torch.no_grad()
    def score(contract):
        cache, total = None, 0.0
        for chunk in contract.split(16, dim=1):
            output = model(chunk, past_key_values=cache, use_cache=True)
            cache = output.past_key_values
            total += output.logits.log_softmax(-1).amax(-1).sum().item()
            pace()
        return total

    for length in (400, 256, 992):
        score(torch.randint(2000, (4, length), device="cuda"))
    other_work()


if __name__ == "__main__":
    main(globals())
