"""Prints, as JSON, what NVIDIA's driver and the live handles hold over rounds of a UMat's life."""

import ctypes
import json
import os
import time

import cv2

SIDE = 8192  # 256 MiB of floats
ROUNDS = 20


class Process(ctypes.Structure):
    _fields_ = (("pid", ctypes.c_uint), ("bytes", ctypes.c_uint64), ("ids", ctypes.c_uint * 2))


nvml, device = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
assert nvml.nvmlInit_v2() == 0
assert nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device)) == 0
live_bytes_since = ctypes.CDLL(None).gpuleak_live_bytes_since
live_bytes_since.restype, live_bytes_since.argtypes = ctypes.c_uint64, [ctypes.c_uint64]


def driver_mib():
    rows, count = (Process * 256)(), ctypes.c_uint(256)
    assert nvml.nvmlDeviceGetComputeRunningProcesses_v3(device, ctypes.byref(count), rows) == 0
    return sum(row.bytes for row in rows[: count.value] if row.pid == os.getpid()) >> 20


def live_mib():
    return live_bytes_since(0) >> 20


def drain():
    """Allocates until OpenCV has released what it put off. Returns the milliseconds that took."""
    start = time.monotonic()
    while live_mib() and time.monotonic() < start + 5:
        cv2.UMat(1, 1, cv2.CV_8UC1)
    return round(1000 * (time.monotonic() - start), 2)


def fill_and_drop(image=None):
    """Returns the live handles' and the driver's MiB while the image is in use."""
    if image is None:
        image = cv2.UMat(SIDE, SIDE, cv2.CV_32FC1)
    cv2.add(image, (1, 0, 0, 0), dst=image)
    figures = live_mib(), driver_mib() - baseline
    # Asking the driver takes time, so end with a kernel, as a loop without the question would.
    cv2.add(image, (1, 0, 0, 0), dst=image)
    del image
    cv2.ocl.finish()
    return figures


def rounds(one_round):
    figures = [one_round() for _ in range(ROUNDS)]
    drain()
    return figures


def after_a_pause():
    figures = fill_and_drop()
    time.sleep(0.1)
    return [*figures, live_mib(), driver_mib() - baseline]


assert cv2.ocl.useOpenCL()
baseline = 0
fill_and_drop()
drain()
baseline = driver_mib()
results = {
    "baseline": baseline,
    "at once": rounds(fill_and_drop),
    "after a pause": rounds(after_a_pause),
    "drained": rounds(lambda: [*fill_and_drop(), drain(), driver_mib() - baseline]),
}
kept = cv2.UMat(SIDE, SIDE, cv2.CV_32FC1)
results["reused"] = [fill_and_drop(kept) for _ in range(ROUNDS)]
print(json.dumps(results))
