"""Keeps one library's objects in app.results. The search knows few of their classes."""

import ctypes
import sys
import types

BYTES = 1 << 20
app = types.SimpleNamespace(results=[])


def with_ctypes():
    driver = ctypes.CDLL("libcuda.so.1")
    context = ctypes.c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0

    def make():
        address = ctypes.c_uint64()
        assert driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(BYTES)) == 0
        return address

    return make


def with_runtime_bindings():
    from cuda.bindings import runtime

    return lambda: runtime.cudaMalloc(BYTES)[1]


def with_driver_bindings():
    from cuda.bindings import driver

    driver.cuInit(0)
    driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
    return lambda: driver.cuMemAlloc(BYTES)[1]


def with_core():
    from cuda.core import Device

    device = Device()
    device.set_current()
    stream = device.create_stream()
    return lambda: device.allocate(BYTES, stream=stream)


def with_pycuda():
    import pycuda.autoinit
    import pycuda.driver

    return lambda: pycuda.driver.mem_alloc(BYTES)


def with_pycuda_pinned():
    import pycuda.autoinit
    import pycuda.driver

    return lambda: pycuda.driver.pagelocked_empty(BYTES, "uint8")[:10]


def with_rmm():
    import rmm

    return lambda: rmm.DeviceBuffer(size=BYTES)


make = globals()[f"with_{sys.argv[1]}"]()
for _ in range(64):
    app.results.append(make())
