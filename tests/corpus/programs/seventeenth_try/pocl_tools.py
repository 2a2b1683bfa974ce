"""Small tools on PyOpenCL and on OpenCV's UMat, some leaking and some healthy."""

import collections
import functools
import gc
import queue
import random
import threading
import weakref

import pace

KIB = 1024


def open_queue():
    import pyopencl as cl

    return cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))


def fill(commands, buffer, size, value):
    import numpy as np
    import pyopencl as cl

    cl.enqueue_fill_buffer(commands, buffer, np.float32(value), 0, size).wait()


def upload(commands, size, value=0):
    import pyopencl as cl

    buffer = cl.Buffer(commands.context, cl.mem_flags.READ_WRITE, size)
    fill(commands, buffer, size, value)
    return buffer


def read_first(commands, buffer):
    import numpy as np
    import pyopencl as cl

    host = np.empty(1, np.float32)
    cl.enqueue_copy(commands, host, buffer)
    return float(host[0])


def device_copy(commands, target, source):
    import pyopencl as cl

    cl.enqueue_copy(commands, target, source, byte_count=min(target.size, source.size)).wait()


def camera(count, height, width):
    """Yields grey frames on the host: one scene that drifts sideways."""
    import numpy as np

    scene = np.random.default_rng(17).integers(0, 256, (height, width), np.uint8)
    for index in range(count):
        yield np.roll(scene, index, axis=1)


def leak_spectrum_method_cache_holds_self():
    """A cache on a method has each spectrum as a key, so no spectrum is ever dropped."""
    commands = open_queue()

    class Spectrum:
        def __init__(self, level):
            self.bins = upload(commands, 384 * KIB, level)  # @leak_spectrum_method_cache_holds_self

        @functools.cache  # noqa: B019 (the fault is meant)
        def baseline(self):
            return read_first(commands, self.bins)

    for sample in range(300):
        spectrum = Spectrum(sample)  # @leak_spectrum_method_cache_holds_self
        if spectrum.baseline() > 0:
            spectrum.baseline()
        pace.pace()


def leak_xray_errors_keep_tracebacks():
    """A service keeps exceptions for its status page. Their tracebacks hold the plates."""
    commands = open_queue()
    rng = random.Random(2)
    errors = []

    def inspect(dose):
        plate = upload(commands, pace.MIB, dose)  # @leak_xray_errors_keep_tracebacks
        if read_first(commands, plate) < 0.18:
            raise ValueError("the plate is underexposed")

    for _ in range(500):
        try:
            inspect(rng.random())  # @leak_xray_errors_keep_tracebacks
        except ValueError as error:
            errors.append(error)
        pace.pace()
    print(collections.Counter(map(str, errors)))


def leak_voicemail_finalizer_binds_owner():
    """A clip's finalizer is its own bound method, which keeps the clip alive until exit."""
    commands = open_queue()

    class Clip:
        def __init__(self, size):
            self.samples = upload(commands, size)  # @leak_voicemail_finalizer_binds_owner
            weakref.finalize(self, self.close)

        def close(self):
            self.samples.release()

    rng = random.Random(3)
    for _ in range(280):
        clip = Clip(rng.randint(3, 45) * 16 * KIB)  # @leak_voicemail_finalizer_binds_owner
        read_first(commands, clip.samples)
        pace.pace()


def leak_quiz_sessions_wait_for_logout():
    """A spoken quiz frees a player's state at logout. Players who just leave never expire."""
    commands = open_queue()
    rng = random.Random(4)
    states = {}
    online = []
    for turn in range(800):
        if len(online) < 12:
            states[turn] = upload(commands, pace.MIB)  # @leak_quiz_sessions_wait_for_logout
            online.append(turn)
        player = rng.choice(online)
        fill(commands, states[player], 16 * KIB, turn)
        if rng.random() < 0.3:
            online.remove(player)
            logged_out = rng.random() < 0.65
            if logged_out:
                states.pop(player).release()
        pace.pace()


def leak_birdfeeder_frames_chain_backwards():
    """Each frame points to the one before for differencing, and the chain is never cut."""
    import cv2

    class Frame:
        def __init__(self, pixels, previous):
            self.image = cv2.UMat(pixels)  # @leak_birdfeeder_frames_chain_backwards
            self.previous = previous

    frame = None
    for pixels in camera(240, 384, 512):
        frame = Frame(pixels, frame)  # @leak_birdfeeder_frames_chain_backwards
        if frame.previous is not None:
            cv2.absdiff(frame.image, frame.previous.image).get()
        pace.pace()


def leak_kiln_preview_thread_has_quit():
    """The preview thread ends when its window closes, but frames are still queued for it."""
    import cv2

    previews = queue.Queue()

    def show_until_closed():
        for _ in range(60):
            previews.get().get()

    viewer = threading.Thread(target=show_until_closed)
    viewer.start()
    for pixels in camera(290, 384, 512):
        frame = cv2.UMat(pixels)
        _, hot = cv2.threshold(frame, 200, 255, 0)  # @leak_kiln_preview_thread_has_quit
        previews.put(hot)
        pace.pace()
    viewer.join()


