"""Picture, film and sound tools on PyOpenCL."""

import collections
import contextlib
import logging
import logging.handlers
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pyopencl.tools as clt
from pace import main, other_work, pace

KIB = 1024
RW = cl.mem_flags.READ_WRITE
SOURCE = """
kernel void blend(global float *to, global const float *from) {
    size_t i = get_global_id(0);
    to[i] = 0.5f * (to[i] + from[i]);
}
"""


class Studio:
    def __init__(self):
        self.context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        self.queue = cl.CommandQueue(self.context)
        self.program = cl.Program(self.context, SOURCE).build()
        self.kernel = self.program.blend

    def blend(self, target, source):
        event = self.kernel(self.queue, (1024,), None, target, source)
        event.wait()
        return event

    def clear(self, buffer):
        cl.enqueue_fill_buffer(self.queue, buffer, np.float32(0), 0, buffer.size).wait()


def leak_closed_previews_stay_subscribed():
    """A closed preview window is still subscribed to the theme, and keeps its surface."""
    studio = Studio()
    theme_listeners = []

    class Preview:
        def __init__(self):
            self.surface = cl.Buffer(  # @leak_closed_previews_stay_subscribed
                studio.context, RW, 600 * KIB
            )
            self.visible = True
            theme_listeners.append(self.redraw)

        def redraw(self):
            if self.visible:
                studio.clear(self.surface)

    for index in range(60):
        preview = Preview()
        preview.redraw()
        if index % 10 == 0:
            for listener in theme_listeners:
                listener()
        preview.visible = False
        pace()
    other_work()


def leak_frames_link_to_predecessors():
    """A denoiser needs the previous frame only, but each frame points at the one before."""
    studio = Studio()
    frame_type = collections.namedtuple("Frame", "pixels previous")
    frame = None
    for _ in range(80):
        pixels = cl.Buffer(studio.context, RW, 450 * KIB)  # @leak_frames_link_to_predecessors
        studio.clear(pixels)
        frame = frame_type(pixels, frame)
        if frame.previous:
            studio.blend(frame.pixels, frame.previous.pixels)
        pace()
    other_work()


def leak_stored_errors_hold_scans():
    """The exceptions kept for a final report hold the frames, and so the rejected scans."""
    studio = Studio()

    def develop(number):
        scan = cl.Buffer(studio.context, RW, 900 * KIB)  # @leak_stored_errors_hold_scans
        studio.clear(scan)
        if number % 4 == 1:
            raise ValueError(f"scan {number} is underexposed")
        studio.blend(scan, scan)

    failures = []
    for number in range(150):
        try:
            develop(number)
        except ValueError as error:
            failures.append(error)
        pace()
    "\n".join(map(str, failures))
    other_work()


def leak_buffered_log_holds_arrays():
    """Log records, buffered until an error occurs, have device arrays as their arguments."""
    studio = Studio()
    log = logging.Logger("mixer")
    log.addHandler(logging.handlers.MemoryHandler(100000, target=logging.NullHandler()))
    samples = np.ones((2, 44100), np.float32)
    for index in range(100):
        block = cla.to_device(studio.queue, samples)  # @leak_buffered_log_holds_arrays
        studio.blend(block.data, block.data)
        log.debug("mixed block %d: %r", index, block)
        pace()
    other_work()


def leak_exit_stack_outlives_pages():
    """Each page's buffer is put on the exit stack of the whole job, not that of the page."""
    studio = Studio()
    with contextlib.ExitStack() as job:
        for number in range(70):
            size = (400 + number * 53 % 300) * KIB
            page = cl.Buffer(studio.context, RW, size)  # @leak_exit_stack_outlives_pages
            job.callback(page.release)
            studio.clear(page)
            cl.enqueue_copy(studio.queue, np.empty(size, np.uint8), page)
            pace()
    other_work()


def leak_wait_list_never_trimmed():
    """A render loop waits on a list of dependencies that it only ever extends."""
    studio = Studio()
    canvas = cl.Buffer(studio.context, RW, 256 * KIB)
    studio.clear(canvas)
    dependencies = []
    for _ in range(260):
        done = studio.kernel(  # @leak_wait_list_never_trimmed
            studio.queue, (1024,), None, canvas, canvas, wait_for=dependencies
        )
        dependencies.append(done)
        studio.queue.finish()
        pace()
    other_work()


def leak_reorder_table_keeps_late_frames():
    """A player drops frames that come too late from its schedule, but not from its table."""
    studio = Studio()
    rng = random.Random(9)
    screen = cl.Buffer(studio.context, RW, 512 * KIB)
    studio.clear(screen)
    waiting = {}
    for tick in range(240):
        due = tick + (-2 if rng.random() < 0.2 else 3)
        frame = cl.Buffer(studio.context, RW, 512 * KIB)  # @leak_reorder_table_keeps_late_frames
        studio.clear(frame)
        waiting.setdefault(due, []).append(frame)
        for ready in waiting.pop(tick, []):
            studio.blend(screen, ready)
        pace()
    other_work()


