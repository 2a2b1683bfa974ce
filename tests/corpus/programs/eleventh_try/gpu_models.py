"""Training and serving programs on PyTorch and the libraries built on it."""

import collections
import heapq
import random
import sys
import weakref
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import pace

DEVICE = "cuda"


def small_llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=2000,
        hidden_size=512,
        intermediate_size=1024,
        num_hidden_layers=4,
        num_attention_heads=8,
        max_position_embeddings=1024,
    )
    return LlamaForCausalLM(config).to(DEVICE).eval()


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def leak_codebook_usage():
    """Trains a quantizer and tracks how often each code is used. The running average is not
    detached, so it holds the graph of every batch's soft assignments."""
    import torch

    encoder = torch.nn.Linear(64, 32).to(DEVICE)
    codes = torch.nn.Parameter(torch.randn(256, 32, device=DEVICE))
    optimizer = torch.optim.Adam([codes, *encoder.parameters()], lr=1e-3)
    usage = torch.zeros(256, device=DEVICE)
    for _ in range(350):
        latent = encoder(torch.randn(1024, 64, device=DEVICE))
        distance = torch.cdist(latent, codes)
        shares = torch.softmax(-distance, 1)  # @leak_codebook_usage
        usage = 0.99 * usage + 0.01 * shares.mean(0)
        descend(optimizer, distance.min(1).values.mean())
        pace.pace()
    print("unused codes:", int((usage < 1e-4).sum()))


def leak_defect_auroc():
    """Shows each batch's pixel AUROC on an inspection line. Calling the metric also adds the
    scores to a state that is never computed or reset."""
    import torch
    from torchmetrics.classification import BinaryAUROC

    net = torch.nn.Sequential(
        torch.nn.Conv2d(1, 8, 3, padding=1), torch.nn.ReLU(), torch.nn.Conv2d(8, 1, 1)
    ).to(DEVICE)
    known_defects = (torch.rand(4, 1, 192, 192, device=DEVICE) > 0.9).long()
    auroc = BinaryAUROC().to(DEVICE)
    worst = 1.0
    with torch.no_grad():
        for _ in range(260):
            logits = 20 * net(known_defects + torch.randn(4, 1, 192, 192, device=DEVICE))
            score = auroc(logits, known_defects)  # @leak_defect_auroc
            worst = min(worst, score.item())
            pace.pace()
    print("worst batch:", worst)


def leak_xray_heatmap():
    """Explains one X-ray in four with a heat map. Each explanation adds a hook that is never
    removed, and each hook goes on keeping its own copy of the latest activations."""
    import torch
    import torchvision

    net = torchvision.models.resnet18(num_classes=3).to(DEVICE).eval()

    def explain(image):
        seen = {}

        def remember(module, inputs, output):
            seen["maps"] = output.detach().clone()  # @leak_xray_heatmap

        net.layer1.register_forward_hook(remember)
        net(image)
        return seen["maps"].mean(1).cpu()

    with torch.no_grad():
        for study in range(240):
            image = torch.rand(1, 3, 320, 320, device=DEVICE)
            if study % 4 == 3:
                explain(image)
            else:
                net(image).argmax().item()
            pace.pace()


def leak_helpdesk_kv():
    """Keeps a key-value cache for each open chat. A chat that the customer closes is removed,
    but one that times out is only taken off the list of open chats."""
    import torch

    rng = random.Random(4)
    model = small_llama()
    caches, open_chats = {}, []
    with torch.inference_mode():
        for turn in range(320):
            if len(open_chats) < 5:
                open_chats.append(turn)
            chat = rng.choice(open_chats)
            ids = torch.randint(2000, (1, rng.randint(30, 90)), device=DEVICE)
            reply = model(ids, past_key_values=caches.get(chat))  # @leak_helpdesk_kv
            caches[chat] = reply.past_key_values
            outcome = rng.random()
            if outcome < 0.25 or caches[chat].get_seq_length() > 600:
                open_chats.remove(chat)
                del caches[chat]
            elif outcome < 0.45:
                open_chats.remove(chat)
            pace.pace()


