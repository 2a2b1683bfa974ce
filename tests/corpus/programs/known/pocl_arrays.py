import collections
import functools

import numpy as np
import pyopencl as cl
import pyopencl.array as arrays
import pyopencl.tools as tools
from pace import MIB, main, other_work, pace

queue = cl.CommandQueue(cl.create_some_context(interactive=False))


def capture(mib=1, **options):
    frame = arrays.zeros(queue, mib * MIB // 4, np.float32, **options)
    frame += 1
    queue.finish()
    pace()
    return frame


def leak_in_a_history():
    history = []
    for step in range(60):
        history.append({"step": step, "frame": capture()})  # @leak_in_a_history
    other_work()


def leak_of_a_few_large_models():
    models = []
    for _ in range(10):
        models.append(capture(8))  # @leak_of_a_few_large_models
        for _ in range(5):
            capture()
    other_work()


def leak_in_a_cached_method():
    class Frame:
        def __init__(self):
            self.pixels = capture()  # @leak_in_a_cached_method

        @functools.lru_cache(maxsize=None)  # noqa: B019
        def size(self):
            return self.pixels.nbytes

    for _ in range(40):
        Frame().size()
    other_work()


def leak_in_garbage():
    class Job:
        def __init__(self):
            self.scratch = cl.Buffer(queue.context, 0, MIB)  # @leak_in_garbage
            self.callback = self.finish

        def finish(self):
            pace()

    for _ in range(150):
        Job().callback()
    other_work()


def leak_in_a_warm_pool():
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
    [pool.allocate(MIB) for _ in range(50)]
    results = []
    for _ in range(50):
        results.append(capture(allocator=pool))  # @leak_in_a_warm_pool
    other_work()


def leak_of_umats():
    import cv2

    frame, shown = cv2.UMat(np.zeros((512, 512), np.uint8)), []
    for _ in range(40):
        shown.append(cv2.add(frame, frame))  # @leak_of_umats
        cv2.ocl.finish()
        pace()
    other_work()


def healthy_average():
    frames = [capture() for _ in range(40)]
    other_work()
    print((sum(frames[1:], frames[0]) / 40).get()[0])


def healthy_bounded_history():
    history = collections.deque(maxlen=20)
    for _ in range(100):
        history.append(capture())
    other_work()


def healthy_bounded_cache():
    cached = functools.lru_cache(maxsize=16)(lambda key: capture())
    for key in range(100):
        cached(key)
    other_work()


def healthy_results_read_at_the_end():
    results = [capture() for _ in range(40)]
    other_work()
    print(sum(result.get()[0] for result in results))


def healthy_pool():
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
    for step in range(60):
        capture(1 + step % 5, allocator=pool)
    other_work()


def healthy_umat_pipeline():
    import cv2

    frame = cv2.UMat(np.zeros((512, 512), np.uint8))
    for _ in range(40):
        frame = cv2.add(cv2.subtract(frame, frame), frame)
        pace()
    other_work()
    print(frame.get().sum())


main(globals())
