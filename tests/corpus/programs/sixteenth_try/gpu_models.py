"""Programs on PyTorch and on libraries built on it. All data and weights are random."""

import collections
import functools
import heapq
import itertools
import random

import pace

DEVICE = "cuda"


def seeded_torch():
    import torch

    random.seed(16)
    torch.manual_seed(16)
    return torch


def mlp(*widths):
    from torch import nn

    layers = []
    for inputs, outputs in itertools.pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def small_bert():
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=2000,
        hidden_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=512,
    )
    return BertModel(config).to(DEVICE).eval()


def small_llama(vocabulary):
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=vocabulary,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=4,
        max_position_embeddings=1024,
        pad_token_id=0,
        eos_token_id=None,
    )
    return LlamaForCausalLM(config).to(DEVICE).eval()


def small_segmenter():
    from torch import nn

    layers = [nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 1, 3, padding=1)]
    return nn.Sequential(*layers).to(DEVICE)


def take_step(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def leak_herbarium_heatmap_hooks():
    """A service explains each prediction with a heat map. Every request adds a forward hook that
    keeps a copy of the activations, and no hook is ever removed."""
    torch = seeded_torch()
    from torchvision.models import resnet18

    model = resnet18(num_classes=40).to(DEVICE).eval()

    @torch.no_grad()
    def explain(images):
        seen = {}

        def remember(module, inputs, output):
            seen["maps"] = output.clone()  # @leak_herbarium_heatmap_hooks

        model.layer1.register_forward_hook(remember)
        species = model(images).argmax(1)
        return species.tolist(), seen["maps"].mean(1).cpu()

    for _ in range(110):
        explain(torch.rand(2, 3, 224, 224, device=DEVICE))
        pace.pace()


def leak_shipyard_drill_open_graph():
    """A monitor runs an LSTM over a vibration stream. It calls eval() but leaves gradients on, so
    the state that it carries forward holds the graph of every earlier chunk."""
    torch = seeded_torch()
    front = mlp(128, 1024, 256).to(DEVICE).eval()
    cell = torch.nn.LSTMCell(256, 256).to(DEVICE).eval()
    head = torch.nn.Linear(256, 1).to(DEVICE).eval()
    state, alarms = None, 0
    for _ in range(260):
        chunk = torch.randn(64, 128, device=DEVICE)  # @leak_shipyard_drill_open_graph
        features = front(chunk)  # @leak_shipyard_drill_open_graph
        state = cell(features, state)  # @leak_shipyard_drill_open_graph
        alarms += int((head(state[0]) > 0.1).sum())
        pace.pace()
    print("alarms:", alarms)


def leak_glacier_crevasse_unreset_auroc():
    """A training loop logs the AUROC of each batch by calling the metric. The call also stores
    every pixel's score and label in the metric, which is never reset."""
    torch = seeded_torch()
    from torchmetrics.classification import BinaryAUROC

    model = small_segmenter()
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    auroc = BinaryAUROC().to(DEVICE)
    for step in range(200):
        tiles = torch.randn(4, 3, 128, 128, device=DEVICE)
        masks = (tiles[:, :1] > 0.8).long()  # @leak_glacier_crevasse_unreset_auroc
        logits = model(tiles)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, masks.float())
        take_step(optimizer, loss)
        score = auroc(logits.detach().sigmoid(), masks)  # @leak_glacier_crevasse_unreset_auroc
        if step % 50 == 0:
            print(step, float(score))
        pace.pace()


def leak_bakery_branch_prepared_models():
    """A worker fits one demand model per branch with one Accelerator. It deletes each model and
    optimizer but never calls free_memory(), so the Accelerator keeps them all."""
    torch = seeded_torch()
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=DEVICE == "cpu")
    errors = []
    for _ in range(45):
        model = mlp(128, 512, 384, 1)
        optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
        model = accelerator.prepare(model)  # @leak_bakery_branch_prepared_models
        optimizer = accelerator.prepare(optimizer)
        for _ in range(6):
            sales = torch.randn(128, 128, device=accelerator.device)
            loss = (model(sales) - sales[:, :1]).square().mean()
            accelerator.backward(loss)
            optimizer.step()  # @leak_bakery_branch_prepared_models
            optimizer.zero_grad()
            pace.pace()
        errors.append(loss.item())
        del model, optimizer, loss
        torch.cuda.empty_cache()
    print("worst error:", max(errors))


