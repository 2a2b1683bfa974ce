"""Finds the tests that leak, in the process that runs them.

A test costs two marks. Its leftovers are looked at later: by then the tests after it have released
or replaced most of what was harmless, and cannot be upset if it is run again.
"""

from __future__ import annotations

import bisect
import contextlib
import json
import os
import sys
from dataclasses import dataclass, field
from typing import Any, Generator, Iterator

import pytest

from . import _library
from ._leftovers import Leftover, Outcome, Repeater, Stretch, accused, release_what_waits, size_of
from ._library import Live
from ._pytest_again import attributes_of, let_go, run_again

# So much is worth a look at the end of its module. Less waits for the end of the run.
_LARGE_BYTES = 1 << 20
# So many tests that do the same to one holder are a pattern.
_SEVERAL = 3


@dataclass
class Settings:
    least_bytes: int
    runs_again: bool
    wants_report: bool


@dataclass(eq=False)
class _Test:
    item: pytest.Item
    stretch: Stretch = field(default_factory=Stretch)
    # The classes and modules whose fixtures it was given, and may have put something into.
    lenders: set[object] = field(default_factory=set)
    wider_attributes: set[str] = field(default_factory=set)  # of its `self`
    has_passed: bool = False
    has_failed: bool = False
    is_settled: bool = False
    is_guilty: bool = False
    runs: list[Stretch] = field(default_factory=list)


def _holder_key(leftover: Leftover) -> tuple[object, ...]:
    """The same for the leftovers that one holder keeps, or without a holder, that one line made."""
    site, holder = leftover.site, leftover.holder
    if holder:
        return holder["path"], holder["local_of"]
    line: dict[str, Any] = next((it for it in site["frames"] if it["is_user"]), {})
    return line.get("file"), line.get("line"), site["kind"]


def _is_pytests(leftover: Leftover) -> bool:
    return leftover.holder.get("name") == "pytest_parameters"


def _describe_pile(leftovers: list[Leftover], count: int) -> str:
    site, holder = leftovers[0].site, leftovers[0].holder
    frame = {} if site["user_frame"] is None else site["frames"][site["user_frame"]]
    place = f" at {os.path.basename(frame['file'])}:{frame['line']}" if frame else ""
    size = size_of(each.live for each in leftovers)
    keeps = f"{holder['path']} keeps" if holder else "still live are"
    return (
        f"Leak: {keeps} {size:,} bytes that this test made{place}.\n"
        f"  It is one of {count} tests that each added to them.\n  {site['advice']}"
    ).rstrip()


