"""Training, tuning and serving on PyTorch and the libraries built on it."""

import atexit
import collections
import copy
import itertools
import os
import random

from pace import main, other_work, pace

DEVICE = os.environ.get("DEVICE", "cuda")
WORDS = 1000


def perceptron(*widths):
    from torch import nn

    layers = []
    for inputs, outputs in itertools.pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.GELU()]
    return nn.Sequential(*layers[:-1])


def noise(*shape):
    import torch

    return torch.randn(*shape, device=DEVICE)


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def tiny_llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=WORDS,
        hidden_size=256,
        intermediate_size=384,
        num_hidden_layers=4,
        num_attention_heads=4,
        max_position_embeddings=8192,
    )
    return LlamaForCausalLM(config).to(DEVICE).eval()


def text(rows, length):
    import torch

    return torch.randint(3, WORDS, (rows, length), device=DEVICE)


def leak_splat_optimizer_keeps_old_state():
    """Point fitting that swaps in a resampled parameter, and leaves Adam's state for the old."""
    import torch

    points = torch.nn.Parameter(noise(20000, 14))
    optimizer = torch.optim.Adam([points], lr=0.01)
    for step in range(300):
        loss = (points.norm(dim=1) - 1).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()  # @leak_splat_optimizer_keeps_old_state
        if step % 12 == 11:
            drawn = torch.randint(len(points), (random.randrange(18000, 22000),), device=DEVICE)
            kept = points.detach()[drawn]
            points = torch.nn.Parameter(kept)
            optimizer.param_groups[0]["params"] = [points]
    print("loss", loss.item())


def leak_accelerate_prepares_every_trial():
    """A search that shares one Accelerator, which holds every model that it has prepared."""
    import torch
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=DEVICE == "cpu")
    rng = random.Random(3)
    x = noise(64, 128)
    scores = []
    for _ in range(18):
        width = rng.choice((512, 640, 768))
        model = perceptron(128, width, width, 1)
        model = accelerator.prepare(model)  # @leak_accelerate_prepares_every_trial
        optimizer = torch.optim.SGD(model.parameters(), lr=10 ** rng.uniform(-3, -1))
        for _ in range(15):
            loss = (model(x) - x[:, :1]).square().mean()
            accelerator.backward(loss)
            optimizer.step()
            optimizer.zero_grad()
        scores.append(loss.item())
        del model, optimizer, loss
        torch.cuda.empty_cache()
    print("best", min(scores))


def leak_cycle_saves_augmented_batches():
    """Training that wraps an endless stream of GPU batches in itertools.cycle, which saves them."""
    import torch
    from torchvision.transforms import v2

    augment = v2.Compose([v2.RandomCrop(64), v2.RandomHorizontalFlip()])
    photos = noise(48, 3, 80, 80)
    model = torch.nn.Conv2d(3, 3, 3, padding=1).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters())

    def batches():
        while True:
            crops = [augment(photo) for photo in random.sample(list(photos), 6)]
            yield torch.stack(crops)  # @leak_cycle_saves_augmented_batches

    for batch in itertools.islice(itertools.cycle(batches()), 260):
        loss = descend(optimizer, (model(batch) - batch).abs().mean())
    print("loss", loss)


def leak_pruning_stacks_its_masks():
    """Sparse training that prunes again at each update, so the layer keeps every earlier mask."""
    import torch
    from torch.nn.utils import prune

    model = perceptron(512, 768, 10).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for step in range(240):
        x = noise(32, 512)
        descend(optimizer, (model(x) - x[:, :10]).square().mean())
        if step % 8 == 7:
            size = model[0].weight.detach().abs()
            mask = (size > 0.05 * size.mean()).float()  # @leak_pruning_stacks_its_masks
            prune.custom_from_mask(model[0], "weight", mask)


def leak_metric_tracker_advanced_per_batch():
    """Validation that advances a MetricTracker at each batch, which copies the whole metric."""
    import torch
    from torchmetrics.classification import MulticlassConfusionMatrix
    from torchmetrics.wrappers import MetricTracker

    model = perceptron(64, 128, 200).to(DEVICE).eval()
    tracker = MetricTracker(MulticlassConfusionMatrix(200).to(DEVICE), maximize=True)
    for _ in range(6):
        correct = 0
        for _ in range(25):
            tracker.increment()  # @leak_metric_tracker_advanced_per_batch
            with torch.no_grad():
                guesses = model(noise(256, 64)).argmax(1)
            tracker.update(guesses, torch.randint(200, (256,), device=DEVICE))
            correct += tracker.compute().trace().item()
        print("correct", correct)


