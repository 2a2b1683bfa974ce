"""Image, signal and data programs on PyOpenCL and OpenCV's UMat."""

import collections
import gc
import heapq
import os
import queue
import random
import sys
import threading
import weakref
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import pace

os.environ.setdefault("OPENCV_OPENCL_DEVICE", ":CPU:")

SOURCE = """
kernel void scale(global float *values, float factor) {
    values[get_global_id(0)] *= factor;
}
kernel void blend(global float *into, global const float *from, float share) {
    size_t i = get_global_id(0);
    into[i] = mix(into[i], from[i], share);
}
"""


def open_device():
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    return cl.CommandQueue(context), cl.Program(context, SOURCE).build()


def samples(*shape):
    import numpy as np

    return np.random.default_rng(0).random(shape, np.float32)


def picture(height, width, channels=3):
    return (255 * samples(height, width, channels)).astype("uint8")


def leak_jitter_buffer_strands_late_packets():
    """Plays blocks of multichannel audio in order. A block that comes after its turn is uploaded
    and filed all the same, and playback never goes back for it."""
    import numpy as np
    import pyopencl.array as cla

    commands, program = open_device()
    blend, block = program.blend, samples(64 * 2048)
    output = cla.zeros(commands, block.size, np.float32)
    rng = random.Random(1)
    arrivals, waiting = collections.defaultdict(list), {}
    for tick in range(900):
        pace.pace()
        arrivals[tick + int(rng.expovariate(0.4))].append(tick)
        for number in arrivals.pop(tick, []):
            sound = cla.to_device(commands, block)  # @leak_jitter_buffer_strands_late_packets
            waiting[number] = sound
        due = waiting.pop(tick - 4, None)
        if due is not None:
            blend(commands, block.shape, None, output.data, due.data, np.float32(0.5)).wait()


def leak_kernel_timer_stores_whole_events():
    """Damps a signal and shows the mean time of the last twenty launches. The timer keeps the
    event of every launch to do so."""
    import numpy as np
    import pyopencl as cl
    import pyopencl.array as cla

    plain, program = open_device()
    timed = cl.CommandQueue(plain.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    signal, scale = cla.to_device(timed, samples(16384)), program.scale
    scale.set_args(signal.data, np.float32(0.999))
    launch, shape, launches = cl.enqueue_nd_range_kernel, signal.shape, []
    for step in range(1800):
        pace.pace()
        launches.append(launch(timed, scale, shape, None))  # @leak_kernel_timer_stores_whole_events
        timed.finish()
        if step % 100 == 99:
            shown = np.mean([event.profile.end - event.profile.start for event in launches[-20:]])
    print(shown)


def leak_finalizer_argument_holds_tile():
    """Shades terrain tiles and registers a finalizer to count the closed ones. The finalizer is a
    method of the tile, so it keeps alive the tile that it waits for."""
    import numpy as np
    import pyopencl.array as cla

    commands, program = open_device()
    scale, counts = program.scale, collections.Counter()

    class Tile:
        def __init__(self, heights):
            self.heights = cla.to_device(commands, heights)  # @leak_finalizer_argument_holds_tile
            weakref.finalize(self, self.closed)

        def closed(self):
            counts["closed"] += 1

        def shade(self):
            scale(commands, self.heights.shape, None, self.heights.data, np.float32(0.7))
            return self.heights.get().mean()

    heights = samples(513 * 513)
    for _ in range(140):
        pace.pace()
        Tile(heights).shade()


def leak_request_threads_each_get_a_queue():
    """Handles each request on a new thread, with one command queue per thread. The table of
    queues is keyed by the thread's name and outlives the threads."""
    import numpy as np
    import pyopencl as cl

    commands, program = open_device()
    context, scale, queues = commands.context, program.scale, {}
    prices = samples(8192)
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, prices.nbytes)

    def convert():
        name = threading.current_thread().name
        if name not in queues:
            queues[name] = cl.CommandQueue(context)  # @leak_request_threads_each_get_a_queue
        cl.enqueue_copy(queues[name], buffer, prices)
        scale(queues[name], prices.shape, None, buffer, np.float32(1.08))
        cl.enqueue_copy(queues[name], np.empty_like(prices), buffer)

    for _ in range(450):
        pace.pace()
        worker = threading.Thread(target=convert)
        worker.start()
        worker.join()


