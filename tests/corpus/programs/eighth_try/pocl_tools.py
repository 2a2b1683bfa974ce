"""Programs on PyOpenCL and OpenCV's UMat: seven that leak and eight that are healthy."""

from pace import main, other_work, pace


def open_queue(profiling=False):
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    properties = cl.command_queue_properties.PROFILING_ENABLE if profiling else 0
    return context, cl.CommandQueue(context, properties=properties)


def camera(seed, height, width, frames):
    """Yields grey frames of a texture that drifts sideways."""
    import cv2
    import numpy as np

    cv2.ocl.setUseOpenCL(True)
    rng = np.random.default_rng(seed)
    coarse = rng.integers(0, 256, (height // 8, width // 8), dtype=np.uint8)
    scene = coarse.repeat(8, 0).repeat(8, 1)
    for index in range(frames):
        yield np.roll(scene, 3 * index, axis=1)


def leak_ultrasound_buffer_pool_wrong_return_key():
    """Detects the envelope of ultrasound frames in pooled buffers. They are looked up by bytes
    but handed back by element count, so none is ever reused."""
    from collections import defaultdict

    import numpy as np
    import pyopencl as cl

    context, queue = open_queue()
    source = """__kernel void envelope(__global float2 *iq) {
        int i = get_global_id(0);
        iq[i] = (float2)(length(iq[i]), 0.0f);
    }"""
    envelope = cl.Program(context, source).build().envelope
    spare, flags = defaultdict(list), cl.mem_flags.READ_WRITE

    def borrow(size):
        if spare[size]:
            return spare[size].pop()
        return cl.Buffer(context, flags, size)  # @leak_ultrasound_buffer_pool_wrong_return_key

    rng = np.random.default_rng(1)
    brightest = 0.0
    for _ in range(100):
        frame = rng.standard_normal((128 * 768, 2), dtype=np.float32)
        buffer = borrow(frame.nbytes)
        cl.enqueue_copy(queue, buffer, frame)
        envelope(queue, (len(frame),), None, buffer)
        cl.enqueue_copy(queue, frame, buffer)
        spare[frame.size].append(buffer)
        brightest = max(brightest, float(frame.max()))
        pace()
    print(brightest)
    other_work()


def healthy_reaction_diffusion_swaps_two_buffers():
    """Runs a Gray-Scott pattern on a ring, swapping two arrays that are made once."""
    import numpy as np
    import pyopencl as cl
    import pyopencl.array as cla

    context, queue = open_queue()
    source = """__kernel void react(__global const float2 *a, __global float2 *b) {
        int i = get_global_id(0), n = get_global_size(0);
        float2 c = a[i], lap = a[(i + 1) % n] + a[(i + n - 1) % n] - 2 * c;
        float r = c.x * c.y * c.y;
        b[i] = c + (float2)(0.2f, 0.1f) * lap + (float2)(0.04f * (1 - c.x) - r, r - 0.1f * c.y);
    }"""
    react = cl.Program(context, source).build().react
    now = cla.to_device(queue, np.random.default_rng(2).random((1 << 18, 2), dtype=np.float32))
    following = cla.empty_like(now)
    for _ in range(200):
        react(queue, (len(now),), None, now.data, following.data).wait()
        now, following = following, now
        pace()
    print(now.get().mean(axis=0))
    other_work()


def leak_lidar_profiling_events_kept_after_reading():
    """Filters lidar sweeps and reports the mean kernel time of the last 50. The list of events
    is sliced for the report but never shortened."""
    import numpy as np
    import pyopencl as cl
    import pyopencl.array as cla

    context, queue = open_queue(profiling=True)
    source = """__kernel void gate(__global float *range) {
        int i = get_global_id(0);
        range[i] = range[i] < 0.5f || range[i] > 80.0f ? 0.0f : range[i];
    }"""
    gate = cl.Program(context, source).build().gate
    rng = np.random.default_rng(3)
    ranges = cla.empty(queue, 16384, np.float32)
    timings, mean_time = [], 0.0
    for sweep in range(900):
        ranges.set(100 * rng.random(16384, dtype=np.float32))
        launch = (queue, ranges.shape, None, ranges.data)
        timings.append(gate(*launch))  # @leak_lidar_profiling_events_kept_after_reading
        returns = np.count_nonzero(ranges.get())
        if sweep % 50 == 49:
            mean_time = np.mean([e.profile.end - e.profile.start for e in timings[-50:]])
        pace()
    print(returns, mean_time > 0)
    other_work()


def healthy_terrain_tiles_cached_within_byte_budget():
    """Shades terrain tiles along a flight. The least recently used are dropped once the cache
    holds more than 40 MiB."""
    from collections import OrderedDict

    import numpy as np
    import pyopencl.array as cla

    _, queue = open_queue()
    rng = np.random.default_rng(4)
    cache, position, light = OrderedDict(), 0, 0.0
    for _ in range(260):
        position += int(rng.choice([-1, 0, 1, 1, 2]))
        if position not in cache:
            cache[position] = cla.to_device(queue, rng.random(512 * 512, dtype=np.float32))
        cache.move_to_end(position)
        while sum(tile.nbytes for tile in cache.values()) > 40 << 20:
            cache.popitem(last=False)
        heights = cache[position]
        light += float((heights[512:] - heights[:-512]).get().max())
        pace()
    print(light, len(cache))
    other_work()


def leak_spectrogram_views_stay_connected_to_theme():
    """Opens and closes a spectrogram preview per recording. A view subscribes to theme changes
    with a bound method and close() does not unsubscribe, so its array stays."""
    import numpy as np
    import pyopencl.array as cla
    import pyopencl.clmath as clmath

    _, queue = open_queue()
    theme_listeners = []

    class Preview:
        def __init__(self, spectrum):
            power = cla.to_device(queue, spectrum)
            self.levels = clmath.log10(power)  # @leak_spectrogram_views_stay_connected_to_theme
            self.gain, self.pixels = 20.0, None
            theme_listeners.append(self.set_gain)

        def set_gain(self, gain):
            self.gain = gain

        def draw(self):
            self.pixels = (self.levels * np.float32(self.gain)).get()

        def close(self):
            self.pixels = None

    rng = np.random.default_rng(5)
    loudest = -np.inf
    for recording in range(70):
        view = Preview(1 + rng.random((256, int(rng.integers(600, 1800))), dtype=np.float32))
        if recording % 25 == 24:
            for listener in theme_listeners:
                listener(10.0)
        view.draw()
        loudest = max(loudest, view.pixels.max())
        view.close()
        pace()
    print(loudest)
    other_work()


def healthy_order_book_columns_use_memory_pool():
    """Computes the turnover of batches of trades through a PyOpenCL memory pool. The pool holds
    freed blocks of a few size classes for reuse."""
    import numpy as np
    import pyopencl.array as cla
    import pyopencl.tools as cltools

    _, queue = open_queue()
    pool = cltools.MemoryPool(cltools.ImmediateAllocator(queue))
    rng = np.random.default_rng(6)
    turnover = 0.0
    for _ in range(150):
        trades = int(rng.integers(120_000, 260_000))
        price = cla.to_device(queue, 99 + rng.random(trades, dtype=np.float32), allocator=pool)
        volume = cla.to_device(queue, rng.random(trades, dtype=np.float32), allocator=pool)
        turnover += float((price * volume).get().sum())
        pace()
    print(turnover, pool.held_blocks)
    other_work()


def leak_packet_reassembly_never_expires_partial_frames():
    """Adds the two polarisations of each telescope frame. When a packet is lost, the other half
    waits on the device for ever, as nothing expires it."""
    import numpy as np
    import pyopencl.array as cla

    _, queue = open_queue()
    rng = np.random.default_rng(7)
    waiting, flux = {}, 0.0

    def receive(frame, data):
        half = cla.to_device(queue, data)  # @leak_packet_reassembly_never_expires_partial_frames
        if frame not in waiting:
            waiting[frame] = half
            return 0.0
        return float((half + waiting.pop(frame)).get().mean())

    for frame in range(320):
        for _ in range(2):
            if rng.random() > 0.09:
                flux += receive(frame, rng.random(1 << 18, dtype=np.float32))
        pace()
    print(flux)
    other_work()


def healthy_genome_index_doubles_as_reads_arrive():
    """Hashes the k-mers of a fixed set of reads into a table that doubles when full. The old
    table is released, and all the hashes are needed for the final count."""
    import numpy as np
    import pyopencl as cl

    context, queue = open_queue()
    source = """__kernel void kmers(__global const uchar *bases, __global uint *out, int at) {
        uint i = get_global_id(0), code = 0;
        for (int k = 0; k < 12; k++) code = code << 2 | bases[i + k];
        out[at + i] = code;
    }"""
    kmers = cl.Program(context, source).build().kmers
    rng, flags, chunk = np.random.default_rng(8), cl.mem_flags, 1 << 16
    table, used = cl.Buffer(context, flags.READ_WRITE, 4 * chunk), 0
    for _ in range(100):
        if 4 * (used + chunk) > table.size:
            larger = cl.Buffer(context, flags.READ_WRITE, 2 * table.size)
            cl.enqueue_copy(queue, larger, table, byte_count=4 * used).wait()
            table.release()
            table = larger
        read = rng.integers(0, 4, chunk + 11, dtype=np.uint8)
        bases = cl.Buffer(context, flags.READ_ONLY | flags.COPY_HOST_PTR, hostbuf=read)
        kmers(queue, (chunk,), None, bases, table, np.int32(used)).wait()
        used += chunk
        pace()
    codes = np.empty(used, np.uint32)
    cl.enqueue_copy(queue, codes, table)
    print("distinct:", np.count_nonzero(np.bincount(codes)))
    other_work()


def leak_irrigation_layers_in_default_argument():
    """Blends the moisture layers of one field per request. The list of layers is a mutable
    default argument, so those of all earlier requests stay in it."""
    import numpy as np
    import pyopencl.array as cla

    _, queue = open_queue()
    rng = np.random.default_rng(9)

    def load_layers(rasters, layers=[]):  # noqa: B006
        for raster, weight in rasters:
            raw = cla.to_device(queue, raster)
            layers.append(raw * np.float32(weight))  # @leak_irrigation_layers_in_default_argument
        return layers

    dry = 0
    for _ in range(60):
        rasters = [(rng.random((360, 360), dtype=np.float32), w) for w in (0.5, 0.3, 0.2)]
        *_, soil, rain, canopy = load_layers(rasters)
        dry += int(((soil + rain + canopy).get() < 0.2).sum())
        pace()
    print("dry cells:", dry)
    other_work()


def healthy_worker_threads_normalize_microscope_tiles():
    """Three workers, each with a queue of its own, flat-field microscope tiles. Results go back
    to the host, and the device arrays end with each job."""
    import threading
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np
    import pyopencl as cl
    import pyopencl.array as cla

    context, _ = open_queue()
    source = """__kernel void flatten(__global float *tile) {
        int i = get_global_id(0);
        float x = (i % 512 - 256) / 256.0f;
        tile[i] /= 1 - 0.3f * x * x;
    }"""
    program, local = cl.Program(context, source).build(), threading.local()
    setup = threading.Lock()

    def start_worker():
        with setup:
            local.queue, local.flatten = cl.CommandQueue(context), cl.Kernel(program, "flatten")

    def correct(seed):
        pixels = np.random.default_rng(seed).random(512 * 512, dtype=np.float32)
        tile = cla.to_device(local.queue, pixels)
        local.flatten(local.queue, tile.shape, None, tile.data)
        return float(tile.get().mean())

    means = []
    with ThreadPoolExecutor(3, initializer=start_worker) as workers:
        for slide in range(45):
            means += workers.map(correct, range(4 * slide, 4 * slide + 4))
            pace()
    print(np.mean(means))
    other_work()


def leak_vehicle_tracks_keep_their_first_frame():
    """Follows vehicles by a patch of the frame where each appeared. Tracks that have left are
    flagged instead of removed, and each patch holds its whole frame."""
    import cv2

    tracks, change = [], 0.0
    for index, pixels in enumerate(camera(11, 720, 1280, 132)):
        smooth = cv2.blur(cv2.UMat(pixels), (3, 3))  # @leak_vehicle_tracks_keep_their_first_frame
        if index % 3 == 0:
            tracks.append({"born": index, "gone": False, "patch": cv2.UMat(smooth, (0, 0, 64, 64))})
        for track in tracks:
            track["gone"] = index - track["born"] > 9
            if not track["gone"]:
                here = cv2.UMat(smooth, (0, 0, 64, 64))
                change += float(cv2.absdiff(here, track["patch"]).get().mean())
        pace()
    print(change)
    other_work()


def healthy_doorbell_keeps_seconds_before_motion():
    """A doorbell camera keeps the last 30 frames, to save them when something moves."""
    from collections import deque

    import cv2

    before_motion, saved = deque(maxlen=30), 0
    for index, pixels in enumerate(camera(12, 720, 1280, 125)):
        before_motion.append(cv2.blur(cv2.UMat(pixels), (3, 3)))
        moved = cv2.absdiff(before_motion[-1], before_motion[0]).get().mean() > 10
        if moved and index % 60 == 59:
            saved += len([frame.get() for frame in before_motion])
        pace()
    print("frames saved:", saved)
    other_work()


def leak_photo_editor_undo_trims_only_labels():
    """Applies edits with ten levels of undo. Past the limit the oldest menu label is dropped,
    but not the image that goes with it."""
    import cv2

    photo = cv2.UMat(next(camera(13, 960, 1280, 1)))
    labels, states = [], []

    def expose(image, gain):
        return cv2.convertScaleAbs(image, alpha=gain)  # @leak_photo_editor_undo_trims_only_labels

    for action in range(110):
        if action % 7 == 6:
            labels.pop()
            photo = states.pop()
        else:
            labels.append(f"Exposure {action}")
            states.append(photo)
            del labels[:-10]
            photo = expose(photo, 1.03 if action % 2 else 0.97)
        preview = cv2.resize(photo, (320, 240)).get()
        pace()
    print(labels[-1], preview.mean())
    other_work()


def healthy_document_scanner_binarizes_each_page():
    """Smooths and thresholds scanned pages. Only the share of ink is kept from each."""
    import cv2

    ink = []
    for pixels in camera(14, 1120, 800, 60):
        smooth = cv2.GaussianBlur(cv2.UMat(pixels), (5, 5), 0)
        _, page = cv2.threshold(smooth, 110, 255, cv2.THRESH_BINARY_INV)
        ink.append(float(page.get().mean()) / 255)
        pace()
    print(min(ink), max(ink))
    other_work()


def healthy_focus_stack_needs_every_slice():
    """Captures 48 slices of a specimen, then takes each pixel from the slice that differs most
    from the stack's mean. It needs all the slices until then."""
    import cv2

    slices = []
    for pixels in camera(15, 768, 1024, 48):
        slices.append(cv2.blur(cv2.UMat(pixels), (3, 3)))
        pace()
    mean = slices[0]
    for count, image in enumerate(slices[1:], 2):
        mean = cv2.addWeighted(mean, 1 - 1 / count, image, 1 / count, 0)
    fused, strongest = cv2.UMat(slices[0].get()), cv2.absdiff(slices[0], mean)
    for image in slices[1:]:
        detail = cv2.absdiff(image, mean)
        fused = cv2.copyTo(image, cv2.compare(detail, strongest, cv2.CMP_GT), fused)
        strongest = cv2.max(detail, strongest)
    print(fused.get().std())
    other_work()


if __name__ == "__main__":
    main(globals())
