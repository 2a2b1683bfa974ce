"""`pytest --gpuleak` fails the tests that leave GPU memory behind."""

from __future__ import annotations

import json
import os
import re
import sys
from pathlib import Path
from typing import Any, Generator, Iterable

import pytest
from _pytest.runner import runtestprotocol

from . import _command, _library, is_active

_RESTARTED = "_GPULEAK_PYTEST_RESTARTED"
_HOW = "Run `pytest --gpuleak` as a command, or start this program with `python -m gpuleak`."


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("gpuleak").addoption(
        "--gpuleak", action="store_true", help="fail the tests that leave GPU memory behind"
    )


def _restart_watched() -> None:
    """The library has to be there from the start. Only pytest itself is safe to start twice."""
    program = Path(sys.argv[0])
    is_pytest = program.name in ("pytest", "py.test") or program.parts[-2:] == (
        "pytest",
        "__main__.py",
    )
    if os.environ.get(_RESTARTED) == "1" or not is_pytest:
        return
    os.environ[_RESTARTED] = "1"
    # The failures are the report. A test's child must not get ours on its standard error.
    os.environ.setdefault("GPULEAK_OUTPUT", os.devnull)
    _command.become("run", "--", sys.executable, *_command.own_command_line())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """This comes before the output is captured, and before any of the project's code runs."""
    if early_config.known_args_namespace.gpuleak and not is_active():
        _restart_watched()
    os.environ.pop(_RESTARTED, None)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gpuleak_ignore: this test may leave GPU memory behind")
    config.addinivalue_line(
        "markers",
        "gpuleak_max_peak(size): fail if the test has more in use at once: 4096, '512MiB'",
    )
    if not config.getoption("gpuleak"):
        return
    if not is_active():
        raise pytest.UsageError(f"gpuleak is not watching this process. {_HOW}")
    config.pluginmanager.register(_Checker(), "gpuleak-checker")


def _bytes_of(size: object) -> int:
    found = re.fullmatch(r"(\d+\.?\d*) ?(?:([KMGT])(i?B)?|B?)", str(size), re.IGNORECASE)
    if not found:
        raise ValueError(f"gpuleak_max_peak({size!r}): expected a size, such as 4096 or '1.5GiB'")
    number, prefix, unit = found.groups("")
    base = 1000 if unit.upper() == "B" else 1024
    return int(float(number) * base ** " KMGT".index(prefix.upper() or " "))


def _gaps() -> dict[str, bool] | None:
    """What could not be seen in this process, each with whether it fails the run, as it would any
    other check. None if the process has used no GPU."""
    text = _command.snapshot_json()
    if text is None:
        return None
    report = json.loads(text)
    pools = [pool["name"] for pool in report["pools"] if not pool["seen"]]
    dropped = ["There was no room to record some objects."] * bool(report["totals"]["dropped"])
    return {
        **dict.fromkeys([*report["blind_spots"], *dropped], True),
        **{f"{name}'s pool could not be seen into.": False for name in pools},
    }


