"""Runs the CUDA test programs' scenarios, and reads reports in terms of their marked lines."""

import re
from pathlib import Path

import pytest
from harness import source_path

MIB = 1 << 20
SKIPPED = 77


def marker_of(frames, source):
    """The `@marker` of the innermost marked line of `source` that a stack passes through."""
    lines = source_path(source).read_text().splitlines()
    for frame in frames:
        if Path(frame["file"]).name == Path(source).name and frame["line"]:
            found = re.search(r"@(\w+)", lines[frame["line"] - 1])
            if found:
                return found[1]
    return " < ".join(f"{frame['function']}:{frame['line']}" for frame in frames)


def leaks(report, source):
    """All that is live, but for the runtime's own: {marker: (api, kind, count, bytes)}."""
    found = {}
    for site in report.live:
        if site["owner"] != "runtime":
            marker = marker_of(site["frames"], source)
            assert marker not in found, f"two sites at @{marker}"
            found[marker] = (site["api"], site["kind"], site["live_count"], site["live_bytes"])
    return found


class Program:
    def __init__(self, cuda, name, *flags, link="driver", **variables):
        self.source = f"cuda/{name}.c"
        self.path = cuda.compile(self.source, *flags, link=link)
        self.gpuleak = cuda.gpuleak
        self.variables = variables

    def run(self, *arguments, **variables):
        run = self.gpuleak.run(self.path, *arguments, **self.variables, **variables)
        if run.status == SKIPPED:
            pytest.skip(run.stdout.strip())
        assert run.status == 0 and " gave " not in run.stdout, run.stdout + run.stderr
        return run

    def check_fixed(self, scenario):
        """The correct twin: no leak, no finding, and one line of report."""
        run = self.run(scenario, "fixed")
        assert leaks(run.report, self.source) == {}
        assert [finding for finding in run.report["findings"] if finding["type"] != "churn"] == []
        assert run.report["totals"]["live_bytes"] == 0
        assert run.report.findings("churn") or len(run.stderr.splitlines()) == 1, run.stderr
        return run.report

    def check(self, scenario, **expected):
        """Checks that exactly `expected` leaks, and nothing once it is fixed."""
        report = self.run(scenario).report
        self.check_fixed(scenario)
        assert leaks(report, self.source) == expected
        return report

    def marker(self, holder):
        """Where a site, a finding or a retain is."""
        return marker_of(holder["frames"], self.source)
