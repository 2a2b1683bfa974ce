"""A correct program, whose pool caches forty sizes of buffer."""

import pyopencl as cl
import pyopencl.tools as tools

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
for step in range(40):
    block = pool.allocate(int(65536 * 1.15**step))
    cl.enqueue_copy(queue, bytearray(4), block)
    block.release()
