"""Usage: spread.py SHAPE keep|drop. Each of its stacks makes one buffer, and reads it once. With
`drop` none stays. It pauses, and is then killed, so only a pile can be a leak."""

import ctypes
import os
import signal
import sys

import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
shape, fate = sys.argv[1:]
results = []


def used(buffer):
    cl.enqueue_copy(queue, bytearray(4), buffer)
    return buffer


def lose_one():
    buffer = used(cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 20))
    if fate == "keep":
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(buffer))


def recursion(depth=20):
    if depth:
        lose_one()
        recursion(depth - 1)


def run_as_a_file(line, count):
    exec(compile(f"{line}\n" * count, os.path.abspath("steps.py"), "exec"))


def callers():
    run_as_a_file("lose_one()", 40)


def lines():
    made = "used(cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 20))"
    run_as_a_file(f"results.append({made})", 20)


globals()[shape]()
print("paused", flush=True)
sys.stdin.readline()
os.kill(os.getpid(), signal.SIGKILL)
