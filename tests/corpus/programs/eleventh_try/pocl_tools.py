"""Image, signal and data tools on PyOpenCL and on OpenCV's UMat."""

import atexit
import collections
import concurrent.futures
import functools
import heapq
import logging
import logging.handlers
import os
import queue
import random
import sys
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import pace

os.environ.setdefault("OPENCV_OPENCL_DEVICE", ":CPU:")

SOURCE = """
kernel void gain(global float *x, float by) { x[get_global_id(0)] *= by; }
kernel void add(global float *sum, global const float *x) {
    sum[get_global_id(0)] += x[get_global_id(0)];
}
"""


def open_device():
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    return context, cl.CommandQueue(context), cl.Program(context, SOURCE).build()


def picture(*shape):
    import numpy as np

    return np.random.default_rng(random.getrandbits(32)).integers(256, size=shape, dtype=np.uint8)


def samples(count):
    import numpy as np

    return np.random.default_rng(random.getrandbits(32)).random(count, dtype=np.float32)


def leak_ecg_atexit():
    """Filters one heart recording after another. Each filter registers its own close method to
    run at exit, which keeps the filter and its buffer until then."""
    import numpy as np
    import pyopencl as cl

    context, commands, program = open_device()
    gain = program.gain

    class Filter:
        def __init__(self, size):
            self.work = cl.Buffer(context, cl.mem_flags.READ_WRITE, size)  # @leak_ecg_atexit
            atexit.register(self.close)

        def run(self, lead):
            cl.enqueue_copy(commands, self.work, lead)
            gain(commands, lead.shape, None, self.work, np.float32(0.5))
            cl.enqueue_copy(commands, lead, self.work)

        def close(self):
            self.work.release()

    for _ in range(70):
        stage = Filter(4 * 360000)
        for _ in range(3):
            stage.run(samples(360000))
            pace.pace()


def leak_tide_wait_list():
    """Steps a tide model and passes each step the events to wait for. Finished events are never
    taken out of that list."""
    import numpy as np
    import pyopencl as cl

    context, commands, program = open_device()
    add = program.add
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    level = cl.Buffer(context, flags, hostbuf=np.zeros(8192, np.float32))
    flow = cl.Buffer(context, flags, hostbuf=samples(8192))
    earlier = []
    for step in range(1100):
        done = add(commands, (8192,), None, level, flow, wait_for=earlier)  # @leak_tide_wait_list
        earlier.append(done)
        if step % 8 == 7:
            commands.finish()
        pace.pace()
    commands.finish()


def leak_meter_queues():
    """Handles each smart meter's upload on a new thread, with one command queue for each thread
    name. The names never repeat, and the queues of finished threads stay."""
    import numpy as np
    import pyopencl as cl

    context, _, program = open_device()
    gain = program.gain
    readings = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * 2880)
    queues = {}

    def handle(upload):
        name = threading.current_thread().name
        if name not in queues:
            queues[name] = cl.CommandQueue(context)  # @leak_meter_queues
        cl.enqueue_copy(queues[name], readings, upload)
        gain(queues[name], upload.shape, None, readings, np.float32(0.001))
        cl.enqueue_copy(queues[name], upload, readings)

    for _ in range(450):
        worker = threading.Thread(target=handle, args=(samples(2880),))
        worker.start()
        worker.join()
        pace.pace()


def leak_rainfall_futures():
    """Converts radar sweeps on a worker thread and adds each to a total. The futures are kept
    to count failures at the end, and each holds its sweep."""
    import pyopencl.array as cla

    _, commands, _ = open_device()

    def convert(echo):
        rain = cla.to_device(commands, echo) * 0.036  # @leak_rainfall_futures
        commands.finish()
        return rain

    total = cla.zeros(commands, 360 * 480, "float32")
    jobs = []
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        for _ in range(36):
            volume = [pool.submit(convert, samples(total.size)) for _ in range(6)]
            concurrent.futures.wait(volume)
            for job in volume:
                total += job.result()
            total.finish()
            jobs += volume
            pace.pace()
    print(sum(job.exception() is not None for job in jobs), "failed")


