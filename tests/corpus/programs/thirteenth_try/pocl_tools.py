"""Tools built on PyOpenCL and on OpenCV's UMat."""

import collections
import random

import pace

SOURCE = """
kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }
kernel void add(global float *x, global float *y) { x[get_global_id(0)] += y[get_global_id(0)]; }
"""


def opencl():
    import numpy
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    return numpy, cl, cl.CommandQueue(context), cl.Program(context, SOURCE).build()


def opencv():
    import cv2
    import numpy

    cv2.ocl.setUseOpenCL(True)
    if not cv2.ocl.useOpenCL():
        raise SystemExit("OpenCV found no OpenCL device")
    return cv2, numpy.random.default_rng(0)


def leak_parking_lost_tracks():
    """A tracker marks a car that has left as lost, but never removes it or its template."""
    cv2, rng = opencv()
    scene = rng.integers(256, size=(240, 320), dtype="uint8")
    tracks = []
    for frame in range(1200):
        picture = cv2.UMat(scene)
        if rng.random() < 0.12:
            side = int(rng.integers(64, 160))
            template = cv2.resize(picture, (side, side))  # @leak_parking_lost_tracks
            tracks.append({"template": template, "leaves": frame + 30, "lost": False})
        for track in tracks:
            track["lost"] = frame > track["leaves"]
            if not track["lost"]:
                cv2.flip(track["template"], 1).get()
        pace.pace()


def leak_stereo_unpaired_frames():
    """Left frames wait for the right frame of the same time. If that is dropped, they stay."""
    cv2, rng = opencv()
    raw = rng.integers(256, size=(360, 640, 3), dtype="uint8")
    waiting = {}

    def on_left(stamp):
        frame = cv2.UMat(raw)
        waiting[stamp] = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)  # @leak_stereo_unpaired_frames

    def on_right(stamp):
        right = cv2.cvtColor(cv2.UMat(raw), cv2.COLOR_BGR2GRAY)
        cv2.absdiff(waiting.pop(stamp), right).get()

    for stamp in range(1200):
        on_left(stamp)
        if rng.random() > 0.035:
            on_right(stamp)
        pace.pace()


def leak_flow_previous_frame_chain():
    """Motion needs only the previous frame, but that frame points to its own previous one."""
    cv2, rng = opencv()
    Frame = collections.namedtuple("Frame", "smooth previous")
    frame = None
    for _ in range(700):
        picture = cv2.UMat(rng.integers(256, size=(240, 320), dtype="uint8"))
        frame = Frame(cv2.blur(picture, (3, 3)), frame)  # @leak_flow_previous_frame_chain
        if frame.previous:
            cv2.absdiff(frame.smooth, frame.previous.smooth).get()
        pace.pace()


def leak_scanner_default_pages():
    """A document's pages go in a default argument, which every later document shares."""
    cv2, rng = opencv()

    def add_page(scan, pages=[]):  # noqa: B006
        page = cv2.threshold(scan, 127, 255, cv2.THRESH_BINARY)[1]  # @leak_scanner_default_pages
        pages.append(page)
        return pages

    scan = rng.integers(256, size=(560, 400), dtype="uint8")
    for _ in range(70):
        count = int(rng.integers(1, 9))
        pages = add_page(cv2.UMat(scan))
        for _ in range(count - 1):
            add_page(cv2.UMat(scan), pages)
        for page in pages[-count:]:
            page.get()
            pace.pace()


def leak_scope_panel_listeners():
    """A closed panel of an oscilloscope stays subscribed to the theme, with its trace buffer."""
    numpy, cl, queue, program = opencl()
    scale = program.scale
    theme_listeners = []

    class Panel:
        def __init__(self, samples):
            self.samples = samples
            self.trace = cl.Buffer(queue.context, 0, 4 * samples)  # @leak_scope_panel_listeners
            theme_listeners.append(self.draw)

        def draw(self):
            cl.enqueue_fill_buffer(queue, self.trace, numpy.float32(1), 0, 4 * self.samples)
            scale(queue, (self.samples,), None, self.trace, numpy.float32(0.5)).wait()

    rng = random.Random(1)
    for _ in range(45):
        panel = Panel(rng.choice([1 << 16, 1 << 18, 1 << 19]))
        for _ in range(rng.randrange(5, 50)):
            panel.draw()
            pace.pace()


def leak_heat_solver_wait_list():
    """A solver needs only its last event, but it keeps them all, and trims nothing."""
    numpy, cl, queue, program = opencl()
    scale = program.scale
    heat = cl.Buffer(queue.context, 0, 4 * 4096)
    events = [cl.enqueue_fill_buffer(queue, heat, numpy.float32(300), 0, 4 * 4096)]
    scale.set_args(heat, numpy.float32(0.9999))
    launch = cl.enqueue_nd_range_kernel
    for _ in range(1000):
        for _ in range(12):
            last = events[-1:]
            done = launch(queue, scale, (4096,), None, wait_for=last)  # @leak_heat_solver_wait_list
            events.append(done)
        events[-1].wait()
        pace.pace()


def leak_genome_finalizer_holds_owner():
    """A read batch's finalizer is a bound method of the batch, so the batch never dies."""
    import weakref

    numpy, cl, queue, program = opencl()
    scale = program.scale

    class Reads:
        def __init__(self, size):
            self.scores = cl.Buffer(queue.context, 0, size)  # @leak_genome_finalizer_holds_owner
            weakref.finalize(self, self.close)

        def close(self):
            self.scores.release()

    rng = numpy.random.default_rng(2)
    for _ in range(800):
        quality = rng.random(150 * int(rng.integers(50, 300)), numpy.float32)
        reads = Reads(quality.nbytes)
        cl.enqueue_copy(queue, reads.scores, quality)
        scale(queue, quality.shape, (50,), reads.scores, numpy.float32(40))
        cl.enqueue_copy(queue, quality, reads.scores)
        pace.pace()


