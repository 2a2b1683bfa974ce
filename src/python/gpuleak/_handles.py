"""From a framework's object to the handle that the recorder knows it by."""

from __future__ import annotations

from typing import Any, Callable

_READERS: dict[str, Callable[[Any], int]] = {
    "untyped_storage": lambda tensor: tensor.untyped_storage().data_ptr(),  # PyTorch
    "unsafe_buffer_pointer": lambda array: array.unsafe_buffer_pointer(),  # JAX
    "base_data": lambda array: array.base_data.int_ptr,  # a PyOpenCL array
    "int_ptr": lambda handle: handle.int_ptr,  # any other object of PyOpenCL's
    "toDlpack": lambda array: array.data.mem.ptr,  # CuPy, also for a view
    "__cuda_array_interface__": lambda array: array.__cuda_array_interface__["data"][0],
}


def handle_of(thing: object) -> int:
    if isinstance(thing, int):
        return thing
    for sign, read in _READERS.items():
        if hasattr(thing, sign):
            return read(thing)
    raise TypeError(f"expected an array on a GPU or a handle as an int, not {type(thing).__name__}")
