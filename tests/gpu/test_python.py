"""The user's Python line under real frameworks, and the blocks inside PyTorch's pool."""

import importlib.util
import sys
from pathlib import Path

import pytest
from harness import Report, line_of, source_path

SOURCE = "python/frameworks.py"
KEPT_BYTES = 8 * 32 << 20


def snapshot_of(gpuleak, module, action, **variables):
    """What the program printed, and its report from before the interpreter shut down."""
    if not importlib.util.find_spec(module):
        pytest.skip(f"needs {module}")
    command = [sys.executable, source_path(SOURCE), action]
    run = gpuleak.run(*command, GPULEAK_JSON="report-%n.json", **variables)
    assert run.status == 0, run.stderr
    reports = map(Report.load, sorted(gpuleak.folder.glob("report-*.json")))
    [snapshot] = [report for report in reports if report["reason"] == "snapshot"]
    return run.stdout, snapshot


def line_to_fix(site):
    frame = site["frames"][site["user_frame"]]
    return Path(frame["file"]).name, frame["line"], frame["language"]


@pytest.mark.parametrize("name", ["torch", "cupy", "jax", "numba"])
def test_a_framework_shows_the_users_line(gpuleak, name):
    _, report = snapshot_of(gpuleak, name, f"with_{name}", XLA_PYTHON_CLIENT_MEM_FRACTION=".05")
    sites = [
        site
        for site in report.sites_at(SOURCE, name)
        if site["live_bytes"] >= 32 << 20 and site["owner"] != "pool"
    ]
    assert sum(site["live_bytes"] for site in sites) == KEPT_BYTES
    place = ("frameworks.py", line_of(SOURCE, name), "python")
    assert {line_to_fix(site) for site in sites} == {place}
    assert not [frame for frame in sites[0]["frames"] if "_PyEval" in frame["function"]]


@pytest.mark.parametrize("allocator", [None, "expandable_segments:True"])
def test_a_kept_loss_is_traced_to_its_line(gpuleak, allocator):
    output, report = snapshot_of(gpuleak, "torch", "training", PYTORCH_CUDA_ALLOC_CONF=allocator)
    allocated, reserved = map(int, output.split())
    blocks = [site for site in report.live if site["kind"] == "pool-block"]
    assert sum(site["live_bytes"] for site in blocks) == allocated
    counted = [site for site in report.live if site["memory"] in ("device", "host", "managed")]
    assert report["totals"]["live_bytes"] == sum(site["live_bytes"] for site in counted)
    assert sum(site["live_bytes"] for site in counted if site["owner"] == "pool") == reserved
    [site] = [site for site in report["sites"] if site["verdict"] == "growing"]
    assert (site["live_count"], site["live_bytes"]) == (500, 500 * 512)
    assert line_to_fix(site) == ("frameworks.py", line_of(SOURCE, "loss"), "python")
    assert report["blind_spots"] == []