def leak_mixer_kernel_key():
    """Mixes audio blocks and caches a kernel for each gain setting. The key is the settings
    object, which is new for each block and is compared by identity."""
    import numpy as np
    import pyopencl as cl

    context, commands, program = open_device()
    block = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * 4096)

    class Settings:
        def __init__(self, volume):
            self.volume = volume

    @functools.lru_cache(maxsize=None)
    def kernel_for(settings):
        kernel = cl.Kernel(program, "gain")  # @leak_mixer_kernel_key
        kernel.set_args(block, np.float32(settings.volume))
        return kernel

    for number in range(600):
        sound = samples(4096)
        cl.enqueue_copy(commands, block, sound)
        kernel = kernel_for(Settings(0.8 if number % 200 < 150 else 0.3))
        cl.enqueue_nd_range_kernel(commands, kernel, sound.shape, None)
        cl.enqueue_copy(commands, sound, block)
        pace.pace()


def leak_doorbell_preview():
    """Sends each camera frame to every viewer's queue. One viewer leaves early without
    unsubscribing, and its queue takes every frame from then on."""
    import cv2

    viewers = {"phone": queue.SimpleQueue(), "tablet": queue.SimpleQueue()}
    watching = set(viewers)
    for number in range(330):
        frame = cv2.UMat(picture(360, 480, 3))
        shown = cv2.cvtColor(frame, cv2.COLOR_BGR2RGBA)  # @leak_doorbell_preview
        for inbox in viewers.values():
            inbox.put(shown)
        if number == 120:
            watching.remove("tablet")
        for name in watching:
            viewers[name].get().get()
        pace.pace()


def leak_scanner_log_args():
    """Cleans scanned pages and logs a warning for each dark one. The buffered log records hold
    their arguments, and one of those is the page with its image."""
    import cv2

    class Page:
        def __init__(self, number, scan):
            self.number = number
            self.image = cv2.medianBlur(cv2.UMat(scan), 3)  # @leak_scanner_log_args

        def __str__(self):
            return f"page {self.number}"

    log = logging.getLogger("scanner")
    log.propagate = False
    log.addHandler(logging.handlers.MemoryHandler(100000, target=logging.NullHandler()))
    rng = random.Random(3)
    for number in range(190):
        scan = picture(1400, 1000)
        page = Page(number, scan // 3 if rng.random() < 0.3 else scan)
        if page.image.get().mean() < 80:
            log.warning("%s is too dark", page)
        pace.pace()


def leak_parking_tracks():
    """Tracks cars and keeps a patch of each. A car that leaves is marked as gone but stays in
    the table, with a patch that is never read again."""
    import cv2

    rng = random.Random(5)
    tracks = []
    for number in range(400):
        frame = cv2.UMat(picture(240, 320, 3))
        for _ in range(rng.choice((0, 0, 0, 1, 1, 3))):
            patch = cv2.resize(frame, (256, 256))  # @leak_parking_tracks
            tracks.append({"patch": patch, "leaves": number + rng.randint(3, 14), "gone": False})
        view = cv2.resize(frame, (256, 256))
        for track in tracks:
            if not track["gone"]:
                cv2.absdiff(view, track["patch"]).get().mean()
                track["gone"] = number >= track["leaves"]
        pace.pace()


def healthy_dashcam_preroll():
    """Holds the last 150 frames so that a crash can be saved with what led up to it. No crash
    comes, so the frames are dropped unread."""
    import cv2

    recent = collections.deque(maxlen=150)
    rng = random.Random(1)
    for _ in range(380):
        recent.append(cv2.flip(cv2.UMat(picture(360, 480, 3)), -1))
        if rng.gauss(1, 0.2) > 4:
            print(len([frame.get() for frame in recent]), "frames saved")
        cv2.ocl.finish()
        pace.pace()


def healthy_retouch_undo_budget():
    """Edits a photograph with an undo history of at most 64 MiB. Undoing frees the newest
    states, and the budget frees the oldest."""
    import cv2

    rng = random.Random(11)
    photo = cv2.UMat(picture(600, 800, 3))
    history = []
    for _ in range(260):
        if history and rng.random() < 0.3:
            photo = history.pop()
        else:
            history.append(photo)
            photo = cv2.convertScaleAbs(photo, alpha=rng.uniform(0.95, 1.05), beta=1)
            while len(history) * 600 * 800 * 3 > 64 * pace.MIB:
                del history[0]
        photo.get()
        pace.pace()


def healthy_macro_focus_stack():
    """Loads the 60 exposures of each of two focus stacks and merges them when a stack is
    complete. All are needed for the merge and are dropped after it."""
    import cv2

    for _ in range(2):
        layers = []
        for _ in range(60):
            layers.append(cv2.GaussianBlur(cv2.UMat(picture(750, 1000)), (3, 3), 0))
            pace.pace()
        sharpest = cv2.Laplacian(layers[0], cv2.CV_8U)
        for layer in layers[1:]:
            sharpest = cv2.max(sharpest, cv2.Laplacian(layer, cv2.CV_8U))
        print(sharpest.get().mean())


def healthy_genome_pool_bins():
    """Scales coverage tracks of very different lengths through a memory pool. The pool keeps a
    block of each size class, and the lengths have an upper limit."""
    import pyopencl.array as cla
    import pyopencl.tools

    _, commands, _ = open_device()
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(commands))
    rng = random.Random(2)
    for _ in range(450):
        depth = samples(int(2 ** rng.uniform(15, 19)))
        (cla.to_device(commands, depth, allocator=pool) * 30).get()
        pace.pace()
    print(pool.held_blocks, "blocks in the pool")


