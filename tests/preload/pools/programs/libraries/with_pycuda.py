"""Usage: with_pycuda.py device|pinned"""

import contextlib
import sys

import numpy
import pycuda.autoinit  # noqa: F401
from pycuda import driver, tools
from steps import KEPT, MIB, compare, read, snapshot

is_pinned = sys.argv[1] == "pinned"
pool = tools.PageLockedMemoryPool() if is_pinned else tools.DeviceMemoryPool()


def make(size):
    return pool.allocate((size,), numpy.uint8) if is_pinned else pool.allocate(size)


freed_early = make(MIB)
(freed_early.base if is_pinned else freed_early).free()
# The object that was freed early goes only when another has its address.
successor = make(MIB)
del freed_early
with contextlib.suppress(RuntimeError):
    driver.PooledDeviceAllocation()
compare(make, lambda: pool.active_bytes, threads=0)

data, results = [], []
for _ in range(KEPT):
    data.append(make(MIB))  # @used
for _ in range(KEPT):
    results.append(make(MIB))  # @kept
    for each in data:
        read(each.ctypes.data if is_pinned else int(each))
snapshot()
try:
    tools.DeviceMemoryPool().allocate(4 << 40)  # @huge
except driver.MemoryError:
    snapshot()
