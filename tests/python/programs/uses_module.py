"""Calls each function of the module, and prints what it gives."""

import gpuleak
import numpy as np
import pyopencl as cl
import pyopencl.array as arrays

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
gpuleak.phase("loading")
table = arrays.zeros(queue, 1024, np.float32)  # @table
print(gpuleak.is_active(), gpuleak.label(table, "lookup"), gpuleak.label(1234, "nothing"))
gpuleak.snapshot()
results = []
with gpuleak.check():
    table += 1
    kept = arrays.zeros(queue, 1024, np.float32)
    print(gpuleak.keep(kept))
try:
    with gpuleak.check():
        results.append(table * 2)  # @leak
except gpuleak.LeakError as error:
    print(error)
queue.finish()  # PoCL crashes if the process exits while it compiles a kernel
