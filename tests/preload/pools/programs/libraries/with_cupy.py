"""CuPy's runtime is static, and works only over NVIDIA's driver. So its few calls that the pool
needs are replaced, in the table through which CuPy's other modules find them."""

import ctypes

from cupy_backends.cuda.api import runtime
from steps import KEPT, MIB, compare, driver, read, snapshot, start_driver

python, callbacks = ctypes.pythonapi, []


def replace(name, function, result, *parameters):
    callbacks.append(ctypes.PYFUNCTYPE(result, *parameters)(function))
    python.PyCapsule_SetPointer(ctypes.py_object(runtime.__pyx_capi__[name]), callbacks[-1])


def take(size):
    address = ctypes.c_uint64()
    start_driver()
    assert driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size)) == 0
    return address.value


def give_back(address):
    driver.cuMemFree_v2(ctypes.c_uint64(address))


start_driver()
replace("getDevice", lambda: 0, ctypes.c_int)
replace("getDeviceCount", lambda: 1, ctypes.c_int)
replace("malloc", take, ctypes.c_uint64, ctypes.c_size_t)
replace("free", give_back, ctypes.py_object, ctypes.c_uint64)

import cupy  # noqa: E402

pool = cupy.get_default_memory_pool()
pool.set_limit(size=256 * MIB)


def make(size):
    return cupy.empty(size, cupy.uint8)


compare(make, pool.used_bytes)
data, results = [], []
for _ in range(KEPT):
    data.append(make(MIB))  # @used
for _ in range(KEPT):
    results.append(make(MIB))  # @kept
    for each in data:
        read(each.data.ptr)
snapshot()
try:
    make(1000 * MIB)  # @huge
except MemoryError:
    snapshot()
del data, each, results
pool.free_all_blocks()
