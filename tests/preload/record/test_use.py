"""What OpenCL's commands say about the use of what a program keeps."""

import sys

import pytest
from harness import source_path

PROGRAM = "idle_buffers.py"


@pytest.mark.parametrize(("way", "unused", "leak"), [("keep", 20, True), ("drop", 0, False)])
def test_a_pause_in_reading_blames_no_idle_block_and_hides_no_leak(gpuleak, way, unused, leak):
    pytest.importorskip("pyopencl")
    run = gpuleak.run(sys.executable, source_path(PROGRAM), way)
    assert run.status == 0, run.stderr
    tables = [site["pile"] for site in run.report.sites_at(PROGRAM, "tables")]
    assert sum(pile["top"]["count"] for pile in tables) == 12
    assert {(pile["used_count"], pile["unused"]["count"]) for pile in tables} == {(0, 0)}
    (results,) = (site for site in run.report.sites_at(PROGRAM, "results") if not site["released"])
    assert (results["pile"]["unused"]["count"], results["leak"]) == (unused, leak)


@pytest.mark.parametrize(
    "way", ["queue", "context", "kernel", "event-waited-for", "event-in-a-list", "event-timed"]
)
@pytest.mark.parametrize(("how_often", "conclusion"), [("once", "leak"), ("again", "used")])
def test_a_handle_without_a_size(gpuleak, way, how_often, conclusion):
    pytest.importorskip("pyopencl")
    run = gpuleak.run(sys.executable, source_path("kept_handles.py"), way, how_often)
    assert run.status == 0, run.stderr
    piles = [site for site in run.report["sites"] if site["pile"]["kept"]["count"] == 80]
    assert [(it["kind"], it["conclusion"]) for it in piles] == [(way.split("-")[0], conclusion)]
