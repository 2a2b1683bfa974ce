"""Services, solvers and image tools on PyOpenCL and on OpenCV's UMat."""

import collections
import functools
import gc
import heapq
import logging
import random
from concurrent.futures import ThreadPoolExecutor

import pace


def open_queue():
    import pyopencl as cl

    device = cl.get_platforms()[0].get_devices()[0]
    return cl.CommandQueue(cl.Context([device]))


def upload(queue, count, value, allocator=None):
    import numpy as np
    import pyopencl.array as cla

    return cla.to_device(queue, np.full(count, value, np.float32), allocator=allocator)


def open_camera(seed, height, width):
    """Returns OpenCV, with OpenCL on, and a function that gives the grey frame of a number."""
    import cv2
    import numpy as np

    cv2.ocl.setUseOpenCL(True)
    if not cv2.ocl.useOpenCL():
        raise RuntimeError("OpenCV found no OpenCL device")
    scene = np.random.default_rng(seed).integers(0, 256, (height, width), dtype=np.uint8)
    return cv2, lambda number: np.roll(scene, number, axis=1)


def leak_actuarial_method_cache():
    """Values one portfolio per request. An unbounded cache on a method has self in its key, so
    every portfolio stays alive with its cash flows."""
    queue = open_queue()

    class Portfolio:
        def __init__(self, premium):
            self.flows = upload(queue, 100_000, premium)  # @leak_actuarial_method_cache

        @functools.cache  # noqa: B019
        def present_value(self, rate):
            return float((self.flows * (1 / (1 + rate))).get().sum())

    for request in range(240):
        portfolio = Portfolio(100 + request)  # @leak_actuarial_method_cache
        for rate in (0.02, 0.03, 0.02):
            portfolio.present_value(rate)
        pace.pace()


def leak_ecg_log_record_arguments():
    """Filters ECG recordings and passes the noisy ones to a warning as an argument. The handler
    behind the status page keeps all records, and so their device arrays."""
    queue = open_queue()
    rng = random.Random(2)
    records = []

    class StatusPage(logging.Handler):
        def emit(self, record):
            records.append(record)

    log = logging.getLogger("ecg")
    log.addHandler(StatusPage())
    log.propagate = False
    for _ in range(450):
        raw = upload(queue, 250_000, rng.random())
        trace = raw * 2.0  # @leak_ecg_log_record_arguments
        if trace[:1].get()[0] > 1.7:
            log.warning("noisy lead: %s", trace)
        pace.pace()


def leak_glacier_probe_slices():
    """Steps an ice sheet and records 16 cells near a borehole. Each record is a view, which holds
    that step's entire field."""
    queue = open_queue()
    thickness = upload(queue, 640 * 640, 900)
    borehole = []
    for year in range(220):
        thickness = thickness * 0.999  # @leak_glacier_probe_slices
        if year % 3 == 0:
            borehole.append(thickness[:16])
        queue.finish()
        pace.pace()
    print(borehole[-1].get().mean())


def leak_telescope_unpaired_exposures():
    """Joins the two polarizations of each exposure by its number. When one half is lost on the
    network, the other waits in the table for ever."""
    queue = open_queue()
    rng = random.Random(4)
    waiting = {}
    for number in range(600):
        for _polarization in "xy":
            if rng.random() < 0.07:
                continue
            half = upload(queue, 131_072, number)  # @leak_telescope_unpaired_exposures
            if number in waiting:
                (half + waiting.pop(number)).get()
            else:
                waiting[number] = half
        pace.pace()


