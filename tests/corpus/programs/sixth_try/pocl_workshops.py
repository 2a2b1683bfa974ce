"""Inspection, mapping and data tools on PyOpenCL and OpenCV."""

import asyncio
import collections
import dataclasses
import heapq
import itertools
import random
import sys
import threading
import time
import types

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pyopencl.tools as clt
from pace import main, other_work, pace

KIB = 1024


def open_queue():
    return cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))


def samples(kib):
    return np.ones(kib * KIB // 4, np.float32)


def opencv():
    import cv2

    cv2.ocl.setUseOpenCL(True)
    assert cv2.ocl.useOpenCL()
    return cv2


def photo(seed, rows=480, columns=640):
    return np.random.default_rng(seed).integers(256, size=(rows, columns), dtype=np.uint8)


def leak_expiry_mixes_two_clocks():
    """Entries are stamped by the wall clock and aged by the monotonic one, so none expires."""
    queue = open_queue()
    recent = {}
    for order in range(170):
        curve = cla.to_device(queue, samples(256))  # @leak_expiry_mixes_two_clocks
        recent[order] = (time.time(), curve)
        (curve * 1.01).get()
        now = time.monotonic()
        recent = {key: entry for key, entry in recent.items() if now - entry[0] < 0.05}
        pace()
    other_work()


def leak_eviction_trims_only_order():
    """A cache of sixteen drops the oldest key from its order list but not from its table."""
    queue = open_queue()
    order, tiles = collections.deque(), {}

    def tile(key):
        if key not in order:
            tiles[key] = cla.to_device(queue, samples(256))  # @leak_eviction_trims_only_order
            order.append(key)
            if len(order) > 16:
                order.popleft()
        return tiles[key]

    for position in range(150):
        (tile(position) + tile(position + 1) + tile(position + 2)).get()
        pace()
    other_work()


def leak_reloaded_plug_in_modules():
    """Every reload of a plug-in enters sys.modules under a new name, with its lookup table."""
    queue = open_queue()

    def load(version):
        module = types.ModuleType(f"grading_plug_in_{version}")
        module.table = cla.to_device(queue, samples(1024))  # @leak_reloaded_plug_in_modules
        sys.modules[module.__name__] = module
        return module

    for version in range(36):
        plug_in = load(version)
        for _ in range(8):
            frame = cla.to_device(queue, samples(1024))
            (frame * plug_in.table).get()
            pace()
    other_work()


def leak_cancelled_jobs_sink_in_heap():
    """Cancelled jobs are only flagged, and sink below the live ones, where nothing pops them."""
    queue = open_queue()
    heap = []
    for number in range(240):
        mesh = cla.to_device(queue, samples(384))  # @leak_cancelled_jobs_sink_in_heap
        job = [0, number, mesh]
        heapq.heappush(heap, job)
        if number % 3 == 1:
            job[0] = float("inf")
            heapq.heapify(heap)
        while heap and heap[0][0] != float("inf"):
            (heapq.heappop(heap)[2] * 2).get()
        pace()
    other_work()


def leak_scratch_by_thread_name():
    """Scratch space is filed under the thread's name, and each upload has a thread of its own."""
    queue = open_queue()
    scratch = {}

    def handle():
        name = threading.current_thread().name
        if name not in scratch:
            scratch[name] = cla.empty(queue, 96 * KIB, np.float32)  # @leak_scratch_by_thread_name
        scratch[name].set(samples(384))
        (scratch[name] + 1).get()

    for _ in range(110):
        thread = threading.Thread(target=handle)
        thread.start()
        thread.join()
        pace()
    other_work()


def leak_recipes_never_equal():
    """Recipes compare by identity, so the mask of the same recipe is made and kept per part."""
    cv2 = opencv()

    @dataclasses.dataclass(eq=False)
    class Recipe:
        threshold: int

    golden = cv2.UMat(photo(0))
    masks = {}
    for part in range(140):
        recipe = Recipe(threshold=100 + 20 * (part % 2))
        if recipe not in masks:
            _, mask = cv2.threshold(golden, recipe.threshold, 255, 0)  # @leak_recipes_never_equal
            masks[recipe] = mask
        cv2.bitwise_and(cv2.UMat(photo(part)), masks[recipe]).get()
        pace()
    other_work()


def leak_unconfirmed_motion_clips():
    """Frames of a motion alarm are dropped once it is confirmed, and never when it is dismissed."""
    cv2 = opencv()
    background = cv2.UMat(photo(0))
    clips = collections.defaultdict(list)
    for alarm in range(40):
        for index in range(5):
            frame = cv2.UMat(photo(5 * alarm + index))
            change = cv2.absdiff(frame, background)  # @leak_unconfirmed_motion_clips
            clips[alarm].append(change)
            pace()
        if alarm % 5 in (0, 3):  # The operator confirms it.
            for change in clips.pop(alarm):
                change.get()
    other_work()


def healthy_panorama_strips_until_blend():
    """Every warped photo of a sweep is kept, since the blend needs the gain of all of them."""
    cv2 = opencv()
    strips, levels = [], []
    for index in range(110):
        shift = np.float32([[1, 0, index % 9], [0, 1, index % 4]])
        strips.append(cv2.warpAffine(cv2.UMat(photo(index)), shift, (640, 480)))
        levels.append(cv2.mean(strips[-1])[0])
        pace()
    target = np.median(levels)
    np.hstack(
        [
            cv2.convertScaleAbs(strip, alpha=target / level).get()
            for strip, level in zip(strips, levels, strict=True)
        ]
    )
    other_work()


def healthy_shelf_references_replaced_in_turn():
    """A patrol keeps the last picture of each of 96 shelves, to compare with on its next round."""
    cv2 = opencv()
    last_seen = {}
    for stop in range(230):
        shelf = stop % 96
        picture = cv2.flip(cv2.UMat(photo(stop)), 1)
        if shelf in last_seen:
            cv2.absdiff(picture, last_seen[shelf]).get()
        last_seen[shelf] = picture
        pace()
    other_work()


def healthy_uploads_limited_by_semaphore():
    """Hundreds of tasks are started at once, but a semaphore lets only 48 hold a scan."""
    queue = open_queue()

    async def convert(index, slots):
        async with slots:
            scan = cla.to_device(queue, samples(512))
            await asyncio.sleep(0.02 + index % 7 * 0.01)
            pace()
            return float((scan * 2).get()[0])

    async def convert_all():
        slots = asyncio.Semaphore(48)
        return await asyncio.gather(*(convert(index, slots) for index in range(300)))

    asyncio.run(convert_all())
    other_work()


def healthy_columns_uploaded_by_first_query():
    """A table's sixty columns move to the device as queries first name them, and stay for more."""
    queue = open_queue()
    chooser = random.Random(6)
    weights = [1 / (rank + 1) for rank in range(60)]
    resident = {}
    for _ in range(260):
        first, second = chooser.choices(range(60), weights, k=2)
        for column in (first, second):
            if column not in resident:
                resident[column] = cla.to_device(queue, samples(768))
        (resident[first] * resident[second]).get()
        pace()
    other_work()


def healthy_pareto_front_of_designs():
    """A search keeps the designs that no other beats, thinned to 64, and exports them."""
    queue = open_queue()
    chooser = random.Random(9)
    front = [(1.0, 1.0, cla.to_device(queue, samples(384)))]
    for _ in range(320):
        design = chooser.choice(front)[2] * 0.99
        mass = chooser.random()
        sag = 1 - mass + 0.04 * chooser.random()
        if not any(m <= mass and s <= sag for m, s, _ in front):
            front = [entry for entry in front if entry[0] < mass or entry[1] < sag]
            front.append((mass, sag, design))
            if len(front) > 64:
                front.pop(chooser.randrange(len(front)))
        queue.finish()
        pace()
    for _, _, design in front:
        design.get()
    other_work()


def healthy_shuffle_buffer_in_generator_chain():
    """A chain of generators fills a shuffle buffer of 120 records, then swaps one for one."""
    queue = open_queue()
    pool = clt.MemoryPool(clt.ImmediateAllocator(queue))
    chooser = random.Random(0)

    def records():
        while True:
            pace()
            yield cla.to_device(queue, samples(256), allocator=pool)

    def shuffled(source):
        held = list(itertools.islice(source, 120))
        for record in source:
            index = chooser.randrange(len(held))
            yield held[index]
            held[index] = record

    for record in itertools.islice(shuffled(records()), 220):
        (record - 0.5).get()
    other_work()


def healthy_transaction_pages_until_commit():
    """A bulk edit keeps the old copy of each page it changes, until it commits or rolls back."""
    queue = open_queue()
    pages = [cla.to_device(queue, samples(256)) for _ in range(100)]
    for changed, commits in ((20, True), (60, False), (35, True), (100, True)):
        journal = {}
        for number in range(changed):
            journal[number] = pages[number]
            pages[number] = pages[number] + 1
            queue.finish()
            pace()
        if not commits:
            for number, page in journal.items():
                pages[number] = page
        journal.clear()
    for page in pages:
        page.get()
    other_work()


def healthy_host_log_grows_device_does_not():
    """A gauge logs a row on the host for each sheet; its device arrays last for one sheet only."""
    queue = open_queue()
    chooser = random.Random(3)
    log = []

    def measure(sheet):
        profile = cla.to_device(queue, samples(256 + 8 * sheet + chooser.randrange(64)))
        return (profile * profile - profile)[:256].get()

    for sheet in range(220):
        log.append(measure(sheet))
        pace()
    np.mean(log, axis=0)
    other_work()


if __name__ == "__main__":
    main(globals())
