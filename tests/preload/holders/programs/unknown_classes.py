"""What PyOpenCL's classes own, other than buffers, and buffers in places that are easy to miss."""

import sys
import types

import numpy as np
import pyopencl as cl

ROUNDS = 16
context = cl.create_some_context(interactive=False)
queues, shared, views, records = [], [], [], []
grid = np.empty((4, 4), object)


def module_at(file, source):
    module = sys.modules[file.rsplit("/", 1)[1][: -len(".py")]] = types.ModuleType("module")
    module.__file__ = file
    exec(compile(source, file, "exec"), vars(module))
    return module


def make():
    cl.Buffer(context, 0, 64).release()
    return cl.Buffer(context, 0, 4096)


def in_svm():
    return cl.SVMAllocation(context, 4096, 0, cl.svm_mem_flags.READ_WRITE)


def run():
    for number in range(ROUNDS):
        grid[number // 4, number % 4] = make()  # @object_array
        records.append({key: make() for key in ("left", "middle", "right")})  # @parts
        queues.append(cl.CommandQueue(context))  # @queue
        shared.append(in_svm())  # @svm
        views.append(cl.csvm_empty(context, 4096, np.uint8)[8:])  # @view
        sys.modules["store"].shelf.items.append(make())  # @module


module_at("/app/store.py", "class Shelf: items = []\nshelf = Shelf")
library = module_at("/site-packages/library.py", "def call(items, function): function()")
library.call(sys.modules["store"].shelf.items, run)
