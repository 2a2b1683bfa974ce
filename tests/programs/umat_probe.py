"""Prints, as JSON, the driver's figure and the live handles at each point of a UMat's life."""

import ctypes
import json
import time

import cv2

SIDE = 8192


class Memory(ctypes.Structure):
    _fields_ = [(name, ctypes.c_ulonglong) for name in ("total", "free", "used")]


nvml, device = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
assert nvml.nvmlInit_v2() == 0 and nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device)) == 0
live_bytes_since = ctypes.CDLL(None).gpuleak_live_bytes_since
live_bytes_since.restype, live_bytes_since.argtypes = ctypes.c_uint64, [ctypes.c_uint64]


def used():
    memory = Memory()
    assert nvml.nvmlDeviceGetMemoryInfo(device, ctypes.byref(memory)) == 0
    return memory.used


def fill(image):
    cv2.add(image, (1, 0, 0, 0), dst=image)


def note(variant, number, point):
    driver, ours = (used() - baseline) >> 20, live_bytes_since(0) >> 20
    print(json.dumps([variant, number, point, {"driver": driver, "live": ours}]))


assert cv2.ocl.useOpenCL()
fill(cv2.UMat(8, 8, cv2.CV_32FC1))
cv2.ocl.finish()
baseline = used()
for variant in ("drop-finish", "finish-drop", "drop-only", "drop-finish-flush", "no-waits"):
    for number in range(3):
        image = cv2.UMat(SIDE, SIDE, cv2.CV_32FC1)
        note(variant, number, "created")
        fill(image)
        if variant == "finish-drop":
            cv2.ocl.finish()
            time.sleep(0.05)
        if variant == "drop-only":
            note(variant, number, "filled")
        del image
        note(variant, number, "dropped")
        if variant not in ("drop-only", "no-waits"):
            cv2.ocl.finish()
            time.sleep(0.05)
        if variant == "drop-finish-flush":
            cv2.UMat(1, 1, cv2.CV_8UC1)
        note(variant, number, "ended")
    cv2.ocl.finish()
    time.sleep(0.1)
    cv2.UMat(1, 1, cv2.CV_8UC1)
    note(variant, 3, "flushed")
