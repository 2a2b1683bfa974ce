"""Pipelines for images, sound and simulation in PyOpenCL."""

import logging
import queue
import random
import threading
from collections import OrderedDict, deque

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pyopencl.tools as cl_tools
from pace import MIB, main, other_work, pace

RW = cl.mem_flags.READ_WRITE
SOURCE = """
kernel void blend(global float *to, global const float *from) {
    size_t i = get_global_id(0);
    to[i] = 0.5f * (to[i] + from[i]);
}
"""


class Device:
    def __init__(self):
        self.context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        self.queue = cl.CommandQueue(self.context)
        self.program = cl.Program(self.context, SOURCE).build()
        self.kernel = cl.Kernel(self.program, "blend")

    def blend(self, to, source):
        self.kernel(self.queue, (256,), None, to, source).wait()

    def fill(self, buffer, value=1):
        cl.enqueue_fill_buffer(self.queue, buffer, np.float32(value), 0, buffer.size).wait()
        return buffer

    def first(self, buffer):
        value = np.empty(1, np.float32)
        cl.enqueue_copy(self.queue, value, buffer)
        return float(value[0])


def leak_rejected_scans_in_tracebacks():
    """Exceptions are kept for a count at the end; their tracebacks hold each rejected scan."""
    device, failures = Device(), []

    def inspect(exposure):
        scan = cl.Buffer(device.context, RW, MIB)  # @leak_rejected_scans_in_tracebacks
        if device.first(device.fill(scan, exposure)) < 2:
            raise ValueError("underexposed")
        device.blend(scan, scan)

    for index in range(200):
        try:
            inspect(index * 3 % 7)
        except ValueError as error:
            failures.append(error)
        pace()
    print(len(failures), "rejected")
    other_work()


def leak_previews_stay_subscribed():
    """Each preview listens for changes of the settings, and closing it does not unsubscribe."""
    device, listeners = Device(), []

    class Preview:
        def __init__(self):
            self.canvas = cl.Buffer(device.context, RW, MIB)  # @leak_previews_stay_subscribed
            self.visible = True
            listeners.append(self.redraw)

        def redraw(self, brightness):
            if self.visible:
                device.fill(self.canvas, brightness)

        def close(self):
            self.visible = False

    for index in range(60):
        preview = Preview()
        for listener in listeners:
            listener(index)
        preview.close()
        pace()
    other_work()


