"""Programs on PyTorch and libraries built on it: ten that leak and ten that are healthy."""

from pace import main, other_work, pace


def small_llama(layers=2, hidden=256):
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=1000,
        hidden_size=hidden,
        intermediate_size=2 * hidden,
        num_hidden_layers=layers,
        num_attention_heads=4,
        num_key_value_heads=4,
        max_position_embeddings=2048,
    )
    return LlamaForCausalLM(config).to("cuda")


def mlp(*widths):
    from torch import nn

    layers = []
    for fan_in, fan_out in zip(widths, widths[1:]):
        layers += [nn.Linear(fan_in, fan_out), nn.Tanh()]
    return nn.Sequential(*layers[:-1]).to("cuda")


def leak_codebook_usage_keeps_graph():
    """Trains a vector quantizer. The running average of code usage, which is only logged, is not
    detached, so it chains the soft assignments of every step."""
    import torch
    from torch import nn

    torch.manual_seed(1)

    class Quantizer(nn.Module):
        def __init__(self):
            super().__init__()
            self.codes = nn.Parameter(torch.randn(512, 32))
            self.register_buffer("usage", torch.full((512,), 1 / 512))

        def forward(self, z):
            soft = torch.softmax(-torch.cdist(z, self.codes), 1)  # @leak_codebook_usage_keeps_graph
            nearest = self.codes[soft.argmax(1)]
            self.usage = 0.99 * self.usage + 0.01 * soft.mean(0)
            commitment = (nearest - z).square().mean()
            return z + (nearest - z).detach(), commitment

    encoder, decoder, quantizer = mlp(96, 128, 32), mlp(32, 128, 96), Quantizer().to("cuda")
    optimizer = torch.optim.Adam(nn.ModuleList([encoder, quantizer, decoder]).parameters())
    for step in range(90):
        patches = torch.randn(1024, 96, device="cuda")
        quantized, commitment = quantizer(encoder(patches))
        loss = nn.functional.mse_loss(decoder(quantized), patches) + 0.25 * commitment
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 30 == 0:
            print(step, loss.item(), "dead codes:", int((quantizer.usage < 1e-3).sum()))
        pace()
    other_work()


def healthy_llama_greedy_decoding_of_one_answer():
    """Decodes one answer token by token. The key/value cache grows at each step, is needed for
    the next token, and ends with the answer."""
    import torch

    torch.manual_seed(2)
    model = small_llama(layers=3).eval()
    tokens = torch.randint(3, 1000, (24, 16), device="cuda")
    cache, answer = None, []
    with torch.inference_mode():
        for _ in range(140):
            output = model(input_ids=tokens, past_key_values=cache, use_cache=True)
            cache = output.past_key_values
            tokens = output.logits[:, -1].argmax(-1, keepdim=True)
            answer.append(tokens[0].item())
            pace()
    print(len(answer), answer[:8])
    other_work()


def leak_chat_server_keeps_disconnected_sessions():
    """Serves short chats. A session's key/value cache is dropped on "bye", but not when the
    client just disconnects, as about four in ten do."""
    import random

    import torch

    torch.manual_seed(3)
    rng = random.Random(3)
    model = small_llama().eval()
    sessions = {}

    @torch.no_grad()
    def reply(user, length):
        ids = torch.randint(3, 1000, (1, length), device="cuda")
        inputs = {"input_ids": ids, "past_key_values": sessions.get(user), "use_cache": True}
        output = model(**inputs)  # @leak_chat_server_keeps_disconnected_sessions
        sessions[user] = output.past_key_values
        return int(output.logits[0, -1].argmax())

    completed = 0
    for user in range(130):
        try:
            reply(user, rng.randint(200, 420))
            if rng.random() < 0.4:
                raise ConnectionResetError
            reply(user, rng.randint(8, 40))
            del sessions[user]
            completed += 1
        except ConnectionResetError:
            pass
        pace()
    print("completed chats:", completed)
    other_work()


def healthy_lora_finetune_with_gradient_accumulation():
    """Fine-tunes LoRA adapters on batches of varied length, stepping every fourth batch.
    Only Python numbers outlive a step."""
    import random

    import torch
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(4)
    rng = random.Random(4)
    config = LoraConfig(r=8, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")
    model = get_peft_model(small_llama(), config).train()
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=1e-3)
    losses = []
    for step in range(64):
        ids = torch.randint(3, 1000, (4, rng.randint(24, 160)), device="cuda")
        loss = model(input_ids=ids, labels=ids, use_cache=False).loss
        (loss / 4).backward()
        if step % 4 == 3:
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss.item())
        pace()
    print(losses[0], losses[-1])
    other_work()


