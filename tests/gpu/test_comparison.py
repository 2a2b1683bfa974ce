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


def live_at(report, marker):
    """What the program made at a line. The first call also makes the runtime's context."""
    sites = [site for site in report.sites_at("compared.c", marker) if site["kind"] != "context"]
    return [(site["kind"], site["live_count"], site["live_bytes"]) for site in sites]


def test_a_killed_program(report_of):
    assert live_at(report_of("killed"), "killed") == [("device", 1, 65536)]


def test_streams_and_events(report_of):
    report = report_of("handles")
    for kind in ("stream", "event"):
        assert live_at(report, kind) == [(kind, 1, 0)]


def test_growth_that_is_freed_at_the_end(report_of):
    assert len(report_of("hoard").findings("freed-at-shutdown")) == 1
