"""The examples, and the verdicts on real frameworks, on an NVIDIA GPU."""

import importlib.util
import json
import sys

import cases
import pytest
from cases import EXAMPLES, MIB, growing
from harness import source_path


def needs(package):
    if not importlib.util.find_spec(package):
        pytest.skip(f"needs the Python package {package}")


def test_a_killed_camera_loop_gets_its_line_and_rate(gpuleak, cuda):
    cases.check_killed_camera(gpuleak, cuda)


def test_a_camera_loop_that_frees_gets_churn(gpuleak, cuda):
    cases.check_camera_that_frees(gpuleak, cuda)


@pytest.mark.parametrize("on_demand", [False, True])
def test_engines_at_the_peak_and_at_a_switch(gpuleak, cuda, on_demand):
    cases.check_engines(gpuleak, cuda, on_demand)


@pytest.mark.usefixtures("nvidia_opencl")
def test_a_dropped_umat_is_released_late(gpuleak):
    needs("cv2")
    cases.check_umat_loop(gpuleak)


@pytest.mark.usefixtures("nvidia_opencl")
def test_two_umats_overlap_unless_one_is_reused(gpuleak):
    needs("cv2")
    run = gpuleak.run(sys.executable, source_path("umat_probe.py"))
    assert run.status == 0, run.stderr
    results = json.loads(run.stdout)
    assert max(live for live, _ in results["at once"]) >= 512
    assert {live for live, _ in results["reused"]} == {256}
    if results["baseline"]:
        assert max(driver for _, driver in results["at once"]) >= 500
        assert max(driver for _, driver in results["reused"]) < 300


def test_small_inference_leaks_nothing_and_shows_where_its_memory_is(gpuleak):
    needs("torch")
    run = gpuleak.run(sys.executable, EXAMPLES / "small_inference.py")
    assert run.status == 0, run.stderr
    report = run.report
    assert growing(report) == []
    pinned = sum(site["live_bytes"] for site in report["sites"] if site["kind"] == "pinned")
    assert 0 < pinned < 16 * MIB
    assert report["peak"]["parts"][0]["category"] == "context"


@pytest.mark.parametrize(
    ("package", "loop", "steps"),
    [
        ("torchvision", "torch-training", 30),
        ("torch", "torch-transformer", 10),
        ("jax", "jax-training", 300),
        ("cupy", "cupy-stencil", 300),
    ],
)
def test_a_healthy_loop_has_no_growing_site(gpuleak, package, loop, steps):
    needs(package)
    run = gpuleak.run(sys.executable, source_path("framework_loops.py"), loop, steps)
    assert run.status == 0, run.stderr
    assert run.report["totals"]["peak_bytes"] > MIB
    assert growing(run.report) == []


def test_a_validation_loop_that_keeps_its_losses_grows(gpuleak):
    needs("torchvision")
    run = gpuleak.run(sys.executable, source_path("framework_loops.py"), "torch-keeps-losses", 50)
    assert run.status == 0, run.stderr
    at_the_line = run.report.sites_at("framework_loops.py", "kept")
    assert growing(run.report)
    assert all(site in at_the_line for site in growing(run.report))


@pytest.mark.parametrize("ending", cases.CUDA_ENDINGS)
def test_the_end_of_a_cuda_program_is_not_work(gpuleak, cuda, ending):
    cases.check_tight_cuda_loop(gpuleak, cuda, ending)
