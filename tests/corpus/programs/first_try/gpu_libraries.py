"""Training jobs and model servers on PyTorch and the libraries built on it."""

import collections
import os
import random
from concurrent.futures import ThreadPoolExecutor

from pace import main, other_work, pace

DEVICE = os.environ.get("DEVICE", "cuda")
VOCABULARY = 2000


def small_bert():
    from transformers import BertConfig, BertForSequenceClassification

    config = BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=512,
    )
    return BertForSequenceClassification(config).to(DEVICE)


def small_gpt():
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(
        vocab_size=VOCABULARY, n_embd=256, n_layer=4, n_head=4, bos_token_id=0, eos_token_id=0
    )
    return GPT2LMHeadModel(config).to(DEVICE).eval()


def tokens(rows, length):
    import torch

    return torch.randint(1, VOCABULARY, (rows, length)).to(DEVICE)


def quiet_trainer(epochs):
    import lightning

    return lightning.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=epochs,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
    )


def denoiser():
    from torch import nn

    return nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 3, 3, padding=1))


def random_graph(nodes, features):
    import torch
    from torch_geometric.data import Data

    return Data(
        x=torch.randn(nodes, features),
        edge_index=torch.randint(nodes, (2, 4 * nodes)),
        y=torch.randint(4, (nodes,)),
    )


def gaussian_process(x, y):
    import gpytorch

    class Process(gpytorch.models.ExactGP):
        def __init__(self):
            super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
            self.prior_mean = gpytorch.means.ConstantMean()
            self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())

        def forward(self, at):
            return gpytorch.distributions.MultivariateNormal(self.prior_mean(at), self.kernel(at))

    return Process().to(DEVICE)


def leak_bert_probe_loss_summed_with_graph():
    """Fine-tuning that scores a probe batch every few steps and sums the losses as tensors."""
    import torch

    model = small_bert()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    probe = tokens(8, 48)
    probe_labels = probe[:, 0] % 2
    probe_total, probes = 0.0, 0
    for step in range(150):
        model.train()
        batch = tokens(8, random.Random(step).randrange(24, 64))
        model(batch, labels=batch[:, 0] % 2).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % 4 == 3:
            model.eval()
            scored = model(probe, labels=probe_labels)  # @leak_bert_probe_loss_summed_with_graph
            probe_total = probe_total + scored.loss
            probes += 1
    print("mean probe loss", probe_total.item() / probes)


def leak_timm_hook_added_per_request():
    """A heat map service that adds a forward hook for each request and never removes it."""
    import timm
    import torch

    model = timm.create_model("resnet18", pretrained=False).to(DEVICE).eval()

    def explain(images):
        seen = {}

        def record(module, inputs, output):
            seen["maps"] = output.clone()  # @leak_timm_hook_added_per_request

        model.layer1.register_forward_hook(record)
        with torch.no_grad():
            model(images)
        return seen["maps"].mean(1).cpu()

    for _ in range(90):
        explain(torch.rand(2, 3, 128, 128).to(DEVICE))
        pace()


