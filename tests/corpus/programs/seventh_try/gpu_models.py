"""Training jobs and model servers on PyTorch and the libraries built on it."""

import collections
import copy
import heapq
import queue
import random
import threading

from pace import main, other_work, pace


def small_bert():
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=500,
        hidden_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=512,
    )
    return BertModel(config).cuda().eval()


def small_llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=2000,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=4,
    )
    return LlamaForCausalLM(config).cuda().eval()


def leak_attack_noise_not_detached():
    """A universal perturbation is updated with autograd on, so each step pins the last."""
    import torch
    from torch import nn

    model = nn.Sequential(nn.Conv2d(3, 8, 5, 4), nn.ReLU(), nn.AdaptiveAvgPool2d(1)).cuda()
    noise = torch.zeros(3, 256, 256, device="cuda", requires_grad=True)
    for _ in range(140):
        images = torch.rand(4, 3, 256, 256, device="cuda")
        (push,) = torch.autograd.grad(model(images + noise).square().mean(), noise)
        noise = (noise + 0.002 * push.sign()).clamp(-0.03, 0.03)  # @leak_attack_noise_not_detached
        pace()
    noise.detach().cpu()
    other_work()


def leak_guest_lookup_inserts():
    """Reading a defaultdict stores a blank profile for every guest, and guests never return."""
    import torch

    def blank():
        return torch.zeros(256, 512, device="cuda")  # @leak_guest_lookup_inserts

    rng = random.Random(1)
    catalogue = torch.randn(4000, 512, device="cuda")
    profiles = collections.defaultdict(blank)
    for member in range(12):
        profiles[f"member-{member}"] = torch.randn(256, 512, device="cuda")
    for request in range(500):
        user = f"guest-{request}" if rng.random() < 0.3 else f"member-{rng.randrange(12)}"
        (catalogue @ profiles[user].mean(0)).topk(10).indices.tolist()
        pace()
    other_work()


def leak_audit_row_holds_output():
    """Audit rows are made from the whole model output, though only the score is reported."""
    import torch

    model, audit = small_bert(), []
    rng = random.Random(2)
    for request in range(110):
        tokens = torch.randint(500, (4, rng.randrange(60, 200)), device="cuda")
        with torch.inference_mode():
            output = model(tokens)  # @leak_audit_row_holds_output
        audit.append({"id": request, "score": output.pooler_output.mean().item(), **output})
        pace()
    max(row["score"] for row in audit)
    other_work()


def leak_worst_images_heap_uncapped():
    """A monitor shows the eight least certain pictures, but never pops the rest off its heap."""
    import timm
    import torch

    model = timm.create_model("resnet10t", num_classes=10).cuda().eval()
    doubtful = []
    for number in range(130):
        image = torch.rand(1, 3, 224, 224, device="cuda")  # @leak_worst_images_heap_uncapped
        with torch.no_grad():
            certainty = model(image).softmax(1).max().item()
        heapq.heappush(doubtful, (certainty, number, image))
        if number % 25 == 24:
            torch.cat([entry[2] for entry in heapq.nsmallest(8, doubtful)]).cpu()
        pace()
    other_work()


def leak_merged_model_per_revision():
    """Online tuning publishes a merged model per revision; only the newest is ever served."""
    import torch
    from peft import LoraConfig, get_peft_model

    tuned = get_peft_model(small_llama(), LoraConfig(r=4, target_modules=["q_proj", "v_proj"]))
    optimizer = torch.optim.AdamW([p for p in tuned.parameters() if p.requires_grad])
    published = {}
    for revision in range(24):
        for _ in range(2):
            tokens = torch.randint(2000, (2, 32), device="cuda")
            tuned(input_ids=tokens, labels=tokens).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        snapshot = copy.deepcopy(tuned)  # @leak_merged_model_per_revision
        published[revision] = snapshot.merge_and_unload()
        for _ in range(5):
            with torch.no_grad():
                served = published[max(published)]
                served(torch.randint(2000, (1, 24), device="cuda")).logits.argmax(-1).tolist()
            pace()
    other_work()


def leak_ergas_called_per_tile():
    """A metric object is called for its value on each tile, and silently keeps every tile."""
    import torch
    from torchmetrics.image import ErrorRelativeGlobalDimensionlessSynthesis

    quality = ErrorRelativeGlobalDimensionlessSynthesis().cuda()
    rejected = 0
    for _ in range(120):
        pair = torch.rand(2, 1, 4, 160, 160, device="cuda")  # @leak_ergas_called_per_tile
        rejected += quality(pair[0], pair[1]).item() > 20
        pace()
    other_work()


