"""Rank 0 sends device memory to rank 1, straight from the GPU."""

import cupy
from mpi4py import MPI

world = MPI.COMM_WORLD
values = cupy.full(1 << 20, world.rank + 1, dtype=cupy.int32)
cupy.cuda.get_current_stream().synchronize()
if world.rank == 0:
    world.Send(values, dest=1)
else:
    world.Recv(values, source=0)
    print(int(values.sum()))
