"""Small tools on PyOpenCL and on OpenCV's UMat. Half of them leak, and half are healthy."""

import collections
import functools
import gc
import random
import weakref
from concurrent.futures import ThreadPoolExecutor

import pace

KIB = 1024


def open_queue():
    import pyopencl as cl

    return cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))


def upload(queue, size, value=1.0, allocator=None):
    """Makes a device array of floats that takes `size` bytes."""
    import numpy
    import pyopencl.array

    host = numpy.full(size // 4, value, numpy.float32)
    return pyopencl.array.to_device(queue, host, allocator=allocator)


def damp(array):
    """Halves a device array in place and waits for the result."""
    array *= 0.5
    array.finish()


def open_cv():
    import cv2

    cv2.ocl.setUseOpenCL(True)
    if not cv2.ocl.useOpenCL():
        raise SystemExit("OpenCV has no OpenCL device")
    return cv2


def camera(height, width, seed):
    """Returns a function that uploads the next grey frame."""
    import numpy

    cv2 = open_cv()
    scene = numpy.random.default_rng(seed).integers(0, 256, (height + 64, width), numpy.uint8)
    shake = random.Random(seed)

    def grab():
        top = shake.randrange(64)
        return cv2.UMat(scene[top : top + height])

    return grab


def leak_kiln_probe_slice_pins_field():
    """A heat model logs one probe value per step. Each is a slice that keeps its whole field."""
    queue = open_queue()
    field = upload(queue, 512 * KIB, 900.0)
    readings = []
    for _ in range(220):
        field = field * 0.99  # @leak_kiln_probe_slice_pins_field
        readings.append(field[100:101])
        queue.finish()
        pace.pace()
    print(min(reading.get()[0] for reading in readings))


def leak_swaption_method_cache_holds_pricers():
    """A cache on a method has `self` in its key, so it keeps every pricer and its paths."""
    queue = open_queue()

    class Pricer:
        def __init__(self, rate):
            size = 384 * KIB
            self.paths = upload(queue, size, rate)  # @leak_swaption_method_cache_holds_pricers

        @functools.cache  # noqa: B019 (this is the fault)
        def price(self):
            damp(self.paths)
            return float(self.paths[:1].get()[0])

    rng = random.Random(2)
    book = 0.0
    for _ in range(240):
        pricer = Pricer(rng.random())  # @leak_swaption_method_cache_holds_pricers
        book += pricer.price() + 0.01 * pricer.price()
        pace.pace()
    print(book)


def leak_reverb_voice_finalizer_binds_self():
    """Each note's voice has a finalizer. It is a bound method, so the voice never dies."""
    import pyopencl as cl

    queue = open_queue()
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    silence = bytes(256 * KIB)
    mix = cl.Buffer(queue.context, flags, hostbuf=silence)

    class Voice:
        def __init__(self):
            self.tail = cl.Buffer(  # @leak_reverb_voice_finalizer_binds_self
                queue.context, flags, hostbuf=silence
            )
            weakref.finalize(self, self.close)

        def close(self):
            self.tail.release()

    rng = random.Random(3)
    sounding = collections.deque(maxlen=4)
    for _ in range(450):
        if rng.random() < 0.6:
            sounding.append(Voice())  # @leak_reverb_voice_finalizer_binds_self
        for voice in sounding:
            cl.enqueue_copy(queue, mix, voice.tail)
        queue.finish()
        pace.pace()


def leak_orchard_survey_futures_keep_results():
    """A service keeps its futures to count the finished jobs. Each still holds its result."""
    queue = open_queue()

    def leaf_index(size):
        index = upload(queue, size)  # @leak_orchard_survey_futures_keep_results
        damp(index)
        return index

    rng = random.Random(4)
    jobs = []
    with ThreadPoolExecutor(2) as workers:
        for number in range(220):
            jobs.append(workers.submit(leaf_index, rng.randrange(200, 800) * KIB))
            jobs[-1].result().get()
            if number % 100 == 0:
                print(sum(job.done() for job in jobs), "jobs done")
            pace.pace()


def leak_passport_rejects_keep_tracebacks():
    """A kiosk saves each error for its report. The traceback holds the photo and its negative."""
    cv2 = open_cv()
    grab = camera(480, 640, 5)
    rng = random.Random(5)

    def inspect():
        photo = grab()  # @leak_passport_rejects_keep_tracebacks
        negative = cv2.bitwise_not(photo)  # @leak_passport_rejects_keep_tracebacks
        if negative.get()[0, 0] < rng.randrange(140):
            raise ValueError("glare on the photo")

    errors = []
    for _ in range(320):
        try:
            inspect()  # @leak_passport_rejects_keep_tracebacks
        except ValueError as error:
            errors.append(error)
        pace.pace()
    print(collections.Counter(str(error) for error in errors))


def leak_stereo_rig_faster_eye_backs_up():
    """Frames from two cameras are paired in order. One gives 30 a second and the other 25,
    so the faster one's backlog never stops growing."""
    cv2 = open_cv()
    grab_left, grab_right = camera(720, 960, 6), camera(720, 960, 7)
    left, right = collections.deque(), collections.deque()
    for tick in range(420):
        left.append(grab_left())  # @leak_stereo_rig_faster_eye_backs_up
        if tick % 6 != 5:
            right.append(grab_right())
        while left and right:
            cv2.absdiff(left.popleft(), right.popleft()).get()
        pace.pace()


def leak_microscope_closed_tabs_stay_subscribed():
    """Each slide's tab subscribes to the invert switch. Closing the tab does not unsubscribe
    it, so the switch keeps the tab and its picture."""
    cv2 = open_cv()
    grab = camera(768, 768, 8)
    on_invert = []

    class Tab:
        def __init__(self):
            self.picture = grab()  # @leak_microscope_closed_tabs_stay_subscribed
            on_invert.append(self.invert)

        def invert(self):
            cv2.bitwise_not(self.picture, self.picture)

    tabs = []
    for frame in range(400):
        if frame % 5 == 0:
            tabs.append(Tab())  # @leak_microscope_closed_tabs_stay_subscribed
            del tabs[:-3]
        if frame in (20, 210):
            for listener in on_invert:
                listener()
        cv2.flip(tabs[-1].picture, 1).get()
        pace.pace()


def healthy_birdsong_clips_upload_on_first_draw():
    """Training draws from 180 clips at random. Each is uploaded when first drawn, and stays."""
    queue = open_queue()
    rng = random.Random(9)
    weights = upload(queue, 384 * KIB, 0.0)
    clips = {}
    for _ in range(520):
        number = rng.randrange(180)
        if number not in clips:
            clips[number] = upload(queue, 384 * KIB, number / 180)
        weights += clips[number]
        weights.finish()
        pace.pace()
    clips.clear()


def healthy_voicemail_pool_learns_lengths():
    """Messages of many lengths share a memory pool, which keeps freed blocks for reuse."""
    import pyopencl.tools

    queue = open_queue()
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))
    rng = random.Random(10)
    for _ in range(320):
        sizes = [min(3000, 32 + int(rng.lognormvariate(5.5, 0.8))) * KIB for _ in range(2)]
        batch = [upload(queue, size, allocator=pool) for size in sizes]
        while batch:
            damp(batch.pop())
        pace.pace()
    pool.stop_holding()


