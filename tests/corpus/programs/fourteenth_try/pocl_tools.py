"""Image, signal and data tools on PyOpenCL and on OpenCV's UMat."""

import asyncio
import atexit
import collections
import gc
import logging
import os
import random
import weakref

import pace

SOURCE = """
kernel void shade(global float *out, float seed) {
    size_t i = get_global_id(0);
    out[i] = seed + (i % 251) * 0.004f;
}

kernel void blend(global float *into, global const float *from, float weight) {
    size_t i = get_global_id(0);
    into[i] += weight * (from[i] - into[i]);
}
"""


class Device:
    """A context, a queue and the two kernels that most of the tools use."""

    def __init__(self, profiling=False):
        import numpy
        import pyopencl

        self.cl, self.np = pyopencl, numpy
        self.context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
        properties = pyopencl.command_queue_properties.PROFILING_ENABLE if profiling else 0
        self.queue = pyopencl.CommandQueue(self.context, properties=properties)
        program = pyopencl.Program(self.context, SOURCE).build()
        self.shade_kernel, self.blend_kernel = program.shade, program.blend

    def shade(self, buffer, seed):
        size = (buffer.size // 4,)
        return self.shade_kernel(self.queue, size, None, buffer, self.np.float32(seed))

    def blend(self, into, other, weight):
        size = (min(into.size, other.size) // 4,)
        return self.blend_kernel(self.queue, size, None, into, other, self.np.float32(weight))

    def shaded(self, floats, seed):
        flags = self.cl.mem_flags.READ_WRITE
        buffer = self.cl.Buffer(self.context, flags, 4 * floats)
        self.shade(buffer, seed)
        return buffer

    def first(self, buffer):
        value = self.np.empty(1, self.np.float32)
        self.cl.enqueue_copy(self.queue, value, buffer)
        return float(value[0])


def opencv_on_opencl():
    os.environ.setdefault("OPENCV_OPENCL_DEVICE", ":CPU:0")
    import cv2

    cv2.ocl.setUseOpenCL(True)
    return cv2


def leak_contact_sheet_exit_handlers():
    """Each job registers its cleanup with atexit, which keeps its canvas until the program ends."""
    device = Device()
    cl, context, flags = device.cl, device.context, device.cl.mem_flags.READ_WRITE

    class Sheet:
        def __init__(self):
            self.canvas = cl.Buffer(context, flags, pace.MIB)  # @leak_contact_sheet_exit_handlers
            atexit.register(self.close)

        def close(self):
            self.canvas.release()

    brightness = 0.0
    for roll in range(220):
        sheet = Sheet()
        device.shade(sheet.canvas, roll % 7)
        brightness += device.first(sheet.canvas)
        pace.pace()
    print(f"brightness {brightness:.0f}")


def leak_kernel_timer_event_log():
    """A solver reports the time of its last 50 launches, but keeps the event of every launch."""
    device = Device(profiling=True)
    field, source = device.shaded(16384, 0), device.shaded(16384, 1)
    kernel, queue, weight = device.blend_kernel, device.queue, device.np.float32(0.01)
    launches, slowest = [], 0
    for step in range(1500):
        done = kernel(queue, (16384,), None, field, source, weight)  # @leak_kernel_timer_event_log
        launches.append(done)
        if step % 50 == 49:
            queue.finish()
            slowest = max(slowest, *(e.profile.end - e.profile.start for e in launches[-50:]))
        pace.pace()
    print(f"field {device.first(field):.2f}; timed: {slowest > 0}")


def leak_weak_cache_owner_in_value():
    """A weak-keyed cache of device copies never empties, as each value refers to its own key."""
    device = Device()
    import numpy as np
    import pyopencl.array as cla

    class Survey:
        def __init__(self, depths):
            self.depths = depths

    Mirror = collections.namedtuple("Mirror", "survey array")
    mirrors = weakref.WeakKeyDictionary()

    def on_device(survey):
        if survey not in mirrors:
            array = cla.to_device(device.queue, survey.depths)  # @leak_weak_cache_owner_in_value
            mirrors[survey] = Mirror(survey, array)
        return mirrors[survey].array

    rng = np.random.default_rng(3)
    chart = device.shaded(100_000, 0)
    for _ in range(260):
        survey = Survey(rng.random(int(rng.integers(100_000, 200_000)), dtype=np.float32))
        for weight in (0.1, 0.05):
            device.blend(chart, on_device(survey).data, weight).wait()
        pace.pace()
    print(f"depth {device.first(chart):.2f}")


def leak_tile_server_stranded_tasks():
    """An asyncio server's tasks wait for ever, tile in hand, when a client sends no receipt."""
    device = Device()
    cl, context, flags = device.cl, device.context, device.cl.mem_flags.READ_WRITE
    rng = random.Random(4)
    running = set()

    async def send_tile(number, receipt):
        tile = cl.Buffer(context, flags, 512 * 512 * 4)  # @leak_tile_server_stranded_tasks
        device.shade(tile, number)
        device.first(tile)
        if await receipt == "again":
            device.first(tile)

    async def serve():
        for number in range(600):
            receipt = asyncio.get_running_loop().create_future()
            task = asyncio.create_task(send_tile(number, receipt))
            running.add(task)
            task.add_done_callback(running.discard)
            await asyncio.sleep(0)
            if rng.random() > 0.12:
                receipt.set_result(rng.choice(["thanks", "again"]))
            pace.pace()

    asyncio.run(serve())
    print("600 tiles sent")


def leak_ecg_warnings_hold_traces():
    """A log handler stores its records, and a warning's arguments include the device array."""
    device = Device()
    import numpy as np
    import pyopencl.array as cla

    class Recorder(logging.Handler):
        def __init__(self):
            super().__init__(logging.WARNING)
            self.records = []

        def emit(self, record):
            self.records.append(record)

    log, recorder = logging.getLogger("ecg"), Recorder()
    log.addHandler(recorder)
    rng = np.random.default_rng(5)
    baseline = device.shaded(60_000, 0)
    for _ in range(500):
        samples = rng.standard_normal(60_000, dtype=np.float32)
        trace = cla.to_device(device.queue, samples)  # @leak_ecg_warnings_hold_traces
        if samples.max() > 4.4:
            log.warning("clipped trace: %s", trace)
        device.blend(baseline, trace.data, 0.02).wait()
        pace.pace()
    print(len(recorder.records), "warnings")


def leak_formula_bar_program_table():
    """A spreadsheet caches programs by source text, which has a value that never repeats in it."""
    device = Device()
    cl, context = device.cl, device.context
    column = device.shaded(65536, 1)
    compiled = {}

    def kernel_for(formula):
        text = f"kernel void f(global float *x) {{ int i = get_global_id(0); x[i] = {formula}; }}"
        if text not in compiled:
            compiled[text] = cl.Program(context, text).build()  # @leak_formula_bar_program_table
        return compiled[text].f

    for quote in range(30):
        kernel_for(f"x[i] * {1 + quote / 997:.6f}f")(device.queue, (65536,), (64,), column).wait()
        pace.pace()
    print(f"first cell {device.first(column):.2f}")


def leak_doorbell_preroll_trim():
    """A camera's pre-roll takes a frame in every step, but is trimmed only in steps with motion."""
    cv2 = opencv_on_opencl()
    import numpy as np

    rng = np.random.default_rng(7)
    preroll, alerts = [], 0
    for number in range(400):
        picture = np.full((480, 640, 3), 90, np.uint8)
        if rng.random() < 0.3:
            picture[100:300, number : number + 120] = 220
        gray = cv2.cvtColor(cv2.UMat(picture), cv2.COLOR_BGR2GRAY)  # @leak_doorbell_preroll_trim
        preroll.append(gray)
        if len(preroll) > 15 and cv2.absdiff(gray, preroll[-15]).get().any():
            alerts += 1
            del preroll[0]
        pace.pace()
    print(alerts, "alerts")


def leak_mixer_voices_wrong_shelf():
    """A pool is searched by sample count but refilled by byte count, so no buffer is used again."""
    device = Device()
    cl, context, flags = device.cl, device.context, device.cl.mem_flags.READ_WRITE
    shelves = collections.defaultdict(list)

    def borrow(samples):
        if shelves[samples]:
            return shelves[samples].pop()
        return cl.Buffer(context, flags, 4 * samples)  # @leak_mixer_voices_wrong_shelf

    def give_back(buffer):
        shelves[buffer.size].append(buffer)

    rng = random.Random(8)
    bus = device.shaded(48000, 0)
    for note in range(450):
        voices = [borrow(rng.choice([22050, 44100, 48000])) for _ in range(rng.randint(1, 3))]
        for voice in voices:
            device.shade(voice, note % 12)
            device.blend(bus, voice, 0.2).wait()
            give_back(voice)
        pace.pace()
    print(f"level {device.first(bus):.2f}")


def healthy_retouch_undo_levels():
    """An editor copies its canvas at each stroke, with 64 levels of undo and a redo stack."""
    device = Device()
    rng = random.Random(9)
    canvas, brush = device.shaded(512 * 512, 0), device.shaded(512 * 512, 5)
    undo, redo = collections.deque(maxlen=64), []
    for _ in range(420):
        action = rng.random()
        if action < 0.25 and undo:
            redo.append(canvas)
            canvas = undo.pop()
        elif action < 0.35 and redo:
            undo.append(canvas)
            canvas = redo.pop()
        else:
            undo.append(canvas)
            redo.clear()
            canvas = device.shaded(512 * 512, 0)
            device.blend(canvas, undo[-1], 1)
            device.blend(canvas, brush, 0.01).wait()
        pace.pace()
    print(f"tone {device.first(canvas):.2f}")


def healthy_read_aligner_pool_bins():
    """Batches of random sizes come from a memory pool, whose finite set of bins fills slowly."""
    device = Device()
    import numpy as np
    import pyopencl.array as cla
    import pyopencl.tools

    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(device.queue))
    rng = np.random.default_rng(10)
    total = 0.0
    for _ in range(600):
        count = int(np.clip(rng.lognormal(11, 0.9), 8192, 600_000))
        scores = cla.to_device(device.queue, rng.random(count, dtype=np.float32), allocator=pool)
        total += float((scores * np.float32(2)).get()[0])
        pace.pace()
    print(f"score {total:.1f}")


def healthy_star_stack_clipped_mean():
    """Loads a night's 120 exposures one by one, then reads each twice for a clipped mean."""
    device = Device()
    import numpy as np
    import pyopencl.array as cla

    rng = np.random.default_rng(11)
    exposures = []
    for _ in range(120):
        exposures.append(cla.to_device(device.queue, rng.random((400, 400), dtype=np.float32)))
        pace.pace()
    ceiling = cla.zeros_like(exposures[0])
    for exposure in exposures:
        ceiling += exposure
    ceiling *= np.float32(1.5 / len(exposures))
    stack = cla.zeros_like(ceiling)
    for exposure in exposures:
        stack += cla.minimum(exposure, ceiling)
    print(f"sky level {stack.get().mean() / len(exposures):.3f}")


def healthy_weather_rollup_tiers():
    """Keeps rain maps by minute, hour and day; each tier has a fixed length but fills later."""
    device = Device()
    minutes, hours, days = (collections.deque(maxlen=length) for length in (12, 16, 10))

    def mean_of(maps):
        mean = device.shaded(256 * 256, 0)
        for count, rain in enumerate(maps, 1):
            device.blend(mean, rain, 1 / count)
        return mean

    for tick in range(1, 1201):
        minutes.append(device.shaded(256 * 256, tick % 17))
        if tick % 12 == 0:
            hours.append(mean_of(minutes))
        if tick % 96 == 0:
            days.append(mean_of(list(hours)[-8:]))
        device.queue.finish()
        pace.pace()
    print(f"mean rain {device.first(mean_of(days)):.2f}")


def healthy_scene_nodes_collected():
    """Each frame's scene is a reference cycle, and a collection every 40 frames frees them."""
    device = Device()

    class Node:
        def __init__(self, parent, seed):
            self.parent, self.children = parent, []
            self.layer = device.shaded(128 * 256, seed)
            if parent is not None:
                parent.children.append(self)

    tone = 0.0
    for frame in range(430):
        root = Node(None, 0)
        for seed in range(3):
            device.blend(root.layer, Node(root, seed).layer, 0.5)
        tone += device.first(root.layer)
        if frame % 40 == 39:
            gc.collect()
        pace.pace()
    print(f"tone {tone:.1f}")


def healthy_toll_gantry_idle_sweep():
    """Holds a plate image for each passing car, and a periodic sweep drops those gone idle."""
    cv2 = opencv_on_opencl()
    import numpy as np

    rng = np.random.default_rng(13)
    plates, last_seen = {}, {}
    for tick in range(700):
        car = tick // 2 - int(rng.integers(6))
        crop = cv2.UMat(rng.integers(256, size=(200, 520), dtype=np.uint8))
        plates[car] = cv2.addWeighted(plates.get(car, crop), 0.7, crop, 0.3, 0)
        last_seen[car] = tick
        if tick % 120 == 119:
            for idle in [car for car, seen in last_seen.items() if tick - seen > 60]:
                plates.pop(idle).get()
                del last_seen[idle]
        cv2.ocl.finish()
        pace.pace()
    print(len(plates), "cars in view")


def healthy_pattern_search_hall_of_fame():
    """A genetic search breeds new buffers in each generation, and keeps only its best 30."""
    device = Device()
    rng = random.Random(14)
    fame = []
    for generation in range(160):
        brood = []
        for _ in range(6):
            child = device.shaded(50_000, rng.uniform(-10, 10))
            if fame:
                device.blend(child, rng.choice(fame)[1], 0.9)
            brood.append((abs(device.first(child) - 3.0), child))
        admitted = 1 if generation < 20 else 3
        brood.sort(key=lambda entry: entry[0])
        fame = sorted(fame + brood[:admitted], key=lambda entry: entry[0])[:30]
        pace.pace()
    print(f"best error {fame[0][0]:.4f}")


pace.main(globals())