def leak_inversion_states_link_to_parents():
    """Anneals a model of the subsurface. Each accepted state points to its parent for a one-step
    undo, which chains together all the states that were ever accepted."""
    import numpy as np
    import pyopencl.array as cla

    State = collections.namedtuple("State", "field misfit parent")
    commands, program = open_device()
    blend, observed = program.blend, cla.to_device(commands, samples(300_000))
    state = State(cla.zeros_like(observed), 1.0, None)
    rng = random.Random(2)
    for _ in range(330):
        pace.pace()
        field = state.field.copy()  # @leak_inversion_states_link_to_parents
        share = np.float32(rng.gauss(-0.002, 0.01))
        blend(commands, field.shape, None, field.data, observed.data, share)
        misfit = abs(0.5 - float(field.get().mean()))
        if misfit < state.misfit:
            state = State(field, misfit, state)
        elif state.parent is not None and rng.random() < 0.02:
            state = state.parent
    print(state.misfit)


def leak_closed_preview_still_subscribed():
    """Sends each smoothed camera frame to all subscribers. The preview stops reading after a
    while without unsubscribing, so frames collect in its inbox."""
    import cv2

    scene = picture(480, 640)
    recorder, preview = queue.SimpleQueue(), queue.SimpleQueue()
    for index in range(300):
        pace.pace()
        frame = cv2.blur(cv2.UMat(scene), (3, 3))  # @leak_closed_preview_still_subscribed
        for inbox in recorder, preview:
            inbox.put(frame)
        recorder.get().get()
        if index < 120:
            preview.get().get()


def leak_lost_vehicles_keep_their_crops():
    """Tracks vehicles and stores an enlarged crop of each for matching. Tracks that leave the
    road are marked as lost and never used or removed again."""
    import cv2

    road = cv2.UMat(picture(360, 640))
    rng = random.Random(3)
    tracks = []
    for _ in range(500):
        pace.pace()
        if rng.random() < 0.35:
            left = rng.randrange(500)
            region = cv2.UMat(road, (100, 228), (left, left + 128))
            crop = cv2.resize(region, (384, 384))  # @leak_lost_vehicles_keep_their_crops
            tracks.append({"crop": crop, "left": left, "lost": False})
        for track in tracks:
            if not track["lost"]:
                cv2.flip(track["crop"], 1).get()
                track["left"] += 60
                track["lost"] = track["left"] > 640


def leak_vignette_cache_keyed_by_reading():
    """Corrects brightness with a gain map that is cached by sensor temperature. The reading is a
    float that never repeats, so every check of the sensor adds a map."""
    import cv2

    frame, flat = cv2.UMat(samples(720, 960)), cv2.UMat(1 + samples(720, 960))
    rng = random.Random(4)
    maps = {}
    for index in range(400):
        pace.pace()
        if index % 8 == 0:
            warmth = rng.gauss(40, 0.1)
        if warmth not in maps:
            maps[warmth] = cv2.pow(flat, warmth / 80)  # @leak_vignette_cache_keyed_by_reading
        cv2.multiply(frame, maps[warmth]).get()


def healthy_pooled_spectra_of_mixed_sizes():
    """Scales spectra of random lengths through PyOpenCL's memory pool. The pool keeps a block
    for each size class that it has met, and the range of lengths is fixed."""
    import numpy as np
    import pyopencl.array as cla
    import pyopencl.tools as tools

    commands, program = open_device()
    pool = tools.MemoryPool(tools.ImmediateAllocator(commands))
    scale, source, rng = program.scale, samples(1 << 20), random.Random(5)
    for _ in range(450):
        pace.pace()
        length = min(source.size, 1024 * (8 + int(rng.lognormvariate(4.8, 0.9))))
        spectrum = cla.to_device(commands, source[:length], allocator=pool)
        scale(commands, (length,), (64,), spectrum.data, np.float32(2))
        spectrum.get()


