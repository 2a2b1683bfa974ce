"""Tells gpuleak what a Python program is doing, and checks it for leaks of GPU memory.

Start the program with `python -m gpuleak train.py`. Otherwise `check` raises NotActiveError, and
the other functions do nothing.
"""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Callable, ContextManager, Iterator, overload

from . import _library
from ._check import leak_of_block, leak_of_function
from ._handles import handle_of
from ._leftovers import Stretch

__all__ = [
    "LeakError",
    "NotActiveError",
    "check",
    "is_active",
    "keep",
    "label",
    "phase",
    "snapshot",
    "stats",
]


class LeakError(AssertionError):
    """A check found a leak. The message names its line and its holder."""


class NotActiveError(RuntimeError):
    """A check was asked for in a process that gpuleak does not watch."""

    def __init__(
        self,
        how: str = "Start it with `python -m gpuleak script.py`, or use `pytest --gpuleak`.",
    ) -> None:
        super().__init__(f"gpuleak is not watching this process, so nothing can be checked. {how}")


def is_active() -> bool:
    """Whether this process is watched."""
    return bool(_library.call("is_active"))


def snapshot(*, write: bool = True) -> dict[str, Any] | None:
    """Returns a report, as the JSON has it, and unless `write` is false also writes it where
    reports go. None if the process is not watched, or has not used a GPU."""
    report = _library.report(is_written=write)
    return report.data if report else None


def stats() -> dict[str, int]:
    """A few figures, cheap enough to log at every step. Empty if the process is not watched."""
    figures = _library.figures() if is_active() else {}
    return {f"gpuleak/{name}": value for name, value in figures.items()}


def phase(name: str) -> None:
    """Names the time from now until the next phase."""
    _library.call("phase", name)


def label(array: object, text: str) -> bool:
    """Names an array, or a handle given as an int, in reports. Returns whether it is tracked."""
    return is_active() and bool(_library.call("label", handle_of(array), text))


def keep(array: object) -> bool:
    """Says that an array or a handle is kept on purpose. Returns whether it is tracked."""
    return is_active() and bool(_library.call("keep", handle_of(array)))


@contextlib.contextmanager
def _checked_block(caller: str) -> Iterator[None]:
    if not is_active():
        raise NotActiveError
    stretch = Stretch()
    yield
    if leak := leak_of_block(stretch.close(), caller):
        raise LeakError(leak)


@overload
def check() -> ContextManager[None]: ...
@overload
def check(function: Callable[[], object]) -> None: ...
def check(function: Callable[[], object] | None = None) -> ContextManager[None] | None:
    """`with check():` raises LeakError if what the block makes on a GPU outlives it.

    `check(function)` calls it, and again for as long as it leaves more. It raises LeakError if that
    goes on, and so tells a leak from a first-use cache."""
    if function is None:
        return _checked_block(sys._getframe(1).f_globals.get("__name__", ""))
    if not is_active():
        raise NotActiveError
    if leak := leak_of_function(function):
        raise LeakError(leak)
    return None


def load_ipython_extension(shell: Any) -> None:  # noqa: ANN401
    from . import notebook

    notebook.load(shell)
