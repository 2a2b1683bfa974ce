"""engines.cpp, through the same virtual functions."""

import ctypes
import sys

DELETE, ENGINE, CONTEXT = 1, 2, 3
pointer = ctypes.c_void_p


def method(part, slot):
    functions = ctypes.cast(part, ctypes.POINTER(ctypes.POINTER(pointer)))[0]
    return ctypes.CFUNCTYPE(pointer, pointer)(functions[slot])


create = ctypes.CDLL(sys.argv[1]).createInferRuntime_INTERNAL
create.restype = pointer
runtime = create()
load, start, delete = (method(runtime, slot) for slot in (ENGINE, CONTEXT, DELETE))
detector = load(runtime)  # @detector
segmenter = load(runtime)  # @segmenter
for _ in range(5):
    start(detector)  # @forgotten
    delete(start(segmenter))  # @deleted
delete(segmenter)
