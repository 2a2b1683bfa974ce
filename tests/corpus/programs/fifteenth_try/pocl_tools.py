"""Analysis scripts and video tools on PyOpenCL and on OpenCV's UMat."""

import collections
import functools
import gc
import heapq
import itertools
import random
import weakref

import pace

SOURCE = """
kernel void relax(global float *x) {
    size_t i = get_global_id(0);
    x[i] = 0.5f * x[i] + 1.0f;
}
"""


class Device:
    """The first OpenCL device, with a queue and one kernel."""

    def __init__(self):
        import numpy
        import pyopencl

        self.np, self.cl = numpy, pyopencl
        self.context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
        self.queue = pyopencl.CommandQueue(self.context)
        self.kernel = pyopencl.Program(self.context, SOURCE).build().relax

    def upload(self, count, value=0.0):
        flags = self.cl.mem_flags.READ_WRITE | self.cl.mem_flags.COPY_HOST_PTR
        host = self.np.full(count, value, self.np.float32)
        return self.cl.Buffer(self.context, flags, hostbuf=host)

    def relax(self, buffer, count):
        return self.kernel(self.queue, (count,), (64,), buffer)

    def first(self, buffer):
        host = self.np.empty(1, self.np.float32)
        self.cl.enqueue_copy(self.queue, host, buffer)
        return float(host[0])


def opencv():
    import cv2

    cv2.ocl.setUseOpenCL(True)
    if not cv2.ocl.useOpenCL():
        raise RuntimeError("OpenCV found no OpenCL device")
    return cv2


def camera(frames, seed):
    """Yields grey frames of a noisy scene that drifts sideways."""
    import numpy

    scene = numpy.random.default_rng(seed).integers(0, 256, (240, 320), dtype=numpy.uint8)
    for index in range(frames):
        yield numpy.roll(scene, index, axis=1)
        pace.pace()


def leak_seismic_trace_method_cache():
    """An unbounded cache on a method keeps every trace, and so its buffer, as part of the key."""
    device = Device()
    samples = 32768

    class Trace:
        def __init__(self, level):
            self.data = device.upload(samples, level)  # @leak_seismic_trace_method_cache

        @functools.cache  # noqa: B019
        def onset(self):
            device.relax(self.data, samples)
            return device.first(self.data)

    triggers = 0
    for index in range(450):
        triggers += Trace(index % 9).onset() > 4
        pace.pace()
    print(triggers, "triggers")


def leak_docking_finalizer_owns_its_pose():
    """The finalizer that should release a pose's grid is a bound method, so the pose never dies."""
    device = Device()
    rng = random.Random(3)

    class Pose:
        def __init__(self, count, energy):
            self.count = count
            self.grid = device.upload(count, energy)  # @leak_docking_finalizer_owns_its_pose
            weakref.finalize(self, self.close)

        def close(self):
            self.grid.release()

    best = float("inf")
    for _ in range(400):
        pose = Pose(1024 * rng.randint(8, 40), rng.uniform(-20, 0))
        device.relax(pose.grid, pose.count)
        best = min(best, device.first(pose.grid))
        pace.pace()
    print(f"best energy {best:.2f}")


def leak_annealer_wait_list_never_reset():
    """Adds each launch's event to a list of pending ones, but never empties it after waiting."""
    device = Device()
    spins = device.upload(4096, 9)
    pending = []
    for sweep in range(900):
        done = device.relax(spins, 4096)  # @leak_annealer_wait_list_never_reset
        pending.append(done)
        if sweep % 10 == 9:
            device.cl.wait_for_events(pending)
        pace.pace()
    print(f"magnetisation {device.first(spins):.2f}")


def leak_billing_replies_nobody_collects():
    """Pooled results wait for their client, and those of clients that hung up are never removed."""
    import pyopencl.array
    import pyopencl.tools

    device = Device()
    rng = random.Random(5)
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(device.queue))
    send = functools.partial(pyopencl.array.to_device, device.queue, allocator=pool)
    replies = {}
    polls = collections.deque()
    total = 0.0
    for ticket in range(600):
        usage = device.np.full(32768, ticket % 11, device.np.float32)
        bill = send(usage)  # @leak_billing_replies_nobody_collects
        device.relax(bill.data, bill.size)
        replies[ticket] = bill
        hung_up = rng.random() < 0.15
        if not hung_up:
            polls.append(ticket)
        if len(polls) > 5:
            total += float(replies.pop(polls.popleft()).get()[0])
        pace.pace()
    device.queue.finish()
    print(f"billed {total:.1f}")


def leak_conveyor_preview_branch_never_read():
    """Splits a stream for a preview that is switched off, so the split stores every frame."""
    cv2 = opencv()

    def uploaded():
        for frame in camera(400, seed=7):
            yield cv2.UMat(frame)  # @leak_conveyor_preview_branch_never_read

    show_preview = False
    inspection, preview = itertools.tee(uploaded())
    bright = 0
    for frame in inspection:
        _, mask = cv2.threshold(frame, 250, 255, cv2.THRESH_BINARY)
        bright += int(mask.get()[0].any())
        if show_preview:
            print(next(preview).get().mean())
    cv2.ocl.finish()
    print(bright, "frames with a bright edge")


