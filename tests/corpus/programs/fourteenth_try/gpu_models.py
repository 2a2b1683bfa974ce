"""Training, evaluation and serving on PyTorch with CUDA. All weights are random."""

import collections
import concurrent.futures
import contextlib
import copy
import functools
import heapq
import itertools
import queue
import random
import threading

import pace


def seeded_torch():
    import torch

    torch.manual_seed(14)
    return torch


def perceptron(inputs, hidden, outputs):
    from torch import nn

    layers = [nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs)]
    return nn.Sequential(*layers).to("cuda")


def small_llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=1000,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=3,
        num_attention_heads=4,
        num_key_value_heads=4,
        max_position_embeddings=1024,
    )
    return LlamaForCausalLM(config).to("cuda").eval()


def small_bert():
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=1000,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=4,
    )
    return BertModel(config).to("cuda").eval()


def leak_churn_model_smoothed_holdout():
    """Training whose smoothed holdout loss is a tensor that chains every evaluation's graph."""
    torch = seeded_torch()
    criterion = torch.nn.CrossEntropyLoss()
    model = perceptron(64, 512, 2)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    features = torch.randn(9216, 64, device="cuda")
    labels = (features[:, :4].sum(1) > 0).long()
    held_x, held_y = features[8192:], labels[8192:]
    smoothed = 0.7
    for step in range(900):
        rows = torch.randint(8192, (128,), device="cuda")
        optimizer.zero_grad()
        criterion(model(features[rows]), labels[rows]).backward()
        optimizer.step()
        if step % 10 == 9:
            holdout = criterion(model(held_x), held_y)  # @leak_churn_model_smoothed_holdout
            smoothed = 0.9 * smoothed + 0.1 * holdout
        pace.pace()
    print(f"holdout loss {smoothed.item():.3f}")


def leak_explainer_probe_hooks():
    """An explanation service adds a hook for each image, and each hook keeps its own buffer."""
    torch = seeded_torch()
    from torchvision.models import resnet18

    model = resnet18(weights=None).to("cuda").eval()

    class Probe:
        def __init__(self, layer, shape):
            self.maps = torch.empty(shape, device="cuda")  # @leak_explainer_probe_hooks
            self.listening = True
            layer.register_forward_hook(self.capture)

        def capture(self, _module, _inputs, output):
            if self.listening:
                self.maps.copy_(output)

        def close(self):
            self.listening = False

    peaks = []
    for _ in range(160):
        image = torch.rand(1, 3, 224, 224).to("cuda")
        with contextlib.closing(Probe(model.layer1, (1, 64, 56, 56))) as probe, torch.no_grad():
            model(image)
            peaks.append(probe.maps.mean(1).argmax().item())
        pace.pace()
    print(len(peaks), "images explained")


def leak_support_chat_hangups():
    """A chat server forgets a conversation's KV cache on goodbye, but not on a hang-up."""
    torch = seeded_torch()
    model = small_llama()
    rng = random.Random(3)
    caches = {}

    @torch.inference_mode()
    def reply(caller, length):
        ids = torch.randint(1000, (1, length), device="cuda")
        past = caches.get(caller)
        out = model(ids, past_key_values=past, use_cache=True)  # @leak_support_chat_hangups
        caches[caller] = out.past_key_values
        return out.logits[0, -1].argmax().item()

    def converse(caller):
        reply(caller, rng.randint(100, 200))
        for _ in range(rng.randint(1, 3)):
            pace.pace()
            if rng.random() < 0.2:
                raise ConnectionResetError(caller)
            reply(caller, rng.randint(8, 24))
        del caches[caller]

    hangups = 0
    for caller in range(180):
        try:
            converse(caller)
        except ConnectionResetError:
            hangups += 1
    print(hangups, "callers hung up")


def leak_attention_bias_memo():
    """A memoized attention bias takes its length as a tensor, so no call ever hits the cache."""
    torch = seeded_torch()

    @functools.cache
    def distance_bias(length):
        positions = torch.arange(int(length))
        distance = (positions[None] - positions[:, None]).abs().float()
        return (-0.05 * distance).to("cuda")  # @leak_attention_bias_memo

    attention = torch.nn.MultiheadAttention(128, 4, batch_first=True).to("cuda").eval()
    buckets = torch.tensor([128, 256, 384])
    energy = 0.0
    with torch.no_grad():
        for _ in range(400):
            length = buckets[torch.randint(3, (4,))].max()
            x = torch.randn(4, int(length), 128, device="cuda")
            y, _ = attention(x, x, x, attn_mask=distance_bias(length), need_weights=False)
            energy += y.square().mean().item()
            pace.pace()
    print(f"energy {energy:.3f}")