def leak_captioner_trims_text_but_not_cache():
    """Live captions that keep a window of the words, while the key-value cache keeps them all."""
    import torch

    model = tiny_llama()
    window, past = collections.deque(maxlen=128), None
    with torch.inference_mode():
        for _ in range(110):
            heard = text(2, 24)
            out = model(heard, past_key_values=past)  # @leak_captioner_trims_text_but_not_cache
            past = out.past_key_values
            window.extend(out.logits[0].argmax(1).tolist())
            pace()
    print(len(window), "words on screen")


def leak_calibration_left_on_while_serving():
    """A server that sets a misspelled flag to end calibration, so its observer goes on saving."""
    import timm
    import torch

    class Observer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.calibrating, self.samples, self.limit = True, [], None

        def forward(self, maps):
            if self.calibrating:
                self.samples.append(maps.abs())  # @leak_calibration_left_on_while_serving
            return maps if self.limit is None else maps.clamp(-self.limit, self.limit)

    model = timm.create_model("resnet10t", pretrained=False).to(DEVICE).eval()
    observer = Observer()
    model.layer1 = torch.nn.Sequential(model.layer1, observer)
    with torch.no_grad():
        for _ in range(20):
            model(noise(2, 3, 96, 96))
        observer.limit = torch.stack(observer.samples).amax((1, 2, 3, 4)).median().item()
        observer.samples.clear()
        observer.calibrate = False
        for _ in range(130):
            model(noise(random.randint(1, 4), 3, 96, 96)).argmax(1).cpu()
            pace()


def leak_adjacency_cached_by_tensor_identity():
    """A traffic forecaster that caches a dense adjacency by its edge tensor, new at each call."""
    import torch
    from torch_geometric.nn import DenseGCNConv
    from torch_geometric.utils import to_dense_adj

    roads = torch.randint(400, (2, 1600))
    layer = DenseGCNConv(12, 3).to(DEVICE)
    cache = {}

    def adjacency(edges):
        if edges not in cache:
            dense = to_dense_adj(edges, max_num_nodes=400)
            cache[edges] = dense + dense.mT  # @leak_adjacency_cached_by_tensor_identity
        return cache[edges]

    for _ in range(120):
        with torch.no_grad():
            layer(noise(1, 400, 12), adjacency(roads.to(DEVICE, copy=True))).cpu()
        pace()


def leak_exit_handler_holds_each_run():
    """Nightly retraining in which each run registers an exit handler, which holds its model."""
    import torch

    class Run:
        def __init__(self):
            self.model = perceptron(256, 1024, 256)
            self.model.to(DEVICE)  # @leak_exit_handler_holds_each_run
            self.saved = False
            atexit.register(self.save)

        def fit(self):
            optimizer = torch.optim.AdamW(self.model.parameters())
            for _ in range(12):
                x = noise(64, 256)
                descend(optimizer, (self.model(x) - x).square().mean())
            optimizer.zero_grad()

        def save(self):
            if not self.saved:
                print("saved", sum(weight.cpu().numel() for weight in self.model.parameters()))
            self.saved = True

    for _ in range(20):
        run = Run()
        run.fit()
        run.save()
    other_work()


def leak_spike_notes_keep_gradients():
    """A Lightning callback whose notes on loss spikes hold whole gradients, not their norms."""
    import lightning
    import torch

    class Regressor(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = perceptron(256, 1024, 1)

        def training_step(self, x, index):
            self.loss = (self.net(x) - x[:, :1] ** 3).square().mean()
            return self.loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=1e-4)

    class Spikes(lightning.Callback):
        def __init__(self):
            self.usual, self.notes = 15.0, {}

        def on_after_backward(self, trainer, module):
            loss = module.loss.item()
            if loss > 1.5 * self.usual:
                size = module.net[0].weight.grad.abs()  # @leak_spike_notes_keep_gradients
                self.notes[trainer.global_step] = size
                print("spike", trainer.global_step, size.max().item())
            self.usual += 0.02 * (loss - self.usual)

    torch.manual_seed(0)
    lightning.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=4,
        callbacks=[Spikes()],
        barebones=True,
    ).fit(Regressor(), torch.utils.data.DataLoader(torch.randn(1600, 256), 16, shuffle=True))


