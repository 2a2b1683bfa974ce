"""NVIDIA's OpenCL, which allocates at first use."""

import ctypes.util

import pytest
from scenarios import leaks, marker_of
from standin import toolkit

SOURCE = "nvidia_opencl.c"


@pytest.fixture
def program(gpuleak, nvidia_opencl):
    folder = toolkit() / "lib64"
    if not ctypes.util.find_library("OpenCL") and not (folder / "libOpenCL.so.1").exists():
        pytest.skip("needs an OpenCL loader")
    flags = ["-idirafter", toolkit() / "include", f"-L{folder}", f"-Wl,-rpath,{folder}"]
    return gpuleak.compile(SOURCE, *flags, "-l:libOpenCL.so.1")


def test_planted_leaks(gpuleak, program):
    run = gpuleak.run(program, "leak")
    assert (run.status, run.stdout) == (0, "7\n" * 3)
    assert leaks(run.report, SOURCE)["buffer"] == ("clCreateBuffer", "buffer", 3, 3 * 4096)
    assert run.report["totals"]["live_bytes"] == 3 * 4096
    assert all(site["is_opencl"] for site in run.report["sites"])


def test_a_correct_program_prints_one_line(gpuleak, program):
    run = gpuleak.run(program, "fixed")
    assert (run.status, run.report.live, len(run.stderr.splitlines())) == (0, [], 1)


def test_we_agree_with_the_runtime_on_what_is_held(gpuleak, program):
    run = gpuleak.run(program, "held")
    assert run.status == 0
    gone = {line.split()[0] for line in run.stdout.splitlines()}
    live = {marker_of(site["frames"], SOURCE) for site in run.report.live if site["live_bytes"]}
    assert (live, gone) == ({"viewed"}, {"plain"})


def test_an_open_mapping_keeps_the_bytes_of_a_released_buffer(gpuleak, program):
    run = gpuleak.run(program, "mapped")
    [held] = [each for each in run.report.findings("held") if each["bytes"]]
    assert marker_of(run.report["sites"][held["site"]]["frames"], SOURCE) == "mapped"
    assert held["bytes"] == run.report["totals"]["live_bytes"] == 256 << 20
    assert int(run.stdout) == pytest.approx(held["bytes"], rel=0.1)


def test_running_out_of_memory_at_enqueue(gpuleak, program):
    run = gpuleak.run(program, "exhaust")
    assert (run.status, run.stdout) == (0, "-4\n")
    [finding] = run.report.findings("allocation-failure")
    assert (finding["api"], finding["error"]) == ("clEnqueueFillBuffer", -4)
    assert marker_of(finding["frames"], SOURCE) == "fill"
