"""A pile that rises beneath many more temporaries of the same line."""

import re
import sys

import pytest
from commands import FAILED, gate
from harness import source_path

SEARCH = "search.py"


def opening(run):
    """Without the part of the pile that the last search saw."""
    return re.sub(r"at least [\d.]+ MiB of ", "", run.report["diagnosis"][0])


def search(gpuleak, *arguments):
    pytest.importorskip("pyopencl")
    run = gate(gpuleak, sys.executable, source_path(SEARCH), *arguments)
    (site,) = [site for site in run.report.sites_at(SEARCH, "candidates") if not site["released"]]
    return run, site


@pytest.mark.parametrize("ways", [[], ["dropped"]], ids=["rebound", "dropped"])
@pytest.mark.parametrize(
    ("count", "steps", "shape"),
    [
        (100, 40, "even"),
        (30, 16, "even"),
        (10, 100, "even"),
        (100, 20, "varied"),
        (100, 60, "varied"),
        (100, 40, "shrinking"),
        (50, 40, "burst"),
    ],
)
def test_the_floor_is_the_leak_and_has_its_own_holder(gpuleak, count, steps, shape, ways):
    run, site = search(gpuleak, count, steps, shape, *ways)
    assert (run.status, site["conclusion"]) == (FAILED, "leak"), run.stderr
    assert opening(run).startswith("Leak: best[*] (a local of search) keeps")
    assert site["leaked"]["count"] == pytest.approx(steps, abs=site["pile"]["estimate"])
    assert site["leaked"]["bytes"] == site["leaked"]["count"] << 18
    assert (" keeps about " in opening(run)) == site["pile"]["estimate"]


@pytest.mark.parametrize(
    ("way", "conclusion"),
    [("joined", "used"), ("limited", "cache"), ("epochs", "cache"), ("none", "cache")],
)
@pytest.mark.parametrize("shape", ["even", "varied"])
@pytest.mark.parametrize("ways", [[], ["dropped"]], ids=["rebound", "dropped"])
def test_a_floor_that_is_used_or_levels_off_is_none(gpuleak, way, conclusion, shape, ways):
    run, site = search(gpuleak, 100, 39, way, shape, *ways)
    assert (run.status, site["conclusion"]) == (0, conclusion), run.stderr


@pytest.mark.parametrize("company", ["window", "cached"])
@pytest.mark.parametrize(("way", "status"), [("all", FAILED), ("none", 0)])
def test_the_floor_is_told_from_a_cache_at_the_same_line(gpuleak, company, way, status):
    run, _ = search(gpuleak, 100, 36, "shrinking", company, way)
    assert run.status == status, run.stderr


def test_a_floor_that_stopped_early_is_not_revived_by_a_late_tall_tooth(gpuleak):
    run, site = search(gpuleak, 60, 150, "first", "varied")
    assert (run.status, site["conclusion"]) == (0, "cache"), run.stderr


def test_a_plain_pile_after_the_teeth_is_judged_as_a_whole(gpuleak):
    """The last step's blocks end with the run, as its temporaries would."""
    run, site = search(gpuleak, 30, 40, "late", "dropped")
    assert opening(run).startswith("Leak: hoard[*] (a local of search) keeps about 155 MiB")
    assert site["leaked"]["count"] == 20 + 20 * 30