def leak_radar_archive_backlog():
    """Sweeps are queued for an archiver that takes three for every four made, with no limit."""
    numpy, cl, queue, program = opencl()
    scale = program.scale
    echo = numpy.ones(360 * 256, numpy.float32)
    backlog = collections.deque()
    for turn in range(1400):
        sweep = cl.Buffer(queue.context, 0, echo.nbytes)  # @leak_radar_archive_backlog
        cl.enqueue_copy(queue, sweep, echo)
        scale(queue, echo.shape, None, sweep, numpy.float32(1)).wait()
        backlog.append(sweep)
        if turn % 4:
            cl.enqueue_copy(queue, echo, backlog.popleft())
        pace.pace()


def healthy_doorbell_preroll():
    """A doorbell keeps 300 frames from before a ring, and saves and drops them when it rings."""
    cv2, rng = opencv()
    raw = rng.integers(256, size=(240, 320, 3), dtype="uint8")
    preroll = collections.deque(maxlen=300)
    for frame in range(1500):
        preroll.append(cv2.cvtColor(cv2.UMat(raw), cv2.COLOR_BGR2GRAY))
        if frame in (520, 1250):
            while preroll:
                preroll.popleft().get()
        pace.pace()


def healthy_beetle_slices_merged():
    """Focus stacking loads every slice of one subject, then merges them and lets them go."""
    cv2, rng = opencv()
    slices = []
    for _ in range(240):
        shot = cv2.UMat(rng.integers(256, size=(360, 480), dtype="uint8"))
        slices.append(cv2.Laplacian(shot, cv2.CV_16S))
        pace.pace()
    sharpest = slices.pop()
    while slices:
        sharpest = cv2.max(sharpest, slices.pop())
    print(sharpest.get().mean())
    pace.other_work()


def healthy_brush_patches_capped():
    """An editor's undo history holds patches of any size, up to 40 MiB in all."""
    cv2, rng = opencv()
    photo = cv2.UMat(rng.integers(256, size=(768, 768), dtype="uint8"))
    history = collections.deque()
    for _ in range(900):
        height, width = (64 * int(side) for side in rng.integers(1, 11, 2))
        patch = cv2.UMat(photo, (0, height), (0, width))
        history.append((cv2.bitwise_not(patch), height * width))
        while sum(size for _, size in history) > 40 * pace.MIB:
            history.popleft()
        if rng.random() < 0.1:
            history.pop()[0].get()
        pace.pace()


def healthy_sparse_rows_pool_bins():
    """Rows of very unequal length go through a memory pool, which soon holds every size."""
    numpy, cl, queue, program = opencl()
    from pyopencl import tools

    scale = program.scale
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
    rng = random.Random(3)
    for _ in range(1500):
        count = 64 * int(2 ** rng.uniform(2, 13))
        row = pool.allocate(4 * count)
        cl.enqueue_fill_buffer(queue, row, numpy.float32(1), 0, 4 * count)
        scale(queue, (count,), (64,), row, numpy.float32(2)).wait()
        row.release()
        pace.pace()


def healthy_pairwise_spectrum_sum():
    """Pairwise summation keeps one partial sum for each binary digit of the count of spectra."""
    numpy, cl, queue, program = opencl()
    add = program.add
    bins = 1 << 17
    partial = {}
    for _ in range(2047):
        spectrum = cl.Buffer(queue.context, 0, 4 * bins)
        cl.enqueue_fill_buffer(queue, spectrum, numpy.float32(0.1), 0, 4 * bins).wait()
        level = 0
        while level in partial:
            other = partial.pop(level)
            add(queue, (bins,), None, spectrum, other).wait()
            level += 1
        partial[level] = spectrum
        pace.pace()


def healthy_organ_pipes_on_demand():
    """A sampler uploads each of an organ's 183 pipes the first time that it is played."""
    numpy, cl, queue, program = opencl()
    add = program.add
    mix = cl.Buffer(queue.context, 0, 4 * 512)
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    rng = random.Random(4)
    pipes = {}
    for _ in range(2200):
        pipe = (rng.randrange(3), int(rng.triangular(0, 61)))
        if pipe not in pipes:
            wave = numpy.sin(numpy.arange(48000, dtype=numpy.float32) * 0.01 * (1 + pipe[1]))
            pipes[pipe] = cl.Buffer(queue.context, flags, hostbuf=wave)
        cl.enqueue_fill_buffer(queue, mix, numpy.float32(0), 0, 4 * 512)
        add(queue, (512,), None, mix, pipes[pipe]).wait()
        pace.pace()


def healthy_tuner_times_then_discards():
    """A tuner keeps the events of one candidate's runs to time them, and then drops them."""
    numpy, cl, plain, program = opencl()
    profiled = cl.command_queue_properties.PROFILING_ENABLE
    queue = cl.CommandQueue(plain.context, properties=profiled)
    scale = program.scale
    data = cl.Buffer(queue.context, 0, 4 * 8192)
    cl.enqueue_fill_buffer(queue, data, numpy.float32(1), 0, 4 * 8192)

    def median_time(group, runs):
        events = []
        for _ in range(runs):
            events.append(scale(queue, (8192,), (group,), data, numpy.float32(1)))
            pace.pace()
        queue.finish()
        return numpy.median([event.profile.end - event.profile.start for event in events])

    groups, runs = [8, 16, 32, 64, 128, 256], 100
    while len(groups) > 1:
        times = {group: median_time(group, runs) for group in groups}
        groups = sorted(groups, key=times.get)[: len(groups) // 2]
        runs *= 4
    print(groups[0])


pace.main(globals())
