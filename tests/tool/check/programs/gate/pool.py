"""Usage: pool.py METHOD. Each worker of a pool keeps a context and a buffer for its tasks."""

import multiprocessing
import sys

import pyopencl as cl

state = {}


def prepare():
    state["context"] = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    state["queue"] = cl.CommandQueue(state["context"])
    state["table"] = cl.Buffer(state["context"], cl.mem_flags.READ_WRITE, 4096)


def work(task):
    return cl.Buffer(state["context"], cl.mem_flags.READ_WRITE, 1024).size + task


if __name__ == "__main__":
    pool = multiprocessing.get_context(sys.argv[1]).Pool(2, prepare)
    print(len(pool.map(work, range(20))))
    pool.close()
    pool.join()
