"""PyOpenCL and OpenCV programs, each modelled on a public bug report."""

import functools
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from pace import main, other_work, pace

SCALE = """
kernel void scale(global float *to, global const float *from) {
    to[get_global_id(0)] = 0.5f * from[get_global_id(0)];
}
"""


def open_queue(properties=0):
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    return cl.CommandQueue(context, properties=properties)


def build_scale(context):
    import pyopencl as cl

    return cl.Program(context, SCALE).build().scale


def camera_frame(number):
    return np.random.default_rng(number).integers(0, 256, (480, 640), np.uint8)


def leak_profile_log_holds_events():
    """Logs the event of every launch, though only the duration of the latest is ever read.
    https://github.com/inducer/pyopencl/issues/625"""
    import pyopencl as cl

    queue = open_queue(cl.command_queue_properties.PROFILING_ENABLE)
    scale = build_scale(queue.context)
    pixels = np.ones(65536, np.float32)
    image = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, pixels.nbytes)
    log = []
    slowest = 0
    for _ in range(200):
        cl.enqueue_copy(queue, image, pixels)
        log.append(scale(queue, pixels.shape, None, image, image))  # @leak_profile_log_holds_events
        queue.finish()
        slowest = max(slowest, log[-1].profile.end - log[-1].profile.start)
        pace()
    other_work()
    print(slowest)


def leak_cached_method_pins_recordings():
    """Opens one recording after another. A method's cache keeps each, and its samples, alive.
    https://github.com/AllenInstitute/ipfx/issues/495"""
    import pyopencl.array as cla

    queue = open_queue()

    class Recording:
        def __init__(self, samples):
            self.samples = cla.to_device(queue, samples)  # @leak_cached_method_pins_recordings

        @functools.lru_cache(maxsize=None)  # noqa: B019
        def sweep_mean(self, sweep):
            return float(self.samples[sweep].get().mean())

    for number in range(60):
        recording = Recording(np.full((8, 20000 + 500 * (number % 7)), number, np.float32))
        assert recording.sweep_mean(0) == recording.sweep_mean(7)
        pace()
    other_work()


def leak_finished_tracks_keep_templates():
    """A tracker moves each track that ends to a list that nothing reads or trims.
    https://github.com/FoundationVision/ByteTrack/pull/249"""
    import cv2

    chance = random.Random(3)
    active, finished = [], []
    for number in range(120):
        frame = cv2.UMat(camera_frame(number))
        if chance.random() < 0.5:
            template = cv2.flip(frame, 1)  # @leak_finished_tracks_keep_templates
            active.append({"template": template, "last": number + chance.randint(3, 12)})
        for track in active:
            track["change"] = cv2.absdiff(frame, track["template"]).get().mean()
        finished += [track for track in active if track["last"] <= number]
        active = [track for track in active if track["last"] > number]
        pace()
    other_work()


def leak_new_context_defeats_plan_cache():
    """Each call opens a context, so a cache of scratch buffers keyed by context only ever grows.
    https://github.com/CNugteren/CLBlast/issues/466"""
    import pyopencl as cl

    plans = {}

    def stage(queue, data):
        context, flags = queue.context, cl.mem_flags.READ_WRITE
        if context not in plans:
            scratch = cl.Buffer(context, flags, data.nbytes)  # @leak_new_context_defeats_plan_cache
            plans[context] = scratch
        cl.enqueue_copy(queue, plans[context], data)
        return plans[context]

    def round_trip(data):
        queue = open_queue()
        result = np.empty_like(data)
        cl.enqueue_copy(queue, result, stage(queue, data))
        return result

    for number in range(40):
        assert round_trip(np.full((512, 512), number, np.float32))[0, 0] == number
        pace()
    other_work()


def healthy_one_plan_per_image_shape():
    """Keeps a pyramid of buffers for each of the twelve shapes in which images come.
    After the advice in https://github.com/silx-kit/silx/issues/3258"""
    import pyopencl as cl

    queue = open_queue()
    scale = build_scale(queue.context)
    shapes = [(height, width) for height in (240, 360, 480) for width in (320, 480, 640, 800)]
    chance = random.Random(5)
    plans = {}
    for _ in range(100):
        image = np.ones(chance.choices(shapes, weights=range(12, 0, -1))[0], np.float32)
        if image.shape not in plans:
            sizes = [image.nbytes // 4**level for level in range(3)]
            plans[image.shape] = [
                cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size) for size in sizes
            ]
        pyramid = plans[image.shape]
        cl.enqueue_copy(queue, pyramid[0], image)
        for level in (1, 2):
            scale(queue, (pyramid[level].size // 4,), (4,), pyramid[level], pyramid[level - 1])
        queue.finish()
        pace()
    other_work()


def healthy_solver_keeps_geometry_in_pool():
    """A solver takes its arrays from a pool, and keeps twenty geometric factors once it has them.
    https://github.com/inducer/grudge/issues/65"""
    import pyopencl.array as cla
    import pyopencl.tools

    queue = open_queue()
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))
    field = cla.to_device(queue, np.ones(100000, np.float32), allocator=pool)
    factors = {}
    for step in range(90):
        face = step % 20
        if face not in factors:
            values = np.full(field.shape, 1 / (face + 100), np.float32)
            factors[face] = cla.to_device(queue, values, allocator=pool)
        field = field + factors[face] * field
        field.finish()
        pace()
    other_work()
    assert np.isfinite(field.get()).all()


def healthy_umat_in_fixed_thread_pool():
    """Filters frames as UMat on three long-lived threads, not on a new thread for each frame.
    After the advice in https://github.com/opencv/opencv/issues/10101"""
    import cv2

    def asymmetry(number):
        frame = cv2.UMat(camera_frame(number))
        return cv2.absdiff(frame, cv2.flip(frame, 1)).get().mean()

    scores = [asymmetry(0)]
    with ThreadPoolExecutor(3) as workers:
        for batch in range(40):
            scores += workers.map(asymmetry, range(3 * batch + 1, 3 * batch + 4))
            pace()
        other_work()
    assert min(scores) > 0


def healthy_slices_loaded_then_projected():
    """Uploads the slices of a volume as they are read, then projects the volume along its depth.
    https://github.com/maweigert/gputools/issues/26"""
    import pyopencl.array as cla

    queue = open_queue()
    slices = []
    for depth in range(64):
        slices.append(cla.to_device(queue, camera_frame(depth).astype(np.float32)))
        pace()
    other_work()
    projection = slices[0].copy()
    for plane in slices[1:]:
        projection += plane
    assert projection.get().min() > 0


main(globals())
