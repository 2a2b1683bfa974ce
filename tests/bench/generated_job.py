"""A worker as in worker.h. `requests N` serves until there have been N, and answers with their
number. Each compiles new code, which makes a buffer, and labels that."""

import ctypes
import sys

import pyopencl

context = pyopencl.create_some_context(interactive=False)
label = getattr(ctypes.CDLL(None), "gpuleak_label", lambda *_: None)
served = 0

print("= 0", flush=True)
for line in sys.stdin:
    while served < int(line.split()[1]):
        served += 1
        buffer = eval(compile("pyopencl.Buffer(context, 1, 64)", f"<request {served}>", "eval"))
        label(ctypes.c_void_p(buffer.int_ptr), b"for request %d" % served)
        buffer.release()
    print("=", served, flush=True)
