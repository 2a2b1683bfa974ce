"""`pytest --gpuleak` fails the tests that leak GPU memory. Here are its options and markers."""

from __future__ import annotations

import argparse
import os
import re
import sys
from pathlib import Path
from typing import Any, Generator

import pytest

from . import _command, _library, is_active

_RESTARTED = "_GPULEAK_PYTEST_RESTARTED"
_HOW = "Run `pytest --gpuleak` as a command, or start this program with `python -m gpuleak`."


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup(
        "gpuleak", "leaks of GPU memory (each option implies --gpuleak)"
    ).addoption
    add("--gpuleak", action="store_true", help="fail the tests that leak GPU memory")
    add("--gpuleak-warn", action="store_true", help="only list the leaks, and fail nothing")
    add("--gpuleak-min-leak", metavar="SIZE", help="pass over smaller leaks: 4096, 1MiB")
    add("--gpuleak-once", action="store_true", help="never run a test again to tell a cache")
    add("--gpuleak-html", metavar="FILE", help="write the leaks as one HTML page")
    add("--gpuleak-json", metavar="FILE", help="write the leaks as JSON, for `gpuleak report`")


def _is_wanted(options: argparse.Namespace) -> bool:
    return any(value for name, value in vars(options).items() if name.startswith("gpuleak"))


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
    if not is_active():
        os.environ.setdefault("GPULEAK_OUTPUT", os.devnull)
    _command.become("run", "--", sys.executable, *_command.own_command_line())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """This comes before the output is captured, and before any of the project's code runs."""
    is_under_run = is_active() and "GPULEAK_RUN_FOLDER" in os.environ
    if _is_wanted(early_config.known_args_namespace) and not is_under_run:
        _restart_watched()
    os.environ.pop(_RESTARTED, None)
    yield


def pytest_configure(config: pytest.Config) -> None:
    for marker in (
        "gpuleak_ignore: this test may leave GPU memory behind",
        "gpuleak_once: this test must not be run again",
        "gpuleak_max_peak(size): fail if the test has more in use at once: 4096, '512MiB'",
    ):
        config.addinivalue_line("markers", marker)
    if not _is_wanted(config.option):
        return
    if not is_active():
        raise pytest.UsageError(f"gpuleak is not watching this process. {_HOW}")
    if not hasattr(pytest, "Stash"):
        raise pytest.UsageError("--gpuleak needs pytest 7 or later")
    # Not at the top: every pytest in this environment loads this module.
    from ._pytest_checker import Checker, Settings
    from ._pytest_results import Results, wanted_reports

    try:
        least_bytes = _bytes_of(config.getoption("gpuleak_min_leak") or 0)
    except ValueError as error:
        raise pytest.UsageError(f"--gpuleak-min-leak: {error}") from None
    runs_again = not config.getoption("gpuleak_once")
    checker = Checker(Settings(least_bytes, runs_again, bool(wanted_reports(config))))
    config.pluginmanager.register(_Peaks(), "gpuleak-peaks")
    config.pluginmanager.register(checker, "gpuleak-checker")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Results(config, checker), "gpuleak-results")


def _bytes_of(size: object) -> int:
    found = re.fullmatch(r"(\d+\.?\d*) ?(?:([KMGT])(i?B)?|B?)", str(size), re.IGNORECASE)
    if not found:
        raise ValueError(f"expected a size, such as 4096 or '1.5GiB', and not {size!r}")
    number, prefix, unit = found.groups("")
    base = 1000 if unit.upper() == "B" else 1024
    return int(float(number) * base ** " KMGT".index(prefix.upper() or " "))


def _limit_of(marker: pytest.Mark) -> int:
    return _bytes_of(marker.args[0] if marker.args else marker.kwargs.get("size"))


class _Peaks:
    """The marker gpuleak_max_peak."""

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        for marker in item.iter_markers("gpuleak_max_peak"):
            _limit_of(marker)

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
