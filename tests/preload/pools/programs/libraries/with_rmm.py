"""Usage: with_rmm.py pool|arena|pinned [LIBRARY TO LOAD FIRST]"""

import ctypes
import sys

from steps import KEPT, MIB, compare, driver, read, snapshot, start_driver

kind = sys.argv[1]
start_driver()
for first in sys.argv[2:]:
    ctypes.CDLL(first, ctypes.RTLD_GLOBAL)

import rmm  # noqa: E402


# RMM's own runtime is static, and works only over NVIDIA's driver.
def take(size, stream):
    address = ctypes.c_uint64()
    call = driver.cuMemAllocHost_v2 if kind == "pinned" else driver.cuMemAlloc_v2
    start_driver()
    assert call(ctypes.byref(address), ctypes.c_size_t(size)) == 0
    return address.value


def give_back(address, size, stream):
    (driver.cuMemFreeHost if kind == "pinned" else driver.cuMemFree_v2)(ctypes.c_uint64(address))


def make(size):
    return rmm.DeviceBuffer(size=size, mr=counted)


upstream = rmm.mr.CallbackMemoryResource(take, give_back)
if kind == "arena":
    resource = rmm.mr.ArenaMemoryResource(upstream, 128 * MIB)
else:
    resource = rmm.mr.PoolMemoryResource(upstream, 4 * MIB, 256 * MIB)
other = take(MIB, None)
counted = rmm.mr.StatisticsResourceAdaptor(resource)
compare(make, lambda: counted.allocation_counts.current_bytes)

data, results = [], []
for _ in range(KEPT):
    data.append(make(MIB))  # @used
for _ in range(KEPT):
    results.append(make(MIB))  # @kept
    for each in data:
        read(each.ptr)
snapshot()
try:
    make(1000 * MIB)  # @huge
except (MemoryError, RuntimeError):  # Before it gives up, the arena needs its runtime.
    snapshot()
give_back(other, MIB, None)
del data, each, results
counted = resource = upstream = None
