"""Tools and services on PyOpenCL and cv2.UMat, written without sight of the detector."""

import collections
import functools
import heapq
import random

import pace

KIB = 1024


def open_queue():
    import pyopencl as cl

    return cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))


def open_cv():
    import cv2

    cv2.setNumThreads(1)
    cv2.ocl.setUseOpenCL(True)
    assert cv2.ocl.useOpenCL()
    return cv2


def camera(count, height, width, seed):
    import numpy as np

    scene = np.random.default_rng(seed).integers(0, 256, (height, width), dtype=np.uint8)
    for number in range(count):
        yield np.roll(scene, number, axis=1)


def leak_orthophoto_method_cache():
    """Each job makes a corrector whose method is under an unbounded lru_cache. The cache holds
    self, so every corrector and its tile stay for good."""
    import numpy as np
    import pyopencl.array as cla

    queue = open_queue()

    class Corrector:
        def __init__(self, pixels):
            self.tile = cla.to_device(queue, pixels)  # @leak_orthophoto_method_cache

        @functools.lru_cache(maxsize=None)  # noqa: B019
        def gain(self, target):
            return target / float(self.tile[:256].get().mean())

        def corrected(self):
            return (self.tile * np.float32(self.gain(0.5))).get()

    rng = np.random.default_rng(1)
    for _ in range(170):
        Corrector(rng.random(384 * 384, dtype=np.float32)).corrected()
        pace.pace()


def leak_turnstile_tracks_lost_at_edge():
    """A people counter keeps a template for each track and drops it when the track crosses the
    line. Those who turn back are only marked inactive, and their templates stay."""
    cv2 = open_cv()
    rng = random.Random(2)
    templates, active = {}, {}
    for number, pixels in enumerate(camera(700, 240, 320, 2)):
        frame = cv2.UMat(pixels)
        if rng.random() < 0.3:
            box = cv2.UMat(frame, (0, rng.randrange(120, 240)), (0, rng.randrange(60, 160)))
            templates[number] = cv2.flip(box, 1)  # @leak_turnstile_tracks_lost_at_edge
            active[number] = number + rng.randrange(5, 25)
        for track, leaves in list(active.items()):
            if number == leaves:
                del active[track]
                templates[track].get()
                if rng.random() < 0.7:
                    del templates[track]
        cv2.threshold(frame, 128, 255, cv2.THRESH_BINARY)[1].get()
        pace.pace()


def leak_plume_probe_views_pin_fields():
    """A plume model logs four probe values every fifth step. Each entry is a slice, not a copy,
    and keeps the whole field of its step on the device."""
    import numpy as np
    import pyopencl.array as cla

    queue = open_queue()
    field = cla.to_device(queue, np.ones(200_000, np.float32))
    probes = []
    for step in range(500):
        field = field * np.float32(0.999)  # @leak_plume_probe_views_pin_fields
        if step % 5 == 0:
            probes.append(field[1024:1028])
        queue.finish()
        pace.pace()
    print(sum(probe.get().mean() for probe in probes))
    pace.other_work()


def leak_spectra_failed_futures_kept():
    """A batch tool saves the futures that failed for a closing summary. Their tracebacks hold the
    worker's frame, and with it the spectrum, which came from a memory pool."""
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np
    import pyopencl.array as cla
    import pyopencl.tools as tools

    queue = open_queue()
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))

    def calibrate(counts, lamp_found):
        raw = cla.to_device(queue, counts, allocator=pool)  # @leak_spectra_failed_futures_kept
        if not lamp_found:
            raise ValueError("no lamp lines")
        return (raw * np.float32(0.7)).get().max()

    rng = np.random.default_rng(4)
    failed = []
    with ThreadPoolExecutor(2) as workers:
        for _ in range(450):
            future = workers.submit(calibrate, rng.random(150_000, np.float32), rng.random() > 0.12)
            if future.exception():
                failed.append(future)
            pace.pace()
    print(len(failed), "failed")


