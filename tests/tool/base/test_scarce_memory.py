"""When the reporter runs out of memory it says so. No report is cut short, and none is lost."""

import random
import resource
import shutil

import pytest
from harness import TIMEOUT
from puppet import go_on, live_at, on_cuda, reach_pause, report_of_ledger, reporter_of, snapshot
from stored import FIXTURE, FORMATS

EXHAUSTED = "gpuleak: out of memory while making the report"


def is_whole_or_refused(run, whole):
    """Returns which, and fails on anything else."""
    if run.status == 0:
        assert run.stdout == whole
        return True
    assert run.status == 2
    assert EXHAUSTED in run.stderr or "Cannot allocate memory" in run.stderr, run.stderr
    return False


@pytest.fixture
def scarce(gpuleak):
    return gpuleak.compile("scarce_memory.c", "-shared", "-fPIC", name="libscarce.so")


@pytest.mark.parametrize("form", FORMATS)
def test_a_stored_report_is_shown_whole_or_not_at_all(gpuleak, scarce, form):
    command = ["report", "--format", form, FIXTURE]
    whole = gpuleak.cli(*command).stdout
    turns = [*range(1, 30), *random.Random(form).sample(range(30, 30000), 100)]
    outcomes = {
        is_whole_or_refused(gpuleak.cli(*command, LD_PRELOAD=scarce, SCARCE_TURN=turn), whole)
        for turn in turns
    }
    assert outcomes == {True, False}


def test_a_second_reporter_follows_one_that_ran_out(gpuleak):
    process = gpuleak.start(on_cuda(gpuleak), "leak=1000", "pause", "many=20000", "pause")
    snapshot(gpuleak, reach_pause(process))
    resource.prlimit(reporter_of(process.pid), resource.RLIMIT_AS, (0, 0))
    go_on(process)
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.wait(TIMEOUT) == 0
    run = gpuleak.finish(process)
    assert EXHAUSTED in run.stderr
    assert (run.report["reason"], live_at(run.report, "many")) == ("exit", (20000, 20000 * 256))


def test_without_memory_for_a_report_there_is_a_bare_list_and_the_ledger(gpuleak, scarce):
    library = shutil.copy(gpuleak.library, gpuleak.folder)
    reporter = gpuleak.folder / "gpuleak"
    reporter.write_text(f'#!/bin/sh\nLD_PRELOAD={scarce} exec {gpuleak.command} "$@"\n')
    reporter.chmod(0o755)
    variables = {"LD_PRELOAD": library, "SCARCE_BYTES": 1 << 20, "GPULEAK_LEDGER_DIR": "ledgers"}
    run = gpuleak.run(on_cuda(gpuleak), "leak=1000", "say=1", **variables)
    (ledger,) = (gpuleak.folder / "ledgers").glob("*.ledger")
    assert (run.status, run.stdout) == (0, "said 1\n")
    assert EXHAUSTED in run.stderr
    assert str(ledger) in run.stderr
    assert live_at(report_of_ledger(gpuleak, ledger), "leak") == (1, 1000)
