"""Training and serving programs on PyTorch and the libraries that build on it."""

import collections
import copy
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import pace

DEVICE = "cuda"


def small_llama(width=256, layers=4):
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=1000,
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=layers,
        num_attention_heads=4,
        num_key_value_heads=4,
    )
    return LlamaForCausalLM(config).to(DEVICE).eval()


def mlp(*widths):
    from torch import nn

    layers = []
    for inputs, outputs in zip(widths, widths[1:]):
        layers += [nn.Linear(inputs, outputs), nn.GELU()]
    return nn.Sequential(*layers[:-1]).to(DEVICE)


def descend(optimizer, loss):
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def leak_teacher_centre_carries_graph():
    """Self-distillation with a running centre of the teacher's outputs. The teacher runs with
    gradients on, so the centre links to the activations of every past step."""
    import torch

    student = mlp(256, 768, 768, 128)
    teacher = copy.deepcopy(student)
    optimizer = torch.optim.AdamW(student.parameters(), 1e-3)
    centre = torch.zeros(128, device=DEVICE)
    for _ in range(180):
        pace.pace()
        batch = torch.randn(256, 256, device=DEVICE)
        target = teacher(batch)  # @leak_teacher_centre_carries_graph
        labels = ((target - centre) / 0.04).softmax(-1).detach()
        guess = student(batch + 0.1 * torch.randn_like(batch))
        descend(optimizer, torch.nn.functional.cross_entropy(guess / 0.1, labels))
        centre = 0.9 * centre + 0.1 * target.mean(0)
        with torch.no_grad():
            for slow, fast in zip(teacher.parameters(), student.parameters()):
                slow.lerp_(fast, 0.01)


def leak_ablation_hooks_only_switched_off():
    """Measures how a classifier reacts when parts of a layer are masked. Each trial's hook is
    switched off afterwards but never removed, and it holds that trial's mask."""
    import torch
    import torchvision

    class Ablation:
        def __init__(self, layer, mask):
            self.mask, self.active = mask, True
            layer.register_forward_hook(self.apply)

        def apply(self, module, inputs, output):
            return output * self.mask if self.active else None

    model = torchvision.models.resnet18(num_classes=10).to(DEVICE).eval()
    images = torch.randn(8, 3, 96, 96, device=DEVICE)
    effects = []
    with torch.no_grad():
        baseline = model(images)
        for _ in range(130):
            pace.pace()
            noise = torch.rand(8, 64, 24, 24, device=DEVICE)
            mask = (noise > 0.2).float()  # @leak_ablation_hooks_only_switched_off
            trial = Ablation(model.layer1, mask)
            effects.append((model(images) - baseline).abs().mean().item())
            trial.active = False
    print(max(effects))


def leak_rank_search_leaves_adapters():
    """Tries LoRA settings one after another on a shared base model. Only each trial's loss is
    wanted, but its adapter is never deleted from the model."""
    import torch
    from peft import LoraConfig, get_peft_model

    def settings(rank):
        return LoraConfig(r=rank, target_modules=["q_proj", "v_proj", "up_proj", "down_proj"])

    model = get_peft_model(small_llama(512, 3), settings(8))
    tokens = torch.randint(1000, (2, 48), device=DEVICE)
    rng = random.Random(3)
    losses = {}
    for trial in range(28):
        name, config = f"trial{trial}", settings(rng.choice([32, 64, 96, 128]))
        model.add_adapter(name, config)  # @leak_rank_search_leaves_adapters
        model.set_adapter(name)
        trained = [weight for weight in model.parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(trained, 10 ** rng.uniform(-4, -2))
        for _ in range(4):
            pace.pace()
            loss = model(input_ids=tokens, labels=tokens).loss
            descend(optimizer, loss)
        losses[name] = loss.item()
    print(min(losses, key=losses.get))


def leak_ergas_metric_hoards_shown_batches():
    """Trains a denoiser for multispectral tiles and shows a metric of the current batch every
    fifth step. The metric also stores each batch, and nothing computes or resets it."""
    import torch
    from torch import nn
    from torchmetrics.image import ErrorRelativeGlobalDimensionlessSynthesis

    model = nn.Sequential(nn.Conv2d(12, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 12, 1))
    model.to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters())
    ergas = ErrorRelativeGlobalDimensionlessSynthesis().to(DEVICE)

    for step in range(300):
        pace.pace()
        clean, noise = torch.rand(2, 8, 12, 64, 64, device=DEVICE)
        descend(optimizer, (model(clean + 0.1 * noise) - clean).square().mean())
        if step % 5 == 0:
            with torch.no_grad():
                restored = model(clean + 0.1 * noise)
                pair = torch.stack([restored, clean])  # @leak_ergas_metric_hoards_shown_batches
                shown = ergas(pair[0], pair[1]).item()
    print(shown)


