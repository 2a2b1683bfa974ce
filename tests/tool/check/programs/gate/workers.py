"""Usage: workers.py METHOD LEAKER. Three processes use OpenCL; number LEAKER loses a buffer."""

import ctypes
import multiprocessing
import sys

import pyopencl as cl


def work(leaks):
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4096)  # @buffer
    if leaks:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(buffer))


if __name__ == "__main__":
    method = multiprocessing.get_context(sys.argv[1])
    workers = [method.Process(target=work, args=(n == int(sys.argv[2]),)) for n in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode for worker in workers))
