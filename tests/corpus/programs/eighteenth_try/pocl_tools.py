"""Services, solvers and image tools on PyOpenCL and on OpenCV's UMat."""

import collections
import functools
import gc
import heapq
import itertools
import queue
import random
import threading
import weakref

import pace

KIB = 1024
MEDIUM = 896 * KIB
RELAX = """
kernel void relax(global float *out, global const float *in, float weight) {
    size_t i = get_global_id(0);
    out[i] += weight * (in[i] - out[i]);
}
"""


class Device:
    """A context, a queue and one kernel."""

    def __init__(self):
        import numpy
        import pyopencl
        import pyopencl.array

        self.np, self.cl = numpy, pyopencl
        self.context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
        self.queue = pyopencl.CommandQueue(self.context)

    @functools.cached_property
    def kernel(self):
        return self.cl.Program(self.context, RELAX).build().relax

    def full(self, size, value, allocator=None):
        """An array of `size` bytes on the device."""
        host = self.np.full(size // 4, value, self.np.float32)
        return self.cl.array.to_device(self.queue, host, allocator=allocator)

    def relax(self, out, source, weight):
        count = min(out.size, source.size) // 64 * 64
        weight = self.np.float32(weight)
        done = self.kernel(self.queue, (count,), (64,), out.data, source.data, weight)
        done.wait()
        return done


def opencv():
    import cv2

    cv2.ocl.setUseOpenCL(True)
    if not cv2.ocl.useOpenCL():
        raise SystemExit("OpenCV has no OpenCL device")
    return cv2


def camera(seed, count, height, width):
    """Yields grey frames of a scene that drifts sideways."""
    import numpy

    scene = numpy.random.default_rng(seed).integers(0, 256, (height, width), numpy.uint8)
    for index in range(count):
        yield numpy.roll(scene, index, axis=1)


def leak_actuary_memoized_method():
    """Values one policy book a request. An unbounded cache on a method holds every book, and so
    its cash flows on the device."""
    device = Device()
    rates = device.full(384 * KIB, 0.03)

    class Book:
        def __init__(self, premium):
            self.flows = device.full(384 * KIB, premium)  # @leak_actuary_memoized_method

        @functools.cache  # noqa: B019
        def reserve(self, shock):
            device.relax(self.flows, rates, shock)
            return float(self.flows[:1].get()[0])

    for request in range(280):
        book = Book(100 + request)  # @leak_actuary_memoized_method
        book.reserve(0.01)
        book.reserve(0.05)
        pace.pace()


def leak_buoy_log_header_views():
    """Logs the 16 header values of each burst from a wave buoy. The slice is a view, which keeps
    the whole burst on the device."""
    device = Device()
    mean = device.full(MEDIUM, 0)
    headers = []
    for burst in range(170):
        samples = device.full(MEDIUM, burst % 9)  # @leak_buoy_log_header_views
        device.relax(mean, samples, 0.1)
        headers.append(samples[:16])
        pace.pace()
    print(sum(float(header.get()[0]) for header in headers))


def leak_pharmacy_forecast_finalizer_cycle():
    """Forecasts demand for one shop at a time. The finalizer meant to free a shop's arrays is a
    bound method, so it keeps the shop alive until exit."""
    device = Device()

    class Shop:
        def __init__(self, size):
            self.demand = device.full(size, 1)  # @leak_pharmacy_forecast_finalizer_cycle
            weakref.finalize(self, self.close)

        def close(self):
            self.demand.data.release()

    rng = random.Random(31)
    for _ in range(110):
        size = rng.randrange(4, 24) * 64 * KIB
        shop = Shop(size)  # @leak_pharmacy_forecast_finalizer_cycle
        for week in range(4):
            device.relax(shop.demand, device.full(size, week), 0.3)
        pace.pace()


def leak_aquifer_dependency_list():
    """Steps a groundwater model. Each read-back's event joins a list of dependencies, of which
    only the tail is used and nothing is removed."""
    device = Device()
    head, recharge = device.full(64 * KIB, 10), device.full(64 * KIB, 12)
    wells = device.np.empty(32, device.np.float32)
    copy = functools.partial(device.cl.enqueue_copy, device.queue, wells, head.data)
    pending = []
    for _ in range(760):
        device.relax(head, recharge, 0.01)
        pending.append(copy(wait_for=pending[-2:]))  # @leak_aquifer_dependency_list
        pace.pace()
    print(wells.mean())


def leak_telescope_reorder_gap():
    """Puts pooled telescope packets back in order. After one packet is lost the reorder heap waits
    for it for ever, and all later packets pile up."""
    import pyopencl.tools

    device = Device()
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(device.queue))
    sky = device.full(256 * KIB, 0)
    rng = random.Random(32)
    arrivals = sorted(range(720), key=lambda number: number + rng.uniform(0, 6))
    arrivals.remove(260)
    waiting, expected = [], 0
    for number in arrivals:
        packet = device.full(256 * KIB, number, pool)  # @leak_telescope_reorder_gap
        heapq.heappush(waiting, (number, packet))
        while waiting and waiting[0][0] == expected:
            device.relax(sky, heapq.heappop(waiting)[1], 0.01)
            expected += 1
        pace.pace()


