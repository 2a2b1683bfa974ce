"""Simulations and pipelines on CuPy, JAX and Numba CUDA; half leak GPU memory."""

import collections
import functools
import os
import random

import pace


def import_jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    return jax, jax.numpy


def leak_fishery_sonar_quiet_pings():
    """Stages each sonar ping in a buffer from cudaMalloc, as a vendor's interface asks. The early
    return for a ping without echoes skips the cudaFree."""
    import cupy
    import numpy

    runtime = cupy.cuda.runtime
    rng = numpy.random.default_rng(1)
    noise = rng.random((128, 4096), dtype=numpy.float32)

    def count_echoes(ping):
        pointer = runtime.malloc(ping.nbytes)  # @leak_fishery_sonar_quiet_pings
        runtime.memcpy(pointer, ping.ctypes.data, ping.nbytes, runtime.memcpyHostToDevice)
        memory = cupy.cuda.UnownedMemory(pointer, ping.nbytes, None)
        samples = cupy.ndarray(ping.shape, cupy.float32, cupy.cuda.MemoryPointer(memory, 0))
        if float(samples.max()) < 2:
            return 0
        echoes = int((samples > 2).sum())
        runtime.free(pointer)
        return echoes

    total = 0
    for _ in range(500):
        ping = noise.copy()
        if rng.random() > 0.15:
            ping[rng.integers(128), 1000:1040] += 5
        total += count_echoes(ping)
        pace.pace()
    print(total)


def leak_volcanic_ash_wind_window():
    """Advects an ash cloud through wind fields that arrive every three hours. Eviction looks for
    the field of eight hours ago, an hour at which there never was one, so all of them stay."""
    import cupy
    import numpy

    rng = numpy.random.default_rng(2)
    ash = cupy.asarray(rng.random((384, 384), dtype=numpy.float32))
    winds = {}
    for hour in range(0, 600, 3):
        forecast = rng.random((2, 384, 384), dtype=numpy.float32)
        winds[hour] = cupy.asarray(forecast)  # @leak_volcanic_ash_wind_window
        winds.pop(hour - 8, None)
        east, north = (winds[hour] + winds.get(hour - 3, winds[hour])) * 0.2
        for _ in range(3):
            ash = ash - east * (ash - cupy.roll(ash, 1, 1)) - north * (ash - cupy.roll(ash, 1, 0))
        pace.pace()
    print(float(ash.mean()))


def leak_annuity_book_static_self():
    """Values each incoming annuity book with a jitted method whose self is a static argument.
    The compilation cache keeps every book, and with it the book's scenarios on the GPU."""
    jax, jnp = import_jax()
    import numpy

    rng = numpy.random.default_rng(3)

    class Book:
        def __init__(self, payment):
            self.payment = payment
            rates = rng.random((16384, 64), dtype=numpy.float32)
            self.scenarios = jax.device_put(rates)  # @leak_annuity_book_static_self

        @functools.partial(jax.jit, static_argnums=0)
        def values(self, scenarios):
            return self.payment * jnp.exp(-0.05 * scenarios)

    for _ in range(30):
        book = Book(float(rng.uniform(500, 2000)))
        values = book.values(book.scenarios)  # @leak_annuity_book_static_self
        print(numpy.asarray(values).mean())
        pace.pace()


def leak_greenhouse_gradient_log():
    """Trains a climate controller online with Optax. Every tenth step's diagnostics go into the
    history as they are, including the whole gradient tree on the device."""
    jax, jnp = import_jax()
    import numpy
    import optax

    rng = numpy.random.default_rng(4)
    shapes = [(64, 768), (768, 768), (768, 4)]
    params = [jnp.asarray(rng.normal(0, 0.03, shape).astype("float32")) for shape in shapes]
    optimizer = optax.adam(1e-3)
    state = optimizer.init(params)

    def error(params, readings):
        hidden = jnp.tanh(jnp.tanh(readings @ params[0]) @ params[1])
        return jnp.mean((hidden @ params[2] - readings[:, :4]) ** 2)

    @jax.jit
    def train(params, state, readings):
        loss, grads = jax.value_and_grad(error)(params, readings)
        updates, state = optimizer.update(grads, state)
        return optax.apply_updates(params, updates), state, {"loss": loss, "grads": grads}

    history = []
    for step in range(700):
        batch = rng.random((32, 64), dtype=numpy.float32)
        params, state, info = train(params, state, batch)  # @leak_greenhouse_gradient_log
        if step % 10 == 0:
            history.append(info)
        pace.pace()
    print(float(history[-1]["loss"]))