def leak_tenancy_clause_tensor_key():
    """A function that builds a distance bias is memoized on its tensor argument. Tensors hash by
    identity, so every request misses the cache and adds an entry."""
    torch = seeded_torch()
    model = small_bert()

    @functools.cache
    def distance_bias(positions):
        gaps = (positions[:, None] - positions[None, :]).abs().float()
        return -0.05 * gaps  # @leak_tenancy_clause_tensor_key

    with torch.inference_mode():
        for _ in range(240):
            length = random.choice([256, 384, 512])
            tokens = torch.randint(2000, (1, length), device=DEVICE)
            positions = torch.arange(length, device=DEVICE)  # @leak_tenancy_clause_tensor_key
            hidden = model(input_ids=tokens).last_hidden_state[0]
            links = hidden @ hidden.T / 16 + distance_bias(positions)
            links.tril(-1).argmax(1).tolist()
            pace.pace()


def leak_tollbooth_glare_saved_errors():
    """A plate reader saves the exception of each rejected batch to count the reasons later. Each
    traceback holds the frame that raised it, and with it the batch of images."""
    torch = seeded_torch()
    import timm

    model = timm.create_model("resnet10t", num_classes=36).to(DEVICE).eval()

    @torch.no_grad()
    def read_plates(frames):
        images = frames.to(DEVICE) / 255  # @leak_tollbooth_glare_saved_errors
        if images.mean() > 0.7:
            raise ValueError("too much glare")
        return model(images).argmax(1).tolist()

    rejected = []
    for _ in range(260):
        darkest = 170 if random.random() < 0.2 else 0
        frames = torch.randint(darkest, 256, (4, 3, 160, 256), dtype=torch.uint8)
        try:
            read_plates(frames)
        except ValueError as error:
            rejected.append(error)
        pace.pace()
    print(collections.Counter(str(error) for error in rejected))


def leak_statue_scan_orphan_moments():
    """A point cloud fit resamples its points and swaps the new parameter into the optimizer. The
    old parameter and its momentum stay in the optimizer's state."""
    torch = seeded_torch()

    def resample(points):
        alive = points.detach()[points[:, 3].argsort(descending=True)[:90_000]]
        fresh = alive[: random.randint(8_000, 12_000)] * 0.99
        return torch.nn.Parameter(torch.cat([alive, fresh]))  # @leak_statue_scan_orphan_moments

    points = resample(torch.randn(100_000, 8, device=DEVICE))
    optimizer = torch.optim.SGD([points], lr=0.01, momentum=0.9)
    for step in range(1, 361):
        loss = (points[:, :3].norm(dim=1) - 1).square().sum() + points[:, 3:].square().mean()
        loss.backward()
        optimizer.step()  # @leak_statue_scan_orphan_moments
        optimizer.zero_grad()
        if step % 12 == 0:
            points = resample(points)
            optimizer.param_groups[0]["params"][0] = points
        pace.pace()


def leak_limerick_penalty_stale_scores():
    """A logits processor smooths the scores with those of the previous token. It appends them to a
    list that it never trims, and one instance serves every request."""
    torch = seeded_torch()
    from transformers import LogitsProcessor, LogitsProcessorList

    class Smoother(LogitsProcessor):
        def __init__(self):
            self.earlier = []

        def __call__(self, input_ids, scores):
            self.earlier.append(scores.log_softmax(-1))  # @leak_limerick_penalty_stale_scores
            if input_ids.shape[1] == 12:
                return scores
            return scores - 0.2 * self.earlier[-2]

    model = small_llama(16_000)
    processors = LogitsProcessorList([Smoother()])
    for _ in range(50):
        prompts = torch.randint(3, 16_000, (6, 12), device=DEVICE)
        model.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            max_new_tokens=8,
            do_sample=False,
            logits_processor=processors,
        ).tolist()
        pace.pace()