def leak_kiosk_reconnect_subscribers():
    """A kiosk builds a new motion filter each time its camera reconnects, and subscribes it to the
    settings. It never unsubscribes the old one, whose background frame stays."""
    cv2 = open_cv()
    subscribers = []

    class MotionFilter:
        def __init__(self, pixels):
            self.background = cv2.UMat(pixels)  # @leak_kiosk_reconnect_subscribers
            self.level = 20
            subscribers.append(self.configure)

        def configure(self, level):
            self.level = level

        def apply(self, pixels):
            change = cv2.absdiff(cv2.UMat(pixels), self.background)
            return cv2.threshold(change, self.level, 255, cv2.THRESH_BINARY)[1].get()

    rng = random.Random(5)
    motion = None
    for number, pixels in enumerate(camera(650, 540, 960, 5)):
        if motion is None or rng.random() < 0.04:
            motion = MotionFilter(pixels)
        if number % 200 == 0:
            for configure in subscribers:
                configure(rng.randrange(15, 30))
        motion.apply(pixels)
        pace.pace()


def leak_stereo_unpaired_left_frames():
    """A stereo rig pairs frames by their stamps. When the right camera drops a frame, the left one
    waits for its partner for ever."""
    cv2 = open_cv()
    rng = random.Random(6)
    waiting, in_transit = {}, collections.deque()
    for stamp, pixels in enumerate(camera(800, 360, 480, 6)):
        waiting[stamp] = cv2.UMat(pixels)  # @leak_stereo_unpaired_left_frames
        if rng.random() > 0.05:
            in_transit.append((stamp, pixels[::-1].copy()))
        while len(in_transit) > rng.randrange(2, 7):
            partner, right = in_transit.popleft()
            cv2.absdiff(waiting.pop(partner), cv2.UMat(right)).get()
        pace.pace()


def leak_tenant_queue_per_request():
    """A service caches a command queue and a staging buffer for each tenant. The key is the
    request's Tenant object, which has no __eq__, so every request adds another pair."""
    import numpy as np
    import pyopencl as cl

    context = open_queue().context

    class Tenant:
        def __init__(self, name):
            self.name = name

    rng = random.Random(7)
    lanes = {}
    payload = np.zeros(2048, np.float32)
    for _ in range(600):
        tenant = Tenant(rng.choice(["north", "south", "west"]))
        if tenant not in lanes:
            lanes[tenant] = (
                cl.CommandQueue(context),  # @leak_tenant_queue_per_request
                cl.Buffer(context, cl.mem_flags.READ_WRITE, 8192),  # @leak_tenant_queue_per_request
            )
        queue, staging = lanes[tenant]
        cl.enqueue_copy(queue, staging, payload)
        cl.enqueue_copy(queue, payload, staging)
        pace.pace()


def leak_lbfgs_trims_only_steps():
    """An L-BFGS-style optimiser means to keep its last eight pairs. It trims the steps but not the
    gradient differences; it indexes both from the end, so the results are right."""
    import numpy as np
    import pyopencl.array as cla

    queue = open_queue()
    point = cla.to_device(queue, np.random.default_rng(8).random(60_000, np.float32))
    gradient = point * np.float32(2)
    steps, changes = [], []
    for _ in range(260):
        step = gradient * np.float32(-0.01)
        for back in range(1, min(len(steps), 2) + 1):
            step += (steps[-back] + changes[-back]) * np.float32(0.01)
        point = point + step
        previous, gradient = gradient, point * np.float32(2)
        steps.append(step)
        changes.append(gradient - previous)  # @leak_lbfgs_trims_only_steps
        del steps[:-8]
        queue.finish()
        pace.pace()


def healthy_trailcam_sharpest_frames():
    """A trail camera keeps its 40 best frames in a heap. Early frames can stay to the end, but each
    new one displaces another."""
    cv2 = open_cv()
    rng = random.Random(9)
    best = []
    for number, pixels in enumerate(camera(600, 360, 640, 9)):
        frame = cv2.flip(cv2.UMat(pixels), 1)
        entry = (frame.get()[::16, ::16].std() * rng.random(), number, frame)
        if len(best) < 40:
            heapq.heappush(best, entry)
        else:
            heapq.heappushpop(best, entry)
        pace.pace()
    for _, _, frame in best:
        frame.get()
    pace.other_work()


def healthy_sonar_pool_size_classes():
    """Pings of widely varying length go through a memory pool. The pool holds on to more as it
    meets new size classes, of which there are only so many."""
    import numpy as np
    import pyopencl.array as cla
    import pyopencl.tools as tools

    queue = open_queue()
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
    rng = np.random.default_rng(10)
    echo = rng.random(300_000, np.float32)
    for _ in range(700):
        length = int(np.clip(rng.lognormal(10.3, 0.9), 4000, len(echo)))
        ping = cla.to_device(queue, echo[:length], allocator=pool)
        (ping * np.float32(1.8)).get()
        pace.pace()