def leak_lora_rollouts():
    """Switches to each new release of a LoRA adapter while it serves requests. The releases
    that were replaced stay in the model."""
    import torch
    from peft import LoraConfig, get_peft_model

    config = LoraConfig(r=64, target_modules=["q_proj", "v_proj", "up_proj", "down_proj"])
    model = get_peft_model(small_llama(), config)
    for request in range(250):
        if request % 10 == 9:
            release = f"release{request // 10}"
            model.add_adapter(release, config)  # @leak_lora_rollouts
            model.set_adapter(release)
        with torch.no_grad():
            ids = torch.randint(2000, (1, 32), device=DEVICE)
            model(input_ids=ids, use_cache=False).logits[0, -1].argmax().item()
        pace.pace()


def leak_denoiser_previews():
    """Trains a denoiser with Lightning. Each validation reports on its own outputs, but the
    list that holds them is not cleared, so those of all earlier epochs stay."""
    import lightning
    import torch

    class Denoiser(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = torch.nn.Sequential(
                torch.nn.Conv2d(3, 8, 3, padding=1), torch.nn.ReLU(), torch.nn.Conv2d(8, 3, 1)
            )
            self.previews = []

        def training_step(self, clean, index):
            pace.pace()
            return (self.net(clean + 0.1 * torch.randn_like(clean)) - clean).square().mean()

        def validation_step(self, clean, index):
            restored = self.net(clean + 0.1 * torch.randn_like(clean))  # @leak_denoiser_previews
            self.previews.append(restored)

        def on_validation_epoch_end(self):
            self.log("contrast", torch.cat(self.previews[-4:]).std())

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    photos = torch.rand(128, 3, 160, 160)
    trainer = lightning.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=14,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
    )
    load = torch.utils.data.DataLoader
    trainer.fit(Denoiser(), load(photos[:96], batch_size=8), load(photos[96:], batch_size=8))


def leak_silent_voicemail():
    """Computes the spectra of voicemails and rejects the silent ones. The errors are kept to be
    counted, and each one's traceback holds the recording."""
    import torch
    import torchaudio

    rng = random.Random(8)
    mel = torchaudio.transforms.MelSpectrogram(48000, n_fft=1024, n_mels=40).to(DEVICE)

    def features(samples):
        wave = samples.to(DEVICE, copy=True)  # @leak_silent_voicemail
        if wave.abs().max() < 1e-3:
            raise ValueError("the recording is silent")
        return mel(wave).log1p().mean(1).cpu()

    errors = []
    for _ in range(330):
        loudness = 0.0 if rng.random() < 0.11 else 0.4
        try:
            features(loudness * torch.rand(48000 * rng.randint(6, 20)))
        except ValueError as error:
            errors.append(error)
        pace.pace()
    print(len(errors), "rejected")


def leak_lidar_uploads():
    """Uploads lidar sweeps from pinned memory and holds each until its copy is done. The helper
    that drops the finished ones changes only its own variable, so no sweep is ever let go."""
    import torch

    net = torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.ReLU()).to(DEVICE)

    def drop_finished(copies):
        copies = [(host, stream) for host, stream in copies if not stream.query()]
        return len(copies)

    in_flight = []
    with torch.no_grad():
        for sweep in range(220):
            points = torch.rand(40000 + 900 * (sweep % 17), 4)
            staged = points.pin_memory()  # @leak_lidar_uploads
            cloud = staged.to(DEVICE, non_blocking=True)
            in_flight.append((staged, torch.cuda.current_stream()))
            net(cloud).amax(0).cpu()
            if drop_finished(in_flight) > 4:
                torch.cuda.synchronize()
            pace.pace()


def leak_fraud_neighbours():
    """Scores payment graphs and caches each one's smoothed features under a weak key. The
    cached value refers to the key, so no entry ever goes."""
    import torch
    from torch_geometric.nn import SAGEConv, SimpleConv

    class Payments:
        def __init__(self, accounts):
            self.features = torch.randn(accounts, 96)
            self.edges = torch.randint(accounts, (2, 4 * accounts))

    rng = random.Random(1)
    smooth = SimpleConv(aggr="mean")
    heads = [SAGEConv(96, 2).to(DEVICE) for _ in range(3)]
    prepared = weakref.WeakKeyDictionary()

    def score(graph, head):
        edges = graph.edges.to(DEVICE)
        if graph not in prepared:
            mixed = smooth(graph.features.to(DEVICE), edges)  # @leak_fraud_neighbours
            prepared[graph] = {"source": graph, "features": mixed}
        return head(prepared[graph]["features"], edges).softmax(1)[:, 1].max().item()

    with torch.no_grad():
        for _ in range(130):
            graph = Payments(rng.randint(800, 4000))
            max(score(graph, head) for head in heads)
            pace.pace()