def leak_fishladder_lost_track_crops():
    """A fish counter keeps an image crop for each track. Tracks that end move to a list of lost
    tracks, where the expiry test has its sign reversed and so removes none."""
    torch = seeded_torch()
    from torchvision.ops import roi_align

    active, lost, counted = [], [], 0
    for now in range(450):
        frame = torch.rand(1, 3, 360, 640, device=DEVICE)
        for _ in range(random.choice([0, 0, 1, 1, 2])):
            x, y = random.uniform(0, 400), random.uniform(0, 200)
            box = torch.tensor([[0, x, y, x + 200, y + 120]], device=DEVICE)
            crop = roi_align(frame, box, (128, 256))  # @leak_fishladder_lost_track_crops
            active.append({"crop": crop, "last_seen": now + random.randint(5, 25)})
            counted += 1
        if active:
            torch.stack([track["crop"].mean() for track in active]).argmax().item()
        lost += [track for track in active if track["last_seen"] <= now]
        active = [track for track in active if track["last_seen"] > now]
        lost = [track for track in lost if track["last_seen"] - now < 30]
        pace.pace()
    print("fish:", counted)


def healthy_forklift_replay_window():
    """An agent learns from a replay buffer on the GPU. The buffer fills for half of the run and
    then drops its oldest entry for each new one."""
    torch = seeded_torch()
    critic = mlp(4096, 128, 6).to(DEVICE)
    optimizer = torch.optim.RMSprop(critic.parameters(), 1e-4)
    replay = collections.deque(maxlen=260)
    for step in range(520):
        views = torch.rand(32, 4096, device=DEVICE)
        replay.append((views, views[:, :6].clone()))
        if step >= 30:
            picked = random.sample(list(replay), 4)
            seen, returns = (torch.cat(part) for part in zip(*picked, strict=True))
            take_step(optimizer, torch.nn.functional.smooth_l1_loss(critic(seen), returns))
        pace.pace()


def healthy_libretto_drafts_context_cache():
    """A model writes three batches of drafts, each longer than the last. The key and value cache
    grows with each token and is dropped when its batch ends."""
    torch = seeded_torch()
    model = small_llama(2000)

    @torch.inference_mode()
    def write(length):
        tokens, cache = torch.randint(3, 2000, (64, 8), device=DEVICE), None
        text = []
        for _ in range(length):
            output = model(input_ids=tokens, past_key_values=cache, use_cache=True)
            cache = output.past_key_values
            tokens = torch.multinomial(output.logits[:, -1].softmax(-1), 1)
            text.append(tokens.cpu())
            pace.pace()
        return torch.cat(text, 1)

    for length in (60, 120, 240):
        print(write(length).shape)


def healthy_lichen_survey_gradual_thaw():
    """Fine-tuning unfreezes one more transformer block every few steps. Gradients, activations and
    Adam's moments grow until the whole model trains."""
    torch = seeded_torch()
    from timm.models.vision_transformer import VisionTransformer

    model = VisionTransformer(img_size=64, num_classes=12, embed_dim=256, depth=8, num_heads=4)
    model.to(DEVICE).requires_grad_(False)
    model.head.requires_grad_(True)
    optimizer = torch.optim.AdamW(model.head.parameters(), 1e-4)
    frozen = list(model.blocks)
    for step in range(1, 161):
        if step % 15 == 0 and frozen:
            block = frozen.pop().requires_grad_(True)
            optimizer.add_param_group({"params": list(block.parameters()), "lr": 2e-5})
        images = torch.randn(16, 3, 64, 64, device=DEVICE)
        labels = torch.randint(12, (16,), device=DEVICE)
        take_step(optimizer, torch.nn.functional.cross_entropy(model(images), labels))
        pace.pace()


def healthy_almanac_passage_token_index():
    """A search tool encodes a fixed set of passages, keeps all their token vectors on the GPU, and
    then scores a few queries against every one of them."""
    torch = seeded_torch()
    model = small_bert()

    @torch.no_grad()
    def encode(count, length):
        tokens = torch.randint(2000, (count, length), device=DEVICE)
        hidden = model(input_ids=tokens).last_hidden_state
        return torch.nn.functional.normalize(hidden, dim=-1).half()

    index = []
    for _ in range(180):
        index.append(encode(16, random.choice([64, 96, 128])))
        pace.pace()
    for _ in range(12):
        query = encode(1, 16)[0]
        scores = torch.cat([(shard @ query.T).amax(1).sum(1) for shard in index])
        scores.topk(5).indices.tolist()
        pace.pace()


