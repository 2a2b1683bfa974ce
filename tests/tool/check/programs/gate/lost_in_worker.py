"""Usage: lost_in_worker.py WAY. A forked worker keeps its context and some buffers to its end."""

import ctypes
import multiprocessing
import sys

import numpy
import pyopencl as cl

weights, table = [], numpy.empty(1, dtype=object)


def work():
    global context
    context = cl.create_some_context(interactive=False)
    for number in range(3):
        made = cl.Buffer(context, 0, 1 << 20)
        if number == 1:
            table[0] = made
        elif number == 2 and sys.argv[1] == "lost":
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(made))
        else:
            weights.append(made)


worker = multiprocessing.get_context("fork").Process(target=work)
worker.start()
worker.join()
sys.exit(worker.exitcode)