def leak_lightning_previews_never_cleared():
    """A Lightning module that gathers validation images for a preview and never empties them."""
    import lightning
    import torch
    from torch.utils.data import DataLoader

    class Restorer(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = denoiser()
            self.previews = []

        def training_step(self, clean, index):
            return (self.net(clean + 0.1 * torch.randn_like(clean)) - clean).square().mean()

        def validation_step(self, clean, index):
            noisy = clean + 0.1 * torch.randn_like(clean)
            restored = self.net(noisy)  # @leak_lightning_previews_never_cleared
            self.previews.append(restored)

        def on_validation_epoch_end(self):
            self.log("brightness", torch.cat(self.previews[-4:]).mean())

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    images = torch.rand(128, 3, 96, 96)
    quiet_trainer(16).fit(Restorer(), DataLoader(images[:96], 8), DataLoader(images[96:], 8))
    other_work()


def leak_torchmetrics_state_never_reset():
    """Distillation that reports a metric after each epoch and never resets its stored batches."""
    import torch
    from torchmetrics.regression import CosineSimilarity

    inputs = torch.randn(4096, 64, device=DEVICE)
    teacher = inputs @ torch.randn(64, 512, device=DEVICE)
    student = torch.nn.Linear(64, 512).to(DEVICE)
    optimizer = torch.optim.SGD(student.parameters(), lr=0.5, momentum=0.9)
    agreement = CosineSimilarity(reduction="mean").to(DEVICE)
    for _ in range(10):
        for batch, target in zip(inputs.split(128), teacher.split(128)):
            embedded = student(batch)  # @leak_torchmetrics_state_never_reset
            optimizer.zero_grad()
            (embedded - target).square().mean().backward()
            optimizer.step()
            agreement.update(embedded.detach(), target)
        print("agreement", agreement.compute().item())


def leak_peft_adapter_left_after_job():
    """A tuning service that adds a LoRA adapter for each job, exports it, and leaves it loaded."""
    import torch
    from peft import LoraConfig, get_peft_model, get_peft_model_state_dict

    def lora():
        return LoraConfig(r=64, target_modules=["c_attn", "c_fc"], fan_in_fan_out=True)

    model = get_peft_model(small_gpt(), lora())
    for job in range(24):
        name = f"job{job}"
        model.add_adapter(name, lora())  # @leak_peft_adapter_left_after_job
        model.set_adapter(name)
        optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=0.01)
        for _ in range(3):
            batch = tokens(2, 32)
            model(input_ids=batch, labels=batch).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        weights = get_peft_model_state_dict(model, adapter_name=name, save_embedding_layers=False)
        print(name, sum(weight.cpu().numel() for weight in weights.values()))


def leak_pyg_flagged_graphs_moved_in_place():
    """Fraud scoring whose audit list is meant to be on the host, but Data.to works in place."""
    import torch
    from torch_geometric.nn import GraphSAGE

    rng = random.Random(6)
    model = GraphSAGE(96, 64, 2, 4).to(DEVICE).eval()
    audit = []
    for _ in range(260):
        graph = random_graph(rng.randrange(500, 4000), 96)
        on_device = graph.to(DEVICE)  # @leak_pyg_flagged_graphs_moved_in_place
        with torch.no_grad():
            risk = model(on_device.x, on_device.edge_index).softmax(1)[:, 0].max().item()
        if rng.random() < 0.3:
            audit.append((risk, graph))
    print(len(audit), "graphs to audit")


def leak_gpytorch_best_point_is_a_view():
    """Bayesian optimization whose trace holds one row of each round's candidates, as a view."""
    import torch

    def objective(points):
        return -(points - 0.3).square().sum(-1)

    x = torch.rand(64, 24, device=DEVICE)
    model = gaussian_process(x, objective(x)).eval()
    trace = []
    for _ in range(48):
        pool = torch.rand(16384, 24, device=DEVICE)  # @leak_gpytorch_best_point_is_a_view
        with torch.no_grad():
            scores = torch.cat([model(part).mean for part in pool.split(2048)])
        best = pool[scores.argmax().item()]
        trace.append(best)
        x = torch.cat([x[1:], best[None]])
        model.set_train_data(x, objective(x), strict=False)
    print("best", objective(torch.stack(trace)).max().item())


def leak_ode_tracker_state_keeps_graph():
    """A neural ODE that tracks live sensors with autograd on, so its state holds all its past."""
    import torch
    from torchdiffeq import odeint

    net = torch.nn.Sequential(torch.nn.Linear(32, 128), torch.nn.Tanh(), torch.nn.Linear(128, 32))
    net.to(DEVICE).eval()
    tick = torch.tensor([0.0, 0.05], device=DEVICE)
    state = torch.zeros(256, 32, device=DEVICE)

    def dynamics(time, at):
        return net(at)  # @leak_ode_tracker_state_keeps_graph

    for _ in range(180):
        reading = torch.randn(256, 32).to(DEVICE)
        state = 0.9 * odeint(dynamics, state, tick, method="rk4")[-1] + 0.1 * reading
        pace()
    print("state", state.norm().item())


def leak_chat_cache_kept_after_disconnect():
    """A chat server that drops a conversation's key-value cache only when the reply completes."""
    import torch

    model = small_gpt()
    rng = random.Random(9)
    caches = {}

    def step(client, ids):
        past = caches.get(client)
        out = model(ids, past_key_values=past)  # @leak_chat_cache_kept_after_disconnect
        caches[client] = out.past_key_values
        return out.logits[:, -1:].argmax(-1)

    def reply(client):
        ids = tokens(1, rng.randrange(80, 300))
        for _ in range(6):
            ids = step(client, ids)
            yield ids.item()
        del caches[client]

    with torch.inference_mode():
        for client in range(80):
            for _ in reply(client):
                if rng.random() < 0.08:
                    break
            pace()


