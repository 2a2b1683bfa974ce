"""`gpuleak diff` says whether a leak is fixed, and --max-peak holds the gain."""

import pytest
from commands import FAILED, gate, stored
from harness import line_of

pytestmark = pytest.mark.quick


@pytest.fixture
def program(gpuleak):
    return gpuleak.compile("mended.c", "-lOpenCL")


@pytest.mark.parametrize(
    ("before", "after", "word", "status"),
    [(20, 0, "Fixed", 0), (0, 20, "New leak", 1), (20, 40, "Worse", 1), (20, 20, None, 0)],
)
def test_the_diff_of_two_exits(gpuleak, program, before, after, word, status):
    reports = [
        stored(gpuleak, f"{n}.json", program, kept) for n, kept in enumerate([before, after])
    ]
    run = gpuleak.cli("diff", "--check", *reports)
    assert run.status == status, run.stdout
    first = run.stdout.partition(" at ")[0]
    assert first == f"gpuleak: {word}" if word else " at mended.c" not in run.stdout
    assert not word or f"{word} at mended.c:{line_of('mended.c', 'frame')} " in run.stdout
    assert gpuleak.cli("diff", *reports).status == 0


def test_a_peak_over_the_limit_fails_a_program_without_a_leak(gpuleak, program):
    assert gate(gpuleak, "--max-peak", "8MiB", program, 0).status == 0
    run = gate(gpuleak, "--max-peak", "512K", program, 0)
    assert run.status == FAILED
    assert "which is over the limit of 512 KiB" in run.stderr
