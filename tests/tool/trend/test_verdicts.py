"""Verdicts: on shapes of a real program, and on healthy programs."""

import shutil
import sys

import pytest
from cases import CUDA_ENDINGS, check_tight_cuda_loop, growing, snapshot
from harness import source_path
from standin import StandIn

VERDICTS = {
    "tight_leak": "growing",
    "leak": "growing",
    "leak_then_sleep": "growing",
    "leak_then_teardown": "growing",
    "rare_leak": "growing",
    "late_leak": "growing",
    "rising_sawtooth": "growing",
    "bursts": "growing",
    "enlarged_buffer": "growing",
    "weights_then_compute": "steady",
    "weights_then_idle": "steady",
    "weights_then_requests": "steady",
    "cache_that_fills_among_requests": "levelled",
    "evicting_cache": "levelled",
    "used_then_freed": "steady",
    "freed_at_once": "steady",
    "sawtooth": "levelled",
    "one_late_allocation": "steady",
}


@pytest.fixture
def shapes(gpuleak):
    return gpuleak.compile("growth_shapes.c", "-lOpenCL")


def test_a_hoard_with_no_gpu_work_between_is_neither_cleared_nor_failed(gpuleak, shapes):
    run = gpuleak.run(shapes, "hoard_without_work", GPULEAK_EXIT_CODE=9)
    site = run.report.site_at("growth_shapes.c", "keep")
    assert (run.status, site["verdict"], site["conclusion"]) == (0, "growing", "growing")
    assert "no leaks" not in run.stderr


def test_a_slow_death_is_no_pause_in_a_hoard(gpuleak, shapes):
    report = gpuleak.run(shapes, "hoard_then_die_slowly").report
    site = report.site_at("growth_shapes.c", "keep")
    assert (report["reason"], site["conclusion"]) == ("abrupt", "leak")


@pytest.mark.parametrize("shape", VERDICTS)
def test_the_verdict_at_exit(gpuleak, shapes, shape):
    report = gpuleak.run(shapes, shape).report
    site = report.site_at("growth_shapes.c", "keep")
    assert site["verdict"] == VERDICTS[shape], site["evidence"]
    assert growing(report) in ([], [site])
    assert report.findings("freed-at-shutdown") == []


@pytest.mark.parametrize("shape", ["leak_then_sleep", "weights_then_compute", "sawtooth"])
def test_the_verdict_at_a_snapshot_and_after_a_kill(gpuleak, shapes, shape):
    process = gpuleak.start(shapes, shape, "wait")
    assert process.stdout.readline() == "ready\n"
    reports = [snapshot(gpuleak, process)]
    process.kill()
    reports.append(gpuleak.finish(process).report)
    for report, reason in zip(reports, ["snapshot", "abrupt"]):
        site = report.site_at("growth_shapes.c", "keep")
        assert (report["reason"], site["verdict"]) == (reason, VERDICTS[shape]), site["evidence"]


def test_a_growing_site_has_its_rate_and_evidence(gpuleak, shapes):
    site = gpuleak.run(shapes, "leak_then_sleep").report.site_at("growth_shapes.c", "keep")
    assert site["bytes_per_second"] == pytest.approx(32768 * site["count_per_second"], rel=1e-3)
    assert 0 < site["count_per_second"] <= 1 / 0.0002
    assert site["evidence"] == "It kept 200, and 200 were never used again."


def test_growth_that_is_freed_at_shutdown_is_a_finding(gpuleak, shapes):
    report = gpuleak.run(shapes, "freed_at_shutdown").report
    site = report.site_at("growth_shapes.c", "keep")
    (finding,) = report.findings("freed-at-shutdown")
    assert report["sites"][finding["site"]] == site
    assert (site["verdict"], site["live_count"]) == ("growing", 0)
    assert (finding["count"], finding["bytes"]) == (200, 200 * 32768)


def test_clpeak_has_no_growing_site(gpuleak):
    if not shutil.which("clpeak"):
        pytest.skip("needs clpeak")
    report = gpuleak.run("clpeak", "--kernel-latency").report
    assert report["totals"]["allocations"] > 1000
    assert growing(report) == []


def test_a_healthy_opencv_loop_has_no_growing_site(gpuleak):
    pytest.importorskip("cv2")
    program = source_path("opencv_healthy.py")
    report = gpuleak.run(sys.executable, program, OPENCV_OPENCL_DEVICE=":CPU:").report
    assert report["totals"]["allocations"] >= 300
    assert growing(report) == []


@pytest.mark.parametrize("ending", CUDA_ENDINGS)
def test_the_end_of_a_cuda_program_is_not_work(gpuleak, ending):
    check_tight_cuda_loop(gpuleak, StandIn(gpuleak), ending)