def leak_class_activation_map_hook_per_request():
    """Explains each prediction with a class activation map. Every request adds a forward hook
    that is never removed, and each hook holds a feature map of its own."""
    import torch
    import torchvision

    torch.manual_seed(5)
    model = torchvision.models.resnet18(num_classes=12).to("cuda").eval()

    @torch.no_grad()
    def explain(images):
        captured = {}

        def capture(module, inputs, output):
            captured["features"] = output.clone()  # @leak_class_activation_map_hook_per_request

        model.layer4.register_forward_hook(capture)
        labels = model(images).argmax(1)
        return torch.einsum("nc,nchw->nhw", model.fc.weight[labels], captured["features"]).cpu()

    peak = 0.0
    for _ in range(70):
        peak = max(peak, explain(torch.rand(6, 3, 224, 224, device="cuda")).max().item())
        pace()
    print("strongest activation:", peak)
    other_work()


def healthy_contrastive_training_with_negative_queue():
    """Contrastive training against the keys of the last 48 batches. The queue fills, then each
    new batch pushes out the oldest."""
    from collections import deque

    import torch
    import torch.nn.functional as F

    torch.manual_seed(6)
    encoder = mlp(128, 256, 512)
    optimizer = torch.optim.SGD(encoder.parameters(), lr=0.03, momentum=0.9)
    negatives = deque(maxlen=48)
    target = torch.arange(256, device="cuda")
    for _ in range(130):
        samples = torch.randn(256, 128, device="cuda")
        queries = F.normalize(encoder(samples + 0.1 * torch.randn_like(samples)))
        with torch.no_grad():
            keys = F.normalize(encoder(samples + 0.1 * torch.randn_like(samples)))
        loss = F.cross_entropy(queries @ torch.cat([keys, *negatives]).T / 0.2, target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        negatives.append(keys)
        pace()
    print(loss.item())
    other_work()


def leak_segmentation_precision_metric_never_reset():
    """Reports the average precision of each epoch of a lesion segmenter. The metric is never
    reset, so it keeps the pixel scores of all earlier epochs too."""
    import torch
    from torch import nn
    from torchmetrics.classification import BinaryAveragePrecision

    torch.manual_seed(7)
    net = nn.Sequential(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 1, 3, padding=1))
    net.to("cuda")
    optimizer = torch.optim.Adam(net.parameters(), lr=1e-2)
    precision = BinaryAveragePrecision().to("cuda")
    for epoch in range(8):
        for _ in range(10):
            scans = torch.randn(8, 1, 128, 128, device="cuda")
            masks = nn.functional.avg_pool2d(scans, 3, 1, 1) > 0.3
            logits = net(scans)
            loss = nn.functional.binary_cross_entropy_with_logits(logits, masks.float())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            scores = logits.detach().sigmoid()
            precision.update(scores, masks)  # @leak_segmentation_precision_metric_never_reset
            pace()
        print(epoch, precision.compute().item())
    other_work()


def healthy_lightning_classifier_with_validation_epochs():
    """Fits a classifier with Lightning. Validation outputs are gathered over an epoch, and
    cleared at its end."""
    import lightning
    import torch
    from torch.utils.data import DataLoader, TensorDataset

    torch.manual_seed(8)

    class Tagger(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = mlp(64, 256, 1000)
            self.outputs = []

        def training_step(self, batch, index):
            pace()
            return torch.nn.functional.cross_entropy(self.net(batch[0]), batch[1])

        def validation_step(self, batch, index):
            self.outputs.append((self.net(batch[0]), batch[1]))

        def on_validation_epoch_end(self):
            logits, labels = (torch.cat(column) for column in zip(*self.outputs))
            self.log("accuracy", (logits.argmax(1) == labels).float().mean())
            self.outputs.clear()

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters(), lr=3e-3)

    rows = torch.randn(2048, 64)
    labels = (rows @ torch.randn(64, 1000)).argmax(1)
    training = DataLoader(TensorDataset(rows[:1024], labels[:1024]), batch_size=128)
    validation = DataLoader(TensorDataset(rows[1024:], labels[1024:]), batch_size=128)
    trainer = lightning.Trainer(
        accelerator="cuda",
        devices=1,
        max_epochs=12,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Tagger(), training, validation)
    print(float(trainer.callback_metrics["accuracy"]))
    other_work()


