"""The library's functions, where it is preloaded."""

from __future__ import annotations

import ctypes
import functools
import json
import os
import tempfile
import threading
from ctypes import c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any, NamedTuple

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "is_active": (c_int,),
    "phase": (None, c_char_p),
    "label": (c_int, c_void_p, c_char_p),
    "keep": (c_int, c_void_p),
    "mark": (c_uint64,),
    "take_peak": (c_uint64,),
    "name_cell": (None, c_char_p, c_int, c_char_p),
    "private_list": (c_size_t, c_uint64, c_void_p, c_size_t),
    "private_figures": (None, c_void_p),
    "private_report": (c_int, c_int, c_uint64, c_char_p, c_size_t),
    "private_look_for_gaps": (None,),
    "private_waive": (None,),
}
_FIGURES = "live_bytes", "peak_bytes", "in_use_bytes", "block_count", "handle_count"
_OPENING_BYTES = 4096
_process = ctypes.CDLL(None)
_locks: dict[int, threading.Lock] = {}  # by process, since a fork may copy one that is held


class Live(NamedTuple):
    serial: int  # on the scale of marks
    handle: str  # as the JSON has it. The search for holders would take an int for one.
    size: int


class Report(NamedTuple):
    data: dict[str, Any]
    opening: str


@functools.lru_cache(maxsize=None)
def _function(name: str) -> Any:  # noqa: ANN401
    function = getattr(_process, f"gpuleak_{name}", None)
    if function is not None:
        function.restype, *function.argtypes = _SIGNATURES[name]
    return function


def call(name: str, *arguments: object) -> int:
    """Calls gpuleak_NAME. Like the header's functions, it gives 0 without the library."""
    function = _function(name)
    if function is None:
        return 0
    texts = (
        it.encode(errors="backslashreplace") if isinstance(it, str) else it for it in arguments
    )
    return int(function(*texts) or 0)


def figures() -> dict[str, int]:
    values = (c_uint64 * len(_FIGURES))()
    call("private_figures", values)
    return dict(zip(_FIGURES, values))


def live_since(mark: int) -> list[Live]:
    """What was made since a mark and is live, the oldest first, without pools' reserves."""
    room, width = 256, len(Live._fields)
    while True:
        words = (c_uint64 * (room * width))()
        count = call("private_list", mark, words, room)
        if count <= room:
            rows = (words[i * width : (i + 1) * width] for i in range(count))
            return sorted(Live(serial, hex(handle), size) for serial, handle, size in rows)
        room = 2 * count


def report(mark: int = 0, *, is_written: bool = False) -> Report | None:
    """The reporter's view of this process, or of what it has left since a mark. None before its
    first GPU call."""
    text = None if is_written else ctypes.create_string_buffer(_OPENING_BYTES)
    with _locks.setdefault(os.getpid(), threading.Lock()), tempfile.TemporaryFile() as file:
        if not call("private_report", file.fileno(), mark, text, _OPENING_BYTES):
            return None
        file.seek(0)
        content = file.read()
    if not content.endswith(b"}\n"):
        raise RuntimeError("gpuleak's reporter did not answer: try `gpuleak doctor`")
    opening = text.value.decode(errors="backslashreplace").strip() if text else ""
    return Report(json.loads(content), opening)