def healthy_arcade_replay_window():
    """Learns action values from a replay buffer on the GPU. The buffer fills for more than half
    of the run, and then each new entry pushes out the oldest."""
    import torch

    rng = random.Random(2)
    net = torch.nn.Sequential(
        torch.nn.Conv2d(4, 8, 8, stride=4),
        torch.nn.ReLU(),
        torch.nn.Flatten(),
        torch.nn.Linear(3200, 6),
    ).to(DEVICE)
    optimizer = torch.optim.RMSprop(net.parameters(), lr=1e-4)
    replay = collections.deque(maxlen=900)
    for step in range(1500):
        replay.append((torch.rand(4, 84, 84, device=DEVICE), rng.random()))
        if step >= 64 and step % 4 == 0:
            screens, rewards = zip(*rng.sample(replay, 16))
            values = net(torch.stack(screens)).amax(1)
            descend(optimizer, (values - torch.tensor(rewards, device=DEVICE)).square().mean())
        pace.pace()


def healthy_story_continuations():
    """Writes twelve continuations of a prompt, token by token. The key-value cache grows up to
    the length limit, and every token reads all of it."""
    import torch

    model = small_llama()
    ids = torch.randint(2000, (12, 16), device=DEVICE)
    cache, text = None, []
    with torch.inference_mode():
        for _ in range(400):
            output = model(ids, past_key_values=cache, use_cache=True)
            cache = output.past_key_values
            ids = torch.multinomial(output.logits[:, -1].softmax(-1), 1)
            text.append(ids.flatten().tolist())
            pace.pace()
    print(len(text), "tokens each")


def healthy_birds_thawed_by_stage():
    """Fine-tunes a classifier and unfreezes one more stage every 25 steps. Gradients and
    optimizer state grow until the whole network is trained."""
    import timm
    import torch

    net = timm.create_model("resnet18", num_classes=20).to(DEVICE).requires_grad_(False)
    frozen = [net.layer1, net.layer2, net.layer3, *net.layer4]
    optimizer = torch.optim.AdamW(net.fc.requires_grad_(True).parameters())
    for step in range(160):
        if step % 25 == 24 and frozen:
            stage = frozen.pop().requires_grad_(True)
            optimizer.add_param_group({"params": list(stage.parameters()), "lr": 1e-4})
        images = torch.rand(8, 3, 96, 96, device=DEVICE)
        species = torch.randint(20, (8,), device=DEVICE)
        descend(optimizer, torch.nn.functional.cross_entropy(net(images), species))
        pace.pace()


def healthy_deblur_by_lbfgs():
    """Deblurs a photograph with L-BFGS. The optimizer keeps up to 40 pairs of vectors and uses
    all of them in each step."""
    import torch

    def blur(image):
        return torch.nn.functional.avg_pool2d(image, 7, stride=1, padding=3)

    blurred = blur(torch.rand(1, 3, 384, 384, device=DEVICE))
    guess = blurred.clone().requires_grad_(True)
    optimizer = torch.optim.LBFGS(
        [guess], history_size=40, max_iter=1, tolerance_grad=0, tolerance_change=0
    )

    def misfit():
        optimizer.zero_grad()
        loss = (blur(guess) - blurred).square().sum()
        loss.backward()
        return loss

    for _ in range(110):
        optimizer.step(misfit)
        pace.pace()


def healthy_soil_survey_gp():
    """Chooses where to sample soil next with a Gaussian process. Its matrices grow with the
    samples up to the survey's budget, and each replaces the one before."""
    import gpytorch
    import torch

    class Soil(gpytorch.models.ExactGP):
        def __init__(self, places, readings):
            super().__init__(places, readings, gpytorch.likelihoods.GaussianLikelihood())
            self.mean = gpytorch.means.ZeroMean()
            self.kernel = gpytorch.kernels.MaternKernel()

        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))

    def measure(where):
        return where[:, 0].sin() * where[:, 1].cos()

    places = 10 * torch.rand(100, 2, device=DEVICE)
    model = Soil(places, measure(places)).to(DEVICE).eval()
    with torch.no_grad(), gpytorch.settings.max_cholesky_size(4000):
        while len(places) < 2000:
            candidates = 10 * torch.rand(600, 2, device=DEVICE)
            chosen = model(candidates).variance.topk(25).indices
            places = torch.cat([places, candidates[chosen]])
            model.set_train_data(places, measure(places), strict=False)
            pace.pace()