def leak_accelerate_sweep_prepares_every_trial():
    """Tries learning rates with one Accelerator. Without free_memory() between trials it keeps
    every model and optimizer that it has prepared."""
    import torch
    from accelerate import Accelerator
    from torch import nn

    torch.manual_seed(9)
    accelerator = Accelerator()
    rows = torch.randn(256, 384, device="cuda")
    target = rows[:, :4].sin()

    def trial(rate):
        model = nn.Sequential(nn.Linear(384, 768), nn.GELU(), nn.Linear(768, 4))
        optimizer = torch.optim.AdamW(model.parameters(), lr=rate)
        model, optimizer = accelerator.prepare(model, optimizer)
        for _ in range(5):
            loss = nn.functional.mse_loss(model(rows), target)
            accelerator.backward(loss)
            optimizer.step()  # @leak_accelerate_sweep_prepares_every_trial
            optimizer.zero_grad()
        return loss.item()

    results = {}
    for rate in torch.logspace(-5, -1, 48).tolist():
        results[rate] = trial(rate)
        pace()
    print("best rate:", min(results, key=results.get))
    other_work()


def healthy_timm_gallery_embedding_then_search():
    """Embeds a fixed gallery batch by batch, then finds each image's nearest neighbour.
    Every embedding that is kept is needed for the search."""
    import timm
    import torch

    torch.manual_seed(10)
    model = timm.create_model("resnet10t", pretrained=False, num_classes=0, global_pool="")
    model = model.to("cuda").eval()
    parts = []
    with torch.no_grad():
        for _ in range(50):
            maps = model(torch.rand(32, 3, 96, 96, device="cuda"))
            parts.append(torch.nn.functional.normalize(maps.flatten(1)))
            pace()
        gallery = torch.cat(parts)
        similarity = (gallery @ gallery.T).fill_diagonal_(-1)
    print(similarity.argmax(1)[:5].tolist())
    other_work()


def leak_keyword_spotter_never_trims_audio():
    """Listens to 32 microphones and scores the last second of each. New audio is appended to a
    buffer whose old part is never cut off."""
    import torch
    import torchaudio

    torch.manual_seed(11)
    mel = torchaudio.transforms.MelSpectrogram(16000, n_fft=400, n_mels=40).to("cuda")
    scorer = mlp(40, 64, 5).eval()
    heard = torch.zeros(32, 16000, device="cuda")
    wakeups = 0
    with torch.no_grad():
        for _ in range(72):
            chunk = (0.1 * torch.randn(32, 4000)).to("cuda")
            heard = torch.cat([heard, chunk], dim=1)  # @leak_keyword_spotter_never_trims_audio
            features = mel(heard[:, -16000:]).add(1e-6).log().mean(-1)
            wakeups += int((scorer(features).argmax(1) == 0).sum())
            pace()
    print("wake-ups:", wakeups)
    other_work()


def healthy_graph_network_on_random_molecules():
    """Trains a graph network on batches of molecules of many sizes. Nothing outlives a step."""
    import random

    import torch
    from torch_geometric.data import Batch, Data
    from torch_geometric.nn import GIN, global_mean_pool

    torch.manual_seed(12)
    rng = random.Random(12)

    def molecule():
        atoms = rng.randint(8, 120)
        x = torch.randn(atoms, 16)
        return Data(x=x, edge_index=torch.randint(atoms, (2, 3 * atoms)), y=x[:, 0].mean()[None])

    molecules = [molecule() for _ in range(300)]
    model = GIN(16, 128, num_layers=3, out_channels=1).to("cuda")
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
    for _ in range(90):
        batch = Batch.from_data_list(rng.sample(molecules, 48)).to("cuda")
        predicted = global_mean_pool(model(batch.x, batch.edge_index), batch.batch)
        loss = (predicted[:, 0] - batch.y).abs().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        pace()
    print(loss.item())
    other_work()