def healthy_telescope_packet_order():
    """Adds packets to a total in the order in which they were sent. Those that come after a
    late one wait on the device, for at most 90 packets."""
    import numpy as np
    import pyopencl as cl

    context, commands, program = open_device()
    add = program.add
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    total = cl.Buffer(context, flags, hostbuf=np.zeros(131072, np.float32))
    delays = {60: 20, 170: 45, 300: 90}
    waiting, wanted = [], 0
    for number in sorted(range(400), key=lambda n: n + delays.get(n, 0)):
        heapq.heappush(waiting, (number, cl.Buffer(context, flags, hostbuf=samples(131072))))
        while waiting and waiting[0][0] == wanted:
            add(commands, (131072,), None, total, heapq.heappop(waiting)[1]).wait()
            wanted += 1
        pace.pace()


def healthy_tuning_events_by_round():
    """Times three work-group sizes with 350 launches each. A round's events are kept until
    their times have been read, and are then dropped."""
    import numpy as np
    import pyopencl as cl

    context, _, program = open_device()
    commands = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    gain = program.gain
    data = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * 65536)
    cl.enqueue_copy(commands, data, samples(65536))
    for group in (16, 64, 256):
        launches = []
        for _ in range(350):
            launches.append(gain(commands, (65536,), (group,), data, np.float32(1)))
            pace.pace()
        commands.finish()
        print(group, np.median([each.profile.end - each.profile.start for each in launches]))


def healthy_turbine_history_levels():
    """Keeps a turbine's vibration spectra at ever coarser steps in time. Each of six levels
    holds at most eight, and its two oldest are merged into the next level."""
    import pyopencl.array as cla

    _, commands, _ = open_device()
    levels = [collections.deque() for _ in range(6)]
    for _ in range(620):
        spectrum = cla.to_device(commands, samples(262144))
        for level in levels:
            level.append(spectrum)
            if len(level) <= 8:
                break
            spectrum = level.popleft() + level.popleft()
        commands.finish()
        pace.pace()
    print([float(level[0].get().mean()) for level in levels if level])


if __name__ == "__main__":
    pace.main(globals())
