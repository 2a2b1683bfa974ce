"""Training and serving with PyTorch and the libraries on it."""

from pace import main, other_work, pace


def mlp(inputs, hidden, outputs):
    from torch import nn

    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs)).cuda()


def tiny_llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=512,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=4,
        max_position_embeddings=1024,
    )
    return LlamaForCausalLM(config).cuda().eval()


def leak_distillation_center_not_detached():
    """Self-distillation: the running center of the teacher's outputs holds every step's graph."""
    import torch

    student, teacher = mlp(128, 1024, 64), mlp(128, 1024, 64)
    optimizer = torch.optim.SGD(student.parameters(), lr=0.01)
    center = torch.zeros(64, device="cuda")
    views = torch.empty(256, 128, device="cuda")
    for _ in range(80):
        views.normal_()
        logits = teacher(views)  # @leak_distillation_center_not_detached
        targets = (logits - center).detach().softmax(1)
        loss = torch.nn.functional.cross_entropy(student(views), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        center = 0.9 * center + 0.1 * logits.mean(0)
        pace()
    other_work()


def leak_saliency_hook_per_image():
    """Each heat map gets a new explainer, whose hook stays on the model with its activations."""
    import timm
    import torch

    class Explainer:
        def __init__(self, layer):
            self.activations = None
            layer.register_forward_hook(self.remember)

        def remember(self, module, inputs, output):
            self.activations = output.clone()  # @leak_saliency_hook_per_image

        def heat_map(self):
            return self.activations.abs().mean(1).cpu()

    model = timm.create_model("resnet18", pretrained=False).cuda().eval()
    for _ in range(50):
        explainer = Explainer(model.layer1)
        with torch.no_grad():
            model(torch.rand(1, 3, 224, 224, device="cuda"))
        explainer.heat_map()
        pace()
    other_work()


def leak_batch_similarity_metric_state():
    """Only each batch's similarity is logged, but the metric keeps all that it has been shown."""
    import torch
    from torchmetrics.regression import CosineSimilarity

    model = mlp(128, 256, 1024).requires_grad_(False)
    similarity = CosineSimilarity(reduction="mean").cuda()
    anchors = torch.randn(128, 1024, device="cuda")
    log = []
    for _ in range(100):
        batch = torch.randn(128, 128, device="cuda")
        log.append(similarity(model(batch), anchors).item())  # @leak_batch_similarity_metric_state
        pace()
    other_work()


def leak_lora_sweep_keeps_adapters():
    """A sweep adds an adapter for each trial, notes its loss, and never deletes it."""
    import torch
    from peft import LoraConfig, get_peft_model

    def config(alpha):
        return LoraConfig(r=64, lora_alpha=alpha, target_modules=["0", "2"])

    model = get_peft_model(mlp(1024, 2048, 1024), config(8))
    batch = torch.randn(32, 1024, device="cuda")
    losses = {}
    for trial in range(36):
        name = f"trial_{trial}"
        model.add_adapter(name, config(8 + trial))  # @leak_lora_sweep_keeps_adapters
        model.set_adapter(name)
        optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=0.01)
        for _ in range(2):
            loss = (model(batch) - batch).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        losses[name] = loss.item()
        pace()
    other_work()


