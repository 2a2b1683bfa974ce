"""A pile may be spread over as many stacks as it has blocks. A snapshot and a kill agree on it."""

import sys

import pytest
from cases import snapshot
from commands import paused
from harness import source_path


def openings(gpuleak, shape, fate):
    pytest.importorskip("pyopencl")
    process = paused(gpuleak, sys.executable, source_path("spread.py"), shape, fate)
    reports = snapshot(gpuleak, process), gpuleak.finish(process).report
    assert [report["reason"] for report in reports] == ["snapshot", "abrupt"]
    return [report["diagnosis"][0] for report in reports]


@pytest.mark.parametrize(("shape", "count"), [("recursion", 20), ("callers", 40)])
def test_one_line_that_many_stacks_reach_is_one_leak(gpuleak, shape, count):
    for said in openings(gpuleak, shape, "keep"):
        assert said.startswith("Leak") and "in lose_one" in said, said
        assert f"{count} MiB in {count} buffers" in said, said


@pytest.mark.parametrize(
    ("shape", "fate"), [("recursion", "drop"), ("callers", "drop"), ("lines", "keep")]
)
def test_temporaries_and_lines_that_run_once_are_no_pile(gpuleak, shape, fate):
    for said in openings(gpuleak, shape, fate):
        assert said.startswith("No"), said