def healthy_gomoku_search_trees_collected_per_move():
    """Search nodes and their parents refer to each other. The engine turns the collector off
    while it thinks, and collects the tree after each move."""
    queue = open_queue()
    rng = random.Random(11)

    class Node:
        def __init__(self, parent):
            self.parent = parent
            self.children = []
            self.features = upload(queue, 384 * KIB, rng.random())
            damp(self.features)
            if parent:
                parent.children.append(self)

    def think(budget):
        nodes = [Node(None)]
        for _ in range(budget):
            nodes.append(Node(rng.choice(nodes)))
            pace.pace()

    for budget in (30, 55, 80, 120, 70):
        gc.disable()
        think(budget)
        gc.enable()
        gc.collect()


def healthy_dictation_sessions_expire_when_idle():
    """A server holds a state for each caller and drops it after 70 idle steps. Callers arrive
    faster through the morning, and then at a steady rate."""
    queue = open_queue()
    rng = random.Random(12)
    sessions = {}
    for now in range(520):
        if not sessions or rng.random() < min(0.7, 0.1 + now / 450):
            caller, state = now, upload(queue, 768 * KIB)
        else:
            caller = rng.choice(list(sessions)[-8:])
            state = sessions[caller][1]
        damp(state)
        sessions[caller] = (now, state)
        sessions = {key: entry for key, entry in sessions.items() if now - entry[0] < 70}
        pace.pace()
    sessions.clear()


def healthy_goalmouth_replay_ring_fills():
    """A replay unit holds the last eight seconds, 200 frames, and saves a clip at each goal."""
    cv2 = open_cv()
    grab = camera(360, 640, 13)
    recent = collections.deque(maxlen=200)
    for frame in range(340):
        recent.append(cv2.flip(grab(), 1))
        cv2.ocl.finish()
        if frame in (150, 310):
            print(sum(picture.get().nbytes for picture in recent), "bytes saved")
        pace.pace()
    recent.clear()


def healthy_town_square_median_needs_all_shots():
    """A tool removes passers-by with the median of 150 shots. It loads the whole set, and then
    goes through it one strip at a time."""
    import numpy

    cv2 = open_cv()
    grab = camera(480, 640, 14)
    shots = []
    for _ in range(150):
        shots.append(cv2.flip(grab(), 0))
        pace.pace()
    strips = []
    for top in range(0, 480, 40):
        rows = [cv2.UMat(shot, (top, top + 40), (0, 640)).get() for shot in shots]
        strips.append(numpy.partition(rows, 75, axis=0)[75].copy())
        pace.pace()
    shots.clear()
    print(numpy.vstack(strips).mean())


def healthy_bottling_audit_reservoir_sample():
    """An inspection line keeps a fair sample of 60 difference images for the shift's audit.
    New images replace old ones ever more rarely, and none is read before the end."""
    cv2 = open_cv()
    grab = camera(600, 800, 15)
    rng = random.Random(15)
    reference = grab()
    sample = []
    for seen in range(420):
        difference = cv2.absdiff(grab(), reference)
        cv2.ocl.finish()
        if len(sample) < 60:
            sample.append(difference)
        elif (slot := rng.randrange(seen + 1)) < 60:
            sample[slot] = difference
        pace.pace()
    print(max(image.get().mean() for image in sample))
    sample.clear()


pace.main(globals())
