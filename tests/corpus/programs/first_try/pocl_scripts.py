"""Imaging and numerical scripts on PyOpenCL."""

import collections
import functools
import heapq
import logging
import random
import sched
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
from pace import MIB, main, other_work, pace

KIB = 1024
SOURCE = """
kernel void blend(global float *to, global const float *from) {
    size_t i = get_global_id(0);
    to[i] = 0.5f * (to[i] + from[i]);
}
"""
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
commands = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build()
blend_kernel = cl.Kernel(program, "blend")
rng = random.Random(11)


def upload(size):
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    return cl.Buffer(context, flags, hostbuf=np.ones(size // 4, np.float32))


def blend(to, source):
    blend_kernel(commands, (1024,), None, to, source).wait()


def level(buffer):
    head = np.empty(256, np.float32)
    cl.enqueue_copy(commands, head, buffer)
    return float(head.mean())


def leak_method_cache_holds_documents():
    """A scanner whose page class caches a method, so the cache holds every page ever made."""

    class Page:
        def __init__(self, size):
            self.pixels = upload(size)  # @leak_method_cache_holds_documents

        def measure(self):
            return level(self.pixels)

        brightness = functools.lru_cache(maxsize=None)(measure)

    flat_field = upload(2 * MIB)
    for _ in range(25):
        for _ in range(rng.randint(1, 7)):
            page = Page(rng.choice((400, 600, 1200)) * KIB)
            blend(page.pixels, flat_field)
            assert page.brightness() > 0
            pace()


def leak_default_argument_gathers_layers():
    """A compositor whose list of temporaries is a default argument, shared by every call."""
    shared = []

    def render(canvas, count, temporaries=shared):
        for _ in range(count):
            temporaries.append(upload(160 * KIB))  # @leak_default_argument_gathers_layers
        for layer in temporaries[-count:]:
            blend(canvas, layer)
        return level(canvas)

    for _ in range(110):
        render(upload(MIB), rng.randint(1, 4))
        pace()


def leak_log_records_hold_buffers():
    """A monitor that logs clipped blocks as arguments, to a handler that keeps every record."""

    class Report(logging.Handler):
        def __init__(self):
            super().__init__()
            self.records = []

        def emit(self, record):
            self.records.append(record)

    report = Report()
    log = logging.getLogger("monitor")
    log.addHandler(report)
    average = upload(MIB)
    for number in range(320):
        block = upload(MIB)  # @leak_log_records_hold_buffers
        blend(average, block)
        if level(block) * rng.random() > 0.88:
            log.warning("block %d clipped: %s", number, block)
        pace()
    print(len(report.records), "warnings")


def leak_unpaired_stereo_frames():
    """A stereo matcher that pairs frames by time, and never drops one whose partner was lost."""
    waiting = {}
    for stamp in range(260):
        for camera in ("left", "right"):
            if camera == "right" and stamp > 70 and rng.random() < 0.3:
                continue
            frame = upload(600 * KIB)  # @leak_unpaired_stereo_frames
            if stamp in waiting:
                blend(frame, waiting.pop(stamp))
            else:
                waiting[stamp] = frame
        pace()
    waiting.clear()
    other_work()


def leak_frames_chained_to_previous():
    """Optical flow in which each frame points to the one before, which keeps the whole chain."""

    class Frame:
        def __init__(self, previous):
            self.pixels = upload(96 * KIB)  # @leak_frames_chained_to_previous
            self.previous = previous

    frame = Frame(None)
    for _ in range(450):
        frame = Frame(frame)
        flow = upload(192 * KIB)
        blend(flow, frame.pixels)
        blend(flow, frame.previous.pixels)
        pace()


def leak_closed_plots_stay_registered():
    """A dashboard whose plots unsubscribe with a new partial, which matches no listener."""
    listeners = []

    def redraw(canvas, samples):
        if canvas in shown:
            blend(canvas, samples)

    shown = collections.deque()
    for tick in range(300):
        if tick % 12 == 0:
            shown.append(upload(2 * MIB))  # @leak_closed_plots_stay_registered
            listeners.append(functools.partial(redraw, shown[-1]))
        if len(shown) > 3:
            closed = functools.partial(redraw, shown.popleft())
            listeners = [listener for listener in listeners if listener != closed]
        samples = upload(16 * KIB)
        for listener in listeners:
            listener(samples)
        pace()


def leak_retry_timers_never_run():
    """A worker that schedules a retry for each job, and neither cancels nor runs the timers."""
    timers = sched.scheduler()
    weights = [upload(4 * MIB) for _ in range(12)]

    def process(job):
        for layer in rng.sample(weights, 3):
            blend(job, layer)
        return level(job)

    for _ in range(180):
        job = upload(rng.randrange(32, 400) * KIB)  # @leak_retry_timers_never_run
        timers.enter(30, 0, process, (job,))
        process(job)
        pace()


def healthy_undo_history_with_branches():
    """An image editor with 40 steps of undo, in which an edit discards what could be redone."""
    image = upload(MIB)
    undo, redo = collections.deque(maxlen=40), []
    for _ in range(260):
        action = rng.random()
        if action < 0.25 and undo:
            redo.append(image)
            image = undo.pop()
        elif action < 0.35 and redo:
            undo.append(image)
            image = redo.pop()
        else:
            undo.append(image)
            redo.clear()
            image = upload(MIB)
            blend(image, undo[-1])
        pace()


def healthy_sharpest_frames_stacked():
    """Lucky imaging: keeps the 50 sharpest frames of a run, and stacks them at the end."""
    best = []
    for number in range(380):
        frame = upload(768 * KIB)
        entry = (level(frame) * rng.random(), number, frame)
        (heapq.heappush if len(best) < 50 else heapq.heappushpop)(best, entry)
        pace()
    stack = upload(768 * KIB)
    for _, _, frame in best:
        blend(stack, frame)
    print("level", level(stack))


def healthy_volume_loaded_by_threads():
    """Loads the slices of a scan on three threads, then makes a few projections through them."""

    def load(index):
        pace()
        pace()
        return upload(512 * KIB)

    with ThreadPoolExecutor(3) as pool:
        slices = list(pool.map(load, range(200)))
    for _ in range(3):
        projection = upload(512 * KIB)
        for plane in slices:
            blend(projection, plane)
        print("level", level(projection))
    other_work()


def healthy_memory_pool_under_bursts():
    """Requests in ever larger bursts, up to 32 at once, served from PyOpenCL's memory pool."""
    from pyopencl.tools import ImmediateAllocator, MemoryPool

    pool = MemoryPool(ImmediateAllocator(commands))
    source = upload(64 * KIB)
    for tick in range(120):
        count = rng.randint(1, min(32, 2 + tick // 2))
        burst = [pool.allocate(rng.choice((256, 512, 1024)) * KIB) for _ in range(count)]
        for buffer in burst:
            blend(buffer, source)
            buffer.release()
        pace()
    pool.free_held()


def healthy_mesh_refined_around_front():
    """A solver that refines patches behind a moving front, and coarsens them once it is far off."""
    coarse = upload(4 * MIB)
    patches = {}
    for step in range(150):
        front, width = step // 2, min(2 + step // 3, 36)
        wanted = range(front - width, front + 2)
        for cell in [cell for cell in patches if cell not in wanted]:
            blend(coarse, patches.pop(cell))
        for cell in wanted:
            if cell not in patches:
                patches[cell] = upload(MIB)
        for cell in wanted[::6]:
            blend(patches[cell], coarse)
        pace()


def healthy_spool_flushed_after_outage():
    """An uploader that holds frames, 120 at most, while its link is down, and then catches up."""
    spool = collections.deque(maxlen=120)
    for tick in range(430):
        frame = upload(400 * KIB)
        blend(frame, frame)
        spool.append(frame)
        if not (60 <= tick < 100 or 290 <= tick < 385):
            for _ in range(min(len(spool), 4)):
                level(spool.popleft())
        pace()


def healthy_all_pairs_registration():
    """Stitching of two panoramas: each new photo is matched with the earlier ones, then merged."""
    for count in (18, 44):
        photos = []
        for _ in range(count):
            photo, match = upload(1536 * KIB), upload(256 * KIB)
            for earlier in photos:
                blend(match, earlier)
            blend(photo, match)
            photos.append(photo)
            pace()
        panorama = upload(count * 512 * KIB)
        for photo in photos:
            blend(panorama, photo)
        print("level", level(panorama))


def healthy_reloads_overlap_requests():
    """A filter server that swaps in new tables while requests in flight finish on the old ones."""

    def load(version):
        return [upload((1024 + 64 * (version % 4)) * KIB) for _ in range(10)]

    tables = load(0)
    in_flight = []
    for tick in range(330):
        if tick % 45 == 44:
            tables = load(tick // 45 + 1)
        in_flight.append((tick + rng.randrange(1, 60), tables, upload(128 * KIB)))
        for due, used, request in in_flight:
            if due == tick:
                blend(request, rng.choice(used))
        in_flight = [entry for entry in in_flight if entry[0] > tick]
        pace()


main(globals())
