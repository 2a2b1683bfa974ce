"""The code under test."""

import functools

import numpy as np
import pyopencl as cl
import pyopencl.array as arrays

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
history = []
_table = None


def image(**options):
    return arrays.zeros(queue, 1 << 18, np.float32, **options)  # @image


@functools.cache
def weights(size):
    return arrays.zeros(queue, size, np.float32)


def table():
    global _table
    if _table is None:
        _table = image()
    return _table


def remember():
    history.append(image())