def leak_segmenter_callback_holds_outputs():
    """A Lightning callback collects validation outputs to report the mean confidence of each
    epoch. It reads only the newest ones and never clears the list."""
    import lightning
    import torch
    from torch import nn
    from torch.utils.data import DataLoader

    class Segmenter(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 21, 1))

        def training_step(self, batch, index):
            pace.pace()
            return nn.functional.cross_entropy(self.net(batch), (batch[:, 0] * 20).long())

        def validation_step(self, batch, index):
            return self.net(batch).softmax(1)  # @leak_segmenter_callback_holds_outputs

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.05)

    class Confidence(lightning.Callback):
        def __init__(self):
            self.outputs = []

        def on_validation_batch_end(self, trainer, module, outputs, batch, index, loader=0):
            self.outputs.append(outputs)

        def on_validation_epoch_end(self, trainer, module):
            newest = self.outputs[-trainer.num_val_batches[0] :]
            module.log("confidence", torch.cat(newest).amax(1).mean())

    trainer = lightning.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=14,
        callbacks=[Confidence()],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
    )
    training, validation = torch.rand(128, 3, 64, 64), torch.rand(32, 3, 64, 64)
    trainer.fit(Segmenter(), DataLoader(training, 8), DataLoader(validation, 8))


def leak_hung_up_callers_keep_encodings():
    """A transcription server decodes several calls in turns. A finished call frees its encoded
    audio, but a caller who hangs up is only taken off the schedule."""
    import torch

    encoder, decoder = mlp(80, 128, 512), mlp(512, 512, 512)
    rng = random.Random(11)
    encodings, schedule = {}, collections.deque()
    with torch.inference_mode():
        for tick in range(1500):
            pace.pace()
            if len(schedule) < 6:
                mel = torch.randn(rng.randint(600, 3000), 80, device=DEVICE)
                encodings[tick] = encoder(mel)  # @leak_hung_up_callers_keep_encodings
                schedule.append((tick, rng.randint(3, 12), torch.ones(512, device=DEVICE)))
            call, left, state = schedule.popleft()
            if rng.random() < 0.03:
                continue
            state = decoder((encodings[call] @ state).softmax(0) @ encodings[call])
            if left:
                schedule.append((call, left - 1, state))
            else:
                state.argmax().item()
                del encodings[call]


def leak_mesh_dataset_moves_in_place():
    """Scores each mesh of a data set once. Data.to() changes the data set's own object, so every
    mesh that has been scored stays on the GPU."""
    import torch
    from torch_geometric.data import Data
    from torch_geometric.nn import GraphSAGE

    rng = random.Random(5)
    meshes = []
    for _ in range(160):
        nodes = rng.randint(800, 5000)
        edges = torch.randint(nodes, (2, 6 * nodes))
        meshes.append(Data(x=torch.randn(nodes, 64), edge_index=edges))
    model = GraphSAGE(64, 64, num_layers=2, out_channels=1).to(DEVICE).eval()
    scores = []
    with torch.no_grad():
        for mesh in meshes:
            pace.pace()
            graph = mesh.to(DEVICE)  # @leak_mesh_dataset_moves_in_place
            scores.append(model(graph.x, graph.edge_index).mean().item())
    print(max(scores))


def leak_birdcall_column_pins_spectrogram():
    """Keeps the loudest column of each recording's spectrogram as its signature. The column is a
    view, so two kilobytes of signature hold megabytes of spectrogram."""
    import torch
    import torchaudio

    spectrogram = torchaudio.transforms.Spectrogram(n_fft=1024, hop_length=256).to(DEVICE)
    rng = random.Random(8)
    signatures = []
    for _ in range(110):
        pace.pace()
        sound = torch.randn(22050 * rng.randint(10, 40), device=DEVICE)
        levels = spectrogram(sound).log1p()  # @leak_birdcall_column_pins_spectrogram
        loudest = int(levels.sum(0).argmax())
        signatures.append(levels[:, loudest])
    table = torch.stack(signatures)
    print(torch.cdist(table, table).mean().item())


def leak_activation_offload_pins_every_step():
    """Offloads saved activations to pinned memory for the backward pass. The store hands them
    back by ticket but never drops them."""
    import torch

    store = []

    def offload(tensor):
        shape, pin = tensor.shape, tensor.is_cuda
        host = torch.empty(shape, pin_memory=pin)  # @leak_activation_offload_pins_every_step
        store.append(host.copy_(tensor.detach(), non_blocking=True))
        return len(store) - 1

    def reload(ticket):
        return store[ticket].to(DEVICE, non_blocking=True)

    model = mlp(128, 256, 256, 16)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    for _ in range(120):
        pace.pace()
        batch = torch.randn(384, 128, device=DEVICE)
        with torch.autograd.graph.saved_tensors_hooks(offload, reload):
            loss = (model(batch) - batch[:, :16]).square().mean()
        descend(optimizer, loss)
    print(loss.item())


