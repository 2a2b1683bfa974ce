"""Checks PyOpenCL code for leaks. One test fails, on purpose.

LD_PRELOAD=libgpuleak.so python3 -m pytest test_filter.py
"""

from __future__ import annotations

from typing import Callable, ContextManager

import pyopencl as cl
import pytest

LeakCheck = Callable[[], ContextManager[None]]


class Filter:
    """The code under test. It makes a table on first use, and a result on each call."""

    def __init__(self) -> None:
        self.context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        self.table: cl.Buffer | None = None
        self.history: list[cl.Buffer] = []

    def apply(self, debug: bool = False) -> None:
        if self.table is None:
            self.table = cl.Buffer(self.context, cl.mem_flags.READ_ONLY, 1024)
        result = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, 4096)
        if debug:
            self.history.append(result)  # The leak: nothing empties this list.


@pytest.fixture
def warm_filter() -> Filter:
    """Warmed up, so that the table is not taken for a leak."""
    image_filter = Filter()
    image_filter.apply()
    return image_filter


def test_apply(warm_filter: Filter, no_gpu_leaks: LeakCheck) -> None:
    with no_gpu_leaks():
        warm_filter.apply()


def test_apply_with_debug(warm_filter: Filter, no_gpu_leaks: LeakCheck) -> None:
    with no_gpu_leaks():
        warm_filter.apply(debug=True)
