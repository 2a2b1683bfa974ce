"""A container whose blocks are replaced from several stacks in turn, so that none has a floor."""

import sys

import pytest
from harness import source_path


def report_of(gpuleak, *arguments):
    pytest.importorskip("pyopencl")
    return gpuleak.run(sys.executable, source_path("turns.py"), *arguments).report


@pytest.mark.parametrize("ending", [[], ["killed"]], ids=["exit", "killed"])
@pytest.mark.parametrize("order", ["ab", "aaab", "abc"])
def test_one_that_grows_to_the_end_is_a_leak_and_is_counted_once(gpuleak, order, ending):
    report = report_of(gpuleak, 60, order, *ending)
    assert report["diagnosis"][0].startswith("Leak: listeners[*]['frame'] keeps")
    sizes = [site["leaked"] for site in report["sites"] if site["conclusion"] == "leak"]
    assert sizes == [{"count": 60, "bytes": 60 << 20}]


@pytest.mark.parametrize("order", ["aaab", "abc"])
@pytest.mark.parametrize("most", [10, 30])
def test_one_that_has_stopped_growing_is_none(gpuleak, most, order):
    assert report_of(gpuleak, most, order)["diagnosis"] == ["No leaks."]
