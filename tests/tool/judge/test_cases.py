"""The examples: OpenCL on PoCL, and CUDA against the stand-in driver."""

import cases
import pytest
from cases import EXAMPLES, growing, sites_through
from standin import StandIn


def test_a_killed_camera_loop_gets_its_line_and_rate(gpuleak):
    cases.check_killed_camera(gpuleak, StandIn(gpuleak))


def test_a_camera_loop_that_frees_gets_churn(gpuleak):
    cases.check_camera_that_frees(gpuleak, StandIn(gpuleak))


@pytest.mark.parametrize("on_demand", [False, True])
def test_engines_at_the_peak_and_at_a_switch(gpuleak, on_demand):
    cases.check_engines(gpuleak, StandIn(gpuleak), on_demand)


def test_a_dropped_umat_is_released_late(gpuleak):
    pytest.importorskip("cv2")
    cases.check_umat_loop(gpuleak, OPENCV_OPENCL_DEVICE=":CPU:")


def test_the_filter_chain_gets_the_call_whose_image_is_lost(gpuleak):
    run = gpuleak.run(gpuleak.compile(EXAMPLES / "filter_chain.c", "-lOpenCL"))
    report = run.report
    assert len(sites_through(report, "filter_chain.c", "clCreateImage(")) == 4
    (site,) = sites_through(report, "filter_chain.c", "apply(blur")
    assert [live for live in report.live if live["kind"] == "image"] == growing(report) == [site]
    assert (site["live_count"], site["live_bytes"]) == (60, 60 * 512 * 256 * 4)
    (call,) = [frame for frame in site["frames"] if frame["function"] == "process_frame"]
    assert f"filter_chain.c:{call['line']}" in "".join(report["diagnosis"])


def test_the_fixed_filter_chain_leaves_nothing(gpuleak):
    run = gpuleak.run(gpuleak.compile(EXAMPLES / "filter_chain.c", "-lOpenCL"), "--fixed")
    assert run.report.live == growing(run.report) == []