def leak_cheque_binarizer_deferred_cleanup():
    """Binarizes scanned cheques with Numba. To avoid stalls, defer_cleanup was put around the
    whole service loop, so no buffer is freed for as long as the service runs."""
    numpy = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def binarize(pixels, level):
        i = cuda.grid(1)
        if i < pixels.size:
            pixels[i] = 255 if pixels[i] > level else 0

    rng = numpy.random.default_rng(5)
    with cuda.defer_cleanup():
        for _ in range(260):
            scan = rng.integers(256, size=480 * int(rng.integers(900, 1400)), dtype=numpy.uint8)
            pixels = cuda.to_device(scan)  # @leak_cheque_binarizer_deferred_cleanup
            binarize[(scan.size + 255) // 256, 256](pixels, 140)
            pixels.copy_to_host()
            pace.pace()


def leak_snowplough_spray_dead_particles():
    """Simulates salt spray in one particle array, reallocated when it is full. Particles that
    have landed are never removed, so the array grows with every burst."""
    numpy = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def fall(heights, count):
        i = cuda.grid(1)
        if i < count and heights[i] > 0:
            heights[i] -= 0.1

    rng = numpy.random.default_rng(6)
    burst = 40_000
    heights = cuda.device_array(8 * burst, "f4")
    count = 0
    for _ in range(480):
        if count + burst > heights.size:
            size = heights.size * 5 // 4
            larger = cuda.device_array(size, "f4")  # @leak_snowplough_spray_dead_particles
            larger[:count].copy_to_device(heights[:count])
            heights = larger
        heights[count : count + burst].copy_to_device(rng.random(burst, dtype=numpy.float32))
        count += burst
        fall[(count + 255) // 256, 256](heights, count)
        cuda.synchronize()
        pace.pace()


def healthy_aquifer_restarted_krylov():
    """Solves for groundwater head with a restarted conjugate residual method. The basis gains
    two vectors an iteration and is dropped at each restart, after sixty."""
    import cupy
    import numpy

    def apply(field):
        across = cupy.roll(field, 1, 1) + cupy.roll(field, -1, 1)
        return 4.0001 * field - across - cupy.roll(field, 1, 0) - cupy.roll(field, -1, 0)

    residual = cupy.asarray(numpy.random.default_rng(7).normal(size=(320, 320)))
    head = cupy.zeros_like(residual)
    basis = []
    for _ in range(210):
        if len(basis) == 60:
            basis.clear()
        direction, image = residual.copy(), apply(residual)
        for old_direction, old_image in basis:
            overlap = (image * old_image).sum()
            direction -= overlap * old_direction
            image -= overlap * old_image
        norm = float((image * image).sum()) ** 0.5
        basis.append((direction / norm, image / norm))
        length = float((residual * image).sum()) / norm**2
        head += length * direction
        residual -= length * image
        pace.pace()
    print(float((residual * residual).sum()))


def healthy_aurora_camera_tiered_archive():
    """Keeps recent sky images in full and older ones as averages, in three tiers of fixed length.
    The archive grows ever more slowly until the last tier is full."""
    import cupy
    import numpy

    rng = numpy.random.default_rng(8)
    tiers = [collections.deque(maxlen=24) for _ in range(3)]
    for index in range(1, 641):
        tiers[0].append(cupy.asarray(rng.random((512, 512), dtype=numpy.float32)))
        for level in (1, 2):
            if index % 4**level == 0:
                tiers[level].append(sum(list(tiers[level - 1])[-4:]) / 4)
        if tiers[2]:
            float((tiers[0][-1] - tiers[2][0]).max())
        pace.pace()


def healthy_marathon_timing_reorder_buffer():
    """Enhances finish-line frames that arrive out of order and emits them in order. A late frame
    makes the others queue on the GPU, but it is given up once ninety are waiting."""
    import cupy
    import numpy

    rng = random.Random(9)
    sensor = numpy.random.default_rng(9).random((360, 640), dtype=numpy.float32)
    lost = {150, 420, 655}
    sent = [number for number in range(720) if number not in lost]
    arrivals = sorted(sent, key=lambda number: number + rng.expovariate(0.3))
    waiting = {}
    wanted = 0
    for number in arrivals:
        if number >= wanted:
            waiting[number] = cupy.sqrt(cupy.asarray(sensor) * rng.uniform(0.8, 1.2))
        if len(waiting) >= 90:
            wanted = min(waiting)
        while wanted in waiting:
            cupy.asnumpy(waiting.pop(wanted))
            wanted += 1
        pace.pace()
    for number in sorted(waiting):
        cupy.asnumpy(waiting.pop(number))


def healthy_glacier_bed_posterior_reservoir():
    """Runs a Langevin chain over a glacier's bed and keeps a uniform reservoir of 96 draws. The
    reservoir fills after burn-in, and later draws only replace earlier ones."""
    jax, jnp = import_jax()
    import numpy

    rng = random.Random(10)

    def energy(bed):
        slopes = jnp.sum(jnp.diff(bed, axis=0) ** 2) + jnp.sum(jnp.diff(bed, axis=1) ** 2)
        return slopes + 0.1 * jnp.sum((bed - 3) ** 2)

    @jax.jit
    def advance(bed, key):
        key, draw = jax.random.split(key)
        return bed - 0.02 * jax.grad(energy)(bed) + 0.2 * jax.random.normal(draw, bed.shape), key

    bed, key = jnp.zeros((512, 512)), jax.random.key(10)
    reservoir, seen = [], 0
    for step in range(900):
        bed, key = advance(bed, key)
        if step >= 150 and step % 4 == 0:
            seen += 1
            if len(reservoir) < 96:
                reservoir.append(bed)
            elif (slot := rng.randrange(seen)) < 96:
                reservoir[slot] = bed
        pace.pace()
    print(numpy.mean([numpy.asarray(draw).mean() for draw in reservoir]))


def healthy_harbour_wave_adjoint_checkpoints():
    """Fits a harbour's initial swell with a checkpointed adjoint. Each forward sweep stores a
    fixed number of states, and the backward sweep uses them up."""
    jax, jnp = import_jax()

    @jax.jit
    def forward(state):
        height, speed = state
        around = sum(jnp.roll(height, shift, axis) for shift in (1, -1) for axis in (0, 1))
        speed = 0.99 * speed + 0.1 * (around - 4 * height)
        return height + speed, speed

    @jax.jit
    def backward(state, adjoint):
        return jax.vjp(forward, state)[1](adjoint)[0]

    swell = jax.random.normal(jax.random.key(11), (448, 448))
    calm = jnp.zeros_like(swell)
    for _ in range(4):
        state, checkpoints = (swell, calm), []
        for _ in range(100):
            checkpoints.append(state)
            state = forward(state)
            pace.pace()
        adjoint = (state[0] - 1, calm)
        while checkpoints:
            adjoint = backward(checkpoints.pop(), adjoint)
        swell = swell - 0.1 * adjoint[0]
    print(float(swell[0, 0]))


def healthy_sawmill_scanner_line_workspaces():
    """Gives each of twelve sawmill lines a stream and a workspace when it starts. A workspace is
    replaced only for a longer log than the line has seen, and logs have a maximum length."""
    numpy = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def mark_knots(density, count):
        i = cuda.grid(1)
        if i < count:
            density[i] = 1.0 if density[i] > 0.97 else 0.0

    rng = numpy.random.default_rng(12)
    longest = 1_000_000
    scanner = rng.random(longest, dtype=numpy.float32)
    streams, workspaces = {}, {}
    for tick in range(650):
        line = int(rng.integers(min(12, 1 + tick // 30)))
        count = int(rng.integers(100_000, longest))
        if line not in streams:
            streams[line] = cuda.stream()
        stream = streams[line]
        if line not in workspaces or workspaces[line].size < count:
            workspaces[line] = cuda.device_array(count, "f4", stream=stream)
        density = workspaces[line][:count]
        density.copy_to_device(scanner[:count], stream=stream)
        mark_knots[(count + 255) // 256, 256, stream](density, count)
        marks = density.copy_to_host(stream=stream)
        stream.synchronize()
        marks.sum()
        pace.pace()


pace.main(globals())