def healthy_unfreeze_one_block_per_stage():
    """Fine-tunes a vision transformer and unfreezes one more block at each stage. Gradients,
    optimizer state and activations grow until all eight blocks are training."""
    import torch
    from timm.models.vision_transformer import VisionTransformer

    model = VisionTransformer(img_size=64, embed_dim=384, depth=8, num_heads=6, num_classes=10)
    model.to(DEVICE).requires_grad_(False)
    model.head.requires_grad_(True)
    optimizer = torch.optim.AdamW(model.head.parameters(), 1e-3)
    frozen = list(model.blocks)
    for step in range(150):
        pace.pace()
        if step % 12 == 11 and frozen:
            block = frozen.pop().requires_grad_(True)
            optimizer.add_param_group({"params": block.parameters(), "lr": 1e-4})
        images = torch.randn(8, 3, 64, 64, device=DEVICE)
        labels = torch.randint(10, (8,), device=DEVICE)
        descend(optimizer, torch.nn.functional.cross_entropy(model(images), labels))


def healthy_dialogue_restarts_at_context_limit():
    """A batch of dialogues extends its key-value cache turn by turn. At the context limit the
    cache is dropped and rebuilt from the last turn."""
    import torch

    model = small_llama()
    rng = random.Random(2)
    cache, turn = None, None
    with torch.inference_mode():
        for _ in range(75):
            pace.pace()
            if cache is not None and cache.get_seq_length() > 900:
                cache = model(turn, use_cache=True).past_key_values
            turn = torch.randint(1000, (8, rng.randint(10, 50)), device=DEVICE)
            reply = model(turn, past_key_values=cache, use_cache=True)
            for _ in range(3):
                token = reply.logits[:, -1:].argmax(-1)
                reply = model(token, past_key_values=reply.past_key_values, use_cache=True)
            cache = reply.past_key_values


def healthy_texture_synthesis_lbfgs_memory():
    """Fits an image to a texture's statistics with L-BFGS. The optimizer stores two vectors per
    step until its history of sixty is full."""
    import torch

    torch.manual_seed(0)
    filters = torch.randn(24, 3, 5, 5, device=DEVICE) / 5

    def gram(picture):
        features = torch.nn.functional.conv2d(picture, filters, stride=2).tanh().flatten(1)
        return features @ features.T / features.shape[1]

    target = gram(torch.randn(3, 320, 320, device=DEVICE).cumsum(2).sin())
    image = torch.randn(3, 320, 320, device=DEVICE, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [image], lr=0.3, max_iter=1, history_size=60, tolerance_grad=0, tolerance_change=0
    )

    def closure():
        optimizer.zero_grad()
        loss = 1e4 * (gram(image) - target).square().sum()
        loss.backward()
        return loss

    for _ in range(130):
        pace.pace()
        optimizer.step(closure)


def healthy_soil_survey_spends_sample_budget():
    """Chooses soil samples where a Gaussian process is least sure, up to a fixed budget. Each
    round's matrices are larger than the last, and each replaces the one before."""
    import gpytorch
    import torch

    class Field(gpytorch.models.ExactGP):
        def __init__(self, places, values):
            super().__init__(places, values, gpytorch.likelihoods.GaussianLikelihood())
            self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel())

        def forward(self, places):
            mean = places.new_zeros(len(places))
            return gpytorch.distributions.MultivariateNormal(mean, self.kernel(places))

    def measure(places):
        return (6 * places).sin().sum(1)

    places = torch.rand(100, 2, device=DEVICE)
    model = Field(places, measure(places)).to(DEVICE).eval()
    while len(places) < 1900:
        pace.pace()
        candidates = torch.rand(600, 2, device=DEVICE)
        with torch.no_grad(), gpytorch.settings.max_cholesky_size(4000):
            doubt = model(candidates).variance
        places = torch.cat([places, candidates[doubt.topk(30).indices]])
        model.set_train_data(places, measure(places), strict=False)