def leak_fraud_graph_scores_slice_whole_output():
    """Logs the embedding of one watched account after each graph update. The row is a view, so
    each 1 KiB entry keeps the embeddings of all the accounts."""
    import torch
    from torch_geometric.nn import SAGEConv

    torch.manual_seed(13)
    accounts = torch.randn(3000, 32, device="cuda")
    first, second = SAGEConv(32, 64).to("cuda"), SAGEConv(64, 256).to("cuda")
    trail = []
    with torch.no_grad():
        for _ in range(75):
            payments = torch.randint(3000, (2, 12000), device="cuda")
            hidden = first(accounts, payments).relu()
            embedded = second(hidden, payments)  # @leak_fraud_graph_scores_slice_whole_output
            trail.append(embedded[417])
            pace()
    print("largest jump:", torch.stack(trail).diff(dim=0).norm(dim=1).max().item())
    other_work()


def healthy_gaussian_process_active_learning_rounds():
    """Adds the 16 most uncertain points to a Gaussian process in each round. Its matrices grow
    with the data that it must fit, up to the labelling budget."""
    import gpytorch
    import torch

    torch.manual_seed(14)

    class Surface(gpytorch.models.ExactGP):
        def __init__(self, x, y):
            super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
            self.mean = gpytorch.means.ConstantMean()
            self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel())

        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))

    def measure(points):
        return (4 * points).sin().sum(1)

    x = torch.rand(32, 3, device="cuda")
    model = Surface(x, measure(x)).to("cuda").eval()
    for _ in range(45):
        candidates = torch.rand(400, 3, device="cuda")
        with torch.no_grad():
            variance = model(candidates).variance
        x = torch.cat([x, candidates[variance.topk(16).indices]])
        model.set_train_data(x, measure(x), strict=False)
        pace()
    print(len(x), variance.max().item())
    other_work()


