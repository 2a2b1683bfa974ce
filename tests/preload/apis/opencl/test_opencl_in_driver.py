"""Buffers count for as long as the driver has them, and only if it has them."""

import pytest
from commands import FAILED, gate
from harness import line_of

pytestmark = [pytest.mark.quick, pytest.mark.asan, pytest.mark.tsan]

SOURCE = "opencl/in_driver.c"
MIB = 1 << 20


def run_scenario(gpuleak, name):
    return gate(gpuleak, gpuleak.compile(SOURCE, "-lOpenCL"), name)


def test_buffers_that_queued_commands_hold_make_the_peak(gpuleak):
    run = run_scenario(gpuleak, "queued")
    assert (run.status, run.report["totals"]["peak_bytes"]) == (0, 40 * MIB), run.stderr
    # PoCL lets go of the last command's buffer just after it has said that the queue is done.
    assert run.report["totals"]["live_bytes"] in (0, MIB)
    assert len(run.report.findings("queued")) == 1
    assert f"in_driver.c:{line_of(SOURCE, 'block')}" in run.report["diagnosis"][0]


def test_buffers_behind_an_abandoned_user_event_are_a_leak(gpuleak):
    run = run_scenario(gpuleak, "abandoned")
    assert (run.status, run.report["totals"]["live_bytes"]) == (FAILED, 40 * MIB), run.stderr
    assert f"in_driver.c:{line_of(SOURCE, 'gate')}" in " ".join(run.report["diagnosis"])


def test_buffers_over_the_programs_own_memory_add_no_bytes_and_no_rate(gpuleak):
    run = run_scenario(gpuleak, "borrowed")
    site = run.report.site_at(SOURCE, "over")
    assert (run.status, run.report["totals"]["peak_bytes"]) == (FAILED, 0)
    assert (site["memory"], site["live_count"], site["live_bytes"]) == ("borrowed", 40, MIB)
    assert not site.get("seconds_to_limit")


def test_an_invalid_request_is_not_out_of_memory(gpuleak):
    run = run_scenario(gpuleak, "invalid_requests")
    assert (run.status, run.report["findings"]) == (0, [])