def healthy_pendulum_horizon():
    """Fits a neural ODE over a horizon that lengthens on a schedule. Each step needs more
    memory for its graph than earlier ones did, and frees all of it."""
    import torch
    from torchdiffeq import odeint

    field = torch.nn.Sequential(
        torch.nn.Linear(2, 256), torch.nn.Tanh(), torch.nn.Linear(256, 2)
    ).to(DEVICE)
    optimizer = torch.optim.Adam(field.parameters(), lr=3e-3)

    def swing(_, y):
        return torch.stack([y[:, 1], -y[:, 0].sin()], 1)

    for step in range(72):
        times = 0.1 * torch.arange(3 + step // 6, device=DEVICE)
        start = torch.randn(2048, 2, device=DEVICE)
        truth = odeint(swing, start, times, method="rk4")
        path = odeint(lambda _, y: field(y), start, times, method="rk4")
        descend(optimizer, (path - truth).abs().mean())
        pace.pace()


def healthy_churn_model_soup():
    """Keeps the six best sets of weights on the GPU and averages them at the end. They lie
    unread until then, and a better one pushes out the worst."""
    import torch
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=DEVICE == "cpu")
    net = torch.nn.Sequential(
        torch.nn.Linear(200, 1536),
        torch.nn.GELU(),
        torch.nn.Linear(1536, 1536),
        torch.nn.GELU(),
        torch.nn.Linear(1536, 1),
    )
    net, optimizer = accelerator.prepare(net, torch.optim.Adam(net.parameters(), lr=1e-4))
    best = []
    for step in range(480):
        rows = torch.randn(64, 200, device=accelerator.device)
        loss = (net(rows) - rows[:, :5].sum(1, keepdim=True).tanh()).square().mean()
        optimizer.zero_grad()
        accelerator.backward(loss)
        optimizer.step()
        if step % 30 == 29:
            weights = {name: value.clone() for name, value in net.state_dict().items()}
            heapq.heappush(best, (-loss.item(), step, weights))
            if len(best) > 6:
                heapq.heappop(best)
        pace.pace()
    soup = {name: sum(entry[2][name] for entry in best) / len(best) for name in best[0][2]}
    net.load_state_dict(soup)


def healthy_catalogue_duplicates():
    """Embeds a catalogue of fixed size batch by batch and then looks for near duplicates. Every
    embedding that is kept is needed for that search."""
    import torch

    encoder = torch.nn.EmbeddingBag(20000, 512).to(DEVICE)
    catalogue = torch.randint(20000, (40000, 12))
    parts = []
    with torch.no_grad():
        for titles in catalogue.split(200):
            parts.append(torch.nn.functional.normalize(encoder(titles.to(DEVICE))))
            pace.pace()
        index = torch.cat(parts)
        nearest = (index[-200:] @ index.T).topk(2).values[:, 1]
    print(int((nearest > 0.9).sum()), "of the newest items are duplicates")


def healthy_ranker_graph_buckets():
    """Serves a ranker from CUDA graphs, one for each of twelve padded batch sizes. A graph is
    captured when its size first comes, which for the rare sizes is late."""
    import torch

    rng = random.Random(6)
    net = torch.nn.Sequential(
        torch.nn.Linear(512, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 1)
    ).to(DEVICE)
    side = torch.cuda.Stream()
    captured = {}

    def capture(size):
        rows = torch.zeros(size, 512, device=DEVICE)
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            net(rows)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):
            scores = net(rows)
        return graph, rows, scores

    with torch.no_grad():
        for _ in range(700):
            count = min(3072, 1 + int(rng.expovariate(1 / 520)))
            size = -(-count // 256) * 256
            if size not in captured:
                captured[size] = capture(size)
            graph, rows, scores = captured[size]
            rows[:count].normal_()
            graph.replay()
            scores[:count].argmax().item()
            pace.pace()


if __name__ == "__main__":
    pace.main(globals())
