"""Batch jobs and small services on PyOpenCL."""

import collections
import contextvars
import functools
import heapq
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
from pace import MIB, main, other_work, pace

KIB = 1024
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
source = """
kernel void blend(global float *to, global const float *from) {
    size_t i = get_global_id(0);
    to[i] = 0.5f * (to[i] + from[i]);
}
"""
blend_kernel = cl.Program(context, source).build().blend
dice = random.Random(41)


def upload(size):
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    return cl.Buffer(context, flags, hostbuf=np.ones(size // 4, np.float32))


def blend(to, other):
    blend_kernel(queue, (256,), None, to, other).wait()


def leak_priority_queue_starves_thumbnails():
    """A renderer that does one job a turn, so that the low priority jobs are never reached."""
    page, jobs = upload(MIB), []
    for turn in range(300):
        heapq.heappush(jobs, (0, turn, upload(128 * KIB)))
        if turn % 3 == 0:
            small = upload(512 * KIB)  # @leak_priority_queue_starves_thumbnails
            heapq.heappush(jobs, (1, turn, small))
        blend(page, heapq.heappop(jobs)[2])
        pace()


def leak_class_attribute_shared_by_scans():
    """A scan class whose list of slices belongs to the class instead of the instance."""

    class Scan:
        slices = []  # noqa: RUF012

    view = upload(MIB)
    for _ in range(30):
        scan = Scan()
        for _ in range(dice.randint(4, 9)):
            scan.slices.append(upload(256 * KIB))  # @leak_class_attribute_shared_by_scans
            blend(view, scan.slices[-1])
            pace()


def leak_context_tokens_never_reset():
    """Middleware that sets a current image per request, and resets only after errors."""
    current, tokens, reply = contextvars.ContextVar("image"), [], upload(MIB)
    for request in range(200):
        tokens.append(current.set(upload(300 * KIB)))  # @leak_context_tokens_never_reset
        blend(reply, current.get())
        if request % 17 == 16:
            current.reset(tokens.pop())
        pace()


def leak_watchdog_threads_never_told_to_stop():
    """Each transcode starts a watchdog that holds its buffer, and sets the wrong stop flag."""

    def watch(stop, buffer):
        stop.wait()
        buffer.release()

    finished = threading.Event()
    for _ in range(45):
        work = upload(MIB)  # @leak_watchdog_threads_never_told_to_stop
        threading.Thread(target=watch, args=(threading.Event(), work), daemon=True).start()
        for _ in range(5):
            blend(work, work)
            pace()
        finished.set()


def leak_reassembly_keeps_incomplete_messages():
    """A receiver that never expires messages of which one packet was lost."""
    partial, picture = collections.defaultdict(list), upload(MIB)
    for message in range(160):
        for _ in range(4):
            if dice.random() > 0.1:
                packet = upload(256 * KIB)  # @leak_reassembly_keeps_incomplete_messages
                partial[message].append(packet)
        if len(partial[message]) == 4:
            for packet in partial.pop(message):
                blend(picture, packet)
        pace()


def leak_nan_key_misses_table_cache():
    """A color table cache whose key holds a new NaN whenever the gamma is not given."""
    tables, photo = {}, upload(MIB)
    for _ in range(320):
        gamma = float(dice.choice(["1.8", "2.2", "nan"]))
        if gamma not in tables:
            tables[gamma] = upload(432 * KIB)  # @leak_nan_key_misses_table_cache
        blend(photo, tables[gamma])
        pace()


def leak_expiry_stops_at_pinned_entry():
    """A cache that expires from its oldest end, and stops for good at a pinned entry."""
    entries, screen = collections.deque(), upload(MIB)
    for now in range(260):
        layer = upload(256 * KIB)  # @leak_expiry_stops_at_pinned_entry
        entries.append((float("inf") if now == 70 else now + 10, layer))
        while entries[0][0] < now:
            entries.popleft()
        blend(screen, layer)
        pace()


def healthy_glyph_pages_cached_by_use():
    """A text renderer with a limited cache of glyph pages, some of them rarely asked for."""
    page = functools.lru_cache(96)(lambda number: upload(384 * KIB))
    line = upload(MIB)
    for _ in range(600):
        blend(line, page(int(dice.expovariate(1 / 35))))
        pace()


def healthy_median_background_window():
    """Estimates a background from the last 120 frames of a camera."""
    frames, background = collections.deque(maxlen=120), upload(300 * KIB)
    for _ in range(280):
        frames.append(upload(300 * KIB))
        for frame in list(frames)[::24]:
            blend(background, frame)
        pace()


def healthy_task_graph_frees_after_last_use():
    """Runs a task graph, and drops each result after its last consumer."""
    inputs = [dice.sample(range(max(0, task - 90), task), min(task, 2)) for task in range(300)]
    uses, results = collections.Counter(one for pair in inputs for one in pair), {}
    for task, needs in enumerate(inputs):
        result = upload(512 * KIB)
        for need in needs:
            blend(result, results[need])
            uses[need] -= 1
            if not uses[need]:
                del results[need]
        if uses[task]:
            results[task] = result
        pace()


def healthy_pages_held_until_booklet_is_imposed():
    """Renders all pages of a booklet, since each sheet pairs an early and a late page."""
    for count in (48, 80, 128):
        pages = collections.deque()
        for _ in range(count):
            pages.append(upload(400 * KIB))
            pace()
        while pages:
            blend(pages.pop(), pages.popleft())


def healthy_lookup_tables_warmed_in_background():
    """Serves requests while a thread loads a fixed set of lookup tables."""
    tables, answer = [upload(MIB)], upload(MIB)

    def warm():
        for _ in range(40):
            tables.append(upload(MIB))
            for _ in range(6):
                pace()

    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(warm)
        for _ in range(380):
            blend(answer, dice.choice(tables))
            pace()
        loading.result()


def healthy_genetic_population_with_elite():
    """Breeds generations of designs, and keeps a hall of fame of the best thirty."""
    parents, fame = [upload(384 * KIB) for _ in range(16)], []
    for _ in range(22):
        children = [upload(384 * KIB) for _ in parents]
        for child in children:
            blend(child, dice.choice(parents))
            pace()
        fame += [(dice.random(), child) for child in children[:4]]
        parents, fame = children, heapq.nlargest(30, fame, key=lambda entry: entry[0])


def healthy_replication_log_cut_at_acknowledgement():
    """Holds changed blocks until the slower of two replicas has confirmed them."""
    log, confirmed, disk = {}, [0, 0], upload(MIB)
    for number in range(350):
        log[number] = upload(256 * KIB)
        blend(disk, log[number])
        for replica, period in enumerate((7, 95)):
            if number % period == 0:
                confirmed[replica] = number
        log = {key: block for key, block in log.items() if key > min(confirmed)}
        pace()


def healthy_risk_scenarios_loaded_then_priced():
    """Loads 150 market scenarios one by one, and prices three portfolios against them all."""
    scenarios = []
    for _ in range(150):
        scenarios.append(upload(320 * KIB))
        pace()
    for _ in range(3):
        value = upload(320 * KIB)
        for scenario in scenarios:
            blend(value, scenario)
    other_work()


main(globals())