def leak_reactor_forecast_state_carries_autograd():
    """Advances a neural model of 1024 reactors one control tick at a time. no_grad is missing,
    so the carried state keeps the activations of every solver step so far."""
    import torch
    from torch import nn
    from torchdiffeq import odeint

    torch.manual_seed(15)

    class Kinetics(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner, self.outer = nn.Linear(6, 192), nn.Linear(192, 6)

        def forward(self, t, y):
            hidden = torch.tanh(self.inner(y))  # @leak_reactor_forecast_state_carries_autograd
            return self.outer(hidden) - 0.5 * y

    kinetics = Kinetics().to("cuda").eval()
    state = torch.rand(1024, 6, device="cuda")
    tick = torch.tensor([0.0, 0.1], device="cuda")
    alarms = 0
    for _ in range(80):
        state = odeint(kinetics, state, tick, method="rk4")[-1]
        alarms += int((state[:, 0] > 0.9).sum())
        pace()
    print("alarms:", alarms)
    other_work()


def healthy_gan_training_with_averaged_generator():
    """Trains a GAN in bfloat16 with an averaged generator and a copy of the best weights.
    The average is updated in place, and a new copy replaces the old."""
    import copy

    import torch
    import torch.nn.functional as F

    torch.manual_seed(16)
    generator, critic = mlp(32, 512, 512, 64), mlp(64, 256, 1)
    averaged = copy.deepcopy(generator).requires_grad_(False)
    generator_step = torch.optim.Adam(generator.parameters(), lr=2e-4)
    critic_step = torch.optim.Adam(critic.parameters(), lr=2e-4)
    best_gap, best_weights = float("inf"), None
    for step in range(90):
        real = 0.5 + 0.2 * torch.randn(128, 64, device="cuda")
        noise = torch.randn(128, 32, device="cuda")
        with torch.autocast("cuda", dtype=torch.bfloat16):
            fake = generator(noise)
            loss = F.softplus(critic(fake.detach())).mean() + F.softplus(-critic(real)).mean()
        critic_step.zero_grad()
        loss.backward()
        critic_step.step()
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = F.softplus(-critic(fake)).mean()
        generator_step.zero_grad()
        loss.backward()
        generator_step.step()
        with torch.no_grad():
            for slow, fast in zip(averaged.parameters(), generator.parameters()):
                slow.lerp_(fast, 0.1)
            gap = (averaged(noise).mean() - real.mean()).abs().item()
        if step % 5 == 0 and gap < best_gap:
            best_gap, best_weights = gap, copy.deepcopy(averaged.state_dict())
        pace()
    averaged.load_state_dict(best_weights)
    print(best_gap)
    other_work()


def leak_upscaler_error_report_keeps_tracebacks():
    """Upscales uploads and lists the failures for a report. It stores the exceptions themselves,
    whose tracebacks hold the frame with the upscaled image."""
    import random

    import torch
    import torch.nn.functional as F

    torch.manual_seed(17)
    rng = random.Random(17)
    sharpen = torch.nn.Conv2d(3, 3, 3, padding=1).to("cuda").requires_grad_(False)

    def upscale(upload, crop):
        image = upload.to("cuda")
        big = F.interpolate(image, scale_factor=4)  # @leak_upscaler_error_report_keeps_tracebacks
        if crop > min(big.shape[2:]):
            raise ValueError(f"crop {crop} is outside the image")
        return sharpen(big[..., :crop, :crop]).clamp(0, 1).cpu()

    failures, served = [], 0
    for request in range(220):
        upload = torch.rand(1, 3, rng.randint(96, 192), rng.randint(96, 192))
        try:
            served += len(upscale(upload, rng.choice([256, 384, 384, 512])))
        except ValueError as error:
            failures.append((request, error))
        pace()
    print(served, "served;", len(failures), "failed; first:", failures[0])
    other_work()


def healthy_vision_service_caches_position_tables():
    """Encodes images of several sizes, with position tables cached by size. Only 25 sizes are
    allowed, so the cache stops growing, though rare ones first come late."""
    import functools
    import random

    import torch
    from einops import rearrange
    from torch import nn

    torch.manual_seed(18)
    rng = random.Random(18)
    learned = torch.randn(1, 384, 14, 14, device="cuda")
    patchify = nn.Conv2d(3, 384, 8, stride=8).to("cuda")
    block = nn.TransformerEncoderLayer(384, 6, 512, batch_first=True).to("cuda").eval()

    @functools.cache
    def positions(rows, columns):
        return nn.functional.interpolate(learned, (rows, columns), mode="bicubic")

    total = 0.0
    with torch.no_grad():
        for _ in range(160):
            rows, columns = rng.choices([16, 20, 24, 32, 40], [8, 5, 3, 2, 1], k=2)
            image = torch.rand(1, 3, 8 * rows, 8 * columns, device="cuda")
            tokens = rearrange(patchify(image) + positions(rows, columns), "n c h w -> n (h w) c")
            total += block(tokens).amax().item()
            pace()
    print(total, positions.cache_info())
    other_work()


def leak_adversarial_attack_reuses_one_optimizer():
    """Finds a perturbation for each batch of images. Each is added to one shared optimizer as a
    parameter group, which keeps it and its Adam state for ever."""
    import torch
    from torch import nn

    torch.manual_seed(19)
    victim = nn.Sequential(
        nn.Conv2d(3, 16, 5, stride=4), nn.ReLU(), nn.AdaptiveAvgPool2d(2), nn.Flatten()
    )
    victim = victim.to("cuda").requires_grad_(False)
    gain = torch.ones((), device="cuda", requires_grad=True)
    optimizer = torch.optim.Adam([gain], lr=1e-2)
    flipped = 0
    for _ in range(55):
        images = torch.rand(6, 3, 112, 112, device="cuda")
        labels = victim(images).argmax(1)
        delta = torch.zeros_like(images, requires_grad=True)
        optimizer.add_param_group({"params": [delta]})
        for _ in range(4):
            logits = victim(gain * images + 0.05 * delta.tanh())
            (-nn.functional.cross_entropy(logits, labels)).backward()
            optimizer.step()  # @leak_adversarial_attack_reuses_one_optimizer
            optimizer.zero_grad()
        flipped += int((logits.argmax(1) != labels).sum())
        pace()
    print("flipped:", flipped)
    other_work()


def healthy_load_forecaster_truncated_backpropagation():
    """Trains an LSTM on an endless stream of meter readings. The state is detached between
    windows, and only a detached scalar loss is kept for the final plot."""
    import torch

    torch.manual_seed(20)
    lstm = torch.nn.LSTM(1, 128, batch_first=True).to("cuda")
    head = mlp(128, 1)
    optimizer = torch.optim.RMSprop([*lstm.parameters(), *head.parameters()], lr=1e-3)
    phase = 6.28 * torch.rand(48, 1, 1, device="cuda")
    state, curve = None, []
    for window in range(120):
        hours = torch.arange(32 * window, 32 * window + 33, device="cuda")[None, :, None]
        load = torch.sin(0.26 * hours + phase)
        hidden, state = lstm(load[:, :-1].contiguous(), state)
        loss = (head(hidden) - load[:, 1:]).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        state = tuple(part.detach() for part in state)
        curve.append(loss.detach())
        pace()
    print(torch.stack(curve)[::30].tolist())
    other_work()


if __name__ == "__main__":
    main(globals())