def leak_graph_hook_saves_messages():
    """A message hook added to look at the first batch stays on and saves every later one."""
    import torch
    from torch_geometric.nn import GraphConv

    layer = GraphConv(64, 64).cuda()
    optimizer = torch.optim.Adam(layer.parameters())
    messages = []

    def record(_layer, _inputs, output):
        messages.append(output.detach().abs())  # @leak_graph_hook_saves_messages

    layer.register_message_forward_hook(record)
    for step in range(150):
        nodes = 500 + step * 37 % 300
        features = torch.randn(nodes, 64, device="cuda")
        edges = torch.randint(nodes, (2, 4 * nodes), device="cuda")
        optimizer.zero_grad()
        (layer(features, edges) - features).square().mean().backward()
        optimizer.step()
        if step == 0:
            messages[0].histc(20).tolist()
        pace()
    other_work()


def leak_callback_clears_wrong_list():
    """A Lightning callback clears its scores after each epoch but not its error maps."""
    import lightning
    import torch
    from torch import nn

    class Denoiser(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = nn.Conv2d(3, 3, 3, padding=1)

        def training_step(self, batch, _index):
            restored = self.net(batch + 0.1 * torch.randn_like(batch))
            return {"loss": (restored - batch).square().mean(), "restored": restored.detach()}

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    class Report(lightning.Callback):
        def __init__(self):
            self.scores, self.maps = [], []

        def on_train_batch_end(self, _trainer, _module, outputs, batch, _index):
            self.scores.append(outputs["loss"].item())
            self.maps.append(outputs["restored"] - batch)  # @leak_callback_clears_wrong_list
            pace()

        def on_train_epoch_end(self, _trainer, _module):
            torch.cat(self.maps[-len(self.scores) :]).abs().mean(0).cpu()
            self.scores.clear()

    trainer = lightning.Trainer(
        accelerator="cuda",
        devices=1,
        max_epochs=10,
        callbacks=[Report()],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Denoiser(), torch.utils.data.DataLoader(torch.rand(96, 3, 96, 96), batch_size=8))
    other_work()


def leak_only_first_camera_drained():
    """Crops are queued for three cameras, but the consumer thread only reads the first."""
    import torch
    from torchvision.ops import roi_align

    outboxes = [queue.Queue() for _ in range(3)]

    def identify():
        while (crops := outboxes[0].get()) is not None:
            crops.mean((2, 3)).cpu()

    consumer = threading.Thread(target=identify)
    consumer.start()
    rng = random.Random(3)
    for frame in range(240):
        image = torch.rand(1, 3, 360, 640, device="cuda")
        corners = 200 * torch.rand(rng.randint(1, 6), 2, device="cuda")
        boxes = torch.cat([corners, corners + 100], 1)
        crops = roi_align(image, [boxes], (128, 96))  # @leak_only_first_camera_drained
        outboxes[frame % 3].put(crops)
        pace()
    outboxes[0].put(None)
    consumer.join()
    other_work()


def healthy_speculative_cache_cropped():
    """Draft tokens extend the attention cache, rejected ones are cut off, and replies end."""
    import torch

    model, rng = small_llama(), random.Random(4)
    for _ in range(3):
        cache = None
        for _ in range(45):
            draft = torch.randint(2000, (8, 6), device="cuda")
            with torch.no_grad():
                output = model(draft, past_key_values=cache, use_cache=True)
            output.logits.argmax(-1).tolist()
            cache = output.past_key_values
            cache.crop(-rng.randint(1, 4))
            pace()
    other_work()


def healthy_reranker_passages_encoded_once():
    """A fixed set of passages is encoded on first use, and popular ones are asked for again."""
    import torch

    model, rng = small_bert(), random.Random(5)
    passages = torch.randint(500, (120, 256))
    popularity = [1 / (rank + 3) for rank in range(len(passages))]
    encoded = {}
    for _ in range(260):
        query = torch.randn(16, 256, device="cuda")
        for hit in rng.choices(range(len(passages)), popularity, k=2):
            if hit not in encoded:
                with torch.no_grad():
                    encoded[hit] = model(passages[hit][None].cuda()).last_hidden_state[0]
            (query @ encoded[hit].T).amax(1).sum().item()
        pace()
    other_work()


def healthy_frozen_features_then_linear_probe():
    """The backbone sees the data set once, and a head trains on its features for some epochs."""
    import timm
    import torch

    backbone = timm.create_model("resnet10t", features_only=True, out_indices=[1]).cuda().eval()
    examples = []
    for _ in range(80):
        with torch.no_grad():
            features = backbone(torch.rand(4, 3, 96, 96, device="cuda"))[0]
        examples.append((features, torch.randint(5, (4, 24, 24), device="cuda")))
        pace()
    head = torch.nn.Conv2d(64, 5, 1).cuda()
    optimizer = torch.optim.SGD(head.parameters(), 0.01)
    for _ in range(3):
        random.shuffle(examples)
        for features, labels in examples:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(head(features), labels).backward()
            optimizer.step()
    other_work()


def healthy_pipeline_microbatches_in_flight():
    """Each step runs all its micro-batches forward and then all backward, freeing the graphs."""
    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 256)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for count in (8, 16, 24, 32, 32, 32):
        losses = []
        for _ in range(count):
            losses.append(model(torch.randn(128, 256, device="cuda")).square().mean())
            pace()
        while losses:
            (losses.pop() / count).backward()
        optimizer.step()
        optimizer.zero_grad()
    other_work()


