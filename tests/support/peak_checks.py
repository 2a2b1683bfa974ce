"""What must hold of peak/training.py, over the stand-in driver and on a GPU alike."""

import json

import pytest

MIB = 1 << 20
TRAINING = "peak/training.py"


def parts_of(account):
    """{category: bytes}, which must add up."""
    parts = {part["category"]: part["bytes"] for part in account["parts"] if not part["beside"]}
    assert sum(parts.values()) == account["total_bytes"]
    return parts


def check_training(run):
    """For a run with `accumulate`, in which all of a model's parts are live at the peak."""
    assert run.status == 0, run.stderr
    sums, report = json.loads(run.stdout), run.report
    parts = parts_of(report["peak"])
    # The allocator may hand out a block that is up to 1 MiB too large, sooner than split it.
    for category, own in [
        ("weights", "weights"),
        ("gradients", "weights"),
        ("optimizer-state", "optimizer-state"),
        ("activations", "activations"),
    ]:
        assert parts[category] == pytest.approx(sums[own], abs=1.1 * MIB), category
    [pool] = [it for it in report["pools"] if not it["on_host"]]
    assert pool["peak_in_use_bytes"] == sums["peak"]
    assert parts["pool-reserve"] == sums["reserved"] - sums["peak"]

    [logits] = [it for it in report["peak"]["largest"] if it["holder"] == "logits"]
    assert (logits["layer"], logits["shape"], logits["type"]) == (
        "model.lm_head",
        [32, 64, 4000],
        "float32",
    )
    assert report["sites"][logits["site"]] in report.sites_at(TRAINING, "head")
    [line] = run.stderr.splitlines()
    assert f"peak {sums['peak'] / MIB:.0f} MiB in PyTorch's pool" in line
    assert len(line) <= 120


def check_cap(run):
    assert run.status == 1
    account = run.report["out_of_memory"]
    assert account["limit"] == "cap"
    assert parts_of(account)["weights"] == pytest.approx(int(run.stdout), abs=MIB)
    assert "Growing" not in run.stderr
    assert "the cap on PyTorch's pool (torch.cuda.set_per_process_memory_fraction)" in run.stderr
    assert "When memory ran out, it had" in run.stderr
