"""A service that compiles code for each request does not make the ledger or the report grow."""

import sys

from harness import source_path


def serve(gpuleak, count):
    program = source_path("python/generated.py")
    run = gpuleak.run(sys.executable, "-B", program, count, GPULEAK_LEDGER_DIR=gpuleak.folder)
    report = run.report
    buffers = [site for site in report["sites"] if site["kind"] == "buffer"]
    assert sum(site["allocations"] for site in buffers) == count
    (live,) = [site for site in buffers if site["live_count"]]
    assert (live["live_count"], live["live_bytes"]) == (1, 64)
    assert f"<request {count - 2}>" in [frame["file"] for frame in live["frames"]]
    return int(run.stdout), len(report["sites"])


def test_ten_times_the_requests_take_no_more_room(gpuleak):
    assert serve(gpuleak, 4000) == serve(gpuleak, 40000)
