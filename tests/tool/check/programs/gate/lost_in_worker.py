"""Usage: lost_in_worker.py WAY. A forked worker keeps its context and some buffers to its end.

With `lost`, no variable holds one of them. With `lost-slowly`, the last search is also held up, as
on a busy machine.
"""

import ctypes
import gc
import multiprocessing
import sys
import time

import numpy
import pyopencl as cl

PY_TP_TRAVERSE, PY_TPFLAGS_HAVE_GC = 71, 1 << 14

weights, table = [], numpy.empty(1, dtype=object)
delays = [0.3]


@ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)
def traverse(*_):
    time.sleep(delays.pop() if delays else 0)
    return 0


def slow_to_look_into():
    words = ctypes.c_uint64 * 4
    slots = words(PY_TP_TRAVERSE, ctypes.cast(traverse, ctypes.c_void_p).value)
    name = ctypes.cast(b"worker.Slow", ctypes.c_void_p).value
    spec = words(name, object.__basicsize__, PY_TPFLAGS_HAVE_GC, ctypes.addressof(slots))
    ctypes.pythonapi.PyType_FromSpec.restype = ctypes.py_object
    return ctypes.pythonapi.PyType_FromSpec(spec)()


def work():
    global context, obstacle
    context = cl.create_some_context(interactive=False)
    for number in range(3):
        made = cl.Buffer(context, 0, 1 << 20)
        if number == 1:
            table[0] = made
        elif number == 2 and sys.argv[1] != "kept":
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(made))
        else:
            weights.append(made)
    if sys.argv[1] == "lost-slowly":
        gc.disable()
        obstacle = slow_to_look_into()


worker = multiprocessing.get_context("fork").Process(target=work)
worker.start()
worker.join()
sys.exit(worker.exitcode)
