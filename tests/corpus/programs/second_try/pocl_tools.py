"""Tools for science, audio and imaging on PyOpenCL."""

import asyncio
import collections
import contextlib
import gc
import itertools
import random
import threading
import weakref

import numpy as np
import pyopencl as cl
from pace import MIB, main, other_work, pace

KIB = 1024
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
code = """
kernel void sum(global float *total, global const float *part) {
    total[get_global_id(0)] += part[get_global_id(0)];
}
"""
sum_kernel = cl.Program(context, code).build().sum
chance = random.Random(23)


def zeros(size):
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, size)
    cl.enqueue_fill_buffer(queue, buffer, np.float32(0), 0, size).wait()
    return buffer


def accumulate(total, part):
    sum_kernel(queue, (512,), None, total, part).wait()


def download(buffer):
    values = np.empty(512, np.float32)
    cl.enqueue_copy(queue, values, buffer)
    return values


def leak_finalizer_refers_to_its_owner():
    """A spectrum class whose finalizer is its own bound method, which keeps it alive."""

    class Spectrum:
        def __init__(self):
            self.bins = zeros(384 * KIB)  # @leak_finalizer_refers_to_its_owner
            weakref.finalize(self, self.close)

        def close(self):
            self.bins.release()

    mean = zeros(384 * KIB)
    for _ in range(170):
        accumulate(mean, Spectrum().bins)
        pace()


def leak_tee_branch_never_read():
    """A recorder that splits its frames for a preview, which is turned off and never reads."""

    def frames():
        for _ in range(300):
            pace()
            yield zeros(400 * KIB)  # @leak_tee_branch_never_read

    recorded, preview = itertools.tee(frames())
    movie = zeros(400 * KIB)
    for number, frame in enumerate(recorded):
        accumulate(movie, frame)
        if number < 90:
            download(next(preview))


def leak_exit_stack_spans_whole_run():
    """A converter that puts each file's cleanup on one exit stack, opened outside its loop."""
    with contextlib.ExitStack() as cleanup:
        for _ in range(85):
            raster = zeros(chance.randrange(200, 1400) * KIB)  # @leak_exit_stack_spans_whole_run
            cleanup.callback(raster.release)
            for _ in range(3):
                accumulate(raster, zeros(64 * KIB))
                pace()
            download(raster)
    other_work()


def leak_shielded_tasks_wait_forever():
    """An async service whose timeout leaves a shielded task waiting for a lost reply."""

    async def handle(reply):
        features = zeros(MIB)  # @leak_shielded_tasks_wait_forever
        await reply.wait()
        return download(features)

    async def serve():
        running = set()
        for _ in range(240):
            reply = asyncio.Event()
            task = asyncio.create_task(handle(reply))
            running.add(task)
            task.add_done_callback(running.discard)
            if chance.random() > 0.18:
                reply.set()
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(asyncio.shield(task), 0.005)
            pace()

    asyncio.run(serve())


def leak_weak_cache_value_holds_key():
    """A mesh tool with a weak cache of normals, whose values refer back to their keys."""

    class Mesh:
        def __init__(self, size):
            self.vertices = zeros(size)  # @leak_weak_cache_value_holds_key

    normals = weakref.WeakKeyDictionary()
    picture = zeros(MIB)
    for _ in range(60):
        mesh = Mesh(chance.randrange(200, 900) * KIB)
        for _ in range(4):
            if mesh not in normals:
                normals[mesh] = mesh, zeros(mesh.vertices.size)
            accumulate(picture, normals[mesh][1])
            pace()


def leak_collector_left_off_after_timing():
    """A solver whose timing code leaves the collector off, so its cyclic grids are never freed."""

    class Grid:
        def __init__(self):
            self.cells = zeros(300 * KIB)  # @leak_collector_left_off_after_timing
            self.neighbors = {"periodic": self}

    def step():
        grid = Grid()
        accumulate(grid.cells, grid.neighbors["periodic"].cells)
        pace()

    for number in range(300):
        if number == 40:
            gc.disable()
        step()
        if number % 10 == 9 and gc.isenabled():
            gc.collect()


