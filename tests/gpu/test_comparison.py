"""What docs/comparison.md says that gpuleak finds and compute-sanitizer's leak check does not.

If one of these fails on compute-sanitizer's side, it has improved, and that page needs to say so.
"""

import shutil

import pytest


@pytest.fixture
def report_of(gpuleak, cuda):
    """Checks that compute-sanitizer finds no leak in a case, and gives our report of it."""
    if not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer")
    program = cuda.compile("compared.c", link="static")

    def run_both(case):
        peer = gpuleak.run("compute-sanitizer", "--leak-check=full", program, case, preload=False)
        assert "LEAK SUMMARY: 0 bytes leaked" in peer.stdout
        return gpuleak.run(program, case).report

    return run_both


def test_a_killed_program(report_of):
    assert report_of("killed").site_at("compared.c", "killed")["live_bytes"] == 65536


def test_streams_and_events(report_of):
    report = report_of("handles")
    for kind in ("stream", "event"):
        assert report.site_at("compared.c", kind)["live_count"] == 1


def test_growth_that_is_freed_at_the_end(report_of):
    assert len(report_of("hoard").findings("freed-at-shutdown")) == 1
