"""Usage: idle_buffers.py keep|drop. Loads a model, and a dozen tables that lie idle for a long time
before they are used. After that, each step makes a result, which it keeps or drops. Then comes much
other work."""

import sys

import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
touch = cl.Program(context, "kernel void touch(global int *v) { v[0]++; }").build().touch


def use(buffers):
    for buffer in buffers:
        touch(queue, (1,), None, buffer)
    queue.finish()


def make_table():
    return cl.Buffer(context, 1, 64)  # @tables


def main():
    weights, tables, results = [], [], []
    for _ in range(12):
        weights.append(cl.Buffer(context, 1, 64))
        use(weights)
    for size in range(12):
        tables.append(eval(compile("make_table()", f"<cell {size}>", "eval")))
    for _ in range(1500):
        use(weights)
    use(tables)
    for _ in range(20):
        results.append(cl.Buffer(context, 1, 1 << 20))  # @results
        use(results[-1:])
        if sys.argv[1] == "drop":
            results.clear()
    for _ in range(2000):
        use(weights)


main()
