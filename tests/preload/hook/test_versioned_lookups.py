"""Functions that are found with dlvsym, or with RTLD_NEXT from a library after ours."""

import sys

import pytest

pytestmark = pytest.mark.quick

SOURCE = "interposition/by_version.c"
WAYS = ["handle", "default", "next", "next dlsym"]


def assert_leak_seen(run):
    assert run.status == 0, run.stderr
    assert run.report.site_at(SOURCE, "leak")["leaked"] == {"bytes": 4096, "count": 1}
    assert run.report["blind_spots"] == []


def library(gpuleak):
    flags = ["-DAS_LIBRARY", "-shared", "-fPIC", "-lOpenCL", "-ldl"]
    return gpuleak.compile(SOURCE, *flags, name="libfinder.so")


def run_plugin(gpuleak, way, **variables):
    script = f"import ctypes; ctypes.CDLL('{library(gpuleak)}').leak_by(b'{way}')"
    return gpuleak.run(sys.executable, "-c", script, **variables)


@pytest.mark.parametrize("way", WAYS)
def test_from_the_program(gpuleak, way):
    assert_leak_seen(gpuleak.run(gpuleak.compile(SOURCE, "-lOpenCL", "-ldl"), way))


@pytest.mark.parametrize("way", WAYS)
def test_from_a_library_that_was_there_at_the_start(gpuleak, way):
    assert_leak_seen(run_plugin(gpuleak, way, LD_PRELOAD=f"{gpuleak.library}:{library(gpuleak)}"))


@pytest.mark.parametrize("way", WAYS[:2])
def test_from_a_plugin(gpuleak, way):
    assert_leak_seen(run_plugin(gpuleak, way))


@pytest.mark.parametrize("way", WAYS[2:])
def test_what_only_the_loader_can_answer_is_admitted(gpuleak, way):
    run = run_plugin(gpuleak, way)
    assert run.status == 0, run.stderr
    assert "looked clCreateBuffer up with RTLD_NEXT" in run.report["blind_spots"][0]