def leak_finished_futures_keep_renders():
    """An exporter polls its futures for progress, and they keep the exported pictures."""
    studio = Studio()

    def export():
        picture = cl.Buffer(studio.context, RW, 768 * KIB)  # @leak_finished_futures_keep_renders
        studio.clear(picture)
        cl.enqueue_copy(studio.queue, np.empty(picture.size, np.uint8), picture)
        return picture

    futures = set()
    with ThreadPoolExecutor(2) as pool:
        for _ in range(64):
            futures.add(pool.submit(export))
            sum(future.done() for future in futures)
            pace()
    other_work()


def healthy_undo_history_with_limit():
    """A paint program keeps 40 steps of undo, and now and then takes a few back."""
    studio = Studio()
    canvas = cl.Buffer(studio.context, RW, 512 * KIB)
    studio.clear(canvas)
    undo = collections.deque(maxlen=40)
    for stroke in range(140):
        undo.append(cl.Buffer(studio.context, RW, canvas.size))
        cl.enqueue_copy(studio.queue, undo[-1], canvas)
        studio.blend(canvas, canvas)
        if stroke % 25 == 24:
            for _ in range(3):
                canvas = undo.pop()
        pace()
    other_work()


def healthy_focus_stack_merged_last():
    """All the exposures of a focus stack are loaded, aligned to the last, and merged."""
    studio = Studio()
    shot = np.ones(160 * KIB, np.float32)
    stack = []
    for _ in range(56):
        stack.append(cla.to_device(studio.queue, shot))
        pace()
    merged = cla.to_device(studio.queue, shot)
    for exposure in stack:
        studio.blend(exposure.data, stack[-1].data)
        studio.blend(merged.data, exposure.data)
    merged.get()
    other_work()


def healthy_map_tiles_byte_budget():
    """A map viewer caches tiles up to a budget in bytes, and evicts the least recent."""
    studio = Studio()
    rng = random.Random(5)
    tiles, position = collections.OrderedDict(), 0
    for _ in range(300):
        position += rng.choice([-1, 1, 1, 2])
        if position not in tiles:
            tiles[position] = cl.Buffer(studio.context, RW, rng.choice([128, 256, 512]) * KIB)
            studio.clear(tiles[position])
        tiles.move_to_end(position)
        studio.blend(tiles[position], tiles[position])
        while sum(tile.size for tile in tiles.values()) > 24 * KIB * KIB:
            tiles.popitem(last=False)
        pace()
    other_work()


def healthy_thumbnails_through_memory_pool():
    """Pictures of many sizes go through a memory pool, which keeps a block for each bin."""
    studio = Studio()
    rng = random.Random(6)
    pool = clt.MemoryPool(clt.ImmediateAllocator(studio.queue))
    for _ in range(220):
        pixels = np.ones(rng.randrange(40, 300) * KIB, np.float32)
        picture = cla.to_device(studio.queue, pixels, allocator=pool)
        studio.blend(picture.data, picture.data)
        pace()
    other_work()


def healthy_sampler_notes_loaded_lazily():
    """A piano sampler uploads each of its 88 notes when it is first played."""
    studio = Studio()
    rng = random.Random(7)
    mix = cl.Buffer(studio.context, RW, 64 * KIB)
    studio.clear(mix)
    notes = {}
    for _ in range(320):
        key = min(87, max(0, round(rng.gauss(44, 16))))
        if key not in notes:
            notes[key] = cl.Buffer(studio.context, RW, (640 - 4 * key) * KIB)
            studio.clear(notes[key])
        studio.blend(mix, notes[key])
        pace()
    other_work()


def healthy_encoder_lookahead_per_scene():
    """An encoder gathers the frames of a scene, encodes them at the cut, and lets them go."""
    studio = Studio()
    for length in (18, 42, 25, 66):
        scene = []
        for _ in range(length):
            scene.append(cl.Buffer(studio.context, RW, 384 * KIB))
            studio.clear(scene[-1])
            pace()
        for frame in scene[1:]:
            studio.blend(frame, scene[0])
    other_work()


def healthy_profiling_events_flushed_regularly():
    """A frame-time display collects 120 events, averages their times, and starts again."""
    studio = Studio()
    profiled = cl.command_queue_properties.PROFILING_ENABLE
    studio.queue = cl.CommandQueue(studio.context, properties=profiled)
    canvas = cl.Buffer(studio.context, RW, 256 * KIB)
    studio.clear(canvas)
    events, averages = [], []
    for _ in range(450):
        events.append(studio.blend(canvas, canvas))
        if len(events) == 120:
            averages.append(np.mean([e.profile.end - e.profile.start for e in events]))
            events.clear()
        pace()
    other_work()


if __name__ == "__main__":
    main(globals())
