"""A program that gives its standard error up gets its report in a new file."""

import pytest
from harness import wait_for

pytestmark = pytest.mark.quick


def daemon(gpuleak):
    return gpuleak.compile("daemon.c", "-lOpenCL")


@pytest.mark.parametrize("way", ["log", "null", "daemon"])
def test_the_report_is_where_the_program_started(gpuleak, way):
    assert gpuleak.run(daemon(gpuleak), way, GPULEAK_JSON=None).stderr == ""
    (path,) = wait_for(lambda: list(gpuleak.folder.glob("gpuleak-*.txt")), "the report")
    wait_for(lambda: "4 KiB in 1 buffer" in path.read_text(), "its text")
    assert path.stat().st_mode & 0o777 == 0o600
    assert way != "log" or (gpuleak.folder / "own.log").read_text() == "started\n"


def test_run_says_where_it_is(gpuleak):
    run = gpuleak.cli("run", daemon(gpuleak), "log")
    (path,) = gpuleak.folder.glob("gpuleak-*.txt")
    assert run.stderr.endswith(f"had no standard error, so its report is in {path}\n")


def test_no_file_is_made_for_a_report_that_went_elsewhere_or_was_silenced(gpuleak):
    assert gpuleak.run(daemon(gpuleak), "log").report.live
    gpuleak.cli("run", "sh", "-c", f"{daemon(gpuleak)} stays 2>/dev/null")
    assert list(gpuleak.folder.glob("*.txt")) == []
