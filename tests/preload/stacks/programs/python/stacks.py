"""Leaks buffers in many ways, each with a size of its own. Prints, for each size, how many there
are, and the stack that Python itself gives."""

import asyncio
import ctypes
import json
import marshal
import sys
import threading

import cl

expected = {}


def note(size):
    frame, stack = sys._getframe(1), []
    while frame:
        code = frame.f_code
        stack.append([code.co_name, code.co_filename, frame.f_lineno])
        frame = frame.f_back
    expected.setdefault(size, {"count": 0, "stack": stack})["count"] += 1
    return size


def leak(size):
    cl.create_buffer(cl.context, 0, note(size), None, None)


def generate():
    yield leak(3)
    yield leak(4)


async def serve():
    await asyncio.sleep(0)
    leak(5)


class Model:
    """Run often enough, each of these calls is specialised, and takes another native path."""

    def __init__(self):
        leak(7)

    @property
    def weights(self):
        return leak(8)

    def __getitem__(self, index):
        leak(9)

    def __iter__(self):
        yield leak(10)


def größe_数据_𠮷():
    leak(11)


def compare(left, right):
    leak(12)  # @callback
    return 0


def trace(frame, event, argument):
    return trace


class Name(str):
    """A string that is not stored in one piece."""


leak(1)
leak(2)
list(generate())
asyncio.run(serve())
thread = threading.Thread(target=leak, args=(6,))
thread.start()
thread.join()
for _ in range(200):
    model = Model()
    _ = model.weights, model[0]
    for _ in model:
        pass
größe_数据_𠮷()
callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
ctypes.CDLL(None).qsort(ctypes.create_string_buffer(2), 2, 1, callback)  # @sort
sys.settrace(trace)
leak(13)
sys.settrace(None)
for size, file in enumerate(["é.py", "数据.py", Name("subclass.py")], 14):
    exec(compile(f"leak({size})", file, "exec"))
# One code object after another, at the same address.
for size in range(100, 200):
    exec(compile("\n" * size + "leak(size)", "generated.py", "exec"))
for size in range(200, 300):
    exec(compile("leak(size)", f"generated_{size}.py", "exec"))
for size in range(300, 400):
    stored = marshal.dumps(compile("\n" * size + "leak(size)", "stored.py", "exec"))
    exec(marshal.loads(stored))
print(json.dumps(expected))
