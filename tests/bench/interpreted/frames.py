"""Prints the nanoseconds that twenty Python frames add to a call: the best of many rounds."""

import ctypes
import marshal
import sys

pair_ns = ctypes.CDLL(sys.argv[1]).pair_ns
pair_ns.restype = ctypes.c_double

# Nineteen functions under this module, of thirty lines each, in files with long paths.
scope = {"step_0": lambda: pair_ns(False)}
for n in range(1, 19):
    source = (
        f"def step_{n}():\n" + "    size = len(str(1)) + 1\n" * 28 + f"    return step_{n - 1}()"
    )
    path = f"/opt/environments/training/lib/python3/site-packages/package/module_{n}.py"
    exec(marshal.loads(marshal.dumps(compile(source, path, "exec"))), scope)  # as from a .pyc file

under_frames, alone = [], []
for _ in range(100):
    under_frames.append(scope["step_18"]())
    alone.append(pair_ns(True))
print(min(under_frames) - min(alone))
