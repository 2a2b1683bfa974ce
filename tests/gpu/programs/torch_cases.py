"""Usage: torch_cases.py NAME. How PyTorch programs keep memory, and healthy look-alikes."""

import gc
import os
import signal
import sys
import threading
import time

import torch
from torch import nn

MIB = 1 << 20
STEPS = 100


def small_model():
    return nn.Sequential(nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 256)).cuda()


def inputs(rows=1024):
    return torch.rand(rows, 256, device="cuda")


def block(mib):
    return torch.empty(mib * MIB, dtype=torch.uint8, device="cuda")


def limit(mib):
    torch.cuda.set_per_process_memory_fraction(mib * MIB / torch.cuda.mem_get_info()[1])


def language_model():
    import transformers

    sizes = {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4}
    config = transformers.LlamaConfig(vocab_size=1000, num_hidden_layers=12, **sizes)
    return transformers.LlamaForCausalLM(config).cuda()


def generate(model, **options):
    prompt = torch.randint(3, 1000, (4, 16), device="cuda")
    return model.generate(prompt, max_new_tokens=12, min_new_tokens=12, pad_token_id=0, **options)


class Logger:
    def __init__(self):
        self.records = []


def logged_outputs():
    model, logger = small_model(), Logger()
    for step in range(STEPS):
        output = model(inputs())  # @logged
        output.sum().backward()
        logger.records.append({"step": step, "output": output.detach()})
    for _ in range(3 * STEPS):
        model(inputs()).sum().item()


def running_loss():
    model, running = small_model(), 0
    for _ in range(STEPS):
        running += model(inputs()).square().mean()


def kept_rows():
    model, first_rows = small_model(), []
    with torch.no_grad():
        for _ in range(STEPS):
            first_rows.append(model(inputs())[0])


def kept_by_a_layer():
    class Tap(nn.Module):
        def __init__(self):
            super().__init__()
            self.seen = []

        def forward(self, x):
            self.seen.append(x * 2)
            return x

    model = nn.Sequential(small_model(), Tap())
    batch = inputs()
    with torch.no_grad():
        for _ in range(STEPS):
            model(batch)


def kept_gradients():
    model, gradients = small_model(), []
    for _ in range(STEPS):
        model.zero_grad()
        model(inputs()).sum().backward()  # @forward
        gradients.append(model[0].weight.grad)


def repeated_hooks():
    model = small_model()
    for _ in range(STEPS):
        with torch.no_grad():
            features = model(inputs())
        model.register_forward_hook(lambda *_, kept=features: None)


def piled_models():
    models = []
    for _ in range(20):
        models.append(small_model())
        models[-1](inputs()).sum().item()


def in_a_thread():
    def work():
        pending = []
        for _ in range(STEPS):
            pending.append(inputs() * 2)
            time.sleep(0.01)

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def kept_generations():
    model, answers = language_model(), []
    for _ in range(20):
        answers.append(generate(model, return_dict_in_generate=True, output_scores=True))


def garbage():
    class Batch:
        def __init__(self):
            self.pixels, self.owner = block(32), self

    gc.collect()
    limit(2048)
    for _ in range(STEPS):
        Batch()


def fragmented():
    limit(2048)
    large = [block(128) for _ in range(15)]
    del large
    small = [block(16) for _ in range(120)][::8]  # @pinning
    return small, block(512)


def fft_plans():
    for length in range(100_003, 100_603, 2):
        torch.fft.fft(torch.zeros(length, dtype=torch.complex64, device="cuda"))  # @fft


def survived_error():
    limit(512)
    try:
        block(1024)
    except torch.OutOfMemoryError:
        training()


def refused_by_driver():
    try:
        block(1 << 20)
    except torch.OutOfMemoryError:
        training()


def rising_sizes():
    for step in range(1, 2 * STEPS):
        block(20 + 2 * step).fill_(1)  # @rising


def many_streams():
    for _ in range(30):
        with torch.cuda.stream(torch.cuda.Stream()):
            block(64).fill_(1)


def training(snapshot=False):
    model = small_model()
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(STEPS):
        optimizer.zero_grad()
        model(inputs(64 + step * 37 % 900)).sum().backward()
        optimizer.step()
    if snapshot:
        os.kill(os.getpid(), signal.SIGUSR1)
        time.sleep(5)


def threaded_training_snapshots():
    """Walks fall at every point of forward, backward and the optimizer's step."""
    model = language_model()
    optimizer = torch.optim.AdamW(model.parameters())
    done = threading.Event()

    def train():
        while not done.is_set():
            tokens = torch.randint(1000, (4, 64), device="cuda")
            model(tokens, labels=tokens).loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    thread = threading.Thread(target=train)
    thread.start()
    for _ in range(40):
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGUSR1)
    done.set()
    thread.join()


def training_snapshot():
    training(snapshot=True)


def joined_results():
    model, results = small_model(), []
    with torch.no_grad():
        for _ in range(STEPS):
            results.append(model(inputs()))
    print(torch.cat(results).shape)


def data_set():
    model, batches = small_model(), []
    for _ in range(STEPS):
        batches.append(inputs() - 0.5)
    for batch in batches:
        model(batch).sum().backward()


def replayed_graph():
    layers = []
    for _ in range(STEPS):
        layers.append(inputs() + 1)
    total, graph = inputs(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for layer in layers:
            total += layer
    for _ in range(STEPS):
        graph.replay()


def generation():
    model = language_model()
    for _ in range(10):
        generate(model)


def one_forward_pass():
    print(language_model()(torch.ones(4, 64, dtype=torch.long, device="cuda")).logits.shape)


def language_training():
    model = language_model()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(10):
        tokens = torch.randint(1000, (4, 64), device="cuda")
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


globals()[sys.argv[1]]()
