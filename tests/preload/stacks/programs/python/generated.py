"""Usage: generated.py REQUESTS. Compiles new code for each, and labels what it makes. The one
before the last loses its buffer. Prints the size of the ledger."""

import ctypes
import glob
import os
import sys

import cl

label = ctypes.CDLL(None).gpuleak_label
count = int(sys.argv[1])
for number in range(count):
    made = eval(compile("cl.buffer(64)", f"<request {number}>", "eval"))
    if number != count - 2:
        label(ctypes.c_void_p(made), b"for request %d" % number)
        cl.release(made)
print(os.path.getsize(*glob.glob("*.ledger")))