def leak_corner_views_pin_slides():
    """Only a small corner of each slide is wanted, but a slice keeps the whole array."""
    device, corners = Device(), []
    pixels = np.ones(MIB // 4, np.float32)
    for _ in range(70):
        slide = cl_array.to_device(device.queue, pixels)  # @leak_corner_views_pin_slides
        device.blend(slide.data, slide.data)
        corners.append(slide[:16])
        pace()
    print(sum(corner.get().sum() for corner in corners))
    other_work()


def leak_reorder_stalls_on_gap():
    """Packets are shown at once, and retired in order; after a lost one none is ever retired."""
    device, waiting, oldest = Device(), {}, 0
    screen = device.fill(cl.Buffer(device.context, RW, MIB // 2))
    for number in range(180):
        if number != 55:
            packet = cl.Buffer(device.context, RW, MIB // 2)  # @leak_reorder_stalls_on_gap
            device.blend(screen, device.fill(packet))
            waiting[number] = packet
        while oldest in waiting:
            del waiting[oldest]
            oldest += 1
        pace()
    other_work()


def leak_log_records_hold_spectra():
    """A handler keeps log records for a crash report, and their arguments are device buffers."""
    device, log = Device(), logging.getLogger("spectra")

    class CrashReport(logging.Handler):
        def __init__(self):
            super().__init__()
            self.records = []

        def emit(self, record):
            self.records.append(record)

    log.addHandler(CrashReport())
    log.setLevel(logging.DEBUG)
    for index in range(150):
        spectrum = cl.Buffer(device.context, RW, 256 << 10)  # @leak_log_records_hold_spectra
        device.blend(device.fill(spectrum), spectrum)
        log.debug("block %d is in %r", index, spectrum)
        pace()
    other_work()


def leak_wait_list_only_grows():
    """Each step waits for all earlier ones, though they finished long ago."""
    device, earlier = Device(), []
    grid = device.fill(cl.Buffer(device.context, RW, MIB))
    device.kernel.set_args(grid, grid)
    launch = (device.queue, device.kernel, (256,), None)
    for _ in range(300):
        done = cl.enqueue_nd_range_kernel(*launch, wait_for=earlier)  # @leak_wait_list_only_grows
        earlier.append(done)
        device.queue.finish()
        pace()
    other_work()


def leak_lens_table_keyed_by_identity():
    """Equal lens settings never hit the cache of tables, since their class has no __eq__."""
    device, tables = Device(), {}

    class Lens:
        def __init__(self, focal_length):
            self.focal_length = focal_length

    def table_for(lens):
        if lens not in tables:
            table = cl.Buffer(device.context, RW, 600_000)  # @leak_lens_table_keyed_by_identity
            tables[lens] = device.fill(table, lens.focal_length)
        return tables[lens]

    for index in range(90):
        photo = device.fill(cl.Buffer(device.context, RW, 2 * MIB))
        device.blend(photo, table_for(Lens((24, 35, 50)[index % 3])))
        pace()
    other_work()


def leak_watcher_threads_never_stopped():
    """Each job starts a watcher thread that owns its state, and nobody tells it to stop."""
    device = Device()

    def watch(state, stop):
        while not stop.wait(60):
            print("progress:", device.first(state))

    for _ in range(48):
        state = cl.Buffer(device.context, RW, MIB)  # @leak_watcher_threads_never_stopped
        threading.Thread(target=watch, args=(state, threading.Event()), daemon=True).start()
        device.blend(device.fill(state), state)
        pace()
    other_work()


def healthy_pooled_clips_of_any_length():
    """Clips of random lengths come from a memory pool, whose bins fill and are then reused."""
    device, lengths = Device(), random.Random(1)
    pool = cl_tools.MemoryPool(cl_tools.ImmediateAllocator(device.queue))
    for _ in range(300):
        count = lengths.randrange(50_000, 600_000)
        clip = cl_array.to_device(device.queue, np.ones(count, np.float32), allocator=pool)
        device.blend(clip.data, clip.data)
        pace()
    other_work()


def healthy_projections_gathered_for_tomography():
    """All 120 projections of a scan are gathered, and every sweep of the solver reads them all."""
    device, projections = Device(), []
    for angle in range(120):
        projections.append(device.fill(cl.Buffer(device.context, RW, MIB // 2), angle))
        pace()
    volume = device.fill(cl.Buffer(device.context, RW, 16 * MIB), 0)
    for _ in range(4):
        for projection in projections:
            device.blend(volume, projection)
        pace()
    other_work()


def healthy_camera_outruns_encoder_thread():
    """A camera is faster than its encoder, until a queue of 24 frames holds it back."""
    device, frames = Device(), queue.Queue(24)

    def encode():
        reader, pixels = cl.CommandQueue(device.context), np.empty(MIB, np.uint8)
        while (frame := frames.get()) is not None:
            cl.enqueue_copy(reader, pixels, frame)
            for _ in range(3):
                pace()

    encoder = threading.Thread(target=encode)
    encoder.start()
    for index in range(140):
        frames.put(device.fill(cl.Buffer(device.context, RW, MIB), index))
        pace()
    frames.put(None)
    encoder.join()
    other_work()


def healthy_paint_undo_forty_deep():
    """A painting program can undo forty strokes; the user sometimes does undo one."""
    device, user, undo = Device(), random.Random(2), deque(maxlen=40)
    canvas = device.fill(cl.Buffer(device.context, RW, MIB))
    brush = device.fill(cl.Buffer(device.context, RW, 4096), 0)
    for _ in range(220):
        if undo and user.random() < 0.15:
            canvas = undo.pop()
        else:
            undo.append(cl.Buffer(device.context, RW, MIB))
            cl.enqueue_copy(device.queue, undo[-1], canvas)
            device.blend(canvas, brush)
        pace()
    other_work()


def healthy_idle_callers_time_out():
    """Each call has an echo canceller's state, which is dropped after 50 ticks of silence."""
    device, traffic, calls = Device(), random.Random(3), OrderedDict()
    for tick in range(320):
        caller = tick // 2 - traffic.randrange(6)
        if caller in calls:
            state = calls.pop(caller)[1]
        else:
            state = device.fill(cl.Buffer(device.context, RW, 768 << 10))
        calls[caller] = tick, state
        device.blend(state, state)
        while next(iter(calls.values()))[0] < tick - 50:
            calls.popitem(last=False)
        pace()
    other_work()


def healthy_registration_coarse_to_fine():
    """Two images are aligned at five resolutions, each level replacing the one before."""
    device = Device()
    shift = device.fill(cl.Buffer(device.context, RW, 4096), 0)
    for side in (128, 256, 512, 1024, 2048):
        fixed, moving, finer = (
            device.fill(cl.Buffer(device.context, RW, 4 * side * side)) for _ in range(3)
        )
        device.blend(finer, shift)
        shift = finer
        for _ in range(25):
            residual = cl.Buffer(device.context, RW, fixed.size)
            cl.enqueue_copy(device.queue, residual, fixed, byte_count=4096)
            device.blend(residual, moving)
            device.blend(shift, residual)
            pace()
    other_work()


def healthy_profile_read_every_150_steps():
    """Events are gathered for their timings, and dropped at each report."""
    device, events, nanoseconds = Device(), [], 0
    profiling = cl.command_queue_properties.PROFILING_ENABLE
    timed = cl.CommandQueue(device.context, properties=profiling)
    grid = device.fill(cl.Buffer(device.context, RW, 4 * MIB))
    for _ in range(560):
        events.append(device.kernel(timed, (256,), None, grid, grid))
        if len(events) == 150:
            timed.finish()
            nanoseconds += sum(event.profile.end - event.profile.start for event in events)
            events.clear()
        pace()
    timed.finish()
    print(nanoseconds)
    other_work()


if __name__ == "__main__":
    main(globals())