def leak_graph_cache_keyed_by_temperature():
    """A sampler captures a CUDA graph for each temperature, which clients choose freely."""
    import random

    import torch

    logits = torch.randn(16, 16384, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        (logits / 0.7).softmax(1)
    torch.cuda.synchronize()
    graphs = {}

    def probabilities(heat):
        if heat not in graphs:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.stream(side):
                graph.capture_begin()
                out = (logits / heat).softmax(1)  # @leak_graph_cache_keyed_by_temperature
                graph.capture_end()
            graphs[heat] = graph, out
        graph, out = graphs[heat]
        graph.replay()
        return out

    clients = random.Random(3)
    for _ in range(48):
        logits.normal_()
        probabilities(clients.uniform(0.5, 1.2)).argmax(1).tolist()
        pace()
    other_work()


def leak_lightning_previews_outlive_epoch():
    """A module shows its last reconstruction after each epoch, and never clears the others."""
    import lightning
    import torch

    class Autoencoder(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = mlp(2048, 64, 2048)
            self.previews = []

        def training_step(self, batch, index):
            rebuilt = self.net(batch)  # @leak_lightning_previews_outlive_epoch
            self.previews.append(rebuilt.detach())
            pace()
            return torch.nn.functional.mse_loss(rebuilt, batch)

        def on_train_epoch_end(self):
            self.picture = self.previews[-1][0].cpu()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    trainer = lightning.Trainer(
        accelerator="gpu",
        devices=1,
        max_epochs=8,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Autoencoder(), torch.utils.data.DataLoader(torch.randn(640, 2048), batch_size=64))
    other_work()


def leak_answers_for_departed_clients():
    """A worker thread posts each answer in a mailbox; clients that hung up never collect."""
    import queue
    import threading

    import torch

    upscale = torch.nn.ConvTranspose2d(3, 3, 4, stride=4).cuda().requires_grad_(False)
    requests, mailbox = queue.Queue(), {}

    def serve():
        for ticket, picture, done in iter(requests.get, None):
            picture = picture.cuda()
            mailbox[ticket] = upscale(picture)  # @leak_answers_for_departed_clients
            done.set()

    worker = threading.Thread(target=serve, daemon=True)
    worker.start()
    for ticket in range(240):
        done = threading.Event()
        requests.put((ticket, torch.rand(1, 3, 64, 64), done))
        hung_up = ticket % 11 in (3, 7)
        if not hung_up and done.wait(10):
            mailbox.pop(ticket).cpu()
        pace()
    requests.put(None)
    worker.join()
    other_work()


def leak_copy_fences_never_retired():
    """An uploader notes an event after every copy, and only ever waits for the newest."""
    import torch

    model = mlp(256, 256, 10).requires_grad_(False)
    copies = torch.cuda.Stream()
    host = torch.randn(128, 256).pin_memory()
    batch = torch.empty(128, 256, device="cuda")
    fences = []
    for _ in range(400):
        with torch.cuda.stream(copies):
            batch.copy_(host, non_blocking=True)
        fences.append(copies.record_event())  # @leak_copy_fences_never_retired
        torch.cuda.current_stream().wait_event(fences[-1])
        model(batch).argmax(1).cpu()
        pace()
    other_work()


def leak_closed_chats_keep_attention_cache():
    """A chat server files caches under the session's number, and drops them under its text."""
    import torch

    model = tiny_llama()
    caches = {}
    with torch.inference_mode():
        for session in range(50):
            prompt = torch.randint(512, (1, 160 + session * 37 % 120), device="cuda")
            out = model(prompt, use_cache=True)
            caches[session] = out.past_key_values
            word = out.logits[:, -1:].argmax(-1)
            past = caches[session]
            out = model(word, past_key_values=past)  # @leak_closed_chats_keep_attention_cache
            out.logits[0, -1].argmax().item()
            goodbye = {"session": str(session)}
            caches.pop(goodbye["session"], None)
            pace()
    other_work()


def healthy_graphs_for_padded_batches():
    """A server captures a CUDA graph the first time it meets each of eight padded batch sizes."""
    import random

    import torch

    model = mlp(512, 2048, 2048).requires_grad_(False)
    side, graphs = torch.cuda.Stream(), {}

    def prepare(size):
        given = torch.zeros(size, 512, device="cuda")
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            model(given)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):
            answer = model(given)
        return graph, given, answer

    traffic = random.Random(5)
    for _ in range(250):
        rows = min(256, 1 + int(traffic.expovariate(1 / 60)))
        size = -(-rows // 32) * 32
        if size not in graphs:
            graphs[size] = prepare(size)
        graph, given, answer = graphs[size]
        given[:rows].copy_(torch.randn(rows, 512))
        graph.replay()
        answer[:rows].argmax(1).cpu()
        pace()
    other_work()


def healthy_contrastive_queue_of_negatives():
    """Contrastive training against the keys of the last 48 batches."""
    import torch
    from torch.nn.functional import cross_entropy, normalize

    encoder = mlp(128, 256, 256)
    optimizer = torch.optim.SGD(encoder.parameters(), lr=0.01, momentum=0.9)
    negatives = torch.empty(0, 256, device="cuda")
    labels = torch.arange(256, device="cuda")
    for _ in range(160):
        batch = torch.randn(256, 128, device="cuda")
        with torch.no_grad():
            keys = normalize(encoder(batch + 0.1 * torch.randn_like(batch)))
            negatives = torch.cat([keys, negatives[: 47 * 256]])
        loss = cross_entropy(normalize(encoder(batch)) @ negatives.T / 0.2, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        pace()
    other_work()


def healthy_batched_story_decoding():
    """Three batches of stories are decoded token by token; each one's cache goes when it ends."""
    import torch

    model = tiny_llama()

    def tell(words):
        past, story = None, []
        for _ in range(60):
            out = model(words, past_key_values=past, use_cache=True)
            past, words = out.past_key_values, out.logits[:, -1:].argmax(-1)
            story.append(words)
            pace()
        return torch.cat(story, 1).tolist()

    with torch.inference_mode():
        for _ in range(3):
            tell(torch.randint(512, (96, 8), device="cuda"))
    other_work()


def healthy_side_stream_image_prefetch():
    """Batches are uploaded and normalized three ahead, on a side stream, with an event each."""
    from collections import deque

    import torch
    from torchvision.transforms.functional import normalize

    model = torch.nn.Conv2d(3, 16, 7, stride=4).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    host = torch.randint(256, (32, 3, 96, 96), dtype=torch.uint8).pin_memory()
    side, ahead = torch.cuda.Stream(), deque()
    for _ in range(150):
        while len(ahead) < 3:
            with torch.cuda.stream(side):
                images = host.cuda(non_blocking=True).float() / 255
                ahead.append((normalize(images, [0.45] * 3, [0.22] * 3), side.record_event()))
        batch, ready = ahead.popleft()
        torch.cuda.current_stream().wait_event(ready)
        batch.record_stream(torch.cuda.current_stream())
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
        pace()
    torch.cuda.synchronize()
    other_work()


def healthy_thawing_one_block_per_epoch():
    """Fine-tuning thaws a block in each epoch, which then needs gradients and Adam's moments."""
    import torch

    blocks = [mlp(512, 1024, 512).requires_grad_(False) for _ in range(10)]
    optimizer = torch.optim.AdamW([p for block in blocks for p in block.parameters()], lr=1e-4)
    for thawed in reversed(blocks):
        thawed.requires_grad_(True)
        for _ in range(10):
            hidden = torch.randn(64, 512, device="cuda")
            for block in blocks:
                hidden = hidden + block(hidden)
            optimizer.zero_grad()
            hidden.square().mean().backward()
            optimizer.step()
            pace()
    other_work()


def healthy_gallery_embedded_then_searched():
    """Embeds a whole gallery, batch by batch, and then finds each query's neighbours in it."""
    import torch

    encoder = mlp(256, 512, 768).requires_grad_(False)
    parts = []
    for _ in range(90):
        parts.append(torch.nn.functional.normalize(encoder(torch.randn(256, 256).cuda())))
        pace()
    gallery = torch.cat(parts)
    for _ in range(15):
        queries = encoder(torch.randn(32, 256).cuda())
        (queries @ gallery.T).topk(5).indices.cpu()
        pace()
    other_work()


def healthy_meshes_moved_on_first_use():
    """Data.to() works in place, so a set of meshes moves to the GPU during the first epoch."""
    import torch
    from torch_geometric.data import Data
    from torch_geometric.nn import GCNConv

    sizes = [1000 + 83 * index % 900 for index in range(48)]
    meshes = [Data(x=torch.randn(n, 128), edge_index=torch.randint(n, (2, 6 * n))) for n in sizes]
    layer = GCNConv(128, 3).cuda()
    optimizer = torch.optim.Adam(layer.parameters())
    for _ in range(3):
        for index in torch.randperm(len(meshes)).tolist():
            mesh = meshes[index].to("cuda")
            loss = (layer(mesh.x, mesh.edge_index) - mesh.x[:, :3]).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            pace()
    other_work()


def healthy_soup_of_best_snapshots():
    """Keeps the weights of the six best evaluations, and averages them at the end."""
    import torch

    model = mlp(512, 1024, 512)
    optimizer = torch.optim.Adam(model.parameters())
    held_out = torch.randn(256, 512, device="cuda")
    best = []
    for step in range(200):
        batch = torch.randn(128, 512, device="cuda")
        optimizer.zero_grad()
        (model(batch) - batch).square().mean().backward()
        optimizer.step()
        if step % 8 == 7:
            with torch.no_grad():
                error = (model(held_out) - held_out).square().mean().item()
            best.append((error, {name: p.clone() for name, p in model.state_dict().items()}))
            best = sorted(best, key=lambda entry: entry[0])[:6]
        pace()
    soup = {name: sum(weights[name] for _, weights in best) / len(best) for name in best[0][1]}
    model.load_state_dict(soup)
    other_work()


def healthy_scoring_threads_own_streams():
    """As the load rises, a pool starts up to four threads, each with a stream and a buffer."""
    import threading
    from concurrent.futures import ThreadPoolExecutor

    import torch

    model = mlp(1024, 1024, 8).requires_grad_(False)
    torch.cuda.synchronize()
    mine = threading.local()

    def score(rows):
        if not hasattr(mine, "stream"):
            mine.stream = torch.cuda.Stream()
            mine.staging = torch.empty(1024, 1024, device="cuda")
        with torch.cuda.stream(mine.stream):
            return model(mine.staging[:rows].normal_()).mean().item()

    with ThreadPoolExecutor(4) as pool:
        for tick in range(120):
            list(pool.map(score, [256 * (1 + job % 4) for job in range(1 + tick // 20)]))
            pace()
    other_work()


if __name__ == "__main__":
    main(globals())
