"""The blocks inside PyTorch's pool, with a stand-in for its allocator."""

import sys

import pytest
from harness import source_path
from standin import StandIn

pytestmark = pytest.mark.quick

TRAIN = "pytorch/train.py"
SEGMENT_BYTES = 2 << 20


@pytest.fixture
def run_torch(gpuleak):
    def run(action, *flags, **variables):
        shared = ["-shared", "-fPIC"]
        c10 = gpuleak.compile("pytorch/c10.cpp", *shared, name="libc10.so")
        allocator = StandIn(gpuleak).compile(
            "pytorch/c10_cuda.cpp", *shared, "-g0", *flags, c10, name="libc10_cuda.so"
        )
        result = gpuleak.run(sys.executable, source_path(TRAIN), allocator, action, **variables)
        assert result.status == 0, result.stderr
        return result

    return run


def blocks(report):
    return [site for site in report["sites"] if site["kind"] == "pool-block"]


def test_each_block_has_its_line_and_its_verdict(run_torch):
    run = run_torch("train", GPULEAK_POOLS=1)
    report = run.report
    found = {
        marker: (site["allocations"], site["live_bytes"], site["verdict"])
        for marker in ["weights", "activations", "loss"]
        for site in report.sites_at(TRAIN, marker)
        if site["kind"] == "pool-block"
    }
    assert found == {
        "weights": (1, 512, "steady"),
        "activations": (200, 0, "steady"),
        "loss": (200, 200 * 512, "growing"),
    }
    assert len(blocks(report)) == 3
    assert report.site_at(TRAIN, "loss")["device"] == 0
    assert report["totals"]["live_bytes"] == report["totals"]["peak_bytes"] == SEGMENT_BYTES
    assert "in use" in run.stderr and "reserved" in run.stderr
    assert report["blind_spots"] == []


@pytest.mark.parametrize("pools", [None, 1])
def test_every_call_reaches_the_profiler_unchanged(run_torch, pools):
    bare = run_torch("train", preload=False).stdout
    assert len(bare.splitlines()) == 602
    assert run_torch("train", GPULEAK_POOLS=pools).stdout == bare


def test_with_the_option_off_only_the_segment_is_seen(run_torch):
    report = run_torch("train", GPULEAK_POOLS=0).report
    assert blocks(report) == []
    assert report["totals"]["live_bytes"] == SEGMENT_BYTES
    assert report["blind_spots"] == []


def test_tensors_on_the_cpu_start_nothing(run_torch):
    run = run_torch("cpu", GPULEAK_POOLS=1)
    assert (run.stdout, run.stderr) == ("1 64 64 0 0:-1\n", "")
    assert not run.json_path.exists()


def test_a_hook_that_never_fires_is_reported(run_torch):
    run = run_torch("train", "-DSILENT", GPULEAK_POOLS=1)
    assert blocks(run.report) == []
    assert [(pool["name"], pool["seen"]) for pool in run.report["pools"]] == [("PyTorch", False)]
    assert "The 2 MiB in PyTorch's pool could not be seen into." in run.stderr
    assert "no leaks" not in run.stderr


@pytest.mark.parametrize(
    ("then", "status", "opening"),
    [
        ("new(1 << 40, 0)", 1, "Out of memory: cuMemAlloc"),
        ("new(1 << 40, 0)", 0, "Out of memory: cuMemAlloc"),
        ("new(1 << 40, 1)", 1, "Out of memory at"),
        ("new(1 << 40, 0); new(512, 0)", 1, "No leaks"),
    ],
    ids=["as on a Jetson", "caught", "the pool fails too", "a block follows"],
)
def test_a_drivers_refusal_is_excused_only_by_what_follows(gpuleak, then, status, opening):
    shared = ["-shared", "-fPIC"]
    c10 = gpuleak.compile("pytorch/c10.cpp", *shared, name="libc10.so")
    library = StandIn(gpuleak).compile(
        "pytorch/refused.cpp", *shared, "-g0", c10, name="libc10_cuda.so"
    )
    script = gpuleak.folder / "job.py"
    script.write_text(
        f"import ctypes; new = ctypes.CDLL('{library}').new_tensor\n"
        "new.argtypes = [ctypes.c_size_t, ctypes.c_int]\n"
        f"new(512, 0); {then}; raise SystemExit({status})"
    )
    run = gpuleak.run(sys.executable, script)
    assert run.report["diagnosis"][0].startswith(opening), run.stderr
    assert run.stderr.count("Out of memory") == opening.count("Out of memory"), run.stderr
    assert ("Out of memory" in gpuleak.cli("report", run.json_path).stdout) == ("Out" in opening)