def leak_torchvision_failed_futures_hold_frames():
    """A threaded classifier that keeps its failed futures, whose tracebacks hold the images."""
    import torch
    from torchvision.models import squeezenet1_1

    model = squeezenet1_1(weights=None).to(DEVICE).eval()

    def classify(number):
        upload = torch.rand(1, 4 if number % 7 == 2 else 3, 480, 640)
        image = upload.to(DEVICE)  # @leak_torchvision_failed_futures_hold_frames
        if image.shape[1] != 3:
            raise ValueError("the image has an alpha channel")
        with torch.no_grad():
            return model(torch.nn.functional.interpolate(image, size=128)).argmax().item()

    failed = []
    with ThreadPoolExecutor(3) as pool:
        for first in range(0, 180, 6):
            wave = [pool.submit(classify, number) for number in range(first, first + 6)]
            failed += [future for future in wave if future.exception()]
            pace()
    print(len(failed), "uploads failed")
    failed.clear()


def healthy_accelerate_length_curriculum():
    """Training with gradient accumulation, on sequences that lengthen up to a limit."""
    import torch
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=DEVICE == "cpu", gradient_accumulation_steps=4)
    model = small_bert()
    model, optimizer = accelerator.prepare(model, torch.optim.AdamW(model.parameters(), lr=1e-4))
    losses = []
    for step in range(120):
        batch = tokens(8, min(16 + 2 * step, 192))
        with accelerator.accumulate(model):
            loss = model(batch, labels=batch[:, 0] % 2).loss
            accelerator.backward(loss)
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss.item())
    print("loss", sum(losses[-10:]) / 10)


def healthy_gpt_generation_with_scores():
    """Sampling of a few long replies, with each step's scores kept until the reply is ranked."""
    import torch

    model = small_gpt()
    for length in (60, 110, 180):
        prompt = tokens(12, 24)
        out = model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=True,
            min_new_tokens=length,
            max_new_tokens=length,
            pad_token_id=0,
            output_scores=True,
            return_dict_in_generate=True,
        )
        scores = model.compute_transition_scores(out.sequences, out.scores, normalize_logits=True)
        print("best reply", scores.sum(1).argmax().item())


def healthy_timm_patch_bank_then_scoring():
    """Anomaly detection: gathers patch features of the good parts, then scores new parts."""
    import timm
    import torch

    model = timm.create_model("resnet18", pretrained=False, features_only=True, out_indices=(2,))
    model.to(DEVICE).eval()

    @torch.no_grad()
    def patches(count):
        maps = model(torch.rand(count, 3, 128, 128).to(DEVICE))[0]
        return maps.permute(0, 2, 3, 1).reshape(-1, maps.shape[1])

    good = [patches(6) for _ in range(70)]
    bank = torch.cat(good)[::16].contiguous()
    worst = max(torch.cdist(patches(1), bank).amin(1).max().item() for _ in range(15))
    print("worst part", worst)