def healthy_parcel_sorter_graph_buckets():
    """A server captures a CUDA graph the first time it meets each of six batch sizes. Load rises
    through the day, so the largest graphs are captured late."""
    torch = seeded_torch()
    model = mlp(512, 2048, 512, 32).to(DEVICE).eval()
    stream = torch.cuda.Stream()

    @functools.cache
    def captured(size):
        inputs = torch.zeros(size, 512, device=DEVICE)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                model(inputs)
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            outputs = model(inputs)
        return graph, inputs, outputs

    with torch.no_grad():
        for step in range(400):
            count = random.randint(1, min(1024, int(24 * 1.011**step)))
            graph, inputs, outputs = captured(max(32, 1 << (count - 1).bit_length()))
            inputs[:count].copy_(torch.randn(count, 512))
            graph.replay()
            outputs[:count].argmax(1).tolist()
            pace.pace()


def healthy_vineyard_canopy_epoch_ranks():
    """Validation collects all predictions for a rank correlation, which needs them at once. The
    metric is reset when the next validation starts, so the last one's data stays to the end."""
    torch = seeded_torch()
    from torchmetrics.regression import SpearmanCorrCoef

    model = small_segmenter()
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    metric = SpearmanCorrCoef().to(DEVICE)

    def predict():
        tiles = torch.randn(4, 3, 64, 64, device=DEVICE)
        return model(tiles).flatten(), tiles.mean(1).flatten()

    for epoch in range(4):
        for _ in range(30):
            take_step(optimizer, torch.nn.functional.mse_loss(*predict()))
            pace.pace()
        metric.reset()
        with torch.no_grad():
            for _ in range(70):
                metric.update(*predict())
                pace.pace()
        print(epoch, float(metric.compute()))


def healthy_tapestry_restore_lbfgs_history():
    """L-BFGS removes the blur from one image. It stores two image-sized vectors per iteration until
    its history of 100 is full."""
    torch = seeded_torch()
    from torchvision.transforms.functional import gaussian_blur

    observed = gaussian_blur(torch.rand(3, 192, 192, device=DEVICE), [7, 7], [1.5, 1.5])
    image = torch.zeros_like(observed, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [image], max_iter=1, history_size=100, tolerance_grad=0, tolerance_change=0
    )

    def closure():
        optimizer.zero_grad()
        loss = (gaussian_blur(image, [7, 7], [1.5, 1.5]) - observed).square().sum()
        loss.backward()
        return loss

    for _ in range(160):
        loss = optimizer.step(closure)
        pace.pace()
    print("residual:", loss.item())


def healthy_cider_press_best_snapshots():
    """Training keeps the eight best sets of weights on the GPU and averages them at the end. A
    better set replaces the worst one."""
    torch = seeded_torch()
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=DEVICE == "cpu", gradient_accumulation_steps=2)
    model = mlp(256, 1536, 1536, 1)
    model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters(), 1e-4))
    held_out = torch.randn(512, 256, device=accelerator.device)

    def error(batch):
        return (model(batch) - batch[:, :4].sum(1, keepdim=True)).square().mean()

    best = []
    for step in range(1, 321):
        with accelerator.accumulate(model):
            accelerator.backward(error(torch.randn(64, 256, device=accelerator.device)))
            optimizer.step()
            optimizer.zero_grad()
        if step % 16 == 0:
            with torch.no_grad():
                score = -error(held_out).item()
            weights = {name: value.clone() for name, value in model.state_dict().items()}
            heapq.heappush(best, (score, step, weights))
            if len(best) > 8:
                heapq.heappop(best)
        pace.pace()
    mean = {name: sum(entry[2][name] for entry in best) / len(best) for name in weights}
    model.load_state_dict(mean)
    print("error of the average:", error(held_out).item())


def healthy_dialect_kiosk_adapter_shelf():
    """A server loads one of 24 adapters when it is first asked for and keeps it. Some dialects are
    rare, so new adapters arrive ever more slowly."""
    torch = seeded_torch()
    encoder = small_bert()
    dialects = range(24)
    popularity = [1 / (rank + 1) ** 1.4 for rank in dialects]
    adapters = {}
    with torch.no_grad():
        for dialect in random.choices(dialects, popularity, k=450):
            if dialect not in adapters:
                adapters[dialect] = mlp(256, 2048, 256).to(DEVICE).eval()
            tokens = torch.randint(2000, (1, random.randint(2, 8) * 16), device=DEVICE)
            hidden = encoder(input_ids=tokens).last_hidden_state
            (hidden + adapters[dialect](hidden)).mean(1).cpu()
            pace.pace()
    print("adapters:", len(adapters))


pace.main(globals())
