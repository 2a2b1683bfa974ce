"""Checks PyOpenCL code for leaks. One test fails, on purpose.

pytest --gpuleak test_filter.py
"""

from __future__ import annotations

import pyopencl as cl
import pytest


class Filter:
    """The code under test. It makes a table once, and a result on each call."""

    def __init__(self) -> None:
        self.context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        self.table = cl.Buffer(self.context, cl.mem_flags.READ_ONLY, 1024)
        self.history: list[cl.Buffer] = []

    def apply(self, debug: bool = False) -> None:
        result = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, 4096)
        if debug:
            self.history.append(result)  # The leak: nothing empties this list.


@pytest.fixture(scope="session")
def blur() -> Filter:
    return Filter()


def test_apply(blur: Filter) -> None:
    blur.apply()


def test_apply_with_debug(blur: Filter) -> None:
    blur.apply(debug=True)
