"""Usage: idle_buffers.py keep|drop. Loads a model, and three tables that lie idle for a long time
before they are used. After that, each step makes a result, which it keeps or drops."""

import sys

import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
touch = cl.Program(context, "kernel void touch(global int *v) { v[0]++; }").build().touch


def use(buffers):
    for buffer in buffers:
        touch(queue, (1,), None, buffer)
    queue.finish()


def main():
    weights, tables, results = [], [], []
    for _ in range(12):
        weights.append(cl.Buffer(context, 1, 64))
        use(weights)
    for _ in range(3):
        tables.append(cl.Buffer(context, 1, 64))  # @tables
        use(weights)
    for _ in range(500):
        use(weights)
    use(tables)
    for _ in range(20):
        results.append(cl.Buffer(context, 1, 1 << 20))  # @results
        use(results[-1:])
        if sys.argv[1] == "drop":
            results.clear()


main()