def healthy_exact_precision_curve_of_masks():
    """An exact average precision needs every pixel of the test set, and is computed at its end."""
    import torch
    from torchmetrics.classification import BinaryAveragePrecision

    model = torch.nn.Conv2d(3, 1, 5, padding=2).cuda()
    precision = BinaryAveragePrecision().cuda()
    for _ in range(90):
        images = torch.rand(2, 3, 128, 128, device="cuda")
        with torch.no_grad():
            precision.update(model(images).sigmoid(), (images[:, :1] > 0.8).long())
        pace()
    precision.compute().item()
    other_work()


def healthy_adapter_for_each_language():
    """One adapter is added for each of ten languages when first asked for, and then reused."""
    import torch
    from peft import LoraConfig, get_peft_model

    def settings():
        return LoraConfig(r=128, target_modules=["q_proj", "v_proj", "up_proj", "down_proj"])

    model = get_peft_model(small_llama(), settings(), adapter_name="en")
    languages = ["en", "de", "fr", "es", "it", "pt", "nl", "pl", "sv", "fi"]
    rng = random.Random(6)
    for _ in range(160):
        (language,) = rng.choices(languages, [20, 10, 8, 8, 4, 4, 2, 2, 1, 1])
        if language not in model.peft_config:
            model.add_adapter(language, settings())
            model.cuda()
        model.set_adapter(language)
        with torch.no_grad():
            model(input_ids=torch.randint(2000, (1, 32), device="cuda")).logits.argmax(-1).tolist()
        pace()
    other_work()


def healthy_transaction_graph_grows_with_data():
    """A day's payments join one graph as they arrive, and every scoring pass uses all of it."""
    import torch
    from torch_geometric.nn import GINEConv

    layer = GINEConv(torch.nn.Linear(64, 1)).cuda()
    accounts = torch.randn(3000, 64, device="cuda")
    edges = torch.empty(2, 0, dtype=torch.long, device="cuda")
    details = torch.empty(0, 64, device="cuda")
    for _ in range(96):
        edges = torch.cat([edges, torch.randint(3000, (2, 900), device="cuda")], 1)
        details = torch.cat([details, torch.randn(900, 64, device="cuda")])
        with torch.no_grad():
            layer(accounts, edges, details).flatten().topk(5).indices.tolist()
        pace()
    other_work()


def healthy_scalar_losses_fetched_at_end():
    """Detached scalar losses stay on the device to avoid a wait each step, then are plotted."""
    import torch
    from torchvision.models import squeezenet1_1
    from torchvision.transforms import v2

    model = squeezenet1_1(num_classes=10).cuda()
    augment = v2.RandomResizedCrop(64)
    optimizer = torch.optim.SGD(model.parameters(), 0.001, momentum=0.9)
    curve = []
    for _ in range(150):
        images = augment(torch.rand(4, 3, 96, 96, device="cuda"))
        labels = torch.randint(10, (4,), device="cuda")
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        curve.append(loss.detach())
        pace()
    torch.stack(curve).tolist()
    other_work()


def healthy_retries_wait_out_backoff():
    """Requests that a busy stage refuses keep their tensors only until the retry succeeds."""
    import torch

    encoder = torch.nn.Linear(512, 512).cuda().requires_grad_(False)
    rng, waiting = random.Random(7), []
    for tick in range(360):
        if tick < 300:
            busy = tick % 100 > 45
            due = tick + (rng.randint(20, 55) if busy else 0)
            heapq.heappush(waiting, (due, tick, encoder(torch.randn(300, 512, device="cuda"))))
        while waiting and waiting[0][0] <= tick:
            heapq.heappop(waiting)[2].mean(0).cpu()
        pace()
    other_work()


if __name__ == "__main__":
    main(globals())