def healthy_lightning_fit_then_predict():
    """A short Lightning fit, then a prediction pass whose outputs stay on the GPU for a median."""
    import lightning
    import torch
    from torch.utils.data import DataLoader

    class Background(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = denoiser()
            self.frames = []

        def training_step(self, clean, index):
            return (self.net(clean + 0.1 * torch.randn_like(clean)) - clean).abs().mean()

        def predict_step(self, noisy, index):
            self.frames.append(self.net(noisy))
            return index

        def on_predict_epoch_end(self):
            print("background", torch.cat(self.frames).median(0).values.mean().item())
            self.frames.clear()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    clip = torch.rand(480, 3, 96, 96)
    model, trainer = Background(), quiet_trainer(3)
    trainer.fit(model, DataLoader(clip[:96], 8, shuffle=True))
    trainer.predict(model, DataLoader(clip, 4))
    other_work()


def healthy_torchmetrics_auroc_per_epoch():
    """Segmentation with an exact AUROC, which stores an epoch's pixels and is then reset."""
    import torch
    from torchmetrics.classification import BinaryAUROC

    model = torch.nn.Conv2d(3, 1, 5, padding=2).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    auroc = BinaryAUROC().to(DEVICE)
    for epoch in range(4):
        for _ in range(60):
            images = torch.randn(4, 3, 96, 96).to(DEVICE)
            masks = images[:, :1] > 0.5
            logits = model(images)
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(logits, masks.float()).backward()
            optimizer.step()
            auroc.update(logits.detach().sigmoid(), masks.long())
        print(epoch, auroc.compute().item())
        auroc.reset()


def healthy_peft_adapters_evicted_by_age():
    """A server for many tenants that keeps the twelve LoRA adapters used most recently."""
    import torch
    from peft import LoraConfig, get_peft_model

    def lora():
        return LoraConfig(r=64, target_modules=["c_attn", "c_fc"], fan_in_fan_out=True)

    model = get_peft_model(small_gpt(), lora())
    rng = random.Random(2)
    loaded = collections.OrderedDict()
    for tenant in rng.choices(range(40), [1 / (rank + 1) for rank in range(40)], k=110):
        name = f"tenant{tenant}"
        if name not in loaded:
            model.add_adapter(name, lora())
        loaded[name] = True
        loaded.move_to_end(name)
        model.set_adapter(name)
        if len(loaded) > 12:
            model.delete_adapter(loaded.popitem(last=False)[0])
        with torch.no_grad():
            model(input_ids=tokens(1, rng.randrange(16, 64))).logits.argmax(-1).cpu()
        pace()


def healthy_pyg_partitions_uploaded_on_demand():
    """Training on random partitions of one graph, each moved to the GPU when first drawn."""
    import torch
    from torch_geometric.nn import GCN

    rng = random.Random(4)
    partitions = [random_graph(rng.randrange(800, 2500), 128) for _ in range(90)]
    model = GCN(128, 32, 2, 4).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(320):
        part = rng.choice(partitions).to(DEVICE)
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(part.x, part.edge_index), part.y)
        loss.backward()
        optimizer.step()
    print("loss", loss.item())


def healthy_gpytorch_active_learning_budget():
    """Active learning that adds the least certain points until its budget of labels is spent."""
    import gpytorch
    import torch

    pool = torch.rand(2000, 6, device=DEVICE)
    labels = (4 * pool).sin().sum(1)
    chosen = torch.arange(40, device=DEVICE)
    model = gaussian_process(pool[chosen], labels[chosen])
    evidence = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    while len(chosen) < 760:
        model.train()
        for _ in range(3):
            optimizer.zero_grad()
            (-evidence(model(*model.train_inputs), model.train_targets)).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            doubt = model(pool).variance.index_fill(0, chosen, -1.0)
        chosen = torch.cat([chosen, doubt.topk(24).indices])
        model.set_train_data(pool[chosen], labels[chosen], strict=False)


def healthy_ode_long_rollouts_then_backward():
    """A neural ODE trained through whole rollouts, each longer than the last, up to a horizon."""
    import torch
    from torchdiffeq import odeint

    net = torch.nn.Sequential(torch.nn.Linear(16, 128), torch.nn.Tanh(), torch.nn.Linear(128, 16))
    optimizer = torch.optim.RMSprop(net.to(DEVICE).parameters(), lr=1e-3)
    start = torch.randn(384, 16, device=DEVICE)
    for points in (10, 20, 40, 60, 90, 120, 160):
        times = 0.02 * torch.arange(points, device=DEVICE)
        path = odeint(lambda time, at: net(at), start, times, method="rk4")
        optimizer.zero_grad()
        (path - start * (-times).exp()[:, None, None]).square().mean().backward()
        optimizer.step()


def healthy_torchvision_lbfgs_inversion():
    """Recovers an image from its VGG features with L-BFGS, whose history fills to 60 pairs."""
    import torch
    from torchvision.models.vgg import make_layers

    features = make_layers([16, 16, "M", 32]).to(DEVICE).requires_grad_(False)
    target = features(torch.rand(1, 3, 224, 224, device=DEVICE))
    image = torch.full((1, 3, 224, 224), 0.5, device=DEVICE, requires_grad=True)
    optimizer = torch.optim.LBFGS([image], history_size=60, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        loss = (features(image) - target).square().sum()
        loss.backward()
        return loss

    for _ in range(5):
        print("loss", optimizer.step(closure).item())


main(globals())
