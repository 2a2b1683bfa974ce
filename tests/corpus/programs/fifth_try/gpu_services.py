"""Services and training jobs on PyTorch and the libraries built on it."""

from pace import main, other_work, pace


def leak_saliency_hook_per_request():
    """An explanation endpoint registers a hook for each request and never removes it."""
    import torch
    from torch import nn

    model = nn.Sequential(nn.Conv2d(3, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 4, 1)).cuda()

    def explain(image):
        seen = {}

        def remember(_module, _inputs, output):
            if "map" not in seen:
                seen["map"] = output.abs()  # @leak_saliency_hook_per_request

        model[0].register_forward_hook(remember)
        with torch.no_grad():
            model(image)
        return seen["map"].mean(1).cpu()

    for _ in range(70):
        explain(torch.rand(1, 3, 80, 80, device="cuda"))
        pace()
    other_work()


def leak_running_centre_keeps_graph():
    """A self-distillation loop updates its running centre without detaching the features."""
    import torch
    from torch import nn

    student = nn.Linear(256, 256).cuda()
    teacher = nn.Linear(256, 256).cuda()
    optimizer = torch.optim.SGD(student.parameters(), lr=0.01)
    centre = torch.zeros(256, device="cuda")
    for _ in range(90):
        views = torch.randn(512, 256, device="cuda")  # @leak_running_centre_keeps_graph
        targets = teacher(views)
        loss = nn.functional.mse_loss(student(views), (targets - centre).detach())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        centre = 0.9 * centre + 0.1 * targets.mean(0)
        pace()
    other_work()


def leak_epoch_metric_never_reset():
    """A per-epoch error is computed from a concatenating metric that nobody resets."""
    import torch
    from torchmetrics.aggregation import CatMetric

    errors = CatMetric().cuda()
    batches, pixels = 8, 65536
    for _epoch in range(14):
        for _ in range(batches):
            depth = torch.rand(pixels, device="cuda")
            errors.update(depth.square())  # @leak_epoch_metric_never_reset
            pace()
        errors.compute()[-batches * pixels :].median().item()
    other_work()


def leak_cancelled_requests_keep_slots():
    """A decoding server frees the key-value slot of finished requests, not of cancelled ones."""
    import random

    import torch

    rng = random.Random(4)
    slots, remaining = {}, {}
    for request in range(200):
        shape = (2, 8, rng.randrange(96, 256), 64)
        slots[request] = torch.zeros(shape, device="cuda")  # @leak_cancelled_requests_keep_slots
        remaining[request] = rng.randrange(3, 9)
        for active in list(remaining):
            slots[active][:, :, remaining[active]].normal_()
            remaining[active] -= 1
            if remaining[active] == 0:
                del remaining[active], slots[active]
            elif rng.random() < 0.08:
                del remaining[active]
        pace()
    other_work()


def leak_tenant_adapters_never_deleted():
    """Every job adds a LoRA adapter to the shared model and leaves it there when done."""
    import torch
    from peft import LoraConfig, get_peft_model
    from torch import nn

    def config():
        return LoraConfig(r=64, target_modules=["0", "2"])

    base = nn.Sequential(nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 1024)).cuda()
    model = get_peft_model(base, config())
    for job in range(40):
        name = f"job{job}"
        model.add_adapter(name, config())  # @leak_tenant_adapters_never_deleted
        model.set_adapter(name)
        with torch.no_grad():
            model(torch.randn(8, 1024, device="cuda")).sum().item()
        pace()
    other_work()


def leak_memoised_method_pins_clips():
    """A memoised method keeps every clip that it was ever called on alive."""
    import functools

    import torch

    class Clip:
        def __init__(self, samples):
            self.wave = samples.cuda()  # @leak_memoised_method_pins_clips

        @functools.cache  # noqa: B019
        def loudness(self):
            return self.wave.square().mean().sqrt().item()

    for index in range(80):
        clip = Clip(torch.randn(2, 48000 + 4000 * (index * 7 % 13)))
        (clip.wave / clip.loudness()).cpu()
        pace()
    other_work()


def leak_session_threads_never_stop():
    """Each streaming session's thread waits for more audio for ever, holding its state."""
    import queue
    import threading

    import torch

    def session(inbox, outbox):
        state = torch.zeros(384, 512, device="cuda")  # @leak_session_threads_never_stop
        while (chunk := inbox.get()) is not None:
            state.mul_(0.9).add_(chunk)
            outbox.put(state.mean().item())

    for _ in range(50):
        inbox, outbox = queue.Queue(), queue.Queue()
        threading.Thread(target=session, args=(inbox, outbox), daemon=True).start()
        for chunk in range(3):
            inbox.put(float(chunk))
            outbox.get(timeout=30)
        pace()
    other_work()


def leak_step_timers_never_drained():
    """A step timer reads only its newest pair of events and keeps all the older ones."""
    import torch

    def mark():
        event = torch.cuda.Event(enable_timing=True)
        event.record()  # @leak_step_timers_never_drained
        return event

    weights = torch.randn(512, 512, device="cuda")
    spans = {}
    for step in range(240):
        start = mark()
        torch.relu(weights @ weights)
        spans[step] = (start, mark())
        if step % 20 == 19:
            torch.cuda.synchronize()
            start.elapsed_time(spans[step][1])
        pace()
    other_work()


def leak_best_token_view_pins_logits():
    """A scorer keeps one score for each request, as a view of the whole logits tensor."""
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(
        vocab_size=4096, n_embd=64, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
    )
    model = GPT2LMHeadModel(config).cuda().eval()
    scores = []
    with torch.inference_mode():
        for request in range(60):
            tokens = torch.randint(4096, (1, 32 + request * 5 % 32), device="cuda")
            logits = model(tokens).logits  # @leak_best_token_view_pins_logits
            scores.append(logits[0, -1, 17])
            pace()
    torch.stack(scores).argmax().item()
    other_work()