def leak_results_removed_under_wrong_key():
    """A job server that files results by number, and removes them by the number as text."""
    results = {}

    def fetch(path):
        job = path.rpartition("/")[2]
        values = download(results[int(job)])
        results.pop(job, None)
        return values

    filters = [zeros(6 * MIB) for _ in range(8)]
    for job in range(330):
        results[job] = zeros(120 * KIB)  # @leak_results_removed_under_wrong_key
        accumulate(results[job], chance.choice(filters))
        if job >= 5:
            fetch(f"/results/{job - 5}")
        pace()


def healthy_cycles_freed_by_periodic_collection():
    """A tracker whose nodes form cycles, with the collector run by hand every 70 frames."""
    gc.disable()
    for frame in range(340):
        node = {"patch": zeros(512 * KIB)}
        node["root"] = node
        download(node["patch"])
        if frame % 70 == 69:
            gc.collect()
        pace()
    gc.enable()


def healthy_sorted_runs_merged_at_end():
    """A sort that makes a run from each part of its input, and then merges all the runs."""
    runs = collections.deque()
    for _ in range(110):
        runs.append(zeros(448 * KIB))
        accumulate(runs[-1], zeros(448 * KIB))
        pace()
    while len(runs) > 1:
        left, right = runs.popleft(), runs.popleft()
        runs.append(zeros(left.size + right.size))
        accumulate(runs[-1], left)
        accumulate(runs[-1], right)
    download(runs[0])


def healthy_climate_means_by_week():
    """A climate tool that keeps one running sum for each week of the year, over 16 months."""
    weeks = collections.defaultdict(lambda: zeros(MIB))
    for day in range(486):
        accumulate(weeks[day // 7 % 52], zeros(MIB))
        pace()
    print("mean", np.mean([download(total) for total in weeks.values()]))


def healthy_workers_started_as_load_rises():
    """A service that starts more workers, eight at most, each with scratch space of its own."""
    stop, turn = threading.Event(), threading.Lock()

    def work():
        scratch = zeros(5 * MIB)
        while not stop.wait(0.01):
            with turn:
                accumulate(scratch, zeros(32 * KIB))

    workers = []
    for tick in range(400):
        if tick % 40 == 0 and len(workers) < 8:
            workers.append(threading.Thread(target=work))
            workers[-1].start()
        pace()
    stop.set()
    for worker in workers:
        worker.join()


def healthy_search_stack_deepens_and_unwinds():
    """A depth-first search that holds a board for each level, and looks deeper each time."""

    def search(board, depth):
        pace()
        for _ in range(2 if depth == 2 else min(depth, 1)):
            child = zeros(768 * KIB)
            accumulate(child, board)
            search(child, depth - 1)

    for depth in range(8, 65, 8):
        search(zeros(768 * KIB), depth)


def healthy_weak_cache_follows_open_tabs():
    """A viewer with a weak cache of textures, which live only while an open tab shows them."""
    textures = weakref.WeakValueDictionary()

    class Texture:
        def __init__(self):
            self.texels = zeros(640 * KIB)

    tabs, screen = [], zeros(MIB)
    for opened in range(70):
        if len(tabs) == 20:
            tabs.pop(chance.randrange(20))
        tabs.append([])
        for name in chance.sample(range(3 * opened, 3 * opened + 20), 4):
            texture = textures.get(name) or textures.setdefault(name, Texture())
            tabs[-1].append(texture)
            accumulate(screen, texture.texels)
            pace()


def healthy_late_readings_closed_by_watermark():
    """A stream summed in windows of time, each held open until late readings can't reach it."""
    windows = {}
    for now in range(460):
        stamp = max(0, now - min(int(chance.expovariate(1 / 40)), 200))
        if stamp // 5 not in windows:
            windows[stamp // 5] = zeros(896 * KIB)
        accumulate(windows[stamp // 5], zeros(16 * KIB))
        for start in [start for start in windows if 5 * start + 5 < now - 200]:
            download(windows.pop(start))
        pace()


def healthy_two_levels_of_archive():
    """A time-lapse that keeps 30 recent frames, and one in ten of the older ones, 30 at most."""
    recent, older = collections.deque(), collections.deque(maxlen=30)
    for number in range(400):
        recent.append((number, zeros(700 * KIB)))
        if len(recent) > 30:
            taken, frame = recent.popleft()
            if taken % 10 == 0:
                older.append(frame)
        pace()
    summary = zeros(700 * KIB)
    for frame in [*older, *(frame for _, frame in recent)]:
        accumulate(summary, frame)
    other_work()


main(globals())
