"""Turns the checkers' news into failures and a summary, in the process that reports."""

from __future__ import annotations

import copy
import os
import tempfile
from pathlib import Path
from typing import Any, Generator

import pytest
from _pytest.junitxml import xml_key

from . import _command
from ._children import Child, RunFolder
from ._pytest_checker import Checker

_MOST_DOUBTS_SHOWN = 8


class Results:
    def __init__(self, config: pytest.Config, checker: Checker) -> None:
        self.config = config
        self.checker = checker
        self.warns_only = config.getoption("gpuleak_warn")
        self.folder = RunFolder.find()
        self.pids = {os.getpid()}  # of pytest's own processes
        self.has_made_objects = False
        self.is_complete = False
        self.news: dict[str, dict[str, Any]] = {
            topic: {} for topic in ("checked", "leaks", "doubts", "gaps", "reports")
        }
        self.nodeids: set[str] = set()
        self.passes: dict[str, list[Any]] = {}  # the reports of a test's call and teardown
        self.junit_cases: dict[str, object] = {}

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:  # noqa: ANN401
        self.nodeids.add(report.nodeid)
        if report.when == "call" and report.passed:
            self.passes[report.nodeid] = [report]
            if xml_key in self.config.stash:
                self.junit_cases[report.nodeid] = self.config.stash[xml_key].node_reporter(report)
        elif report.when == "teardown" and report.nodeid in self.passes:
            self.passes[report.nodeid].append(report)
        self.hear(vars(report).pop("gpuleak", {}))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        died = {"gaps": {"A worker died.": True}}
        self.hear(getattr(node, "workeroutput", {}).get("gpuleak", died))

    def hear(self, news: dict[str, Any]) -> None:
        self.pids.add(news.get("pid", 0))
        self.has_made_objects |= news.get("has_made_objects", False)
        for topic, known in self.news.items():
            known.update(news.get(topic, {}))
        for nodeid, text in news.get("leaks", {}).items():
            if not self.warns_only and nodeid in self.passes:
                self.fail_after_all(nodeid, text)

    def fail_after_all(self, nodeid: str, text: str) -> None:
        """Logs a failure for a test that has been logged as passed, and takes that back."""
        passed, *teardown = self.passes.pop(nodeid)
        terminal: Any = self.config.pluginmanager.get_plugin("terminalreporter")
        if terminal and passed in terminal.stats.get("passed", ()):
            terminal.stats["passed"].remove(passed)
            if not terminal.stats["passed"]:
                del terminal.stats["passed"]
        if nodeid in self.junit_cases:
            junit: Any = self.config.stash[xml_key]
            junit.node_reporters_ordered.remove(self.junit_cases[nodeid])
            junit.stats["passed"] -= 1
        failed = copy.copy(passed)
        failed.outcome, failed.longrepr = "failed", text
        for report in [failed, *teardown]:
            self.config.hook.pytest_runtest_logreport(report=report)

    def hear_of_child(self, child: Child) -> None:
        self.has_made_objects |= child.has_made_objects
        if child.is_running:
            self.hear({"gaps": {f"Process {child.pid} is still running.": False}})
        if child.has_passed or 0 < child.leaked_bytes < self.checker.settings.least_bytes:
            return
        nodeid = child.test.rpartition(" (")[0]
        if not child.opening:
            self.hear({"gaps": {f"In process {child.pid}, {child.reason}": True}})
        elif nodeid in self.news["checked"]:
            text = f"{child.opening}That was in process {child.pid}, which the test started."
            self.hear({"leaks": {nodeid: text}})
        elif nodeid not in self.nodeids:
            self.news["leaks"][f"process {child.pid}"] = child.opening.strip()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self) -> Generator[None, Any, None]:
        self.is_complete = not (yield).excinfo and not self.config.getoption("collectonly")
        if not self.is_complete:
            return
        self.hear(self.checker.last_news())
        if not self.folder:
            self.hear({"gaps": {"Child processes are judged only under `gpuleak run`.": False}})
            return
        for child in self.folder.children(but=self.pids):
            self.hear_of_child(child)
        refusal = None if self.has_made_objects else self.folder.refusal()
        if refusal:
            self.hear({"gaps": {f"Nothing could be checked, because {refusal}.": True}})

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        fails = self.news["leaks"] or any(self.news["gaps"].values())
        if fails and session.exitstatus == 0 and not self.warns_only:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        with tempfile.TemporaryDirectory() as folder:
            for pid, text in self.news["reports"].items():
                Path(folder, f"{pid}.json").write_text(text)
            for name, path in wanted_reports(self.config).items():
                if self.news["reports"]:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    _command.output("report", "--format", name, "--output", str(path), folder)
                else:
                    path.unlink(missing_ok=True)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:  # noqa: ANN401
        def say(text: str, *, fails: bool = False) -> None:
            is_red = fails and not self.warns_only
            terminalreporter.line(f"gpuleak: {text}", red=is_red, yellow=not is_red)

        count, doubts = len(self.news["checked"]), [*self.news["doubts"].items()]
        if self.is_complete and self.has_made_objects:
            terminalreporter.line(f"gpuleak: checked {count} test{'s' * (count != 1)}.")
        elif self.is_complete and not any(self.news["gaps"].values()):
            terminalreporter.line("gpuleak: nothing was checked: the tests made no GPU object.")
        for name, text in self.news["leaks"].items():
            if self.warns_only or name not in self.news["checked"]:
                say(f"{name}: {text}", fails=True)
        for nodeid, doubt in doubts[:_MOST_DOUBTS_SHOWN]:
            say(f"undecided: {nodeid} {doubt}.")
        if len(doubts) > _MOST_DOUBTS_SHOWN:
            say(f"undecided: {len(doubts) - _MOST_DOUBTS_SHOWN} more.")
        for gap, fails in sorted(self.news["gaps"].items()):
            outcome = "fails, since it is" if fails and not self.warns_only else "is"
            say(f"the check {outcome} incomplete: {gap}", fails=fails)
        for path in wanted_reports(self.config).values() if self.news["reports"] else ():
            terminalreporter.line(f"gpuleak: wrote {path}")


def wanted_reports(config: pytest.Config) -> dict[str, Path]:
    """By format."""
    paths = {name: config.getoption(f"gpuleak_{name}") for name in ("html", "json")}
    return {name: config.invocation_params.dir / path for name, path in paths.items() if path}
