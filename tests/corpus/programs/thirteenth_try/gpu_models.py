"""Jobs built on PyTorch's large libraries. The models are small and their weights are random."""

import collections
import functools
import random

import pace

DEVICE = "cuda"


def small_llama():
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
    return LlamaForCausalLM(config).to(DEVICE).eval()


def leak_xray_heatmap_hooks():
    """A viewer hooks the network for each X-ray and never unhooks it. Each hook keeps a map."""
    import torch
    import torchvision

    model = torchvision.models.resnet18(num_classes=14).to(DEVICE).eval()

    @torch.no_grad()
    def heatmap(image):
        seen = {}

        def capture(module, inputs, output):
            seen["features"] = output.clone()  # @leak_xray_heatmap_hooks

        model.layer4.register_forward_hook(capture)
        finding = model(image).argmax().item()
        return torch.einsum("c,chw->hw", model.fc.weight[finding], seen["features"][0]).cpu()

    for _ in range(240):
        heatmap(torch.rand(1, 3, 320, 320, device=DEVICE))
        pace.pace()


def leak_lora_preview_adapters():
    """A service previews uploaded LoRAs, each under a new name, and never deletes an adapter."""
    import torch
    from peft import LoraConfig, get_peft_model

    def config(rank):
        return LoraConfig(r=rank, target_modules=["q_proj", "v_proj"], init_lora_weights=False)

    model = get_peft_model(small_llama(), config(8))
    rng = random.Random(1)
    for upload in range(120):
        name = f"upload_{upload}"
        model.add_adapter(name, config(rng.choice([16, 32, 64])))  # @leak_lora_preview_adapters
        model.set_adapter(name)
        with torch.no_grad():
            for _ in range(3):
                model(input_ids=torch.randint(1000, (1, 48), device=DEVICE)).logits.argmax().item()
        model.set_adapter("default")
        pace.pace()


def leak_depth_rank_metric():
    """Training shows each batch's Spearman correlation. The metric is never reset, and keeps all
    the pixels it has seen."""
    import lightning
    import torch
    from torchmetrics.regression import SpearmanCorrCoef

    class Depth(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = torch.nn.Sequential(
                torch.nn.Conv2d(3, 16, 3, padding=1),
                torch.nn.ReLU(),
                torch.nn.Conv2d(16, 1, 3, padding=1),
            )
            self.order = SpearmanCorrCoef()

        def training_step(self, batch, index):
            images = batch[0]
            truth = images.mean(1).flatten()  # @leak_depth_rank_metric
            depth = self.net(images).flatten()  # @leak_depth_rank_metric
            self.log("spearman", self.order(depth.detach(), truth))
            return torch.nn.functional.l1_loss(depth, truth)

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    data = torch.utils.data.TensorDataset(torch.rand(160, 3, 24, 24))
    trainer = lightning.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=6,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Depth(), torch.utils.data.DataLoader(data, batch_size=4))


def leak_hung_up_chat_caches():
    """A streaming chat server drops a reply's KV cache after the last token, which a client that
    hangs up never reaches."""
    import torch

    model = small_llama()
    active = {}

    @torch.no_grad()
    def stream(request, tokens):
        for _ in range(6):
            out = model(tokens, past_key_values=active.get(request))  # @leak_hung_up_chat_caches
            active[request] = out.past_key_values
            tokens = out.logits[:, -1:].argmax(-1)
            yield tokens.item()
        del active[request]

    rng = random.Random(2)
    for request in range(220):
        prompt = torch.randint(1000, (1, rng.randrange(40, 400)), device=DEVICE)
        patience = 2 if rng.random() < 0.15 else 100
        for sent, _ in enumerate(stream(request, prompt)):
            if sent == patience:
                break
        pace.pace()


def leak_sweep_shares_accelerator():
    """A sweep prepares every trial with one Accelerator and never calls free_memory(), so each
    finished trial's weights and optimizer state stay."""
    import torch
    from accelerate import Accelerator

    accelerator = Accelerator()
    rows = torch.randn(256, 512, device=accelerator.device)

    def trial(width, rate):
        net = torch.nn.Sequential(
            torch.nn.Linear(512, width), torch.nn.GELU(), torch.nn.Linear(width, 512)
        )
        optimizer = torch.optim.AdamW(net.parameters(), lr=rate)
        net, optimizer = accelerator.prepare(net, optimizer)  # @leak_sweep_shares_accelerator
        for _ in range(15):
            loss = torch.nn.functional.mse_loss(net(rows), rows)
            accelerator.backward(loss)
            optimizer.step()  # @leak_sweep_shares_accelerator
            optimizer.zero_grad()
            pace.pace()
        return loss.item()

    rng = random.Random(3)
    print(min(trial(rng.choice([512, 1024, 2048]), 10 ** rng.uniform(-4, -2)) for _ in range(36)))