def leak_synthesizer_voice_queues():
    """Gives each note a voice with its own command queue and kernel. A finished voice is muted
    but never taken off the mixer, so the handles pile up."""
    import numpy as np
    import pyopencl as cl

    context = open_queue().context
    source = """__kernel void saw(__global float *out, float pitch) {
        out[get_global_id(0)] += fmod(get_global_id(0) * pitch, 1.0f);
    }"""
    program = cl.Program(context, source).build()
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    bus = cl.Buffer(context, flags, hostbuf=np.zeros(1024, np.float32))
    rng = random.Random(5)
    mixer = []
    for _ in range(420):
        queue = cl.CommandQueue(context)  # @leak_synthesizer_voice_queues
        kernel = cl.Kernel(program, "saw")  # @leak_synthesizer_voice_queues
        kernel.set_args(bus, np.float32(rng.uniform(0.005, 0.05)))
        mixer.append({"queue": queue, "kernel": kernel, "blocks": rng.randint(1, 4)})
        for voice in mixer:
            if voice["blocks"]:
                cl.enqueue_nd_range_kernel(voice["queue"], voice["kernel"], (1024,), None).wait()
                voice["blocks"] -= 1
        pace.pace()


def leak_parking_camera_reconnect_listeners():
    """Detects motion in a car park. Each reconnection subscribes a new detector, and the old
    subscription keeps the old detector and its background image."""
    cv2, grab = open_camera(6, 720, 1280)
    rng = random.Random(6)
    on_lighting_change = []

    class Detector:
        def __init__(self, frame):
            self.background = cv2.UMat(frame)  # @leak_parking_camera_reconnect_listeners
            self.stale = False
            on_lighting_change.append(self.invalidate)

        def invalidate(self):
            self.stale = True

        def motion(self, frame):
            return cv2.absdiff(cv2.UMat(frame), self.background).get().max()

    detector = None
    for number in range(220):
        frame = grab(number)
        if detector is None or detector.stale or rng.random() < 0.2:
            detector = Detector(frame)  # @leak_parking_camera_reconnect_listeners
        detector.motion(frame)
        if number % 100 == 99:
            for listener in on_lighting_change:
                listener()
        pace.pace()


def leak_invoice_scan_futures():
    """Binarizes scanned invoices on a worker. The futures are kept to count progress, and each
    still holds its result after the page has been saved."""
    cv2, scan = open_camera(7, 1100, 850)

    def binarize(number):
        page = cv2.UMat(scan(number))
        return cv2.threshold(page, 128, 255, cv2.THRESH_BINARY)[1]  # @leak_invoice_scan_futures

    def process(number):
        page = binarize(number)  # @leak_invoice_scan_futures
        page.get()
        return page

    futures = []
    with ThreadPoolExecutor(1) as worker:
        for number in range(90):
            futures.append(worker.submit(process, number))
            futures[-1].result()
            pace.pace()
    print(sum(future.done() for future in futures), "pages")


def leak_wildlife_preview_expiry_units():
    """Caches previews from a camera trap for 20 seconds. Entries are stamped in milliseconds and
    swept against a clock in seconds, so the sweep falls ever further behind."""
    cv2, grab = open_camera(8, 720, 1280)
    previews = {}
    for now in range(1, 261):
        photo = cv2.UMat(grab(now))
        preview = cv2.resize(photo, (640, 360))  # @leak_wildlife_preview_expiry_units
        preview.get()
        previews[f"photo-{now}"] = (now * 1000, preview)
        if now % 10 == 0:
            previews = {key: kept for key, kept in previews.items() if now - kept[0] < 20}
        pace.pace()


def healthy_freight_routing_memory_pool():
    """Scores routing problems of many sizes through a memory pool. The pool holds on to a block
    or two for each size class, and the largest problem allowed bounds the classes."""
    import pyopencl.tools

    queue = open_queue()
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))
    rng = random.Random(9)
    for _ in range(450):
        legs = min(600_000, max(20_000, int(rng.lognormvariate(11.8, 0.7))))
        distances = upload(queue, legs, 12.5, pool)
        (distances * 1.4).get()
        del distances
        pace.pace()
    pool.free_held()


def healthy_antenna_design_elite_archive():
    """Searches for antenna shapes and keeps the best 40 current maps. Better designs keep
    arriving, and each pushes the worst one out."""
    queue = open_queue()
    rng = random.Random(10)
    elite = []
    for trial in range(420):
        currents = upload(queue, 300_000, rng.gauss(trial / 300, 1)) * 0.5
        entry = (float(currents[:1].get()[0]), trial, currents)
        if len(elite) < 40:
            heapq.heappush(elite, entry)
        else:
            heapq.heappushpop(elite, entry)
        pace.pace()