def leak_invoice_reader_failed_futures():
    """A page reader keeps failed futures for a count, and their tracebacks keep the pages."""
    torch = seeded_torch()
    nn = torch.nn
    reader = nn.Sequential(nn.Conv2d(1, 8, 5, stride=4), nn.ReLU(), nn.Conv2d(8, 1, 3)).to("cuda")

    def read(scan):
        page = scan.to("cuda", torch.float32, copy=True)  # @leak_invoice_reader_failed_futures
        if page.std().item() < 1:
            raise ValueError("blank page")
        with torch.no_grad():
            return reader(page / 255).gt(0).sum().item()

    rng = random.Random(5)
    failed, characters = [], 0
    with concurrent.futures.ThreadPoolExecutor(max_workers=1) as pool:
        for _ in range(420):
            ink = 1 if rng.random() < 0.15 else 256
            future = pool.submit(read, torch.randint(ink, (1, 1, 768, 576), dtype=torch.uint8))
            if future.exception() is None:
                characters += future.result()
            else:
                failed.append(future)
            pace.pace()
    print(characters, "characters;", len(failed), "blank pages")


def leak_soft_clip_activation_stash():
    """A custom function stashes its slope until backward, which validation passes never reach."""
    torch = seeded_torch()
    stash, tickets = {}, itertools.count()

    class SoftClip(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            y = torch.tanh(x)
            ctx.ticket = next(tickets)
            stash[ctx.ticket] = 1 - y.square()  # @leak_soft_clip_activation_stash
            return y

        @staticmethod
        def backward(ctx, grad):
            return grad * stash.pop(ctx.ticket)

    encoder = torch.nn.Linear(128, 512).to("cuda")
    decoder = torch.nn.Linear(512, 128).to("cuda")
    optimizer = torch.optim.SGD([*encoder.parameters(), *decoder.parameters()], lr=0.05)

    def batch_loss():
        x = torch.randn(256, 128, device="cuda")
        return (decoder(SoftClip.apply(encoder(x))) - x).square().mean()

    for _ in range(20):
        for _ in range(30):
            optimizer.zero_grad()
            batch_loss().backward()
            optimizer.step()
            pace.pace()
        with torch.no_grad():
            validation = sum(batch_loss().item() for _ in range(8)) / 8
    print(f"validation loss {validation:.3f}")


def leak_preview_writer_gone():
    """A denoiser queues previews for a writer thread that quit at its first bad file name."""
    torch = seeded_torch()
    nn = torch.nn
    net = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.GELU(), nn.Conv2d(16, 3, 3, padding=1))
    net.to("cuda")
    optimizer = torch.optim.Adam(net.parameters(), lr=1e-3)
    previews = queue.Queue()
    written = {}

    def write_previews():
        try:
            while True:
                name, images = previews.get()
                written[name.encode("ascii")] = images.cpu().mean().item()
        except UnicodeError as error:
            print("cannot write a preview:", error.reason)

    threading.Thread(target=write_previews, daemon=True).start()
    for step in range(600):
        clean = torch.rand(8, 3, 96, 96, device="cuda")
        restored = net(clean + 0.1 * torch.randn_like(clean))
        optimizer.zero_grad()
        nn.functional.l1_loss(restored, clean).backward()
        optimizer.step()
        if step % 4 == 0:
            scene = "caf\u00e9" if step == 160 else "street"
            preview = restored.detach().clamp(0, 1)  # @leak_preview_writer_gone
            previews.put((f"{scene}-{step}", preview))
        pace.pace()
    print(len(written), "previews written")


def leak_shop_tracker_retired_tracks():
    """A tracker moves lost tracks to a list that nothing reads, each with its last template."""
    torch = seeded_torch()
    backbone = torch.nn.Conv2d(3, 32, 5, stride=2, padding=2).to("cuda")
    rng = random.Random(8)

    class Track:
        def __init__(self, corner, last_frame):
            self.corner, self.last_frame = corner, last_frame
            self.template = None

        def update(self, features):
            y, x = self.corner
            patch = features[0, :, y : y + 48, x : x + 24]
            match = 0.0 if self.template is None else (patch * self.template).mean().item()
            self.template = patch.clone()  # @leak_shop_tracker_retired_tracks
            return match

    active, retired, score = [], [], 0.0
    with torch.no_grad():
        for frame in range(700):
            features = backbone(torch.rand(1, 3, 240, 320, device="cuda"))
            if rng.random() < 0.35:
                corner = rng.randrange(72), rng.randrange(136)
                active.append(Track(corner, frame + rng.randint(5, 30)))
            score += sum(track.update(features) for track in active)
            retired += [track for track in active if track.last_frame <= frame]
            active = [track for track in active if track.last_frame > frame]
            pace.pace()
    print(f"match score {score:.1f}")