def healthy_oscillator_horizon_curriculum():
    """Trains a neural ODE over a horizon that lengthens to a set maximum. A step's graph grows
    with the horizon and is freed by its backward pass."""
    import torch
    from torchdiffeq import odeint

    field = mlp(2, 256, 2)
    optimizer = torch.optim.Adam(field.parameters(), 3e-3)
    for step in range(70):
        pace.pace()
        times = 0.1 * torch.arange(min(3 + step // 3, 20), device=DEVICE)
        phase = 6.28 * torch.rand(1024, device=DEVICE) + times[:, None]
        truth = torch.stack([phase.cos(), phase.sin()], -1)
        path = odeint(lambda _, state: field(state), truth[0], times, method="rk4")
        descend(optimizer, (path - truth).abs().mean())


def healthy_discriminator_pool_of_past_fakes():
    """Shows a discriminator a mix of new and older generated images. The pool fills to 120
    detached batches, and then each new one may take a random place."""
    import torch
    from accelerate import Accelerator
    from torch import nn

    accelerator = Accelerator(cpu=DEVICE == "cpu")
    painter = nn.Sequential(nn.ConvTranspose2d(16, 3, 8, 8), nn.Tanh())
    critic = nn.Sequential(nn.Conv2d(3, 16, 8, 8), nn.LeakyReLU(), nn.Conv2d(16, 1, 1))
    paint_step, critic_step = (torch.optim.Adam(net.parameters()) for net in (painter, critic))
    painter, critic, paint_step, critic_step = accelerator.prepare(
        painter, critic, paint_step, critic_step
    )
    rng = random.Random(4)
    pool = []
    for _ in range(320):
        pace.pace()
        fake = painter(torch.randn(4, 16, 16, 16, device=DEVICE))
        paint_step.zero_grad()
        accelerator.backward((critic(fake) - 1).square().mean())
        paint_step.step()
        shown = fake.detach()
        if len(pool) < 120:
            pool.append(shown)
        elif rng.random() < 0.5:
            place = rng.randrange(len(pool))
            shown, pool[place] = pool[place], shown
        real = torch.rand_like(shown)
        critic_step.zero_grad()
        accelerator.backward(critic(shown).square().mean() + (critic(real) - 1).square().mean())
        critic_step.step()


def healthy_splat_densifying_stops_at_cap():
    """Fits a cloud of points and now and then splits those with the largest gradients. The cloud
    and its optimizer are replaced by larger ones until a cap on points is reached."""
    import torch

    points = torch.randn(40_000, 32, device=DEVICE, requires_grad=True)
    optimizer = torch.optim.Adam([points], 0.01)
    for step in range(260):
        pace.pace()
        view = torch.randn(32, 3, device=DEVICE)
        optimizer.zero_grad()
        ((points @ view).sigmoid() - 0.3).square().mean().backward()
        optimizer.step()
        extra = min(len(points) // 5, 250_000 - len(points))
        if step % 18 == 17 and extra:
            with torch.no_grad():
                split = points[points.grad.norm(dim=1).topk(extra).indices]
                points = torch.cat([points, split + 0.01 * torch.randn_like(split)])
            optimizer = torch.optim.Adam([points.requires_grad_()], 0.01)


def healthy_language_heads_gain_state_when_met():
    """Trains one head per language on a shared trunk. Adam makes a head's state the first time
    its language comes up, which is late for rare ones; there are only forty."""
    import torch

    trunk = mlp(128, 512, 512)
    heads = torch.nn.ModuleList(mlp(512, 1200) for _ in range(40))
    optimizer = torch.optim.Adam([*trunk.parameters(), *heads.parameters()])
    shares = [1 / rank**1.2 for rank in range(1, 41)]
    for language in random.Random(6).choices(range(40), shares, k=600):
        pace.pace()
        words = torch.randn(64, 128, device=DEVICE)
        labels = torch.randint(1200, (64,), device=DEVICE)
        descend(optimizer, torch.nn.functional.cross_entropy(heads[language](trunk(words)), labels))


def healthy_retrieval_recall_needs_whole_gallery():
    """Embeds a fixed gallery batch by batch and then searches it. Every stored batch is needed
    for the search, after which all are freed."""
    import torch

    encoder = mlp(96, 256, 1024).eval()
    items = torch.randn(40_960, 96)

    def embed(rows):
        return torch.nn.functional.normalize(encoder(rows.to(DEVICE)))

    with torch.no_grad():
        parts = []
        for batch in items.split(256):
            pace.pace()
            parts.append(embed(batch))
        gallery = torch.cat(parts)
        parts.clear()
        hits = 0
        for wanted in torch.arange(1280).split(64):
            pace.pace()
            queries = embed(items[wanted] + 0.3 * torch.randn(64, 96))
            hits += int(((queries @ gallery.T).argmax(1).cpu() == wanted).sum())
    print(hits / 1280)


if __name__ == "__main__":
    pace.main(globals())
