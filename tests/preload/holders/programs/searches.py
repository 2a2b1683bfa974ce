"""Usage: searches.py NAME. Programs that a search for holders could harm, or tell secrets of."""

import collections
import ctypes
import dataclasses
import gc
import json
import os
import pathlib
import signal
import sys
import threading
import types

import numpy
import pyopencl as cl

COUNT = 16
SECRET = os.environ["SECRET"]
snapshot = ctypes.CDLL(None).gpuleak_snapshot
kept = []


def start():
    global queue
    queue = cl.CommandQueue(cl.create_some_context(interactive=False))


def block():
    made = cl.Buffer(queue.context, 0, 4096)
    cl.enqueue_copy(queue, bytearray(4), made)
    return made


def fill(container, count=COUNT):
    for _ in range(count):
        container.append(block())


def lose(count=COUNT):
    for _ in range(count):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(block()))


def garbage_that_shares_a_list():
    gc.disable()
    index = [str(number) for number in range(1_000_000)]

    class Sample:
        def __init__(self):
            self.index, self.buffer, self.on_done = index, block(), self.done

        def done(self):
            pass

    for _ in range(2048):
        Sample()


def beside_a_data_set():
    rows = [[number] for number in range(2_000_000)]
    history = []
    fill(history, 4096)
    kept.append(rows)
    snapshot()
    os._exit(1)


def too_many_objects():
    gc.disable()
    chain = None
    for _ in range(4_500_000):
        chain = [chain]
    types.chain = chain


def beside_more_than_can_be_searched():
    too_many_objects()
    lose()
    os._exit(1)


def garbage_beside_more_than_can_be_searched():
    too_many_objects()
    for _ in range(COUNT):
        record = types.SimpleNamespace(data=block())
        record.owner = record
        del record
    os._exit(1)


def of_the_newest_alone():
    create = ctypes.CDLL("libOpenCL.so.1").clCreateBuffer
    create.restype = word = ctypes.c_void_p
    create.argtypes = [word] * 5
    for _ in range(100):
        newest = cl.Buffer.from_int_ptr(create(queue.context.int_ptr, 1, 4096, None, None))
        cl.enqueue_copy(queue, bytearray(4), newest)


def that_grew_after_the_search():
    history = []
    fill(history, 100)


def in_an_array_of_objects():
    kept.append(numpy.empty(COUNT, dtype=object)[::-1])
    for number in range(COUNT):
        kept[0][number] = block()


def under_audit():
    def remember(seen=[]):  # noqa: B006
        seen.append(block())

    heard = []
    for name in ["disable", "enable", "isenabled", "get_objects"]:
        setattr(gc, name, lambda name=name: heard.append(name))
    lose()
    sys.addaudithook(lambda event, _: event.startswith("ctypes") or heard.append(event))
    for _ in range(COUNT):
        remember()
    lose(64)
    snapshot()
    print(heard)


def with_a_patched_class():
    heard = []
    cl.MemoryObjectHolder.int_ptr = property(heard.append)
    fill(kept)
    snapshot()
    print(heard)


def between_collections():
    lose()
    gc.set_threshold(1_000_000)
    counts = [gc.get_count()[0] for _ in range(3)]
    snapshot()
    print(abs(gc.get_count()[0] - counts[-1]) < 10)


def while_a_tuple_is_filled():
    def items():
        for _ in range(COUNT):
            yield block()
        is_waiting.set()
        may_go_on.wait()

    is_waiting, may_go_on = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: print(len(tuple(items()))))
    thread.start()
    is_waiting.wait()
    snapshot()
    may_go_on.set()
    thread.join()


def private_mib():
    fields = pathlib.Path("/proc/self/smaps_rollup").read_text().split()
    return int(fields[fields.index("Private_Dirty:") + 1]) // 1024


def in_a_forked_worker():
    gc.disable()
    kept.append([[number] * 9 for number in range(600_000)])
    if os.fork():
        os.wait()
        return
    start()
    block()
    before = private_mib()
    lose()
    snapshot()
    print(private_mib() - before, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


def as_attribute():
    kept.append(types.SimpleNamespace(**{SECRET: []}))
    fill(getattr(kept[0], SECRET))


def as_interned_key():
    kept.append({sys.intern(json.loads(f'"{SECRET}"')): []})
    fill(kept[0][SECRET])


def as_global():
    fill(globals().setdefault(SECRET, []))


def as_module():
    sys.modules[SECRET] = types.ModuleType(SECRET)
    sys.modules[SECRET].store = []
    fill(sys.modules[SECRET].store)


def as_slot():
    kept.append(type("Record", (), {"__slots__": [SECRET]})())
    setattr(kept[0], SECRET, [])
    fill(getattr(kept[0], SECRET))


def as_field():
    kept.append(dataclasses.make_dataclass("Record", [SECRET])([]))
    collections.namedtuple("Row", [SECRET])
    fill(getattr(kept[0], SECRET))


def as_class():
    gc.disable()
    made = type(SECRET, (), {})
    for _ in range(COUNT):
        record = made()
        record.data, record.owner = block(), record
        del record


def as_function():
    for _ in range(COUNT):
        kept.append((lambda data: lambda: data)(block()))
        kept[-1].__name__ = SECRET


if sys.argv[1] != "in_a_forked_worker":
    start()
globals()[sys.argv[1]]()