class Checker:
    """Its news travel on the reports of teardowns, which xdist and --forked pass on."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.fixtures: dict[str, object] = {}  # the wider ones that are set up
        self.lender_of: dict[str, object] = {}
        self.start_afresh()

    def start_afresh(self) -> None:
        self.pid = os.getpid()
        self.tests: list[_Test] = []  # those that may have leftovers, in order
        self.current: _Test | None = None
        self.stretch: Stretch | None = None  # of the run that is in progress
        self.repeater = Repeater()
        self.cleared: dict[tuple[object, ...], int] = {}  # tests, by holder
        self.is_finished = False
        self.news: dict[str, Any] = {}

    def tell(self, topic: str, key: str, value: object) -> None:
        self.news.setdefault(topic, {})[key] = value

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        if self.pid != os.getpid():
            self.start_afresh()
        self.current = _Test(item)
        self.stretch = self.current.stretch
        self.is_finished = False
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, None, None]:  # noqa: ANN401
        if fixturedef.scope == "function" or not (self.current and self.stretch):
            yield
            return
        start = _library.call("mark")
        yield
        self.stretch.gaps.append(range(start, _library.call("mark")))
        self.current.wider_attributes.update(attributes_of(self.current.item))
        if fixturedef.cached_result and fixturedef.cached_result[0] is not None:
            self.fixtures[sys.intern(fixturedef.argname)] = fixturedef.cached_result[0]
            self.lender_of[fixturedef.argname] = request.node

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:  # noqa: ANN401
        if fixturedef.scope != "function":
            self.fixtures.pop(fixturedef.argname, None)
            self.lender_of.pop(fixturedef.argname, None)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if self.current:
            self.current.has_failed |= report.failed
            self.current.has_passed |= call.when == "call" and report.passed
        if call.when == "teardown":
            report.gpuleak = {**self.news, "pid": self.pid}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """A plugin that retries a test drops the reports of the first try."""
        if getattr(report, "gpuleak", {}).get("pid") == self.pid:
            self.news = {}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_teardown(self, item: Any) -> Generator[None, None, None]:  # noqa: ANN401
        """Steps in when the test's own fixtures are gone, and the wider ones are not."""
        state = item.session._setupstate

        def in_two_steps(nextitem: pytest.Item | None) -> None:
            del state.teardown_exact
            is_to_be_retried = item in state.stack and item.parent not in state.stack
            try:
                state.teardown_exact(item.parent)
                self.end_test()
                if not is_to_be_retried:
                    self.settle(item, nextitem)
            finally:
                state.teardown_exact(nextitem)

        state.teardown_exact = in_two_steps
        yield
        vars(state).pop("teardown_exact", None)

    def pytest_unconfigure(self) -> None:
        _library.call("private_waive")

    def last_news(self) -> dict[str, Any]:
        """For when all tests have run. Another plugin may have given the last one to a child."""
        if self.current and not self.is_finished:
            self.settle(self.current.item, None)
            self.current.item.session._setupstate.teardown_exact(None)
        elif not self.is_finished:
            _library.call("private_look_for_gaps")
            self.finish(self.look(_library.call("mark")))
        return {**self.news, "pid": self.pid}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: Any) -> Generator[None, Any, None]:  # noqa: ANN401
        has_ended = not (yield).excinfo
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["gpuleak"] = self.last_news() if has_ended else {}

    @pytest.hookimpl(hookwrapper=True, optionalhook=True)
    def pytest_timeout_set_timer(self, item: Any, settings: object) -> Generator[None, None, None]:  # noqa: ANN401
        item.gpuleak_timeout = settings
        yield

    @contextlib.contextmanager
    def timer_stopped(self, item: Any) -> Iterator[None]:  # noqa: ANN401
        """The test that happens to be the last does not pay for the others."""
        settings = getattr(item, "gpuleak_timeout", None)
        is_running = settings and not getattr(settings, "func_only", False)
        if is_running:
            item.config.hook.pytest_timeout_cancel_timer(item=item)
        try:
            yield
        finally:
            if is_running:
                item.config.hook.pytest_timeout_set_timer(item=item, settings=settings)

    def end_test(self) -> None:
        test, self.stretch = self.current, None
        if not test or not test.has_passed or test.has_failed:
            return
        if test.item.get_closest_marker("gpuleak_ignore"):
            return
        self.tell("checked", test.item.nodeid, True)
        names = getattr(test.item, "funcargs", None) or ()
        test.lenders = {self.lender_of[name] for name in names if name in self.lender_of}
        if test.stretch.close().end > test.stretch.start:
            self.tests.append(test)

    def leftovers(self) -> dict[_Test, list[Live]]:
        live = _library.live_since(self.tests[0].stretch.start) if self.tests else []
        serials = [each.serial for each in live]
        found = {}
        for test in self.tests:
            ends = (
                bisect.bisect_left(serials, it) for it in (test.stretch.start, test.stretch.end)
            )
            found[test] = test.stretch.part_of(live[slice(*ends)])
        return {test: own for test, own in found.items() if own}

    def due(self, item: pytest.Item, nextitem: pytest.Item | None) -> dict[_Test, list[Live]]:
        """The tests whose leftovers cannot wait, because of what is about to be torn down."""
        ending = {*item.listchain()[:-1]} - {*(nextitem.listchain() if nextitem else ())}
        if not ending:
            return {}
        left = self.leftovers()
        self.tests = [test for test in self.tests if test in left or test.is_guilty]
        ends_module = any(isinstance(node, pytest.File) for node in ending)
        return {
            test: own
            for test, own in left.items()
            if not test.is_settled
            and (
                not nextitem
                or (test.lenders & ending and size_of(own))
                or (ends_module and size_of(own) >= _LARGE_BYTES)
            )
        }

    def look(self, mark: int) -> _library.Report | None:
        """A holder's path starts at one of these two names, and not deep inside pytest."""
        fixtures = self.fixtures  # noqa: F841
        pytest_parameters = [  # noqa: F841
            value
            for test in self.tests
            for value in getattr(getattr(test.item, "callspec", None), "params", {}).values()
        ]
        try:
            report = _library.report(mark)
        except RuntimeError as error:
            self.tell("gaps", str(error), True)
            return None
        return report and report._replace(opening=report.opening.replace(" (a local of look)", ""))

    def settle(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        due = self.due(item, nextitem)
        if not due and nextitem:
            return
        with self.timer_stopped(item):
            for test in due:
                let_go(test.item, test.wider_attributes)
            if self.current and self.current.has_passed:
                let_go(item, self.current.wider_attributes)
            if self.due(item, nextitem):
                release_what_waits()
            due = self.due(item, nextitem)
            if not nextitem:
                _library.call("private_look_for_gaps")
            elif not due:
                return
            left = self.leftovers()
            report = self.look(min(min(left.values()))[0] if due else _library.call("mark"))
            self.try_suspects(item, due, left, report)
            if not nextitem:
                self.finish(report)

    def try_suspects(
        self,
        current: pytest.Item,
        due: dict[_Test, list[Live]],
        left: dict[_Test, list[Live]],
        report: _library.Report | None,
    ) -> None:
        held = accused(report, (each for own in left.values() for each in own))
        charges = {test: [held[it] for it in own if it in held] for test, own in left.items()}
        by_holder: dict[tuple[object, ...], dict[_Test, list[Leftover]]] = {}
        for test, leftovers in charges.items():
            for each in leftovers:
                by_holder.setdefault(_holder_key(each), {}).setdefault(test, []).append(each)
        for shares in by_holder.values():
            leftovers = [each for share in shares.values() for each in share]
            if any(each.site["conclusion"] == "leak" for each in leftovers):
                self.blame_together(shares)
        for test in reversed([*due]):
            test.is_settled = True
            if (
                charges[test]
                and not test.is_guilty
                and size_of(due[test]) >= self.settings.least_bytes
            ):
                keys = {_holder_key(each) for each in charges[test]}
                if self.try_suspect(test, current, due[test], held, keys) is Outcome.REMADE:
                    for key in {_holder_key(it) for it in charges[test] if it.has_step("item")}:
                        self.blame_together(by_holder[key])

    def blame_together(self, shares: dict[_Test, list[Leftover]]) -> None:
        """For a holder that grows from test to test, if not from one run of a test to the next."""
        leftovers = [each for share in shares.values() for each in share]
        size = size_of(each.live for each in leftovers)
        if len(shares) < _SEVERAL or size < max(self.settings.least_bytes, 1):
            return
        for test, share in shares.items():
            if not test.is_guilty and not _is_pytests(share[0]):
                self.blame(test, _describe_pile(share, len(shares)))

    def blame(self, test: _Test, text: str) -> None:
        test.is_guilty = test.is_settled = True
        self.tell("leaks", test.item.nodeid, text)

    def try_suspect(
        self,
        test: _Test,
        current: pytest.Item,
        own: list[Live],
        held: dict[Live, Leftover],
        keys: set[tuple[object, ...]],
    ) -> Outcome | None:
        item: Any = test.item
        # What is small, or in a parameter, is cleared with the others of its holder.
        tests_own = [each for each in own if each in held and not _is_pytests(held[each])]
        is_small = size_of(own) < _LARGE_BYTES or not tests_own
        if is_small and all(self.cleared.get(key, 0) >= _SEVERAL for key in keys):
            return None
        left = f"left {size_of(own):,} bytes" if size_of(own) else "left handles"
        if not self.settings.runs_again or item.get_closest_marker("gpuleak_once"):
            self.tell("doubts", item.nodeid, f"{left}, and may not be run again")
            return None

        def run(stretch: Stretch) -> bool:
            self.stretch = stretch
            settings = getattr(item, "gpuleak_timeout", None)
            if settings:
                item.config.hook.pytest_timeout_set_timer(item=item, settings=settings)
            try:
                return run_again(item, current, test.wider_attributes)
            finally:
                self.stretch = None
                if settings:
                    item.config.hook.pytest_timeout_cancel_timer(item=item)

        item.session._setupstate.teardown_exact(item)
        trial = self.repeater.try_again(run, own, held, self.look)
        test.runs = trial.runs
        if trial.outcome is Outcome.GOES_ON:
            count = len(trial.runs)
            self.blame(test, f"{trial.opening}\nThat is what {count} more runs of the test left.")
        elif trial.outcome is Outcome.UNREPEATABLE:
            self.tell("doubts", item.nodeid, f"{left}, and failed when it was run again")
        else:
            for key in keys:
                self.cleared[key] = self.cleared.get(key, 0) + 1
        return trial.outcome

    def finish(self, report: _library.Report | None) -> None:
        """Tells what could not be seen, each with whether it fails the run, as it would a gate."""
        self.is_finished = True
        if not report:
            return
        data = report.data
        dropped = ["There was no room to record some objects."] * bool(data["totals"]["dropped"])
        for gap in data["blind_spots"] + dropped:
            self.tell("gaps", gap, True)
        for pool in data["pools"]:
            if not pool["seen"]:
                self.tell("gaps", f"{pool['name']}'s pool could not be seen into.", False)
        if data["totals"]["allocations"]:
            self.news["has_made_objects"] = True
        if self.settings.wants_report:
            self.tell("reports", str(self.pid), self.report_of_the_guilty())

    def report_of_the_guilty(self) -> str:
        """All else that is live has been cleared, and so counts as kept on purpose."""
        guilty = [test for test in self.tests if test.is_guilty]
        start = guilty[0].stretch.start if guilty else _library.call("mark")
        live = _library.live_since(start)
        leaks = {
            it for test in guilty for run in (test.stretch, *test.runs) for it in run.part_of(live)
        }
        for each in {*live} - leaks:
            _library.call("keep", int(each.handle, 16))
        report = self.look(start)
        return json.dumps(report and report.data)
