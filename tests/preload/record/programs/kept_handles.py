"""Usage: kept_handles.py WAY once|again. Keeps a handle without a size in each round, and uses it
then. Afterwards it may come back to them all."""

import sys

import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
buffer = cl.Buffer(context, 0, 4)
program = cl.Program(context, "kernel void touch(global int *v) { v[0]++; }").build()
touch = cl.Kernel(program, "touch")


def run(kernel=touch, on=queue, **options):
    return kernel(on, (1,), None, buffer, **options)


def finished_event():
    event = run()
    queue.finish()
    return event


def copy_in(own_context):
    own_queue = cl.CommandQueue(own_context)
    cl.enqueue_copy(own_queue, bytearray(4), cl.Buffer(own_context, 0, 4))


make, use = {
    "queue": (lambda: cl.CommandQueue(context), lambda it: run(on=it).wait()),
    "context": (lambda: cl.Context(context.devices), copy_in),
    "kernel": (lambda: cl.Kernel(program, "touch"), run),
    "event-waited-for": (finished_event, lambda it: it.wait()),
    "event-in-a-list": (finished_event, lambda it: run(wait_for=[it])),
    "event-timed": (finished_event, lambda it: it.profile.end),
}[sys.argv[1]]

kept = []
for _ in range(80):
    kept.append(make())
    use(kept[-1])
for handle in kept * 2 * (sys.argv[2] == "again"):
    use(handle)
    run()
queue.finish()
