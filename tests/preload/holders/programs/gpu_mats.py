"""Real GpuMats. Debian's OpenCV has the class but no CUDA, so this does its allocator's part."""

import ctypes
from ctypes import c_int, c_size_t, c_uint64, c_void_p

import cv2

SIDE = 512
driver, context = ctypes.CDLL("libcuda.so.1"), c_void_p()
assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert driver.cuCtxSetCurrent(context) == 0


class Fields(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("flags", "rows", "cols")),
        *((name, c_uint64) for name in ("step", "data", "refcount", "datastart", "dataend")),
    )


def make():
    matrix, address = cv2.cuda.GpuMat(), c_uint64()
    assert driver.cuMemAlloc_v2(ctypes.byref(address), c_size_t(SIDE * SIDE)) == 0
    driver.cuMemcpyDtoH_v2(ctypes.create_string_buffer(4), address, 4)
    fields = Fields.from_address(c_void_p.from_address(id(matrix) + object.__basicsize__).value)
    fields.rows = fields.cols = fields.step = SIDE
    fields.data = fields.datastart = address.value
    fields.dataend = address.value + SIDE * SIDE
    assert (matrix.cudaPtr(), matrix.size()) == (address.value, (SIDE, SIDE))
    return matrix


frames, regions = [], []
for _ in range(24):
    frames.append(make())  # @whole
    regions.append(cv2.cuda.GpuMat(make(), (10, 10, 20, 20)))  # @part