def leak_bottling_line_saved_exceptions():
    """Inspects bottles and keeps the errors for the shift report. Each error's traceback holds
    the images of the failed inspection."""
    cv2 = opencv()
    rng = random.Random(33)

    def inspect(frame, fill):
        image = cv2.UMat(frame)  # @leak_bottling_line_saved_exceptions
        mask = cv2.threshold(image, 128, 255, 0)[1]  # @leak_bottling_line_saved_exceptions
        if fill < 0.2:
            raise ValueError(f"underfilled: {fill:.2f}")
        return mask.get().mean()

    errors = []
    for frame in camera(33, 300, 600, 800):
        try:
            inspect(frame, rng.random())  # @leak_bottling_line_saved_exceptions
        except ValueError as error:
            errors.append(error)
        pace.pace()
    print(len(errors), "rejects")


def leak_greenhouse_preview_slow_consumer():
    """Feeds a preview thread through a queue without a limit. The preview shows two frames for
    every three that are captured, so the backlog keeps growing."""
    cv2 = opencv()
    frames, refresh, stop = queue.Queue(), threading.Semaphore(0), threading.Event()

    def preview():
        while refresh.acquire() and not stop.is_set():
            frames.get().get()

    viewer = threading.Thread(target=preview)
    viewer.start()
    for index, frame in enumerate(camera(34, 450, 540, 960)):
        frames.put(cv2.UMat(frame))  # @leak_greenhouse_preview_slow_consumer
        if index % 3:
            refresh.release()
        pace.pace()
    stop.set()
    refresh.release()
    viewer.join()


def leak_toll_gantry_keyframe_chain():
    """Compares road frames with the latest keyframe. Each keyframe links to the one before it,
    so none is ever freed."""
    cv2 = opencv()
    Keyframe = collections.namedtuple("Keyframe", "image previous")
    key = None
    for index, frame in enumerate(camera(35, 330, 720, 1280)):
        image = cv2.UMat(frame)  # @leak_toll_gantry_keyframe_chain
        if index % 7 == 0:
            key = Keyframe(image, key)
        cv2.absdiff(image, key.image).get()
        pace.pace()


def healthy_polymer_solver_restarted_basis():
    """A restarted Krylov-style solver adds a basis vector at each step, and drops the basis at
    each restart. The restart length rises in steps to a limit of 90."""
    device = Device()
    solution = device.full(MEDIUM, 0)
    for length in (30, 50, 70, 90, 90, 90):
        basis = [device.full(MEDIUM, 1)]
        for step in range(length):
            basis.append(device.full(MEDIUM, step))
            device.relax(basis[-1], basis[-2], 0.5)
            pace.pace()
        device.relax(solution, basis[-1], 0.5)


def healthy_dictation_pool_size_classes():
    """Takes utterances of many lengths from a memory pool. The pool gains a block for each new
    size class, but there is a longest utterance and so a fixed number of classes."""
    import pyopencl.tools

    device = Device()
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(device.queue))
    profile = device.full(64 * KIB, 0)
    rng = random.Random(41)
    for _ in range(600):
        size = min(64 + int(rng.lognormvariate(6, 1)), 4096) * KIB
        device.relax(profile, device.full(size, 1, pool), 0.1)
        pace.pace()
    pool.free_held()


