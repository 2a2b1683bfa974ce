"""Tells gpuleak what a Python program is doing, and checks it for leaks of GPU memory.

Start the program with `python -m gpuleak train.py`. Otherwise `check` raises NotActiveError, and
the other functions do nothing.
"""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

from . import _library
from ._handles import handle_of

__all__ = [
    "LeakError",
    "NotActiveError",
    "check",
    "is_active",
    "keep",
    "label",
    "phase",
    "snapshot",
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


def snapshot() -> None:
    """Writes a report, and returns when it is written."""
    _library.call("snapshot")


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
def check() -> Iterator[None]:
    """Raises LeakError if what the block makes on a GPU outlives it."""
    if not is_active():
        raise NotActiveError
    mark = _library.call("mark")
    yield
    count, diagnosis = _library.leaks_since(mark)
    if count:
        raise LeakError(diagnosis)


def load_ipython_extension(shell: Any) -> None:  # noqa: ANN401
    from . import notebook

    notebook.load(shell)