def leak_reactor_twin_state():
    """A neural ODE follows a reactor for ever with autograd on. Its state holds every past step."""
    import torch
    from torchdiffeq import odeint

    first = torch.nn.Linear(32, 256).to(DEVICE)
    second = torch.nn.Linear(256, 32).to(DEVICE)

    def slope(time, state):
        return second(torch.tanh(first(state))) - state  # @leak_reactor_twin_state

    state = torch.randn(128, 32, device=DEVICE)
    tick = torch.tensor([0.0, 0.1], device=DEVICE)
    for _ in range(500):
        forecast = odeint(slope, state, tick, method="rk4")[-1]
        reading = torch.randn(128, 32, device=DEVICE)
        state = 0.9 * forecast + 0.1 * reading
        state.mean().item()
        pace.pace()


def leak_podcast_method_cache():
    """A cache on a method holds self, so each episode's audio outlives its job."""
    import torch
    import torchaudio

    mel = torchaudio.transforms.MelSpectrogram(16000, n_fft=512, n_mels=40).to(DEVICE)

    class Episode:
        def __init__(self, samples):
            self.audio = samples.to(DEVICE)  # @leak_podcast_method_cache

        @functools.lru_cache(maxsize=None)  # noqa: B019
        def peak(self):
            return self.audio.abs().max().item()

        def features(self):
            return mel(self.audio / self.peak()).log1p().cpu()

    rng = random.Random(4)
    for _ in range(300):
        Episode(torch.randn(rng.randrange(5 * 16000, 40 * 16000))).features()
        pace.pace()


def leak_molecule_error_report():
    """A screening job keeps the exceptions of rejected batches for a report. Their tracebacks
    hold the frames, and the frames hold the atoms' embeddings."""
    import torch
    from torch_geometric.nn import GIN, global_add_pool

    net = GIN(16, 128, num_layers=3).to(DEVICE).eval()
    owner = torch.arange(4096, device=DEVICE) // 32

    @torch.no_grad()
    def score(atoms, bonds):
        embedded = net(atoms.to(DEVICE), bonds.to(DEVICE))  # @leak_molecule_error_report
        scores = global_add_pool(embedded, owner).mean(1).cpu()
        if not scores.isfinite().all():
            raise ValueError("a molecule has no partial charges")
        return scores

    rng = random.Random(5)
    errors = []
    for _ in range(700):
        atoms = torch.rand(4096, 16)
        if rng.random() < 0.06:
            atoms[7, 3] = float("nan")
        start = torch.randint(4096, (9000,))
        try:
            score(atoms, torch.stack([start, start ^ 1]))
        except ValueError as error:
            errors.append(error)
        pace.pace()
    print(len(errors), "batches rejected")


def leak_catalogue_token_views():
    """An indexer keeps one pooled row for each product. The row is a view, which pins the whole
    sequence of 197 tokens."""
    import timm
    import torch

    model = timm.create_model("vit_tiny_patch16_224", depth=3).to(DEVICE).eval()
    index = []
    with torch.inference_mode():
        for _ in range(500):
            photos = torch.rand(4, 3, 224, 224, device=DEVICE)
            tokens = model.forward_features(photos)  # @leak_catalogue_token_views
            index.append(tokens[:, 0])
            pace.pace()
        print(torch.cat(index).cpu().shape)


def healthy_long_story_decoding():
    """The KV cache grows with each token of two long stories, and goes when a story is done."""
    import torch

    model = small_llama()
    for length in (450, 700):
        prompt = torch.randint(3, 1000, (8, 16), device=DEVICE)
        story = model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            min_new_tokens=length,
            max_new_tokens=length,
            pad_token_id=0,
        ).cpu()
        print(story.shape)