def healthy_gallery_embedding_index():
    """A gallery is embedded batch by batch, then searched as a whole."""
    import timm
    import torch

    model = timm.create_model("resnet10t", pretrained=False, num_classes=0, global_pool="")
    model = model.cuda().eval()
    parts = []
    with torch.no_grad():
        for _ in range(48):
            features = model(torch.rand(64, 3, 64, 64, device="cuda")).flatten(1)
            parts.append(torch.nn.functional.normalize(features))
            pace()
        gallery = torch.cat(parts)
        for query in range(20):
            (gallery @ gallery[query]).topk(5).indices.cpu()
            pace()
    other_work()


def healthy_graphs_per_batch_bucket():
    """A server captures a CUDA graph the first time that it meets each batch bucket."""
    import random

    import torch

    rng = random.Random(1)
    gain = torch.rand(8192, device="cuda")
    graphs = {}

    def prepare(rows):
        source = torch.zeros(rows, 8192, device="cuda")
        torch.softmax(source * gain, 1)
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = torch.softmax(source * gain, 1)
        return graph, source, result

    for _ in range(160):
        rows = rng.choices([8, 16, 32, 64, 128, 256], [30, 20, 10, 6, 3, 2])[0]
        if rows not in graphs:
            graphs[rows] = prepare(rows)
        graph, source, result = graphs[rows]
        source.normal_()
        graph.replay()
        result[0, 0].item()
        pace()
    other_work()


def healthy_chat_turns_fresh_cache():
    """Each reply grows a key-value cache token by token and drops it at its end."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=512,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=4,
    )
    model = LlamaForCausalLM(config).cuda().eval()
    with torch.inference_mode():
        for length in (20, 35, 15, 50):
            tokens, cache = torch.randint(512, (64, 24), device="cuda"), None
            for _ in range(length):
                output = model(tokens, past_key_values=cache, use_cache=True)
                tokens, cache = output.logits[:, -1:].argmax(-1), output.past_key_values
                pace()
    other_work()


def healthy_replay_memory_reaches_capacity():
    """A Q-learner samples from a replay memory that fills to its capacity and stays there."""
    import collections
    import random

    import torch

    rng = random.Random(2)
    network = torch.nn.Linear(4096, 6).cuda()
    optimizer = torch.optim.Adam(network.parameters())
    memory = collections.deque(maxlen=130)
    for step in range(200):
        memory.append(torch.rand(16, 4096, device="cuda"))
        if step >= 20:
            loss = network(torch.cat(rng.sample(list(memory), 4))).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        pace()
    other_work()


def healthy_gradual_layer_unfreezing():
    """Fine-tuning unfreezes one more layer in each phase, which adds optimizer state."""
    import torch
    from torch import nn

    layers = [nn.Sequential(nn.Linear(768, 768), nn.GELU()) for _ in range(10)]
    model = nn.Sequential(*layers).cuda().requires_grad_(False)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    for layer in reversed(layers):
        layer.requires_grad_(True)
        for _ in range(9):
            loss = model(torch.randn(64, 768, device="cuda")).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            pace()
    other_work()


def healthy_worker_pool_own_streams():
    """Four threads preprocess pictures, each with a stream and a staging buffer of its own."""
    import threading
    from concurrent.futures import ThreadPoolExecutor

    import torch
    from torchvision.transforms import functional

    local = threading.local()

    def handle(request):
        if not hasattr(local, "stream"):
            local.stream = torch.cuda.Stream()
            local.staging = torch.rand(3, 480, 640).pin_memory()
        with torch.cuda.stream(local.stream):
            picture = local.staging.to("cuda", non_blocking=True)
            small = functional.resize(picture, [160 + request % 5 * 32, 224], antialias=True)
            local.stream.record_event().synchronize()
            pace()
            return small.mean().item()

    with ThreadPoolExecutor(4) as pool:
        sum(pool.map(handle, range(200)))
    other_work()


def healthy_spearman_metric_each_epoch():
    """A rank correlation stores the predictions of one epoch and is reset after it."""
    import torch
    from torchmetrics.regression import SpearmanCorrCoef

    metric = SpearmanCorrCoef().cuda()
    for epoch in range(3):
        for batch in range(40):
            first = float(batch * 65536)
            truth = torch.randperm(65536, device="cuda").float() + first
            metric.update(truth + epoch, truth)
            pace()
        metric.compute().item()
        metric.reset()
    other_work()


def healthy_molecule_batches_moved_once():
    """Graph batches move to the device during the first epoch and serve the later ones."""
    import torch
    from torch_geometric.data import Data
    from torch_geometric.nn import SAGEConv

    sizes = [1000 + index * 137 % 900 for index in range(45)]
    batches = [Data(torch.randn(n, 128), torch.randint(n, (2, 4 * n))) for n in sizes]
    layer = SAGEConv(128, 16).cuda()
    optimizer = torch.optim.Adam(layer.parameters())
    for _epoch in range(3):
        for batch in batches:
            resident = batch.to("cuda")
            loss = layer(resident.x, resident.edge_index).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            pace()
    other_work()


def healthy_unrolled_rollout_one_backward():
    """A differentiable simulation keeps every step's activations for one backward pass."""
    import torch

    stiffness = torch.full((384, 384), 0.2, device="cuda", requires_grad=True)
    field = torch.rand(384, 384, device="cuda")
    for _ in range(100):
        field = torch.tanh(field + stiffness * (field.roll(1, 0) - field))
        pace()
    field.square().mean().backward()
    stiffness.grad.norm().item()
    other_work()


if __name__ == "__main__":
    main(globals())
