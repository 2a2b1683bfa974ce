"""A window that has more blocks than the leak at the same line is not blamed, nor does its bound
excuse the leak."""

import sys

import pytest
from commands import FAILED, gate
from harness import source_path

pytestmark = [
    pytest.mark.parametrize("size", [4096, 1 << 20]),
    pytest.mark.parametrize("length", [20, 60, 120, 200, 300, 380]),
]


def run_with(gpuleak, *arguments):
    pytest.importorskip("pyopencl")
    return gate(gpuleak, sys.executable, source_path("beside_a_window.py"), *arguments)


def test_the_leak_has_its_own_holder_and_size(gpuleak, length, size):
    run = run_with(gpuleak, length, size, 6)
    said = run.report["diagnosis"][0]
    assert run.status == FAILED, run.stderr
    assert said.startswith("Leak: kept[*] keeps 100 MiB in 100 buffers"), said
    assert "It kept 100, and 100 were never used again." in run.stderr


def test_the_window_alone_is_healthy(gpuleak, length, size):
    run = run_with(gpuleak, length, size, 0)
    assert (run.status, run.report["diagnosis"]) == (0, ["No leaks."]), run.stderr