def healthy_gmres_restarts_basis():
    """A restarted Krylov solver adds a basis vector at each iteration, and drops them all at each
    restart, after 110."""
    import numpy as np
    import pyopencl.array as cla

    queue = open_queue()
    rng = np.random.default_rng(11)
    diagonal = cla.to_device(queue, rng.uniform(0.9, 1, 80_000).astype(np.float32))
    solution = cla.to_device(queue, np.ones(80_000, np.float32))
    basis = [solution.copy()]
    for _ in range(400):
        basis.append(diagonal * basis[-1])
        if len(basis) > 110:
            for vector in basis:
                solution += vector * np.float32(0.001)
            basis = [solution.copy()]
        queue.finish()
        pace.pace()


def healthy_slide_viewer_byte_budget():
    """A microscope slide viewer caches tiles as the user pans, and evicts the least recently used
    once they pass 48 MiB."""
    import numpy as np

    cv2 = open_cv()
    rng = random.Random(12)
    pixels = np.random.default_rng(12).integers(0, 256, (256, 256, 4), dtype=np.uint8)
    tiles = collections.OrderedDict()
    x = y = 0
    for _ in range(750):
        x, y = x + rng.choice((-1, 0, 1, 1)), y + rng.choice((-1, 0, 0, 1))
        if (x, y) not in tiles:
            tiles[x, y] = cv2.UMat(pixels)
        tiles.move_to_end((x, y))
        while len(tiles) * pixels.nbytes > 48 * pace.MIB:
            tiles.popitem(last=False)
        cv2.bitwise_not(tiles[x, y]).get()
        pace.pace()


def healthy_render_graph_cycles_collected():
    """Each request builds nodes that point at one another, so their buffers wait for the cycle
    collector. The service turns that off for latency and runs it once in 80 requests."""
    import gc

    import numpy as np
    import pyopencl.array as cla

    queue = open_queue()

    class Node:
        def __init__(self, value, source=None):
            self.value, self.source, self.users = value, source, []
            if source:
                source.users.append(self)

    layer = np.ones(64 * KIB, np.float32)
    gc.disable()
    for request in range(1, 461):
        source = Node(cla.to_device(queue, layer))
        Node(source.value * np.float32(0.5), source).value.get()
        if request % 80 == 0:
            gc.collect()
        pace.pace()
    gc.enable()


def healthy_darkframe_stack_loaded_then_averaged():
    """A calibration tool uploads the 120 exposures that its recipe asks for, then makes three
    passes over them. It needs them all until it ends."""
    import numpy as np
    import pyopencl.array as cla

    queue = open_queue()
    rng = np.random.default_rng(14)
    stack = []
    for _ in range(120):
        stack.append(cla.to_device(queue, rng.random((320, 400), np.float32)))
        pace.pace()
    master = stack[0].copy()
    for _ in range(3):
        for exposure in stack:
            master += (exposure - master) * np.float32(0.01)
            queue.finish()
            pace.pace()
    master.get()
    pace.other_work()


def healthy_video_wall_cameras_join():
    """Sixteen cameras come online one after another, and each gets a ring of six frames for
    denoising. Memory rises in steps until the wall is full."""
    cv2 = open_cv()
    rings = []
    for tick, pixels in enumerate(camera(260, 180, 320, 15)):
        if tick % 12 == 0 and len(rings) < 16:
            rings.append(collections.deque(maxlen=6))
        for ring in rings:
            ring.append(cv2.UMat(pixels))
            cv2.addWeighted(ring[0], 0.5, ring[-1], 0.5, 0).get()
        pace.pace()


def healthy_catalogue_index_swapped_while_read():
    """A search service reloads its embeddings every 45 queries. Paging cursors keep old versions
    alive for up to 120 queries, so a few overlap, and each goes with its last cursor."""
    import numpy as np
    import pyopencl.array as cla

    queue = open_queue()
    rng = random.Random(16)
    cursors = []
    for query in range(800):
        if query % 45 == 0:
            rows = rng.randrange(9000, 11000)
            index = cla.to_device(queue, np.full(rows * 128, query, np.float32))
        if rng.random() < 0.1:
            cursors.append((query + rng.randrange(10, 120), index))
        cursors = [cursor for cursor in cursors if cursor[0] > query]
        version = rng.choice(cursors)[1] if cursors and rng.random() < 0.3 else index
        (version[:8192] * np.float32(0.1)).get()
        pace.pace()


pace.main(globals())
