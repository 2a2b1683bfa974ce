"""A fixture that fails a test that leaks GPU objects. Copy it into your own conftest.py."""

import contextlib
import ctypes
import gc
from typing import Callable, ContextManager, Iterator

import pytest


@pytest.fixture
def no_gpu_leaks() -> Callable[[], ContextManager[None]]:
    """`with no_gpu_leaks():` fails if anything that the block made on a GPU outlives it."""
    library = ctypes.CDLL(None)
    if not hasattr(library, "gpuleak_mark"):
        pytest.skip("run with LD_PRELOAD=libgpuleak.so")
    library.gpuleak_mark.restype = ctypes.c_uint64
    library.gpuleak_check_since.restype = ctypes.c_uint64
    library.gpuleak_check_since.argtypes = [ctypes.c_uint64]

    @contextlib.contextmanager
    def check() -> Iterator[None]:
        mark = library.gpuleak_mark()
        yield
        gc.collect()
        if count := library.gpuleak_check_since(mark):
            pytest.fail(f"GPU objects leaked: {count}; see the captured stderr", pytrace=False)

    return check
