"""Work that comes in a few epochs or phases gets one answer, whichever stacks it is called by."""

import sys

import pytest
from harness import source_path


def outcome(gpuleak, program, *arguments):
    """The report, and the count that the program printed."""
    pytest.importorskip("pyopencl")
    run = gpuleak.run(sys.executable, source_path(program), *arguments)
    assert run.status == 0, run.stderr
    return run.report, int(run.stdout)


def leaked(report, conclusion):
    sites = [site for site in report["sites"] if site["conclusion"] == conclusion]
    return sum(site["leaked"]["count"] for site in sites)


@pytest.mark.parametrize("seed", range(13))
@pytest.mark.parametrize("callers", ["loop", "native", "lines"])
def test_a_list_that_is_read_after_each_epoch_and_never_reset_is_growing(gpuleak, callers, seed):
    report, count = outcome(gpuleak, "epochs.py", seed, callers, "never-reset")
    said = report["diagnosis"][0]
    assert said.startswith("Growing: kept[*]") and "still read as it grows" in said, said
    assert f"512 KiB in each of {count} calls" in said
    assert leaked(report, "growing") == count


@pytest.mark.parametrize("seed", [0, 1, 12])
@pytest.mark.parametrize("kind", ["small", "bounded"])
def test_a_last_validation_does_not_end_a_rise(gpuleak, kind, seed):
    report, count = outcome(gpuleak, "epochs.py", seed, "loop", kind)
    assert report["diagnosis"][0].startswith("Growing: kept[*]")
    assert leaked(report, "growing") == count


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("callers", ["loop", "native", "lines"])
@pytest.mark.parametrize("kind", ["reset", "joined", "staged"])
def test_healthy_epochs(gpuleak, kind, callers, seed):
    report, _ = outcome(gpuleak, "epochs.py", seed, callers, kind)
    assert report["diagnosis"][0] == "No leaks."


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("callers", ["loop", "lines"])
@pytest.mark.parametrize(
    "idiom", ["local", "returned", "cleared", "drained", "window", "overwritten"]
)
def test_the_blocks_of_one_phase_are_no_leak_of_the_next(gpuleak, idiom, callers, seed):
    report, _ = outcome(gpuleak, "phases.py", seed, callers, idiom)
    assert report["diagnosis"][0] == "No leaks."


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "idiom", ["leak_every_step", "leak_results", "leak_a_few", "leak_after_calibration"]
)
def test_a_leak_through_several_callers_has_its_size(gpuleak, idiom, seed):
    report, count = outcome(gpuleak, "phases.py", seed, "lines", idiom)
    assert report["diagnosis"][0].startswith("Leak")
    assert leaked(report, "leak") == count