def healthy_bert_thawed_layer_by_layer():
    """Fine-tuning thaws one layer at a time. Gradients and Adam's state grow until all train."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification

    config = BertConfig(
        vocab_size=1000,
        hidden_size=192,
        num_hidden_layers=8,
        num_attention_heads=3,
        intermediate_size=768,
    )
    model = BertForSequenceClassification(config).to(DEVICE).train()
    model.bert.requires_grad_(False)
    optimizer = torch.optim.AdamW(model.classifier.parameters(), lr=1e-4)
    frozen = list(model.bert.encoder.layer)
    for step in range(200):
        if step % 18 == 17 and frozen:
            layer = frozen.pop().requires_grad_(True)
            optimizer.add_param_group({"params": layer.parameters()})
        words = torch.randint(1000, (8, 48), device=DEVICE)
        model(words, labels=words[:, 0] % 2).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def healthy_texture_lbfgs_history():
    """Texture synthesis with L-BFGS, which stores two images a step until its history is full."""
    import torch
    import torchvision
    from einops import rearrange

    layers = torchvision.models.squeezenet1_1().features[:5].to(DEVICE).requires_grad_(False)

    def gram(image):
        features = rearrange(layers(image), "1 c h w -> c (h w)")
        return features @ features.T / features.shape[1]

    wanted = gram(torch.rand(1, 3, 160, 160, device=DEVICE).round())
    image = torch.rand(1, 3, 160, 160, device=DEVICE, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [image], max_iter=10, history_size=100, line_search_fn="strong_wolfe"
    )

    def closure():
        optimizer.zero_grad()
        loss = 1e4 * (gram(image) - wanted).square().sum()
        loss.backward()
        return loss

    for _ in range(20):
        optimizer.step(closure)


def healthy_mesh_batches_kept_on_device():
    """CachedLoader moves a fixed data set to the GPU in the first epoch, and later ones use it."""
    import torch
    from torch_geometric.data import Data
    from torch_geometric.loader import CachedLoader, DataLoader
    from torch_geometric.nn import GraphSAGE

    rng = random.Random(6)
    sizes = [rng.randrange(200, 600) for _ in range(800)]
    meshes = [Data(x=torch.rand(n, 32), edge_index=torch.randint(n, (2, 4 * n))) for n in sizes]
    loader = CachedLoader(DataLoader(meshes, batch_size=4), device=torch.device(DEVICE))
    net = GraphSAGE(32, 64, num_layers=2, out_channels=1).to(DEVICE)
    optimizer = torch.optim.Adam(net.parameters())
    for _ in range(3):
        for batch in loader:
            optimizer.zero_grad()
            (net(batch.x, batch.edge_index) - batch.x[:, :1]).square().mean().backward()
            optimizer.step()


def healthy_kiln_gp_window():
    """A Gaussian process models a kiln's last 600 readings. Its matrices grow until then."""
    import gpytorch
    import torch

    class Kiln(gpytorch.models.ExactGP):
        def __init__(self, x, y):
            super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
            self.kernel = gpytorch.kernels.MaternKernel()

        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(x.new_zeros(len(x)), self.kernel(x))

    x = torch.rand(8, 4, device=DEVICE)
    model = Kiln(x, x.sum(1).sin()).to(DEVICE).eval()
    for _ in range(260):
        x = torch.cat([x, torch.rand(4, 4, device=DEVICE)])[-600:]
        model.set_train_data(x, x.sum(1).sin(), strict=False)
        with torch.no_grad(), gpytorch.settings.fast_pred_var():
            model(torch.rand(64, 4, device=DEVICE)).variance.max().item()
        pace.pace()


def healthy_fraud_precision_by_split():
    """Exact average precision needs every score of a split. The metric is reset after each."""
    import torch
    from torchmetrics.classification import BinaryAveragePrecision

    net = torch.nn.Sequential(torch.nn.Linear(24, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
    net.to(DEVICE)
    metric = BinaryAveragePrecision().to(DEVICE)
    for batches in (120, 300, 750):
        for _ in range(batches):
            payments = torch.randn(4096, 24, device=DEVICE)
            with torch.no_grad():
                metric.update(net(payments).sigmoid()[:, 0], (payments[:, 0] > 2).long())
            pace.pace()
        print(metric.compute().item())
        metric.reset()


def healthy_leaf_photos_progressive_size():
    """Training on ever larger crops: each stage needs more memory, and none keeps the last's."""
    import timm
    import torch

    model = timm.create_model("resnet10t", num_classes=12).to(DEVICE)
    average = timm.utils.ModelEmaV3(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for side in range(64, 225, 16):
        for _ in range(15):
            photos = torch.rand(8, 3, side, side, device=DEVICE)
            disease = torch.randint(12, (8,), device=DEVICE)
            torch.nn.functional.cross_entropy(model(photos), disease).backward()
            optimizer.step()
            optimizer.zero_grad()
            average.update(model)


def healthy_radio_speaker_table():
    """Diarisation keeps recent speech for each voice it hears, and forgets those gone quiet."""
    import torch
    import torchaudio

    mfcc = torchaudio.transforms.MFCC(16000, 20, melkwargs={"n_mels": 40}).to(DEVICE)
    rng = random.Random(7)
    speech = collections.defaultdict(lambda: collections.deque(maxlen=12))
    last_heard = {}
    for turn in range(1500):
        voice = turn // 15 + rng.randrange(8)
        speech[voice].append(mfcc(torch.randn(rng.randrange(8000, 48000), device=DEVICE)))
        last_heard[voice] = turn
        torch.cat(list(speech[voice]), 1).mean(1).cpu()
        for quiet in [v for v, heard in last_heard.items() if turn - heard > 400]:
            del speech[quiet], last_heard[quiet]
        pace.pace()


def healthy_demand_model_soup():
    """Training keeps its eight best epochs' weights on the GPU, to average them in the end."""
    import lightning
    import torch

    class Demand(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = torch.nn.Sequential(
                torch.nn.Linear(168, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 24)
            )
            self.best = []

        def training_step(self, batch, index):
            loss = torch.nn.functional.mse_loss(self.net(batch[0]), batch[0][:, -24:])
            self.log("loss", loss, on_step=False, on_epoch=True)
            return loss

        def on_train_epoch_end(self):
            weights = torch.nn.utils.parameters_to_vector(self.parameters()).detach()
            self.best.append((self.trainer.callback_metrics["loss"].item(), weights))
            self.best = sorted(self.best, key=lambda entry: entry[0])[:8]

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    model = Demand()
    data = torch.utils.data.TensorDataset(torch.rand(640, 168))
    trainer = lightning.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=20,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(model, torch.utils.data.DataLoader(data, batch_size=32))
    print(torch.stack([weights for _, weights in model.best]).mean(0).norm().item())


pace.main(globals())