def healthy_gan_pool_of_old_fakes():
    """A GAN whose critic also sees old fakes, from a pool that fills to 150 and then swaps."""
    import torch
    from torch.nn.functional import softplus

    artist, critic = perceptron(16, 64, 3072).to(DEVICE), perceptron(3072, 64, 1).to(DEVICE)
    paint, judge = torch.optim.Adam(artist.parameters()), torch.optim.Adam(critic.parameters())
    pool = []
    for _ in range(280):
        fake = artist(noise(32, 16))
        descend(paint, softplus(-critic(fake)).mean())
        shown = fake.detach()
        if len(pool) < 150:
            pool.append(shown)
        elif random.random() < 0.5:
            slot = random.randrange(len(pool))
            pool[slot], shown = shown, pool[slot]
        descend(judge, (softplus(critic(shown)) + softplus(-critic(noise(32, 3072)))).mean())


def healthy_federated_updates_until_median():
    """Federated learning that holds each client's update until the round takes their median."""
    import torch
    from torch.nn.utils import parameters_to_vector, vector_to_parameters

    server = perceptron(256, 768, 10).to(DEVICE)
    for clients in (20, 35, 60):
        updates = []
        for _ in range(clients):
            local = copy.deepcopy(server)
            optimizer = torch.optim.SGD(local.parameters(), lr=0.05)
            for _ in range(2):
                x = noise(16, 256)
                descend(optimizer, (local(x) - x[:, :10]).square().mean())
            updates.append(parameters_to_vector(local.parameters()).detach())
        vector_to_parameters(torch.stack(updates).median(0).values, server.parameters())


def healthy_layers_unfrozen_one_by_one():
    """Fine-tuning that unfreezes one more block at a time, which adds gradients and moments."""
    import timm
    import torch

    model = timm.create_model("vit_tiny_patch16_224", img_size=48, num_classes=5).to(DEVICE)
    model.requires_grad_(False)
    optimizer = torch.optim.AdamW(model.head.requires_grad_().parameters(), lr=1e-4)
    frozen = list(model.blocks)
    for step in range(80):
        if step % 6 == 5 and frozen:
            optimizer.add_param_group({"params": frozen.pop().requires_grad_().parameters()})
        labels = torch.randint(5, (4,), device=DEVICE)
        descend(optimizer, torch.nn.functional.cross_entropy(model(noise(4, 3, 48, 48)), labels))


def healthy_llama_shared_prompts_prefilled():
    """An assistant that saves the cache of each of its 16 system prompts when first asked."""
    import torch

    model = tiny_llama()
    rng = random.Random(8)
    prompts = [text(1, rng.randrange(200, 400)) for _ in range(16)]
    prefilled = {}
    with torch.no_grad():
        for persona in rng.choices(range(16), range(1, 17), k=120):
            if persona not in prefilled:
                prefilled[persona] = model(prompts[persona]).past_key_values
            past = copy.deepcopy(prefilled[persona])
            model(text(1, rng.randrange(4, 20)), past_key_values=past).logits[0, -1].cpu()
            pace()


def healthy_reference_logits_saved_in_first_epoch():
    """LoRA tuning held close to the base model, whose outputs are saved in the first epoch."""
    import torch
    from peft import LoraConfig, get_peft_model

    model = get_peft_model(tiny_llama(), LoraConfig(r=4, target_modules=["q_proj", "v_proj"]))
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad])
    corpus, reference = text(64, 64).split(2), {}
    for _ in range(2):
        for index, batch in enumerate(corpus):
            if index not in reference:
                with torch.no_grad(), model.disable_adapter():
                    reference[index] = model(input_ids=batch).logits.softmax(-1)
            out = model(input_ids=batch, labels=batch)
            drift = -(reference[index] * out.logits.log_softmax(-1)).sum(-1).mean()
            descend(optimizer, out.loss + drift)


