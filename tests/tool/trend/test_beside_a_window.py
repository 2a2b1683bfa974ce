"""A window that has more blocks than the leak at the same line is not blamed, nor does its bound
excuse the leak."""

import sys

import pytest
from commands import FAILED, gate
from harness import source_path

SIZES = [4096, 1 << 20]


def run_with(gpuleak, size, every):
    pytest.importorskip("pyopencl")
    return gate(gpuleak, sys.executable, source_path("beside_a_window.py"), size, every)


@pytest.mark.parametrize("size", SIZES)
def test_the_leak_has_its_own_holder(gpuleak, size):
    run = run_with(gpuleak, size, 6)
    assert run.status == FAILED, run.stderr
    assert run.report["diagnosis"][0].startswith("Leak: kept[*] keeps"), run.stderr


@pytest.mark.parametrize("size", SIZES)
def test_the_window_alone_is_healthy(gpuleak, size):
    run = run_with(gpuleak, size, 0)
    assert (run.status, run.report["diagnosis"]) == (0, ["No leaks."]), run.stderr
