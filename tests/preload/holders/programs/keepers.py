"""Usage: keepers.py NAME. Each function keeps 16 buffers in a way of its own."""

import collections
import concurrent.futures
import functools
import gc
import itertools
import logging.handlers
import os
import signal
import sys
import threading
import time

import pyopencl as cl

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
COUNT = 16
results = []


def block():
    made = cl.Buffer(queue.context, 0, 4096)
    cl.enqueue_copy(queue, bytearray(4), made)
    return made


def repeat(action):
    for _ in range(COUNT):
        action()


class Trainer:
    def __init__(self):
        self.history = []


class Slotted:
    __slots__ = ("pending",)


class Hostile:
    """Whatever a walk might be tempted to call."""

    def fail(self, *_):
        os._exit(70)

    __getattr__ = __repr__ = __str__ = __eq__ = __len__ = __iter__ = __sizeof__ = fail
    __class__ = property(fail)
    __hash__ = object.__hash__


def in_global():
    repeat(lambda: results.append(block()))


def after_a_temporary():
    def last_layer():
        for _ in range(2):
            made = None
            made = block()
        return made

    repeat(lambda: results.append(last_layer()))
    del results[:]


def in_attribute():
    trainer = Trainer()
    repeat(lambda: trainer.history.append({"step": 1, "output": block()}))


def in_log_records():
    assert concurrent.futures._base.LOGGER
    logging.getLogger("monitor").addHandler(logging.handlers.BufferingHandler(1000))
    repeat(lambda: logging.getLogger("monitor").warning("clipped: %s", block()))


def in_slot():
    worker = Slotted()
    worker.pending = collections.deque()
    repeat(lambda: worker.pending.append(block()))


def under_secret_keys():
    sessions = {}
    for number in range(COUNT):
        sessions["".join(["hunter", chr(ord("a") + number)])] = block()


def in_lru_cache():
    cached = functools.lru_cache(maxsize=None)(lambda _: block())
    for number in range(COUNT):
        cached(number)


def in_closures():
    def callback_for(data):
        def on_done():
            return data

        return on_done

    repeat(lambda: results.append(callback_for(block())))


def remember(seen=[]):  # noqa: B006
    seen.append(block())


def in_default_argument():
    repeat(remember)


def in_tracebacks():
    def attempt():
        features = block()
        raise ValueError(features.size)

    for _ in range(COUNT):
        try:
            attempt()
        except ValueError as error:
            results.append(error)


def in_garbage():
    gc.disable()
    for _ in range(COUNT):
        trainer = Trainer()
        trainer.weights, trainer.owner = block(), trainer
        del trainer


def in_another_thread():
    def work():
        backlog = []
        for _ in range(COUNT):
            backlog.append(block())
        os.kill(os.getpid(), signal.SIGUSR1)
        while not os.path.exists(os.environ["GPULEAK_JSON"]):
            time.sleep(0.01)

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def beside_hostile_objects():
    for _ in range(COUNT):
        hostile = Hostile()
        hostile.data = block()
        results.append({hostile: None})


def behind_an_unread_iterator():
    """A tee is a chain of cells, with 57 items in each."""
    shown, recorded = itertools.tee(block() for _ in range(130))
    collections.deque(shown, maxlen=0)
    return recorded


def in_three_lists():
    red, green, blue = [], [], []
    for number in range(4 * COUNT):
        (red, red, red, green, green, blue, blue, red, green, blue)[number % 10].append(block())


def as_cycles_in_a_list():
    """They are garbage by the time that the program ends."""
    gc.disable()
    trainers = []
    for _ in range(COUNT):
        trainers.append(Trainer())
        trainers[-1].itself, trainers[-1].weights = trainers[-1], block()


def collected_by_hand(until=12 * COUNT):
    gc.disable()
    for number in range(1, 12 * COUNT):
        trainer = Trainer()
        trainer.itself, trainer.weights = trainer, block()
        if number % (2 * COUNT) == 0 and number <= until:
            gc.collect()


def collected_only_at_first():
    collected_by_hand(until=2 * COUNT)


def in_a_class_of_a_call():
    """A class is always in a cycle. These blocks are in use until its function returns."""
    gc.disable()
    for name in "ABC":
        type(name, (), {})

    class Model:
        weights = tuple(block() for _ in range(COUNT))

    for weight in Model.weights * 4:
        cl.enqueue_copy(queue, bytearray(4), weight)


def in_a_local_with_a_cycle():
    """The trainer is garbage at exit, when a global is the only name for any of its blocks."""
    gc.disable()
    trainer = Trainer()
    trainer.on_step = lambda: trainer.history.append(block())
    repeat(trainer.on_step)
    results.append(trainer.history[-1])


class _PendingDeallocs:
    """Like Numba's, which has what the program has let go of."""

    __module__ = "numba.cuda.cudadrv.driver"

    def __init__(self, disable_count):
        self._cons, self._disable_count = collections.deque(), disable_count


def in_numbas_queue(count=10, disable_count=0):
    results.append(_PendingDeallocs(disable_count))
    for _ in range(count):
        results[0]._cons.append((print, block(), 4096))


def in_numbas_queue_for_good():
    in_numbas_queue(COUNT, disable_count=1)


def left_in_numbas_queue():
    in_numbas_queue(COUNT)


def until_killed():
    in_global()
    os.kill(os.getpid(), signal.SIGKILL)


def from_many_cells():
    for number in range(COUNT):
        exec(compile("results.append(block())", f"<cell {number}>", "exec"))


def in_a_forked_parent():
    in_global()
    if not os.fork():
        sys.exit(0)
    assert os.wait()[1] == 0


globals()[sys.argv[1]]()