def leak_reranker_deadline_heap():
    """A ranker's expiry heap is pushed in milliseconds and popped in seconds, so nothing leaves."""
    torch = seeded_torch()
    encoder = small_bert()
    passages, deadlines = {}, []

    def expire(now_ms):
        while deadlines and deadlines[0][0] <= now_ms / 1000:
            del passages[heapq.heappop(deadlines)[1]]

    best = []
    with torch.inference_mode():
        for query in range(300):
            now_ms = 1_000_000 + 40 * query
            expire(now_ms)
            ids = torch.randint(1000, (8, 96), device="cuda")
            passages[query] = encoder(ids).last_hidden_state  # @leak_reranker_deadline_heap
            heapq.heappush(deadlines, (now_ms + 400, query))
            for asked in (query, max(0, query - 3)):  # an earlier user asks for a second page
                best.append(passages[asked].amax(1).sum(1).argmax().item())
            pace.pace()
    print(len(best), "pages ranked")


def healthy_pixel_agent_replay():
    """Q-learning whose replay memory grows for over half of the run, up to its fixed length."""
    torch = seeded_torch()
    rng = random.Random(2)
    critic = perceptron(4 * 64 * 64, 64, 4)
    optimizer = torch.optim.RMSprop(critic.parameters(), lr=1e-5)
    replay = collections.deque(maxlen=600)
    state = torch.rand(4 * 64 * 64, device="cuda")
    for step in range(1100):
        following = torch.rand(4 * 64 * 64, device="cuda")
        replay.append((state, following))
        state = following
        if step >= 64 and step % 4 == 0:
            before, after = map(torch.stack, zip(*rng.sample(replay, 32), strict=True))
            with torch.no_grad():
                target = after[:, 0] + 0.9 * critic(after).amax(1)
            optimizer.zero_grad()
            torch.nn.functional.smooth_l1_loss(critic(before)[:, 0], target).backward()
            optimizer.step()
        pace.pace()
    print(len(replay), "transitions")


def healthy_story_writer_decoding():
    """Greedy decoding of longer and longer stories; each KV cache goes when its story ends."""
    torch = seeded_torch()
    model = small_llama()

    @torch.inference_mode()
    def write(length):
        ids = torch.randint(1000, (16, 24), device="cuda")
        past, story = None, []
        for _ in range(length):
            out = model(ids, past_key_values=past, use_cache=True)
            past, ids = out.past_key_values, out.logits[:, -1:].argmax(-1)
            story.append(ids)
            pace.pace()
        return torch.cat(story, dim=1).cpu()

    print(sum(write(length).numel() for length in (60, 120, 180, 260)), "tokens")


