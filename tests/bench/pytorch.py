"""What PyTorch pays. Two processes differ by far more than that, so one process takes turns with
gpuleak switched on and off, and each turn is set against the bare one of the same round."""

import importlib.util
import statistics
import subprocess
import sys

from harness import ROOT
from measure import CannotRun, alternate, interval, show_paired, workers_of
from speed import HERE, require_gpu, with_sanitizer

ROWS = {
    "resnet": ("resnet 32", "ResNet-18 training step, 32 images", "1.01x"),
    "resnet-small": ("resnet 2", "The same with 2 images, bound by the host", "1.03x"),
    "llama": ("llama 4", "A small Llama decoding one token", "1.03x"),
    "block": ("blocks 20", "A pool block with 20 Python frames", "+300 ns"),
}
ROUNDS, HISTORY_ROUNDS, READING_ROUNDS = 600, 40, 2000


def switch_arguments(bench):
    table = subprocess.run(["nm", bench.tool.library], capture_output=True, text=True, check=False)
    rows = [line.split() for line in table.stdout.splitlines()]
    addresses = {row[2].partition(".")[0]: int(row[0], 16) for row in rows if row[1] in "bd"}
    if "recorder_started" not in addresses:
        raise CannotRun("needs a library that is not stripped")
    helper = bench.tool.compile(HERE / "switch.c", "-shared", "-fPIC", f"-I{ROOT / 'src'}")
    return [helper, addresses["recorder_started"], addresses["options"], addresses["ledger"]]


def require_models():
    require_gpu()
    if not all(map(importlib.util.find_spec, ["torchvision", "transformers"])):
        raise CannotRun(f"needs torchvision and transformers in {sys.executable}")


def show_reading(worker, request):
    ratios = [worker.ask(f"{request} reading") for _ in range(READING_ROUNDS)]
    middle, (low, high) = statistics.median(ratios), interval(ratios)
    print(f"  a pile, against none  (target: 1.01x)  {middle:9.4f}x  {low:.4f}-{high:.4f}")


def run(bench, names):
    require_models()
    command = [sys.executable, HERE / "torch_worker.py"]
    # A job has one model. A second, idle one would be watched for as long as it might be a pile.
    switched = (1, [*command, *switch_arguments(bench)], bench.watched())
    with workers_of(
        {**dict.fromkeys(names, switched), **with_sanitizer(bench, command)}
    ) as workers:
        for name in names:
            [worker] = workers[name]
            request, title, target = ROWS[name]
            # The pile comes last, since it stays.
            pairs = {
                "gpuleak": alternate(worker, request, ["bare", "gpuleak"], ROUNDS),
                "torch's history": alternate(worker, request, ["bare", "history"], HISTORY_ROUNDS),
                "with a pile": alternate(worker, request, ["bare", "pile"], ROUNDS),
            }
            for peer in workers.get("peer", []):
                pairs["peer"] = [(peer.ask(f"{request} bare"), pairs["gpuleak"][0][1])]
            show_paired(title, target, pairs)
            show_reading(worker, request)
