"""Rank 0 sends an array to rank 1: straight from the GPU, or `staged` through the host."""

import sys

import cupy
from mpi4py import MPI

world = MPI.COMM_WORLD
values = cupy.full(1 << 20, world.rank + 1, dtype=cupy.int32)
cupy.cuda.get_current_stream().synchronize()
message = values.get() if "staged" in sys.argv else values
if world.rank == 0:
    world.Send(message, dest=1)
else:
    world.Recv(message, source=0)
    print(int(message.sum()))