def healthy_auction_bidder_scheduled_collection():
    """Turns the cycle collector off for steady latency and runs it after every 70 auctions.
    Finished auctions, which are cycles, hold their arrays only until then."""
    queue = open_queue()

    class Auction:
        def __init__(self, floor):
            self.bids = upload(queue, 200_000, floor)
            self.on_close = self.settle

        def settle(self):
            return (self.bids * 0.97).get().max()

    gc.disable()
    for number in range(1, 411):
        Auction(number % 9).on_close()
        if number % 70 == 0:
            gc.collect()
        pace.pace()
    gc.enable()
    gc.collect()


def healthy_aquifer_restarted_krylov_basis():
    """Solves for groundwater heads with a restarted polynomial iteration. The basis gains a
    vector each step and is thrown away after 60."""
    queue = open_queue()
    heads = upload(queue, 350_000, 0)
    recharge = upload(queue, 350_000, 1)
    basis = []
    for _ in range(240):
        basis.append(basis[-1] * 0.98 if basis else recharge - heads * 0.02)
        if len(basis) == 60:
            while basis:
                heads = heads + basis.pop()
        queue.finish()
        pace.pace()
    print(heads[:1].get())


def healthy_catalog_embedding_reservoir():
    """Keeps a uniform sample of 96 batches of product embeddings for drift checks. Survivors
    come from all over the run, but every late arrival replaces one."""
    queue = open_queue()
    rng = random.Random(13)
    sample = []
    for seen in range(750):
        batch = upload(queue, 160_000, rng.random())
        if len(sample) < 96:
            sample.append(batch)
        elif (slot := rng.randrange(seen + 1)) < 96:
            sample[slot] = batch
        if seen % 50 == 0:
            (batch - rng.choice(sample)).get()
        pace.pace()


def healthy_pathology_viewer_tile_cache():
    """Pans across a slide with a cache of the 220 tiles used last. The cache takes a good part
    of the session to fill, and evicts from then on."""
    cv2, read_tile = open_camera(14, 512, 512)
    rng = random.Random(14)

    @functools.lru_cache(maxsize=220)
    def tile(column, row):
        return cv2.bitwise_not(cv2.UMat(read_tile(column * 7 + row)))

    column = row = 0
    for _ in range(520):
        column += rng.choice((-1, 0, 1, 1))
        row += rng.choice((-1, 0, 0, 1))
        for offset in (0, 1):
            tile(column, row + offset).get()
        pace.pace()
    tile.cache_clear()


def healthy_dashcam_upload_outage_backlog():
    """Queues dashcam frames while the uplink is down, dropping the oldest beyond 100. The backlog
    grows through one long outage and drains when the link returns."""
    cv2, grab = open_camera(15, 720, 1280)
    backlog = collections.deque(maxlen=100)
    for number in range(360):
        backlog.append(cv2.flip(cv2.UMat(grab(number)), 1))
        cv2.ocl.finish()
        if not 170 <= number < 310:
            for _ in range(min(4, len(backlog))):
                backlog.popleft().get()
        pace.pace()


def healthy_stadium_camera_wall_sessions():
    """Keeps a reference frame for each viewer of a stadium's cameras. The audience swells before
    the match, admission stops at 48, and those who leave are removed."""
    cv2, grab = open_camera(16, 900, 1600)
    rng = random.Random(16)
    viewers = {}
    for tick in range(400):
        frame = cv2.UMat(grab(tick))
        viewers = {name: kept for name, kept in viewers.items() if kept[0] > tick}
        if len(viewers) < 48 and rng.random() < 0.15 + tick / 400:
            viewers[tick] = (tick + rng.randint(60, 180), frame)
        if viewers:
            _, reference = viewers[rng.choice(list(viewers))]
            cv2.absdiff(frame, reference).get()
        pace.pace()


pace.main(globals())