class _Checker:
    def __init__(self) -> None:
        self.mark = 0
        self.wider_set_ups: list[tuple[int, int]] = []  # in the middle of this test, by their marks
        self.fixtures: dict[str, object] = {}  # the wider ones that are set up
        self.item: pytest.Item | None = None
        self.wider_attributes: set[str] = set()  # of its `self`: not the test's own
        self.passed_phases: set[str] = set()
        self.diagnosis: str | None = None
        self.checked = 0
        self.gaps: list[dict[str, bool] | None] = []  # of each process

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, None, None]:  # noqa: ANN401
        start = _library.call("mark")
        is_first = (
            not _library.call("live_count_since", self.mark)
            if fixturedef.scope != "function"
            else False
        )
        yield
        if fixturedef.scope == "function":
            return
        if is_first:
            self.mark = _library.call("mark")
            self.wider_set_ups.clear()
        else:
            self.wider_set_ups = [it for it in self.wider_set_ups if it[0] < start]
            self.wider_set_ups.append((start, _library.call("mark")))
        self.wider_attributes.update(_attributes_of(self.item))
        if fixturedef.cached_result:
            self.fixtures[sys.intern(fixturedef.argname)] = fixturedef.cached_result[0]

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:  # noqa: ANN401
        self.fixtures.pop(fixturedef.argname, None)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        peak = _library.call("take_peak")
        report = (yield).get_result()
        marker = item.get_closest_marker("gpuleak_max_peak")
        if call.when == "call" and marker and report.passed and peak > _limit_of(marker):
            report.outcome = "failed"
            report.longrepr = (
                f"The peak of GPU memory in use was {peak:,} bytes, "
                f"over the limit of {_limit_of(marker):,}."
            )
        if report.passed:
            self.passed_phases.add(call.when)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        for marker in item.iter_markers("gpuleak_max_peak"):
            _limit_of(marker)

    def leak(self) -> str | None:
        fixtures = self.fixtures  # noqa: F841 (a holder's path starts at this name, and not inside pytest)
        count, diagnosis = _library.leaks_since(self.mark)
        for start, end in self.wider_set_ups if count else []:
            count -= _library.leaks_since(start)[0] - _library.leaks_since(end)[0]
        return diagnosis.replace(" (a local of leak)", "") if count > 0 else None

    def check(self, item: pytest.Item, attributes: dict[str, object]) -> None:
        if "call" not in self.passed_phases or item.get_closest_marker("gpuleak_ignore"):
            return
        self.checked += 1
        if _library.call("live_count_since", self.mark):
            _let_go(attributes, but=self.wider_attributes)
            _let_go(getattr(item, "funcargs", None) or {}, but=[*self.fixtures, "request"])
            self.diagnosis = self.leak()

    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        """The check comes when the test's own fixtures are gone, and the wider ones are not.
        The reports are held back until then."""

        def teardown() -> None:
            attributes = _attributes_of(item)
            type(item).teardown(item)
            self.check(item, attributes)

        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        self.mark = _library.call("mark")
        self.item, self.diagnosis = item, None
        self.wider_set_ups, self.wider_attributes, self.passed_phases = [], set(), set()
        item.teardown = teardown  # type: ignore[method-assign, unused-ignore]
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        if self.diagnosis and all(report.passed for report in reports):
            reports[1].outcome, reports[1].longrepr = "failed", self.diagnosis
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.gaps.append(_gaps())
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["gpuleak"] = self.checked, self.gaps[-1]
        elif session.exitstatus == 0 and any(any(gaps.values()) for gaps in self.gaps if gaps):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        missing = 0, {"A worker died.": True}
        checked, gaps = getattr(node, "workeroutput", {}).get("gpuleak", missing)
        self.checked += checked
        self.gaps.append(gaps)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:  # noqa: ANN401
        if all(gaps is None for gaps in self.gaps):
            terminalreporter.line("gpuleak: nothing was checked: the tests made no GPU object.")
            return
        terminalreporter.line(f"gpuleak: checked {self.checked} test{'s' * (self.checked != 1)}.")
        for gap, fails in sorted({each for gaps in self.gaps if gaps for each in gaps.items()}):
            outcome = "fails, since it is" if fails else "is"
            line = f"gpuleak: the check {outcome} incomplete: {gap}"
            terminalreporter.line(line, red=fails, yellow=not fails)


def _limit_of(marker: pytest.Mark) -> int:
    return _bytes_of(marker.args[0] if marker.args else marker.kwargs.get("size"))


def _attributes_of(item: pytest.Item | None) -> dict[str, object]:
    """Those of the `self` of a test that is a method."""
    instance = getattr(item, "instance", None)
    return {} if isinstance(instance, type) else getattr(instance, "__dict__", {})


def _let_go(values: dict[str, object], but: Iterable[str]) -> None:
    """pytest keeps a test's arguments and its `self` for longer than the test needs them."""
    for name in values.keys() - but:
        values[name] = None
