"""Imaging tools and small services on PyOpenCL and OpenCV."""

import asyncio
import bisect
import collections
import functools
import random
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pace import MIB, main, other_work, pace

RW = cl.mem_flags.READ_WRITE


def open_queue():
    return cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))


def fill(queue, buffer, value=1):
    cl.enqueue_fill_buffer(queue, buffer, np.float32(value), 0, buffer.size).wait()


def download(queue, buffer):
    host = np.empty(buffer.size // 4, np.float32)
    cl.enqueue_copy(queue, host, buffer)
    return host


def opencv():
    import cv2

    cv2.ocl.setUseOpenCL(True)
    assert cv2.ocl.useOpenCL()
    return cv2


def photo(seed, height=600, width=800):
    return np.random.default_rng(seed).integers(0, 256, (height, width), np.uint8)


def leak_unsubscribe_with_new_partial():
    """A dialog unsubscribes with a fresh partial, which never equals the one it subscribed."""
    queue, listeners = open_queue(), set()

    def repaint(preview, shade):
        fill(queue, preview, shade)

    for dialog in range(90):
        preview = cl.Buffer(queue.context, RW, MIB // 2)  # @leak_unsubscribe_with_new_partial
        listeners.add(functools.partial(repaint, preview))
        repaint(preview, dialog)
        download(queue, preview)
        listeners.discard(functools.partial(repaint, preview))
        pace()
    other_work()


def leak_aborted_uploads_stay_open():
    """The chunks of an upload go when it completes, but not when its client gives up."""
    queue, rng = open_queue(), random.Random(1)
    uploads = collections.defaultdict(list)
    chunk = np.ones(48 * 1024, np.float32)

    async def receive(name, breaks_at):
        for part in range(6):
            if part == breaks_at:
                raise ConnectionResetError
            uploads[name].append(cla.to_device(queue, chunk))  # @leak_aborted_uploads_stay_open
            await asyncio.sleep(0)
        sum(float(piece.get().sum()) for piece in uploads.pop(name))

    async def serve():
        for wave in range(60):
            clients = [receive((wave, slot), rng.randrange(1, 20)) for slot in range(4)]
            await asyncio.gather(*clients, return_exceptions=True)
            pace()

    asyncio.run(serve())
    other_work()


def leak_redo_branches_cut_off():
    """An edit after an undo drops the redo steps from the list, but not from the layer store."""
    queue, rng = open_queue(), random.Random(2)
    layers, steps, position = {}, [], 0
    for edit in range(260):
        if position > 3 and rng.random() < 0.2:
            position -= rng.randint(1, 3)
            download(queue, layers[steps[position - 1]])
        del steps[position:]
        layers[edit] = cl.Buffer(queue.context, RW, MIB // 2)  # @leak_redo_branches_cut_off
        fill(queue, layers[edit], edit)
        steps.append(edit)
        if len(steps) > 12:
            del layers[steps.pop(0)]
        position = len(steps)
        pace()
    other_work()


def leak_window_cut_only_at_exact_size():
    """A window is trimmed when its length equals the limit, which pairs of fields step over."""
    cv2, fields = opencv(), []
    for number in range(80):
        frame = photo(number)
        for parity in (0, 1):
            field = cv2.UMat(frame[parity::2].copy())  # @leak_window_cut_only_at_exact_size
            fields.append(field)
        if len(fields) == 5:
            del fields[:2]
        if number:
            cv2.absdiff(fields[-1], fields[-3]).get()
        pace()
    other_work()


def leak_seen_pages_store_pictures():
    """A scanner's duplicate check stores each page's picture, and only ever tests the keys."""
    cv2, seen, rng = opencv(), {}, random.Random(3)
    for _ in range(130):
        scan = photo(rng.randrange(400))
        digest = hash(scan.tobytes())
        if digest not in seen:
            page = cv2.blur(cv2.UMat(scan), (3, 3))  # @leak_seen_pages_store_pictures
            seen[digest] = page
            cv2.imencode(".bmp", page.get())
        pace()
    other_work()


def leak_queue_table_by_request():
    """A table meant to hold a command queue per worker is keyed by the request instead."""
    context, queues = open_queue().context, {}

    def handle(request):
        if request not in queues:
            queues[request] = cl.CommandQueue(context)  # @leak_queue_table_by_request
        scratch = cl.Buffer(context, RW, 65536)
        fill(queues[request], scratch, request)
        pace()
        return download(queues[request], scratch)[0]

    with ThreadPoolExecutor(3) as workers:
        sum(workers.map(handle, range(450)))
    other_work()


def leak_pool_returns_to_other_list():
    """Scratch is taken from the list for its shape but returned under its size in bytes."""
    queue, rng = open_queue(), random.Random(4)
    spare = collections.defaultdict(list)

    def take(shape):
        if spare[shape]:
            return spare[shape].pop()
        return cla.empty(queue, shape, np.float32)  # @leak_pool_returns_to_other_list

    for _ in range(120):
        scratch = take(rng.choice([(256, 256), (256, 512), (480, 320)]))
        fill(queue, scratch.data)
        scratch.get()
        spare[scratch.nbytes].append(scratch)
        pace()
    other_work()


def healthy_contact_sheet_built_at_end():
    """A folder's pictures are shrunk one by one, and all go into the sheet at the end."""
    cv2, small = opencv(), []
    for number in range(120):
        small.append(cv2.resize(cv2.UMat(photo(number)), (560, 420)))
        pace()
    rows = [np.hstack([tile.get() for tile in small[at : at + 10]]) for at in range(0, 120, 10)]
    cv2.imencode(".bmp", np.vstack(rows))
    other_work()


def healthy_keyframes_until_route_is_known():
    """A patrol stores one view per place on its first lap and compares with it on later laps."""
    cv2, places = opencv(), {}
    for step in range(190):
        place = step % 75
        view = cv2.blur(cv2.UMat(photo(place)), (3, 3))
        if place in places:
            cv2.absdiff(view, places[place]).get().max()
        else:
            places[place] = view
        pace()
    other_work()


def healthy_reverse_playback_by_group():
    """To play backwards, each group of frames is decoded forwards and shown from its end."""
    queue = open_queue()
    for length in (24, 60, 36, 90, 48):
        group = []
        for number in range(length):
            group.append(cl.Buffer(queue.context, RW, MIB // 2))
            fill(queue, group[-1], number)
        while group:
            download(queue, group.pop())
            pace()
    other_work()


def healthy_instant_replay_last_seconds():
    """A replay desk keeps the frames of the last four seconds, whatever the frame rate."""
    queue, times, frames, now = open_queue(), [], [], 0.0
    for number in range(420):
        now += 1 / (25 if number < 200 else 50)
        times.append(now)
        frames.append(cl.Buffer(queue.context, RW, MIB // 4))
        fill(queue, frames[-1], number)
        old = bisect.bisect(times, now - 4)
        del times[:old], frames[:old]
        if number == 150:
            for frame in frames:
                download(queue, frame)
        pace()
    other_work()


def healthy_sheet_cells_recomputed():
    """A notebook of array formulas gains cells, and an edit replaces the cells below it."""
    queue, rng = open_queue(), random.Random(5)
    cells = [cla.to_device(queue, np.ones(100_000, np.float32))]
    for _ in range(150):
        if len(cells) < 64 and rng.random() < 0.5:
            cells.append(cells[-1] * np.float32(1.01))
        else:
            for index in range(rng.randint(1, len(cells)), len(cells)):
                cells[index] = cells[index - 1] * np.float32(0.99)
        cells[-1].get()
        pace()
    other_work()


def healthy_textures_live_as_long_as_sprites():
    """Textures are shared through a weak table and go with the last sprite that uses them."""
    queue, rng = open_queue(), random.Random(6)
    table, sprites = weakref.WeakValueDictionary(), []
    for tick in range(400):
        name = rng.randrange(tick // 2, tick // 2 + 30)
        texture = table.get(name)
        if texture is None:
            texture = table[name] = cla.to_device(queue, np.full(100_000, name, np.float32))
        sprites = [sprite for sprite in sprites if sprite[0] > tick]
        sprites.append((tick + rng.randint(10, 140), texture))
        rng.choice(sprites)[1].get()
        pace()
    other_work()


def healthy_programs_built_per_radius():
    """A filter builds its program once for each of six radii and reuses it from then on."""
    queue, rng, kernels = open_queue(), random.Random(7), {}
    source = "kernel void spread(global float *a) { a[get_global_id(0)] *= RADIUS; }"
    for _ in range(300):
        radius = rng.choice([1, 1, 1, 2, 2, 3, 4, 6, 8])
        if radius not in kernels:
            program = cl.Program(queue.context, source.replace("RADIUS", str(radius)))
            kernels[radius] = program.build(cache_dir=False).spread
        picture = cl.Buffer(queue.context, RW, MIB)
        fill(queue, picture)
        kernels[radius](queue, (MIB // 4,), None, picture).wait()
        pace()
    other_work()


def healthy_results_reordered_behind_slow_job():
    """Finished tiles wait for a slow earlier one, then all are written in order and dropped."""
    queue, finished, written = open_queue(), {}, 0
    order = [tile for at in (0, 80, 160) for tile in [*range(at + 1, at + 80), at]]
    for tile in order:
        finished[tile] = cl.Buffer(queue.context, RW, MIB // 2)
        fill(queue, finished[tile], tile)
        while written in finished:
            download(queue, finished.pop(written))
            written += 1
        pace()
    other_work()


if __name__ == "__main__":
    main(globals())
