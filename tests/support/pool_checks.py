"""What the reports of the programs in tests/preload/pools/programs/libraries must say."""

import re
import sys

from harness import Report, line_of, source_path

MIB = 1 << 20
KEPT = 40


def reports_of(gpuleak, run):
    """The snapshots in order, and then the exit report."""
    assert run.status == 0, run.stderr
    paths = sorted(gpuleak.folder.glob("[0-9]*.json"), key=lambda path: int(path.stem))
    reports = [Report.load(path) for path in paths]
    return [report for report in reports if report["reason"] != "allocation-failure"]


def check_figures(run, reports, library, on_host=False):
    """In use is the library's own figure. Returns the pool as it first was."""
    figures = list(map(int, run.stdout.split()))
    pools = [
        pool
        for report in reports[:2]
        for pool in report["pools"]
        if (pool["name"], pool["on_host"]) == (library, on_host)
    ]
    assert [pool["in_use"]["bytes"] for pool in pools] == figures and all(figures)
    assert reports[-1]["unseen"] == []
    return pools[0]


def check_leak(program, reports, holder="results[*]"):
    """Of two equal piles, only the one that is never read is a leak."""
    for report in reports[-1], reports[-3]:
        [leak] = [site for site in report["sites"] if site["leak"]]
        assert leak in report.sites_at(program, "kept") and leak["kind"] == "pool-block"
    assert (leak["live_count"], leak["live_bytes"]) == (KEPT, KEPT * MIB)
    assert not holder or leak["kept_by"][0]["path"].startswith(holder)


def check_failure(program, reports, library, size):
    report = reports[-2]
    [failure] = [each for each in report.findings("allocation-failure") if each["pool"] is not None]
    assert (report["pools"][failure["pool"]]["name"], failure["bytes"]) == (library, size)
    assert line_of(program, "huge") in [frame["line"] for frame in failure["frames"]]


BARE_ADVICE = {
    "lost": "Release each device block with {}.",
    "listed": "These are bare addresses: each also needs a call of {}.",
    "wrapped": "Take each one out when it is done with, or limit the container.",
}


def check_bare_advice(run, fate, call):
    """For bare_handles.py. A second release of what a wrapper frees would be a fault."""
    said = run.report["diagnosis"][0]
    assert said.startswith("Leak") and said.endswith(BARE_ADVICE[fate].format(call)), said


TIMERS = {"all": r"Leak: timers\[\*\] \(a local of serve\) keeps .*400 events", "last": "No leaks"}


def check_timers(gpuleak, kept, **variables):
    run = gpuleak.run(sys.executable, source_path("libraries/timers.py"), kept, **variables)
    assert re.match(TIMERS[kept], run.report["diagnosis"][0]), run.stderr