def healthy_duplicate_ticket_search():
    """Embeds a fixed archive batch by batch, then needs every embedding to find the duplicates."""
    torch = seeded_torch()
    encoder = small_bert()
    archive = torch.randint(1000, (12800, 16))
    archive[-50:] = archive[:50]
    chunks = []
    with torch.no_grad():
        for batch in archive.split(64):
            hidden = encoder(batch.to("cuda")).last_hidden_state
            chunks.append(torch.nn.functional.normalize(hidden.mean(1), dim=1))
            pace.pace()
        index = torch.cat(chunks)
        close = sum((chunk @ index.T > 0.9999).sum().item() for chunk in chunks)
    print((close - len(archive)) // 2, "pairs of duplicates")


def healthy_locale_heads_on_demand():
    """A service loads one head for each of 24 locales on first use; rare locales come late."""
    torch = seeded_torch()
    trunk = perceptron(128, 512, 512)
    rng = random.Random(11)
    popularity = [1 / rank**1.5 for rank in range(1, 25)]
    heads, answers = {}, collections.Counter()
    for locale in rng.choices(range(24), popularity, k=1200):
        if locale not in heads:
            heads[locale] = perceptron(512, 1024, 200).eval()
        with torch.no_grad():
            logits = heads[locale](trunk(torch.randn(1, 128, device="cuda")))
        answers[logits.argmax().item()] += 1
        pace.pace()
    print(len(heads), "locales;", answers.total(), "answers")


def healthy_coarse_to_fine_classifier():
    """Training on larger images in each stage; the peak rises, but no batch outlives its step."""
    torch = seeded_torch()
    from torchvision.models import resnet18

    model = resnet18(weights=None, num_classes=10).to("cuda")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for side in (64, 96, 128, 160, 192):
        for _ in range(24):
            images = torch.rand(8, 3, side, side, device="cuda")
            labels = torch.randint(10, (8,), device="cuda")
            loss = torch.nn.functional.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            pace.pace()
        print(f"{side} pixels: loss {loss.item():.2f}")


def healthy_load_forecaster_truncated():
    """A recurrent model whose graph grows for 90 steps and is then cut by a backward pass."""
    torch = seeded_torch()
    cell = torch.nn.GRUCell(16, 256).to("cuda")
    head = torch.nn.Linear(256, 16).to("cuda")
    optimizer = torch.optim.Adam([*cell.parameters(), *head.parameters()], lr=1e-3)
    phase = torch.rand(128, 16, device="cuda") * 6.28
    hidden = torch.zeros(128, 256, device="cuda")
    losses = []
    for hour in range(760):
        hidden = cell(torch.sin(phase + 0.26 * hour), hidden)
        losses.append((head(hidden) - torch.sin(phase + 0.26 * (hour + 1))).square().mean())
        if len(losses) == 90:
            optimizer.zero_grad()
            torch.stack(losses).mean().backward()
            optimizer.step()
            losses.clear()
            hidden = hidden.detach()
        pace.pace()
    print(f"last error {losses[-1].item():.4f}")


def healthy_photo_editor_prompt_cache():
    """A mask service caches image features under ever new keys, within a budget of bytes."""
    torch = seeded_torch()
    encoder = torch.nn.Conv2d(3, 128, 8, stride=8).to("cuda")
    rng = random.Random(21)
    cache, budget = collections.OrderedDict(), 96 * pace.MIB

    @torch.no_grad()
    def features_of(photo):
        if photo not in cache:
            height = 256 + 64 * (photo * 7 % 5)
            cache[photo] = encoder(torch.rand(1, 3, height, 512, device="cuda"))[0]
            while sum(features.nbytes for features in cache.values()) > budget:
                cache.popitem(last=False)
        cache.move_to_end(photo)
        return cache[photo]

    area = 0
    for click in range(800):
        features = features_of(max(0, click // 3 - int(rng.expovariate(0.15))))
        seed = features[:, rng.randrange(32), rng.randrange(64), None, None]
        area += ((features * seed).sum(0) > 0).sum().item()
        pace.pace()
    print(area, "cells selected")


def healthy_snapshot_committee():
    """Training keeps a copy of the model at the end of each of 12 cycles, and all of them vote."""
    torch = seeded_torch()
    model = perceptron(256, 2048, 8)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimizer, T_0=50)
    x = torch.randn(5120, 256, device="cuda")
    y = x[:, :8].argmax(1)
    committee = []
    for _ in range(12):
        for _ in range(50):
            rows = torch.randint(4096, (128,), device="cuda")
            torch.nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            pace.pace()
        committee.append(copy.deepcopy(model).eval())
    with torch.no_grad():
        votes = sum(member(x[4096:]).softmax(1) for member in committee)
    print(f"accuracy {(votes.argmax(1) == y[4096:]).float().mean().item():.2f}")


def healthy_voicemail_rush_backlog():
    """A transcriber's queue of clips swells in each rush hour and drains between them."""
    torch = seeded_torch()
    acoustic = perceptron(400, 256, 32)
    waiting, symbols = collections.deque(), 0

    @torch.no_grad()
    def transcribe(clips):
        return acoustic(torch.stack(clips)).argmax(-1).count_nonzero().item()

    for rush in (30, 55, 40, 70):
        for arrivals in [5] * rush + [1] * (3 * rush + 20):
            waiting.extend(torch.randn(200, 400, device="cuda") for _ in range(arrivals))
            symbols += transcribe([waiting.popleft() for _ in range(min(2, len(waiting)))])
            pace.pace()
    print(symbols, "symbols;", len(waiting), "clips waiting")


pace.main(globals())
