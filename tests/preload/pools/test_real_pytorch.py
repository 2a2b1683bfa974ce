"""PyTorch's own allocators, autograd and objects, in each release that is installed."""

import sys

import pytest
from harness import Report, source_path
from pool_checks import TIMERS, check_timers
from real_pytorch import RELEASES, environment_for

PROGRAM = "pytorch/real.py"
TENSOR_BYTES = 4 << 16


def held_at(report, marker):
    """{holder: bytes} of the tensors that a line made."""
    sites = [site for site in report.sites_at(PROGRAM, marker) if site["kind"] == "pool-block"]
    held = {}
    for keeper in (keeper for site in sites if site["live_count"] for keeper in site["kept_by"]):
        held[keeper["path"]] = held.get(keeper["path"], 0) + keeper["bytes"]
    return held


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release and release.name)
def test_exact_bytes_lines_and_holders(gpuleak, release):
    variables = environment_for(gpuleak, release)
    run = gpuleak.run(sys.executable, source_path(PROGRAM), GPULEAK_JSON="%n.json", **variables)
    assert run.status == 0, run.stderr
    reports = [Report.load(path) for path in sorted(gpuleak.folder.glob("*.json"))]
    in_use = [
        pool["in_use"]["bytes"] for it in reports[:4] for pool in it["pools"] if not pool["on_host"]
    ]
    assert in_use == list(map(int, run.stdout.split()))

    assert held_at(reports[3], "forward") == {
        "history[*]['output']": 19 * TENSOR_BYTES,
        "output": TENSOR_BYTES,
        "model <gradients>": TENSOR_BYTES,
    }
    assert held_at(reports[3], "summed") == {
        "total": TENSOR_BYTES,
        "total <autograd graph>": 20 * TENSOR_BYTES,
    }
    assert held_at(reports[3], "pinned") == {"pinned": TENSOR_BYTES}
    failures = reports[-1].findings("allocation-failure")
    assert [each["bytes"] for each in failures if each["pool"] is not None] == [4 << 40]


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release and release.name)
def test_walks_in_the_middle_of_training_change_nothing(gpuleak, release):
    program = source_path("pytorch/walked_training.py")
    run = gpuleak.run(sys.executable, program, 40, **environment_for(gpuleak, release))
    assert run.status == 0, run.stderr
    alone, walked = run.stdout.splitlines()
    assert alone == walked


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release and release.name)
def test_an_optimizers_state_that_is_being_made_is_no_leak(gpuleak, release):
    variables = {**environment_for(gpuleak, release), "GPULEAK_HOLDERS": 0}
    program = source_path("pytorch/first_step.py")
    run = gpuleak.run(sys.executable, program, GPULEAK_JSON="%n.json", **variables)
    assert run.status == 0, run.stderr
    snapshot = Report.load(gpuleak.folder / "1.json")
    states = [site for site in snapshot.live if site["api"].startswith("Adam")]
    assert sum(site["live_count"] for site in states) == 59
    assert {site["conclusion"] for site in states} == {"set-up"}


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release and release.name)
def test_a_search_copies_no_tensor(gpuleak, release):
    program = source_path("pytorch/shared_until_written.py")
    run = gpuleak.run(sys.executable, program, **environment_for(gpuleak, release))
    assert (run.status, run.stdout) == (0, "32 0\n"), run.stderr
    keepers = [keeper for site in run.report["sites"] for keeper in site["kept_by"]]
    assert [(keeper["path"], keeper["count"]) for keeper in keepers] == [("weights[*]", 16)]


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release and release.name)
@pytest.mark.parametrize("kept", TIMERS)
def test_the_holder_of_events_is_named(gpuleak, release, kept):
    check_timers(gpuleak, kept, **environment_for(gpuleak, release))
