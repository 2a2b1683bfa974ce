"""Small tools in PyOpenCL and OpenCV. The first argument names the one to run."""

import collections
import gc
import logging
import logging.handlers
import os
import queue as queues
import random
import sys
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import pace

os.environ.setdefault("OPENCV_OPENCL_DEVICE", ":CPU:")

SOURCE = """
kernel void blend(global float *to, global const float *from, float share) {
    size_t i = get_global_id(0);
    to[i] += share * (from[i] - to[i]);
}
"""


class Device:
    """A context, a queue and one kernel, which mixes one buffer of floats into another."""

    def __init__(self):
        import numpy as np
        import pyopencl as cl

        self.context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        self.queue = cl.CommandQueue(self.context)
        self.kernel = cl.Program(self.context, SOURCE).build().blend
        self.kernel.set_scalar_arg_dtypes([None, None, np.float32])
        self.copied = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR

    def upload(self, values):
        import pyopencl as cl

        return cl.Buffer(self.context, self.copied, hostbuf=values)

    def blend(self, to, source, share):
        event = self.kernel(self.queue, (to.size // 4,), None, to, source, share)
        event.wait()
        return event

    def mean(self, buffer):
        import numpy as np
        import pyopencl as cl

        values = np.empty(buffer.size // 4, np.float32)
        cl.enqueue_copy(self.queue, values, buffer)
        return float(values.mean())


def level(count, value):
    import numpy as np

    return np.full(count, value, np.float32)


def camera(frames, height=480, width=640):
    """Yields grey frames of a drifting scene, in device memory."""
    import cv2
    import numpy as np

    cv2.ocl.setUseOpenCL(True)
    if not cv2.ocl.useOpenCL():
        sys.exit("OpenCV found no OpenCL device")
    scene = np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)
    for number in range(frames):
        yield cv2.UMat(np.roll(scene, number, axis=1))
        pace.pace()


def leak_doorbell_preview_without_viewer():
    """Posts each processed frame to a preview queue. No viewer is attached, and the queue has
    no limit."""
    import cv2

    preview = queues.Queue()
    for frame in camera(260):
        bright = cv2.convertScaleAbs(frame, alpha=1.2)  # @leak_doorbell_preview_without_viewer
        preview.put(bright)
        lit = cv2.countNonZero(bright)
    print(lit)


def leak_traffic_tracks_marked_lost():
    """Keeps an appearance template for each vehicle. A vehicle that leaves is marked as lost,
    and its template is neither used nor removed."""
    import cv2

    tracks, rng = [], random.Random(2)
    for number, frame in enumerate(camera(300)):
        if rng.random() < 0.45:
            template = cv2.add(frame, 0, dtype=cv2.CV_32F)  # @leak_traffic_tracks_marked_lost
            tracks.append({"template": template, "until": number + rng.randrange(2, 9)})
        for track in tracks:
            track["lost"] = number > track["until"]
            if not track["lost"]:
                cv2.accumulateWeighted(frame, track["template"], 0.1)
    print(sum(not track["lost"] for track in tracks), "vehicles in view")


def leak_scanner_pages_in_default_argument():
    """Cleans scanned pages. The list of a page's stages is a mutable default argument, which
    all pages share."""
    import cv2

    def clean(page, stages=[]):  # noqa: B006
        stages.append(cv2.bitwise_not(page))  # @leak_scanner_pages_in_default_argument
        return cv2.threshold(stages[-1], 128, 255, cv2.THRESH_BINARY)[1]

    print(sum(cv2.countNonZero(clean(page)) for page in camera(110, 1024, 768)))


def leak_furnace_log_records_hold_fields():
    """Logs each step of a furnace model to a queue whose listener was never started. Each
    record holds that step's heat source."""
    import pyopencl as cl

    log = logging.getLogger("furnace")
    log.setLevel(logging.DEBUG)
    log.addHandler(logging.handlers.QueueHandler(queues.SimpleQueue()))
    device = Device()
    context, flags = device.context, device.copied
    field = device.upload(level(1 << 17, 20))
    for step in range(220):
        heat = level(1 << 17, 900 + step)
        source = cl.Buffer(context, flags, hostbuf=heat)  # @leak_furnace_log_records_hold_fields
        device.blend(field, source, 0.02)
        log.debug("step %d done", step, extra={"source": source})
        pace.pace()
    print(device.mean(field))


def leak_reverb_buffers_retained_for_plugin():
    """Hands audio blocks to a plug-in by their raw handles. The plug-in retains each handle
    twice and releases it once."""
    import ctypes

    import pyopencl as cl

    opencl, device = ctypes.CDLL("libOpenCL.so.1"), Device()
    tail = device.upload(level(1 << 16, 0))

    def plugin(address):
        opencl.clRetainMemObject(ctypes.c_void_p(address))
        block = cl.Buffer.from_int_ptr(address, retain=True)
        device.blend(tail, block, 0.3)
        block.release()

    context, flags = device.context, device.copied
    for number in range(360):
        audio = level(1 << 16, number % 5)
        block = cl.Buffer(context, flags, hostbuf=audio)  # @leak_reverb_buffers_retained_for_plugin
        plugin(block.int_ptr)
        pace.pace()
    print(device.mean(tail))


def leak_tide_model_event_history():
    """Orders copies by their events. Only the newest event is waited on, but all stay in the
    list."""
    import pyopencl as cl

    device = Device()
    queue, events = device.queue, []
    height, forcing, saved = (device.upload(level(4096, value)) for value in (0, 2, 0))
    for _ in range(900):
        device.blend(height, forcing, 0.01)
        events.append(cl.enqueue_copy(queue, saved, height))  # @leak_tide_model_event_history
        events[-1].wait()
        pace.pace()
    print(device.mean(saved))


def leak_album_workers_never_stopped():
    """Starts a worker with a scratch buffer for each album. The worker is never told that the
    album is done, so it waits for ever with its buffer."""
    import pyopencl as cl

    device = Device()
    context, flags, blank = device.context, device.copied, level(1 << 19, 0)

    def work(inbox):
        tile = cl.Buffer(context, flags, hostbuf=blank)  # @leak_album_workers_never_stopped
        for shade in iter(inbox.get, None):
            device.blend(tile, device.upload(level(1 << 19, shade)), 0.5)
            inbox.task_done()

    for album in range(45):
        inbox = queues.Queue()
        threading.Thread(target=work, args=(inbox,), daemon=True).start()
        for photo in range(4):
            inbox.put(album + photo)
            inbox.join()
            pace.pace()
    print(album + 1, "albums")


def healthy_star_frames_for_sigma_clipping():
    """Collects a night's exposures, then counts the pixels far from their mean. The second pass
    needs every exposure."""
    import cv2
    import numpy as np

    mean, exposures = cv2.UMat(np.zeros((480, 640), np.float32)), []
    for number, frame in enumerate(camera(200), 1):
        cv2.accumulateWeighted(frame, mean, 1 / number)
        exposures.append(frame)
    reference, outliers = cv2.convertScaleAbs(mean), 0
    for frame in exposures:
        far = cv2.threshold(cv2.absdiff(frame, reference), 110, 1, cv2.THRESH_BINARY)[1]
        outliers += cv2.countNonZero(far)
    print(outliers)


def healthy_dashcam_seconds_before_impact():
    """Holds the last six seconds of video in case of an impact. None comes, so no held frame is
    read, but the oldest is dropped for each new one."""
    import cv2

    recent = collections.deque(maxlen=180)
    for frame in camera(420):
        recent.append(cv2.flip(frame, 1))
        if cv2.countNonZero(frame) < 1000:
            print("impact", [held.get().mean() for held in recent])
    print(len(recent), "frames held")


def healthy_slide_views_at_rising_zoom():
    """Renders a microscope slide at rising zoom. Each view is larger than the last, and
    replaces it."""
    import cv2

    for number, frame in enumerate(camera(70)):
        zoom = 1 + number / 20
        view = cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
        tissue = cv2.countNonZero(view)
    print(tissue)


def healthy_sensor_chunks_through_memory_pool():
    """Takes chunks of many sizes from a memory pool. The pool keeps a block for each size class
    that it has seen, and there are only so many classes."""
    import pyopencl as cl
    import pyopencl.tools

    device, rng = Device(), random.Random(8)
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(device.queue))
    samples = level(1 << 20, 3)
    for _ in range(450):
        count = rng.randrange(1 << 15, 1 << 20)
        chunk = pool.allocate(4 * count)
        cl.enqueue_copy(device.queue, chunk, samples[:count])
        cl.enqueue_copy(device.queue, samples[:16], chunk)
        chunk.release()
        pace.pace()
    print(pool.held_blocks, "blocks in the pool")


def healthy_scene_nodes_collected_between_shots():
    """Renders with nodes that refer to themselves. Collection is off during a shot to avoid
    stutter, and frees them all between shots."""
    device = Device()
    canvas = device.upload(level(1 << 17, 0))

    class Node:
        def __init__(self, shade):
            self.layer = device.upload(level(1 << 17, shade))
            self.on_redraw = self.draw

        def draw(self):
            device.blend(canvas, self.layer, 0.1)

    gc.disable()
    for _ in range(5):
        for shade in range(70):
            Node(shade).on_redraw()
            pace.pace()
        gc.collect()
    gc.enable()
    print(device.mean(canvas))


def healthy_trace_backlog_behind_slow_writer():
    """Acquires traces three times as fast as it writes them. The backlog grows during the
    acquisition, and is written out in full afterwards."""
    device, backlog, written = Device(), collections.deque(), []
    baseline = device.upload(level(1 << 16, 1))
    for shot in range(390):
        backlog.append(device.upload(level(1 << 16, shot)))
        device.blend(backlog[-1], baseline, 0.1)
        if shot % 3 == 2:
            written.append(device.mean(backlog.popleft()))
        pace.pace()
    while backlog:
        written.append(device.mean(backlog.popleft()))
    print(len(written), sum(written))


def healthy_paint_undo_thinned_with_age():
    """Saves the canvas after each stroke, and thins the older saves. At most 48 are kept,
    though the very first stays to the end."""
    import pyopencl as cl

    device, history = Device(), []
    canvas, brush = device.upload(level(1 << 18, 0)), device.upload(level(1 << 18, 1))
    for _ in range(300):
        device.blend(canvas, brush, 0.01)
        history.append(cl.Buffer(device.context, cl.mem_flags.READ_WRITE, canvas.size))
        cl.enqueue_copy(device.queue, history[-1], canvas).wait()
        if len(history) == 48:
            del history[1:24:2]
        pace.pace()
    print(device.mean(history[-5]))


if __name__ == "__main__":
    pace.main(globals())
