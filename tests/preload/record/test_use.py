"""Commands are read for their use of blocks only while there is, or may soon be, a pile."""

import sys

import pytest
from harness import source_path

PROGRAM = "idle_buffers.py"


@pytest.mark.parametrize(("way", "unused", "leak"), [("keep", 20, True), ("drop", 1, False)])
def test_a_pause_in_reading_blames_no_idle_block_and_hides_no_leak(gpuleak, way, unused, leak):
    pytest.importorskip("pyopencl")
    run = gpuleak.run(sys.executable, source_path(PROGRAM), way)
    assert run.status == 0, run.stderr
    tables, results = (
        next(site for site in run.report.sites_at(PROGRAM, marker) if not site["released"])
        for marker in ["tables", "results"]
    )
    assert (tables["pile"]["used_count"], tables["pile"]["unused"]["count"]) == (0, 0)
    assert (results["pile"]["unused"]["count"], results["leak"]) == (unused, leak)