def leak_doorbell_frames_chained_backwards():
    """Each frame refers to the one before for differencing, and the chain is never cut."""
    cv2 = opencv()
    Shot = collections.namedtuple("Shot", "small before")
    shot = None
    motion = 0
    for frame in camera(400, seed=9):
        full = cv2.UMat(frame)
        small = cv2.resize(full, (160, 120))  # @leak_doorbell_frames_chained_backwards
        shot = Shot(small, shot)
        if shot.before is not None:
            motion += int(cv2.absdiff(shot.small, shot.before.small).get().mean() > 10)
    cv2.ocl.finish()
    print(motion, "frames with motion")


def leak_slide_viewer_listener_per_exposure():
    """Each change of exposure makes a new overlay whose listener is added but never removed."""
    cv2 = opencv()
    listeners = []

    class Overlay:
        def __init__(self, frame):
            self.backdrop = cv2.UMat(frame)  # @leak_slide_viewer_listener_per_exposure
            self.dirty = False
            listeners.append(self.invalidate)

        def invalidate(self):
            self.dirty = True

    overlay = None
    brightness = 0.0
    for index, frame in enumerate(camera(560, seed=13)):
        if index % 7 == 0:
            for listener in listeners:
                listener()
        if overlay is None or overlay.dirty:
            overlay = Overlay(frame)
        view = cv2.addWeighted(cv2.UMat(frame), 0.7, overlay.backdrop, 0.3, 0)
        brightness = view.get().mean()
    cv2.ocl.finish()
    print(f"brightness {brightness:.1f}")


def healthy_shipment_batches_through_pool():
    """Batches of many sizes go through a memory pool, which keeps a block for each size class."""
    import pyopencl.array
    import pyopencl.tools

    device = Device()
    rng = random.Random(17)
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(device.queue))
    total = 0.0
    for batch in range(600):
        weights = device.np.full(1024 * rng.randint(4, 128), batch % 5, device.np.float32)
        costs = pyopencl.array.to_device(device.queue, weights, allocator=pool)
        device.relax(costs.data, costs.size)
        total += float(costs.get()[0])
        pace.pace()
    print(f"cost {total:.1f}")


def healthy_antenna_designs_best_forty():
    """A random search keeps the fields of its 40 best designs and drops the others."""
    device = Device()
    rng = random.Random(19)
    best = []
    for trial in range(600):
        field = device.upload(32768, rng.random())
        device.relax(field, 32768)
        heapq.heappush(best, (device.first(field), trial, field))
        if len(best) > 40:
            heapq.heappop(best)
        pace.pace()
    print(f"best gain {max(best)[0]:.3f}")


def healthy_game_trees_collected_between_moves():
    """Search nodes form cycles, which an explicit collection frees after every move."""
    device = Device()
    rng = random.Random(23)

    class Node:
        def __init__(self, parent):
            self.parent, self.children = parent, []
            self.board = device.upload(16384, rng.random())
            if parent:
                parent.children.append(self)

    def search():
        nodes = [Node(None)]
        value = 0.0
        for _ in range(80):
            nodes.append(Node(rng.choice(nodes)))
            device.relax(nodes[-1].board, 16384)
            value = max(value, device.first(nodes[-1].board))
            pace.pace()
        return value

    total = 0.0
    for _ in range(7):
        total += search()
        gc.collect()
    print(f"value {total:.2f}")


def healthy_wearables_expire_when_silent():
    """Keeps a filter state for each device, and sweeps out those that have been silent too long."""
    device = Device()
    rng = random.Random(29)
    states, last_heard = {}, {}
    expired = 0
    for tick in range(900):
        wearer = tick // 4 + rng.randrange(20)
        if wearer not in states:
            states[wearer] = device.upload(16384, 60)
        last_heard[wearer] = tick
        device.relax(states[wearer], 16384).wait()
        if tick % 50 == 49:
            for silent in [key for key, heard in last_heard.items() if tick - heard > 100]:
                del states[silent], last_heard[silent]
                expired += 1
        pace.pace()
    print(expired, "expired,", len(states), "active")


def healthy_goal_replay_last_frames():
    """Holds the last 150 frames for a replay, and now and then compares the oldest and newest."""
    cv2 = opencv()
    replay = collections.deque(maxlen=150)
    change = 0.0
    for index, frame in enumerate(camera(600, seed=31)):
        replay.append(cv2.UMat(frame))
        if index % 20 == 19:
            change = cv2.absdiff(replay[0], replay[-1]).get().mean()
    cv2.ocl.finish()
    print(f"change {change:.1f}")


def healthy_receipt_scans_thresholded():
    """Shrinks and thresholds each scan, and keeps only a number from it."""
    cv2 = opencv()
    ink = []
    for page in camera(400, seed=37):
        small = cv2.resize(cv2.UMat(page), (160, 120))
        _, text = cv2.threshold(small, 100, 255, cv2.THRESH_BINARY_INV)
        ink.append(float(text.get().mean()))
    cv2.ocl.finish()
    print(f"ink {sum(ink) / len(ink):.1f}")


def healthy_patrol_camera_reference_per_preset():
    """A camera tours 36 presets and keeps one reference view of each, renewed on every visit."""
    cv2 = opencv()
    references = {}
    alarms = 0
    for index, frame in enumerate(camera(540, seed=41)):
        preset = index // 5 % 36
        view = cv2.UMat(frame)
        if index % 5 == 0:
            references[preset] = view
        else:
            alarms += int(cv2.absdiff(view, references[preset]).get().mean() > 85)
    cv2.ocl.finish()
    print(alarms, "alarms")


pace.main(globals())
