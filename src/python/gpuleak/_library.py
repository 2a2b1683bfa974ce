"""The functions of gpuleak.h, where the library is preloaded."""

from __future__ import annotations

import ctypes
import gc
from ctypes import c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "is_active": (c_int,),
    "snapshot": (None,),
    "phase": (None, c_char_p),
    "label": (c_int, c_void_p, c_char_p),
    "keep": (c_int, c_void_p),
    "mark": (c_uint64,),
    "live_count_since": (c_uint64, c_uint64),
    "explain_since": (c_uint64, c_uint64, c_char_p, c_size_t),
    "take_peak": (c_uint64,),
    "name_cell": (None, c_char_p, c_int, c_char_p),
}
_DIAGNOSIS_BYTES = 4096
_process = ctypes.CDLL(None)


def call(name: str, *arguments: object) -> int:
    """Calls gpuleak_NAME. Like the header's functions, it gives 0 without the library."""
    function = getattr(_process, f"gpuleak_{name}", None)
    if function is None:
        return 0
    function.restype, *function.argtypes = _SIGNATURES[name]
    texts = (
        it.encode(errors="backslashreplace") if isinstance(it, str) else it for it in arguments
    )
    return int(function(*texts) or 0)


def leaks_since(mark: int) -> tuple[int, str]:
    """How many objects have leaked since a mark, and what the report says of them."""
    if not call("live_count_since", mark):
        return 0, ""
    gc.collect()
    text = ctypes.create_string_buffer(_DIAGNOSIS_BYTES)
    count = call("explain_since", mark, text, len(text))
    unexplained = f"{count} GPU objects are still live, and the reporter did not answer."
    return count, text.value.decode(errors="backslashreplace").strip() or unexplained
