"""Inside the frameworks' pools, with no setting: exact bytes, and the right first sentence."""

import importlib.util
import sys

import pytest
from commands import FAILED, gate
from harness import Report, line_of, source_path

CASES = "torch_cases.py"
MIB = 1 << 20


def require(*packages):
    for package in packages:
        if not importlib.util.find_spec(package):
            pytest.skip(f"needs the Python package {package}")


def run_case(gpuleak, name, **variables):
    require("torch", "transformers")
    return gate(gpuleak, sys.executable, source_path(CASES), name, **variables)


@pytest.mark.parametrize(
    ("framework", "settings"),
    [
        ("torch", {}),
        ("torch", {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}),
        ("cupy", {}),
        ("jax", {"XLA_PYTHON_CLIENT_MEM_FRACTION": ".05"}),
    ],
    ids=["torch", "torch-expandable", "cupy", "jax"],
)
def test_bytes_in_use_are_the_frameworks_own(gpuleak, framework, settings):
    require(framework)
    command = [sys.executable, source_path("pool_workloads.py"), framework]
    run = gpuleak.run(
        *command, GPULEAK_JSON="at-%n.json", TORCHINDUCTOR_COMPILE_THREADS=1, **settings
    )
    assert run.status == 0, run.stderr
    reports = [Report.load(path) for path in sorted(gpuleak.folder.glob("at-*.json"))[:-1]]
    pools = [[pool for pool in report["pools"] if not pool["on_host"]] for report in reports]
    assert [pool["in_use"]["bytes"] for (pool,) in pools] == list(map(int, run.stdout.split()))
    assert len(pools) >= 3


LEAKS = {
    "logged_outputs": ("logger.records[*]['output']", "container"),
    "running_loss": ("running <autograd graph>", "autograd-graph"),
    "kept_rows": ("first_rows[*] <view>", "view"),
    "kept_gradients": ("gradients[*]", "container"),
    "repeated_hooks": ("model._forward_hooks[*] <default argument of <lambda>()>", "hook"),
    "piled_models": ("models[*] <parameters>", "container"),
    "kept_by_a_layer": ("model[*].seen[*]", "container"),
    "in_a_thread": ("pending[*]", "container"),
    "kept_generations": ("answers[*]", "container"),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_opens_with_its_holder(gpuleak, name):
    run = run_case(gpuleak, name)
    path, cause = LEAKS[name]
    assert run.status == FAILED, run.stderr
    assert run.report["diagnosis"][0].startswith(f"Leak: {path}"), run.stderr
    assert run.report["sites"][0]["kept_by"][0]["cause"] == cause
    assert sum(sentence.startswith("Leak") for sentence in run.report["diagnosis"]) == 1, run.stderr
    if name == "logged_outputs":
        assert run.report["sites"][0]["api"] == "Linear.forward"
        assert "100 MiB in 100 tensors" in run.report["diagnosis"][0]
    if name == "kept_gradients":
        assert f"{CASES}:{line_of(CASES, 'forward')}" in run.report["diagnosis"][0]


@pytest.mark.parametrize(
    "name",
    [
        *("training", "joined_results", "data_set", "replayed_graph", "generation"),
        *("one_forward_pass", "language_training", "survived_error", "refused_by_driver"),
    ],
)
def test_a_healthy_program_gets_one_line(gpuleak, name):
    run = run_case(gpuleak, name)
    ours = [line for line in run.stderr.splitlines() if line.startswith("gpuleak")]
    assert (run.status, len(ours)) == (0, 1), run.stderr
    assert ours[0].startswith("gpuleak: no leaks")


@pytest.mark.parametrize(
    "setting",
    [{"PYTORCH_NO_CUDA_MEMORY_CACHING": 1}, {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}],
    ids=["uncached", "async"],
)
@pytest.mark.parametrize(("name", "status"), [("training", 0), ("logged_outputs", FAILED)])
def test_with_the_pool_off_there_is_no_word_of_one(gpuleak, setting, name, status):
    run = run_case(gpuleak, name, **setting)
    assert run.status == status, run.stderr
    assert "PyTorch's pool" not in run.stderr


@pytest.mark.parametrize("library", ["cupy", "torch"])
@pytest.mark.parametrize(("rows", "status"), [("one", FAILED), ("all", 0)])
def test_views_are_a_leak_if_they_show_little_of_their_blocks(gpuleak, library, rows, status):
    require(library)
    run = gate(gpuleak, sys.executable, source_path("array_views.py"), library, rows)
    assert run.status == status, run.stderr
    assert ("Leak: rows[*] <view>" in run.stderr) == (rows == "one"), run.stderr


def test_a_snapshot_says_who_holds_what(gpuleak):
    text = run_case(gpuleak, "training_snapshot").stderr
    for holder in "model <parameters>", "model <gradients>", "optimizer.state[*]['exp_avg']":
        assert f" by {holder}" in text


def test_fragmentation_names_the_blocks_that_pin_the_segments(gpuleak):
    first = run_case(gpuleak, "fragmented").report["diagnosis"][0]
    assert first.startswith("Out of memory by fragmentation")
    assert "240 MiB in use pins 1.9 GiB of segments" in first
    assert f"{CASES}:{line_of(CASES, 'pinning')}" in first


def test_a_plan_cache_is_named_at_its_line_with_the_drivers_memory(gpuleak):
    first = run_case(gpuleak, "fft_plans").report["diagnosis"][0]
    assert f"{CASES}:{line_of(CASES, 'fft')}" in first
    assert "plan cache" in first and "The driver took" in first


def test_running_out_names_the_garbage(gpuleak):
    first, second, *_ = run_case(gpuleak, "garbage").report["diagnosis"]
    assert first.startswith("Out of memory at") and "garbage (Batch.pixels)" in first
    assert "Batch.pixels, in a cycle through Batch.owner" in second


@pytest.mark.parametrize(
    ("name", "cause"), [("rising_sizes", "keep changing"), ("many_streams", "many streams")]
)
def test_a_reserve_that_grows_is_explained_and_passes(gpuleak, name, cause):
    run = run_case(gpuleak, name)
    assert run.status == 0, run.stderr
    assert cause in run.report.findings("pool-reserve")[0]["advice"]


@pytest.mark.parametrize("attempt", range(4))
def test_a_walk_in_the_middle_of_training_does_no_harm(gpuleak, attempt):
    run = run_case(gpuleak, "threaded_training_snapshots")
    assert run.status == 0, (attempt, run.stderr[-2000:])
    assert "model <parameters>" in run.stderr
    assert "Leak" not in run.stderr


def test_a_thousand_walks_leave_the_loss_the_peak_and_the_references(gpuleak):
    require("torch")
    process = gpuleak.start(
        sys.executable, source_path("pytorch/walked_training.py"), 1000, "--real"
    )
    alone, walked = process.stdout.readline(), process.stdout.readline()
    assert gpuleak.finish(process).status == 0
    assert alone == walked != ""