def healthy_cyclic_jobs_collected_per_shift():
    """Runs jobs that refer to themselves through a callback. Automatic collection is off to keep
    latency even, and the program collects after every seventy jobs."""
    import numpy as np
    import pyopencl.array as cla

    commands, program = open_device()
    scale, readings = program.scale, samples(1 << 18)

    class Job:
        def __init__(self):
            self.values = cla.to_device(commands, readings)
            self.on_done = self.result

        def result(self):
            return self.values.get().max()

    gc.disable()
    for index in range(330):
        pace.pace()
        job = Job()
        scale(commands, readings.shape, None, job.values.data, np.float32(3))
        job.on_done()
        if index % 70 == 69:
            gc.collect()


def healthy_wave_adjoint_walks_back_snapshots():
    """Saves a wave field at each forward step and uses the snapshots up in reverse to form a
    gradient. All of them are needed, and none is left after a shot."""
    import numpy as np
    import pyopencl.array as cla

    commands, program = open_device()
    scale, blend = program.scale, program.blend
    gradient = cla.zeros(commands, 200_000, np.float32)
    for _ in range(2):
        field, snapshots = cla.to_device(commands, samples(200_000)), []
        for _ in range(170):
            pace.pace()
            scale(commands, field.shape, None, field.data, np.float32(-0.99)).wait()
            snapshots.append(field.copy())
        while snapshots:
            past = snapshots.pop()
            blend(commands, past.shape, None, gradient.data, past.data, np.float32(0.01)).wait()
    print(gradient.get().sum())


def healthy_ticker_windows_expire_by_watermark():
    """Smooths market data into time windows that stay open for late records. A window is closed
    and freed once the watermark has passed it."""
    import numpy as np
    import pyopencl.array as cla

    commands, program = open_device()
    blend, record = program.blend, cla.to_device(commands, samples(1 << 18))
    rng = random.Random(6)
    windows, closing = {}, []
    for now in range(1000):
        pace.pace()
        start = max(0, now - int(rng.triangular(0, 300, 0))) // 6
        if start not in windows:
            windows[start] = cla.zeros_like(record)
        blend(
            commands, record.shape, None, windows[start].data, record.data, np.float32(0.2)
        ).wait()
        for old in [old for old in windows if old < (now - 300) // 6]:
            closing.append(float(windows.pop(old).get()[0]))
    print(len(closing))


def healthy_lucky_imaging_keeps_sharpest():
    """Keeps the forty sharpest frames of a planet and averages them. Once it has forty, a sharper
    frame pushes the dullest one out."""
    import cv2

    planet, rng = samples(512, 512), random.Random(7)
    sharpest = []
    for index in range(260):
        pace.pace()
        frame = cv2.GaussianBlur(cv2.UMat(planet * rng.uniform(0.5, 1)), (3, 3), 0)
        entry = float(frame.get().std()), index, frame
        (heapq.heappush if len(sharpest) < 40 else heapq.heappushpop)(sharpest, entry)
    total = sharpest[0][2]
    for _, _, frame in sharpest[1:]:
        total = cv2.add(total, frame)
    print(total.get().mean() / 40)


def healthy_line_scan_strip_grows_to_roll_end():
    """Joins the lines of a fabric scanner into one image of the roll. Each longer image replaces
    the one before, and the roll has a known length."""
    import cv2

    band = picture(48, 2048)
    roll = cv2.UMat(band)
    for top in range(48, 120 * 48, 48):
        pace.pace()
        roll = cv2.copyMakeBorder(roll, 0, 48, 0, 0, cv2.BORDER_CONSTANT)
        cv2.flip(cv2.UMat(band), 1, cv2.UMat(roll, (top, top + 48), (0, 2048)))
        cv2.ocl.finish()
    print(roll.get().shape)


def healthy_dashcam_holds_clip_during_incident():
    """Keeps twenty frames of lead-in at all times and every frame of an incident. A clip is
    written out and dropped when the incident ends or reaches 110 frames."""
    import cv2

    street = picture(432, 768)
    incidents = [range(60, 85), range(150, 215), range(270, 420)]
    lead_in, clip, written = collections.deque(maxlen=20), [], 0
    for index in range(440):
        pace.pace()
        frame = cv2.flip(cv2.UMat(street), -1)
        active = any(index in incident for incident in incidents)
        (clip if active else lead_in).append(frame)
        if clip and (not active or len(clip) == 110):
            written += sum(kept.get().nbytes for kept in [*lead_in, *clip])
            lead_in.clear()
            clip.clear()
    print(written)


if __name__ == "__main__":
    pace.main(globals())
