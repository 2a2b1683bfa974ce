"""What each library's program does with its pool, on the stand-in driver or a real GPU."""

import ctypes
import random
import threading

MIB = 1 << 20
KEPT = 40
snapshot = ctypes.CDLL(None).gpuleak_snapshot
driver = ctypes.CDLL("libcuda.so.1")


def start_driver():
    context = ctypes.c_void_p()
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    return context


def read(address):
    """A copy from the device: work, and a use of the block."""
    driver.cuMemcpyDtoH_v2(ctypes.create_string_buffer(4), ctypes.c_uint64(address), 4)


def churn(make, seed):
    draw, live = random.Random(seed), []
    for _ in range(100):
        if live and draw.random() < 0.45:
            live.pop(draw.randrange(len(live)))
        else:
            live.append(make(int(2 ** draw.uniform(2, 18))))
    return live


def compare(make, in_use, threads=3):
    """Makes and drops blocks of random sizes, alone and then on several threads. After each it
    prints the library's own figure, and takes a snapshot."""
    live = [churn(make, 0)]
    print(in_use())
    snapshot()
    workers = [
        threading.Thread(target=lambda seed=seed: live.append(churn(make, seed)))
        for seed in range(1, 1 + threads)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    print(in_use())
    snapshot()
