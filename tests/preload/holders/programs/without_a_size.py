"""Usage: without_a_size.py WHAT. PyOpenCL's objects without a size are kept, one for each round."""

import collections
import sys

import pyopencl as cl
import pyopencl.array

SOURCE = "kernel void tick(global int *a) { *a += 1; }"
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build()
tick = program.tick
counter = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)


class Profiler:
    def __init__(self):
        self.launches, self.copies, self.kernels, self.programs = [], {}, [], []
        self.recent = collections.deque(maxlen=1000)
        self.last = collections.deque(maxlen=120)


what, profiler = sys.argv[1], Profiler()
array_count = 40 if what.endswith(("in arrays", "to arrays")) else 2 if "from arrays" in what else 0
result = cl.array.Array(queue, 4, "f")
forward, backward, update = [], [], []
arrays = [cl.array.Array(queue, 4, "f") for _ in range(array_count)]
for number in range(200):
    launch = tick(queue, (1,), None, counter)
    copy = cl.enqueue_copy(queue, bytearray(4), counter)
    if what == "launches":
        profiler.launches.append(launch)
    elif what == "by stage":
        (backward if number % 4 == 3 else forward).append(launch)
    elif what == "recent":
        profiler.recent.append(launch)
    elif what == "last":
        profiler.last.append(launch)
    elif what == "copies":
        profiler.copies[number] = copy
    elif what == "added to arrays":
        arrays[number % array_count].add_event(launch)
    elif what == "appended to an array":  # which then never drops one
        result.events.append(launch)
    elif arrays:  # each keeps its own last few events
        filled = arrays[number % array_count].fill(1)  # @fill
        if what == "from arrays":
            profiler.launches.append(filled.events[-1])
        elif what == "from arrays by stage":
            (forward, backward, update)[number % 3].append(filled.events[-1])
    elif what == "kernels":
        profiler.kernels.append(cl.Kernel(program, "tick"))
    elif what == "programs":
        profiler.programs.append(cl.Program(context, SOURCE))
        profiler.programs[-1].get_info(cl.program_info.SOURCE)
# These would be named as the holders of the newest events.
launch = copy = None
if "from arrays" in what:
    filled = arrays = None
