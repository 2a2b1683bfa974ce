"""Makes a buffer at the bottom of a deep copy, beneath more frames of Python's than are kept."""

import copy
import functools

import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])


class Weights:
    def __reduce__(self):
        return functools.partial(cl.Buffer, context, 0, 4096), ()


nest = Weights()
for _ in range(80):
    nest = [nest]
first = copy.deepcopy(nest)  # @first
second = copy.deepcopy(nest)  # @second