def leak_passport_default_list_gathers():
    """A filter chain records its stages in a default argument, which all calls share."""
    import cv2

    def clean(photo, stages=[]):  # noqa: B006 (the fault is meant)
        stages.append(cv2.UMat(photo))  # @leak_passport_default_list_gathers
        stages.append(cv2.bitwise_not(stages[-1]))  # @leak_passport_default_list_gathers
        return stages[-1].get()

    for photo in camera(180, 448, 320):
        clean(photo)  # @leak_passport_default_list_gathers
        pace.pace()


def healthy_subtitle_pool_learns_sizes():
    """A memory pool serves clips of many lengths, and holds a block of each size it has seen."""
    import pyopencl.tools

    commands = open_queue()
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(commands))
    rng = random.Random(8)
    for request in range(550):
        size = min(int(rng.lognormvariate(5.5, 1.0)) + 1, 4096) * KIB
        features = pool.allocate(size)
        fill(commands, features, size, request)
        read_first(commands, features)
        features.release()
        pace.pace()
    pool.free_held()


def healthy_auction_collects_between_rounds():
    """A bidder turns off the collector for steady latency, and runs it after each round."""
    commands = open_queue()

    class Bid:
        def __init__(self, value):
            self.scores = upload(commands, 448 * KIB, value)
            self.on_close = self.settle

        def settle(self):
            return read_first(commands, self.scores)

    gc.disable()
    for _ in range(4):
        for lot in range(130):
            Bid(lot).on_close()
            pace.pace()
        gc.collect()
    gc.enable()


def healthy_nowcast_expiry_under_rising_load():
    """Forecasts expire after 100 ticks. More are held as the morning's traffic rises to a peak."""
    commands = open_queue()
    rng = random.Random(10)
    forecasts = {}
    for tick in range(700):
        for place in [place for place, (until, _) in forecasts.items() if until <= tick]:
            forecasts.pop(place)[1].release()
        if rng.random() < min(0.9, 0.15 + tick / 500):
            place = rng.randrange(1500)
            if place not in forecasts:
                forecasts[place] = (tick + 100, upload(commands, 640 * KIB, place))
            read_first(commands, forecasts[place][1])
        pace.pace()
    for _, forecast in forecasts.values():
        forecast.release()


def healthy_airfoil_levels_added_by_stage():
    """A multigrid solver adds a finer level at each of six stages, and keeps using the coarser."""
    commands = open_queue()
    levels = []
    for stage in range(6):
        levels.append(upload(commands, 16 * KIB * 4**stage, stage))
        for _ in range(45):
            for coarse, fine in zip(levels, levels[1:], strict=False):
                residual = upload(commands, coarse.size)
                device_copy(commands, residual, fine)
                device_copy(commands, coarse, residual)
                residual.release()
            read_first(commands, levels[0])
            pace.pace()
    for level in levels:
        level.release()


def healthy_stamp_catalogue_loaded_then_searched():
    """A catalogue of 280 stamps goes to the device one by one, and then serves a few searches."""
    import cv2

    catalogue = []
    for pixels in camera(280, 384, 384):
        catalogue.append(cv2.UMat(pixels))
        pace.pace()
    for query, pixels in enumerate(camera(40, 384, 384)):
        found = cv2.UMat(pixels)
        min(cv2.absdiff(found, stamp).get().sum() for stamp in catalogue[query::40])
        pace.pace()
    catalogue.clear()


def healthy_retoucher_undo_within_budget():
    """An editor keeps undo states up to 36 MiB. An edit after an undo drops the redo states."""
    import cv2

    rng = random.Random(13)
    limit = 36 * pace.MIB // (512 * 512)
    states = [cv2.UMat(next(camera(1, 512, 512)))]
    current = 0
    for _ in range(340):
        if rng.random() < 0.06:
            current = max(0, current - rng.randint(1, 10))
        else:
            del states[current + 1 :]
            states.append(cv2.bitwise_not(states[current]))
            del states[:-limit]
            current = len(states) - 1
        states[current].get()
        pace.pace()
    states.clear()


def healthy_depot_cameras_join_one_by_one():
    """Ten cameras come online in turn. Each gets a background and a short history of frames."""
    import cv2

    feeds = []
    for tick, pixels in enumerate(camera(380, 480, 640)):
        if tick % 25 == 0 and len(feeds) < 10:
            feeds.append((cv2.UMat(pixels), collections.deque(maxlen=10)))
        background, history = feeds[tick % len(feeds)]
        history.append(cv2.absdiff(cv2.UMat(pixels), background))
        history[0].get()
        pace.pace()
    feeds.clear()


pace.main(globals())