def healthy_policy_rollouts_then_updates():
    """On-policy learning that keeps each step's graph until the episode's return is known."""
    import torch

    policy = perceptron(24, 256, 256, 4).to(DEVICE)
    optimizer = torch.optim.Adam(policy.parameters())
    for length in (70, 130, 100, 160):
        state, chances, rewards = noise(128, 24), [], []
        for _ in range(length):
            choice = torch.distributions.Categorical(logits=policy(state))
            action = choice.sample()
            state = 0.9 * state + 0.1 * (action[:, None] - 1.5) + 0.1 * noise(128, 24)
            chances.append(choice.log_prob(action))
            rewards.append(-state.square().mean(1))
        returns = torch.stack(rewards).flip(0).cumsum(0).flip(0)
        descend(optimizer, -(torch.stack(chances) * (returns - returns.mean())).mean())


def healthy_halving_search_drops_losers():
    """A search that starts 27 models, and keeps the best third of them after each round."""
    import torch

    x = noise(64, 128)

    def train(model, optimizer, steps):
        return [descend(optimizer, (model(x) - x.sin()).square().mean()) for _ in range(steps)][-1]

    field = []
    for number in range(27):
        model = perceptron(128, 1024, 128).to(DEVICE)
        optimizer = torch.optim.Adam(model.parameters(), lr=1e-5 * 1.25**number)
        field.append((train(model, optimizer, 8), model, optimizer))
    while len(field) > 1:
        field = sorted(field, key=lambda entry: entry[0])[: len(field) // 3]
        field = [(train(*entry[1:], 10), *entry[1:]) for entry in field]
    print("best", field[0][0])
    other_work()


def healthy_graph_hops_computed_ahead():
    """Spreads a graph's features over 24 hops and keeps each, as inputs to a linear model."""
    import torch
    from torch_geometric.nn import SimpleConv
    from torch_geometric.utils import to_undirected

    edges = to_undirected(torch.randint(6000, (2, 15000), device=DEVICE))
    spread = SimpleConv(aggr="mean")
    hops = [noise(6000, 96)]
    for _ in range(24):
        hops.append(spread(hops[-1], edges))
    head = torch.nn.Linear(96 * len(hops), 1).to(DEVICE)
    optimizer = torch.optim.Adam(head.parameters())
    for _ in range(100):
        nodes = torch.randint(6000, (128,), device=DEVICE)
        guess = head(torch.cat([hop[nodes] for hop in hops], 1))
        descend(optimizer, (guess - hops[2][nodes, :1]).square().mean())


def healthy_sparse_process_posterior_draws():
    """Fits a sparse Gaussian process, then gathers posterior draws to take their quantiles."""
    import gpytorch
    import torch
    from gpytorch import variational

    class Sparse(gpytorch.models.ApproximateGP):
        def __init__(self, anchors):
            belief = variational.CholeskyVariationalDistribution(len(anchors))
            super().__init__(variational.VariationalStrategy(self, anchors, belief))
            self.kernel = gpytorch.kernels.MaternKernel()

        def forward(self, at):
            return gpytorch.distributions.MultivariateNormal(0 * at[:, 0], self.kernel(at))

    model = Sparse(torch.randn(32, 3)).to(DEVICE)
    likelihood = gpytorch.likelihoods.GaussianLikelihood().to(DEVICE)
    bound = gpytorch.mlls.VariationalELBO(likelihood, model, num_data=10000)
    optimizer = torch.optim.Adam(bound.parameters(), lr=0.05)
    for _ in range(50):
        x = noise(128, 3)
        descend(optimizer, -bound(model(x), x.sin().sum(1)))
    with torch.no_grad():
        posterior = model.eval()(noise(256, 3))
        draws = [posterior.sample(torch.Size([400])) for _ in range(80)]
    print("upper bound", torch.cat(draws).quantile(0.99, dim=0).max().item())


def healthy_video_memory_thinned_as_it_grows():
    """Object tracking with a memory of past frames, which drops every second one when full."""
    import torch
    from torchvision.models import resnet18

    stem = torch.nn.Sequential(*list(resnet18(weights=None).children())[:3]).to(DEVICE).eval()
    memory, stride = [], 1
    with torch.inference_mode():
        for number in range(330):
            maps = stem(noise(1, 3, 112, 112))
            if memory:
                torch.stack([(maps * past).mean() for past in memory[-4:] + memory[:4]]).cpu()
            if number % stride == 0:
                memory.append(maps)
            if len(memory) == 96:
                memory, stride = memory[::2], stride * 2
            pace()


main(globals())
