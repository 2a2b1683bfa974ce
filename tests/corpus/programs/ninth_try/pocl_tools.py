"""Imaging and data tools on OpenCL. Run one with: python3 pocl_tools.py NAME"""

import atexit
import collections
import os
import queue
import random
import sys
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from pace import MIB, main, other_work, pace

os.environ.setdefault("OPENCV_OPENCL_DEVICE", ":CPU:")

SOURCE = """
kernel void blend(global float *target, global const float *source, float keep, float add) {
    size_t i = get_global_id(0);
    target[i] = keep * target[i] + add * source[i];
}
"""


class Device:
    """A context, a queue and the one kernel that these tools need."""

    def __init__(self, profile=False):
        import pyopencl as cl

        self.context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        properties = cl.command_queue_properties.PROFILING_ENABLE if profile else 0
        self.queue = cl.CommandQueue(self.context, properties=properties)
        self.kernel = cl.Program(self.context, SOURCE).build().blend
        self.copied = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR

    def blend(self, target, source, keep, add, count=None, on=None):
        import numpy as np

        size = (count or target.size // 4,)
        weights = np.float32(keep), np.float32(add)
        return self.kernel(on or self.queue, size, (64,), target, source, *weights)

    def first(self, buffer):
        import numpy as np
        import pyopencl as cl

        value = np.empty(1, np.float32)
        cl.enqueue_copy(self.queue, value, buffer)
        return float(value[0])


def noise(count, seed=0):
    import numpy as np

    return np.random.default_rng(seed).random(count, dtype=np.float32)


def opencv():
    import cv2

    cv2.ocl.setUseOpenCL(True)
    if not cv2.ocl.useOpenCL():
        raise RuntimeError("OpenCV found no OpenCL device")
    return cv2


def camera(frames, height, width):
    import numpy as np

    scene = np.random.default_rng(0).integers(0, 256, (height, width), dtype=np.uint8)
    for number in range(frames):
        pace()
        yield np.roll(scene, 3 * number, axis=1)


def leak_departed_vehicles_keep_templates():
    """Follows vehicles through a junction. A vehicle that leaves is only marked inactive, so its
    appearance template stays on the device although no track is ever revived."""
    cv2 = opencv()
    rng = random.Random(1)
    tracks, change = [], 0.0
    for number, pixels in enumerate(camera(280, 480, 640)):
        frame = cv2.UMat(pixels)
        if rng.random() < 0.6:
            template = cv2.bitwise_not(frame)  # @leak_departed_vehicles_keep_templates
            tracks.append({"template": template, "until": number + rng.randint(2, 6), "on": True})
        for track in tracks:
            if track["on"]:
                change += float(cv2.absdiff(frame, track["template"]).get()[0, 0])
                track["on"] = number < track["until"]
    print(len(tracks), "vehicles; change", change)


def leak_doorbell_preroll_trims_one_per_pair():
    """Keeps twenty frames of pre-roll for a doorbell camera. At night a brightened copy is added
    beside each frame, but only one entry is trimmed, so the list outgrows its limit."""
    cv2 = opencv()
    preroll = []

    def remember(picture, gain):
        kept = cv2.convertScaleAbs(picture, alpha=gain)  # @leak_doorbell_preroll_trims_one_per_pair
        preroll.append(kept)

    for number, pixels in enumerate(camera(360, 480, 640)):
        frame = cv2.UMat(pixels)
        remember(frame, 1.0)
        if number % 90 >= 45:
            remember(frame, 2.5)
        if len(preroll) > 20:
            del preroll[0]
        cv2.ocl.finish()
    print("clip", sum(float(picture.get().mean()) for picture in preroll[-20:]))


def leak_audio_upload_timing_events():
    """Filters audio blocks and totals the upload times, fifty at a time. The events of earlier
    blocks stay in the list after they have been counted."""
    import pyopencl as cl

    device = Device(profile=True)
    state = cl.Buffer(device.context, device.copied, hostbuf=noise(4096))
    block = cl.Buffer(device.context, device.copied, hostbuf=noise(4096, 1))
    uploads, nanoseconds = [], 0
    for number in range(1, 901):
        samples = noise(4096, number)
        done = cl.enqueue_copy(device.queue, block, samples)  # @leak_audio_upload_timing_events
        uploads.append(done)
        device.blend(state, block, 0.9, 0.1).wait()
        if number % 50 == 0:
            nanoseconds += sum(event.profile.end - event.profile.start for event in uploads[-50:])
        pace()
    print("upload nanoseconds", nanoseconds)


def leak_queue_per_request_thread():
    """Serves each request on a new thread. Command queues are cached by thread name, and names
    never repeat, so each request leaves a queue behind."""
    import pyopencl as cl

    device = Device()
    totals = cl.Buffer(device.context, device.copied, hostbuf=noise(8192))
    weights = cl.Buffer(device.context, device.copied, hostbuf=noise(8192, 1))
    queues = {}

    def serve():
        name = threading.current_thread().name
        if name not in queues:
            queues[name] = cl.CommandQueue(device.context)  # @leak_queue_per_request_thread
        device.blend(totals, weights, 1, 0.01, on=queues[name]).wait()

    for _ in range(450):
        thread = threading.Thread(target=serve)
        thread.start()
        thread.join()
        pace()
    print("total", device.first(totals))


def leak_paint_redo_branches_orphaned():
    """A paint program with eight levels of undo. Old levels are freed, but a stroke made after an
    undo forgets the redo steps without removing their canvases from the store."""
    import pyopencl as cl

    device = Device()
    rng = random.Random(4)
    brush = cl.Buffer(device.context, device.copied, hostbuf=noise(MIB // 4))
    store = {0: cl.Buffer(device.context, device.copied, hostbuf=noise(MIB // 4, 1))}
    undo, redo = [0], []
    for stroke in range(1, 381):
        if len(undo) > 1 and rng.random() < 0.2:
            redo.append(undo.pop())
            continue
        flags = cl.mem_flags.READ_WRITE
        store[stroke] = cl.Buffer(device.context, flags, MIB)  # @leak_paint_redo_branches_orphaned
        cl.enqueue_copy(device.queue, store[stroke], store[undo[-1]])
        device.blend(store[stroke], brush, 0.95, 0.05).wait()
        undo.append(stroke)
        redo.clear()
        if len(undo) > 8:
            del store[undo.pop(0)]
        pace()
    print("corner", device.first(store[undo[-1]]))


def leak_raster_jobs_held_by_exit_handlers():
    """Rescales one raster after another. Each job registers its close method to run at exit,
    which keeps the job and its buffer alive until the process ends."""
    import pyopencl as cl

    device = Device()

    class Job:
        def __init__(self, cells):
            where = device.context, device.copied
            self.cells = cl.Buffer(*where, hostbuf=cells)  # @leak_raster_jobs_held_by_exit_handlers
            atexit.register(self.close)

        def rescale(self):
            device.blend(self.cells, self.cells, 0.3048, 0)
            return device.first(self.cells)

        def close(self):
            self.cells.release()

    rng = random.Random(2)
    total = 0.0
    for number in range(130):
        total += Job(noise(512 * rng.randint(200, 600), number)).rescale()
        pace()
    other_work()
    print("total", total)


def leak_spectra_gather_in_default_argument():
    """Averages the three spectra of each sample. The scratch list is a default argument shared
    between calls, so it keeps the spectra of all earlier samples."""
    import numpy as np
    import pyopencl as cl
    from pyopencl.array import to_device

    device = Device()

    def average(readings, loaded=[]):  # noqa: B006
        for reading in readings:
            array = to_device(device.queue, reading)  # @leak_spectra_gather_in_default_argument
            loaded.append(array)
        zeros = np.zeros_like(readings[0])
        mean = cl.Buffer(device.context, device.copied, hostbuf=zeros)
        for array in loaded[-len(readings) :]:
            device.blend(mean, array.data, 1, 1 / len(readings))
        return device.first(mean)

    for sample in range(110):
        level = average([noise(49_152, 3 * sample + shot) for shot in range(3)])
        pace()
    print("level", level)


def healthy_focus_stack_keeps_every_slice():
    """Merges a microscope's focus stack. All slices are captured first, because each is weighted
    by its contrast relative to the whole stack."""
    cv2 = opencv()
    slices, contrasts = [], []
    for depth, pixels in enumerate(camera(110, 600, 800)):
        picture = cv2.convertScaleAbs(cv2.UMat(pixels), alpha=1 - abs(depth - 55) / 80)
        slices.append(picture)
        contrasts.append(float(picture.get()[::8, ::8].std()))
    merged, seen = slices[0], 0.0
    floor = min(contrasts) / 2
    for picture, contrast in zip(slices, contrasts, strict=True):
        seen += contrast - floor
        share = (contrast - floor) / seen
        merged = cv2.addWeighted(merged, 1 - share, picture, share, 0)
    print("mean", merged.get().mean())


def healthy_broadcast_delay_line():
    """Delays a live feed by 150 frames. Frames wait untouched in the line until their turn, and
    the line stops growing once it is full."""
    cv2 = opencv()
    line, aired = collections.deque(), 0.0
    for pixels in camera(230, 480, 640):
        line.append(cv2.flip(cv2.UMat(pixels), 1))
        cv2.ocl.finish()
        if len(line) > 150:
            aired += float(line.popleft().get().mean())
    print("aired", aired)


def healthy_podcast_pool_learns_clip_sizes():
    """Normalises clips of many lengths with a memory pool. The pool keeps a free block for each
    size class it has met, and clips have a maximum length."""
    import pyopencl as cl
    from pyopencl.tools import ImmediateAllocator, MemoryPool

    device = Device()
    pool = MemoryPool(ImmediateAllocator(device.queue))
    rng = random.Random(7)
    tape = noise(2 * MIB)
    for _ in range(300):
        count = 64 * int(2 ** rng.uniform(10, 15))
        clip = pool.allocate(4 * count)
        cl.enqueue_copy(device.queue, clip, tape[:count])
        device.blend(clip, clip, 0.7, 0, count=count).wait()
        clip.release()
        pace()
    print("blocks held", pool.held_blocks)


def healthy_scanner_runs_ahead_of_slow_writer():
    """Uploads scanned pages faster than a writer thread saves them. The backlog builds up to the
    limit of its queue, and the writer drains it before the end."""
    import pyopencl as cl

    device = Device()
    backlog, saved = queue.Queue(maxsize=80), []

    def write():
        while (page := backlog.get()) is not None:
            device.blend(page, page, -1, 0)
            saved.append(device.first(page))
            for _ in range(4):
                pace()

    writer = threading.Thread(target=write)
    writer.start()
    paper = noise(MIB // 4)
    for _ in range(200):
        backlog.put(cl.Buffer(device.context, device.copied, hostbuf=paper))
        pace()
    backlog.put(None)
    writer.join()
    print("pages", len(saved))


def healthy_pairwise_sum_of_rainfall_grids():
    """Sums rainfall grids pairwise to limit rounding error. One partial sum is held per set bit
    of the count, and all of them go into the total."""
    import pyopencl as cl

    device = Device()
    rain = noise(MIB)
    partial = {}
    for _ in range(255):
        grid, level = cl.Buffer(device.context, device.copied, hostbuf=rain), 0
        while level in partial:
            device.blend(grid, partial.pop(level), 1, 1).wait()
            level += 1
        partial[level] = grid
        pace()
    total, *others = partial.values()
    for grid in others:
        device.blend(total, grid, 1, 1)
    print("total", device.first(total))


def healthy_benchmark_reads_its_events_at_the_end():
    """Times a fixed number of launches without reading the clock between them. Every event is
    kept until the percentiles have been computed from it."""
    import numpy as np
    import pyopencl as cl

    device = Device(profile=True)
    left = cl.Buffer(device.context, device.copied, hostbuf=noise(65_536))
    right = cl.Buffer(device.context, device.copied, hostbuf=noise(65_536, 1))
    events = []
    for _ in range(700):
        events.append(device.blend(left, right, 0.5, 0.5))
        pace()
    cl.wait_for_events(events)
    times = [event.profile.end - event.profile.start for event in events]
    print("nanoseconds", np.percentile(times, [50, 90, 99]))


def healthy_slide_viewer_cache_has_a_byte_budget():
    """Pans across a pathology slide with a cache of tiles in several sizes. Most tiles are seen
    once, and the least recently used go when the cache passes 64 MiB."""
    import pyopencl as cl

    device = Device()
    rng = random.Random(5)
    screen = cl.Buffer(device.context, device.copied, hostbuf=noise(65_536))
    cache, held, position = collections.OrderedDict(), 0, 0
    for _ in range(380):
        position += rng.choice([-1, 0, 1, 1, 2])
        if position not in cache:
            pixels = noise(65_536 * (1 + position % 3), abs(position))
            cache[position] = cl.Buffer(device.context, device.copied, hostbuf=pixels)
            held += pixels.nbytes
        cache.move_to_end(position)
        while held > 64 * MIB:
            held -= cache.popitem(last=False)[1].size
        device.blend(screen, cache[position], 0, 1).wait()
        pace()
    print(len(cache), "tiles; corner", device.first(screen))


if __name__ == "__main__":
    main(globals())
