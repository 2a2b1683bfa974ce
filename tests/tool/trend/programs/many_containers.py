"""Usage: many_containers.py SEED SCOPE. One call fills up to three containers that leak, beside up
to three healthy ones, all in the SCOPE `global` or `local`, or in a run that is `killed`. Where
none leaks, the buffers are lost. It prints how many leaked, and the containers that have them."""

import ctypes
import os
import random
import signal
import sys

import pyopencl as cl

choose = random.Random(int(sys.argv[1]))
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)


class Server:
    def __init__(self):
        self.leaky_list, self.leaky_set, self.leaky_dict = [], set(), {}
        self.first_window, self.second_window, self.third_window = [], [], []

    def leak(self, name, buffer):
        if name == "leaky_list":
            self.leaky_list.append(buffer)
        elif name == "leaky_set":
            self.leaky_set.add(buffer)
        elif name == "leaky_dict":
            self.leaky_dict[len(self.leaky_dict)] = buffer
        else:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(buffer))


def serve():
    server, leaked = Server(), 0
    leaky = choose.sample(["leaky_list", "leaky_set", "leaky_dict"], choose.randrange(4))
    windows = choose.sample(["first_window", "second_window", "third_window"], choose.randrange(4))
    lengths = {name: choose.choice([5, 20, 40]) for name in windows}
    chance = choose.choice([0.15, 0.3, 0.5])
    for _ in range(choose.randrange(500, 900)):
        buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 256 << 10)
        cl.enqueue_copy(queue, bytearray(4), buffer)
        if choose.random() < chance:
            server.leak(choose.choice(leaky or [None]), buffer)
            leaked += 1
        elif windows:
            name = choose.choice(windows)
            setattr(server, name, [*getattr(server, name), buffer][-lengths[name] :])
        del buffer
    print(leaked, *leaky, flush=True)
    if sys.argv[2] == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    return server if sys.argv[2] == "global" else None


server = serve()
