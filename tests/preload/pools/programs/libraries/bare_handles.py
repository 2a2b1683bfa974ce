"""Usage: bare_handles.py WAY lost|listed|wrapped. Allocates through a binding's plain functions,
whose results no object owns, and never frees. A wrapper would, if it were let go of."""

import sys

from steps import MIB, read, start_driver


def with_driver():
    from cuda.bindings import driver

    return lambda: driver.cuMemAlloc(MIB)[1], driver.cuMemFree


def with_runtime():
    from cuda.bindings import runtime

    return lambda: runtime.cudaMalloc(MIB)[1], runtime.cudaFree


def with_cupy():
    from cupy.cuda import runtime

    return lambda: runtime.malloc(MIB), runtime.free


class Owner:
    def __init__(self, address):
        self.address, self.free = address, free

    def __del__(self):
        self.free(self.address)


start_driver()
way, fate = sys.argv[1:]
make, free = globals()[f"with_{way}"]()
kept = []
for _ in range(64):
    block = make()
    read(int(block))
    if fate != "lost":
        kept.append(Owner(block) if fate == "wrapped" else block)