def healthy_warehouse_plans_periodic_collection():
    """Builds picking plans that refer to themselves, with automatic garbage collection off for
    steady latency. A collection every 90 orders frees them."""
    device = Device()
    distances = device.full(512 * KIB, 5)
    gc.disable()
    for order in range(1, 501):
        plan = {"costs": device.full(512 * KIB, order)}
        plan["legs"] = [{"plan": plan, "aisle": aisle} for aisle in range(3)]
        device.relax(plan["costs"], distances, 0.4)
        if order % 90 == 0:
            gc.collect()
        pace.pace()
    gc.enable()
    gc.collect()


def healthy_plasma_snapshots_reservoir():
    """Keeps a uniform sample of 64 snapshots of a plasma run. Replacements become rarer, so the
    snapshots live longer and longer, but their number is fixed."""
    device = Device()
    field = device.full(MEDIUM, 0)
    rng = random.Random(42)
    kept = []
    for step in range(560):
        source = device.full(MEDIUM, rng.random())
        device.relax(field, source, 0.1)
        if len(kept) < 64:
            kept.append(field.copy())
        elif (slot := rng.randrange(step + 1)) < 64:
            kept[slot] = field.copy()
        pace.pace()
    device.queue.finish()


def healthy_arcade_sessions_idle_expiry():
    """Keeps a state array for each player while the evening's traffic builds up. Idle sessions
    expire, and the server admits no more than 120."""
    device = Device()
    world = device.full(320 * KIB, 1)
    sessions = {}
    players = itertools.count()
    rng = random.Random(43)
    for now in range(900):
        if len(sessions) < 120 and rng.random() < min(0.15 + now / 700, 0.8):
            sessions[next(players)] = [now, device.full(320 * KIB, 0)]
        if sessions:
            session = sessions[rng.choice(list(sessions))]
            session[0] = now
            device.relax(session[1], world, 0.2)
        if now % 25 == 0:
            sessions = {key: state for key, state in sessions.items() if now - state[0] < 110}
        pace.pace()


def healthy_dashcam_preroll_ring():
    """Keeps the last 150 frames on the device, to save them when the car brakes hard. The ring
    has a fixed length."""
    cv2 = opencv()
    ring = collections.deque(maxlen=150)
    for index, frame in enumerate(camera(44, 400, 540, 960)):
        ring.append(cv2.flip(cv2.UMat(frame), 1))
        if index in (230, 370):
            print(sum(image.get().nbytes for image in ring), "bytes saved")
        pace.pace()
    cv2.ocl.finish()


def healthy_parking_cameras_lazy_backgrounds():
    """Keeps a reference image for each of 48 cameras, made when the camera first reports. Quiet
    cameras turn up late, but the set of cameras is fixed."""
    cv2 = opencv()
    rng = random.Random(45)
    weights = [1 / (rank + 1) for rank in range(48)]
    backgrounds = {}
    for frame in camera(45, 420, 720, 1280):
        (source,) = rng.choices(range(48), weights)
        image = cv2.UMat(frame)
        cv2.absdiff(image, backgrounds.setdefault(source, image)).get()
        pace.pace()


def healthy_herbarium_scan_undo_history():
    """Retouches three scanned sheets, with 40 levels of undo. Old levels are trimmed, a new edit
    clears the redo stack, and closing a sheet frees both."""
    cv2 = opencv()
    rng = random.Random(46)
    for sheet in range(3):
        image = cv2.UMat(next(camera(sheet, 1, 1000 + 200 * sheet, 1024)))
        undo, redo = [], []
        for _ in range(110):
            action = rng.random()
            if action < 0.15 and undo:
                redo.append(image)
                image = undo.pop()
            elif action < 0.25 and redo:
                undo.append(image)
                image = redo.pop()
            else:
                undo.append(image)
                del undo[:-40]
                redo.clear()
                image = cv2.bitwise_not(image)
            cv2.ocl.finish()
            pace.pace()
        image.get()


pace.main(globals())
