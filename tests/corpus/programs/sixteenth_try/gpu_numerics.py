"""Numerical programs on CuPy, JAX and Numba CUDA. All data is made up from fixed seeds."""

import collections
import os
import queue
import random

import pace


def seeded_cupy():
    import cupy

    random.seed(16)
    cupy.random.seed(16)
    return cupy


def seeded_jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import numpy

    random.seed(16)
    return jax, jax.numpy, numpy.random.default_rng(16)


def seeded_numba():
    numpy = pace.numpy_for_numba()
    from numba import cuda

    random.seed(16)
    return cuda, numpy, numpy.random.default_rng(16)


def laplacian(xp, field):
    rows = xp.roll(field, 1, 0) + xp.roll(field, -1, 0)
    return rows + xp.roll(field, 1, 1) + xp.roll(field, -1, 1) - 4 * field


def leak_hydrophone_silence_skips_free():
    """A wrapper allocates a raw buffer for each block of sound and frees it at the end. The early
    return for a silent block skips the free."""
    cupy = seeded_cupy()
    import numpy

    runtime = cupy.cuda.runtime
    rng = numpy.random.default_rng(16)

    def loudest_tone(block):
        pointer = runtime.malloc(block.nbytes)  # @leak_hydrophone_silence_skips_free
        memory = cupy.cuda.UnownedMemory(pointer, block.nbytes, None)
        samples = cupy.ndarray(block.shape, block.dtype, cupy.cuda.MemoryPointer(memory, 0))
        samples.set(block)
        if float(cupy.abs(samples).max()) < 0.01:
            return None
        tone = int(cupy.abs(cupy.fft.rfft(samples)).argmax())
        runtime.free(pointer)
        return tone

    for _ in range(280):
        gain = 0.001 if random.random() < 0.35 else 1.0
        loudest_tone(rng.standard_normal(1 << 18, dtype=numpy.float32) * gain)
        pace.pace()


def leak_kiln_camera_raw_streams():
    """Each frame is processed on a stream made through the runtime API and wrapped in an
    ExternalStream. The wrapper does not own the stream, and nothing destroys it."""
    cupy = seeded_cupy()
    runtime = cupy.cuda.runtime
    frame = cupy.random.random((512, 512), dtype=cupy.float32)
    average = cupy.zeros_like(frame)
    change = cupy.empty_like(frame)
    cupy.cuda.Device().synchronize()
    for _ in range(500):
        handle = runtime.streamCreate()  # @leak_kiln_camera_raw_streams
        with cupy.cuda.ExternalStream(handle):
            cupy.subtract(frame, average, out=change)
            change *= 0.05
            average += change
        runtime.streamSynchronize(handle)
        pace.pace()
    print("mean temperature:", float(average.mean()))


def leak_weather_radar_unread_tap():
    """A pipeline hands each sweep to the queue of every subscriber. The preview stops reading when
    its window closes but stays subscribed, so its queue fills without limit."""
    cupy = seeded_cupy()
    subscribers = {"rainfall": queue.SimpleQueue(), "preview": queue.SimpleQueue()}
    rainfall = cupy.zeros((360, 512), dtype=cupy.float32)
    for step in range(340):
        echo = cupy.random.random(rainfall.shape, dtype=cupy.float32)
        sweep = cupy.log1p(echo * 50)  # @leak_weather_radar_unread_tap
        for inbox in subscribers.values():
            inbox.put(sweep)
        rainfall += subscribers["rainfall"].get()
        if step < 90:
            subscribers["preview"].get()[::8, ::8].get()
        pace.pace()
    print("rainfall:", float(rainfall.mean()))


def leak_aquifer_state_parent_chain():
    """Each state of a solver points to the previous one for a two-step scheme. The link is never
    cut, so the newest state holds all earlier fields."""
    jax, jnp, rng = seeded_jax()
    State = collections.namedtuple("State", "head previous")

    @jax.jit
    def advance(head, older):
        return head + 0.05 * (1.5 * laplacian(jnp, head) - 0.5 * laplacian(jnp, older))

    state = State(jnp.asarray(rng.random((384, 384), dtype="float32")), None)
    for _ in range(320):
        older = (state.previous or state).head
        head = advance(state.head, older)  # @leak_aquifer_state_parent_chain
        state = State(head.block_until_ready(), state)
        pace.pace()
    print("mean head:", float(state.head.mean()))


def leak_actuary_log_keeps_residuals():
    """A fit appends each step's metrics to a log and reads only the loss. The metrics also carry
    the whole matrix of residuals, which was added for debugging."""
    jax, jnp, rng = seeded_jax()
    policies = jnp.asarray(rng.standard_normal((2048, 64), dtype="float32"))
    claims = jnp.asarray(rng.standard_normal((2048, 48), dtype="float32"))

    def objective(weights, inputs, targets):
        residuals = inputs @ weights - targets
        return jnp.mean(residuals**2), residuals

    @jax.jit
    def update(weights, inputs, targets):
        gradient_of = jax.value_and_grad(objective, has_aux=True)
        (loss, residuals), gradient = gradient_of(weights, inputs, targets)
        return weights - 0.1 * gradient, {"loss": loss, "residuals": residuals}

    weights, log = jnp.zeros((64, 48)), []
    for step in range(1, 401):
        weights, metrics = update(weights, policies, claims)  # @leak_actuary_log_keeps_residuals
        log.append(metrics)
        if step % 50 == 0:
            print(step, sum(float(entry["loss"]) for entry in log[-50:]) / 50)
        pace.pace()


def leak_quarry_survey_session_key_type():
    """A service keeps a terrain grid for each session under an integer id. Closing a session pops
    the id as a string, which matches nothing and fails silently."""
    cuda, numpy, rng = seeded_numba()

    @cuda.jit
    def excavate(heights, depth):
        i = cuda.grid(1)
        if i < heights.size:
            heights[i] = max(heights[i] - depth, 0.0)

    grids = {}
    for session in range(90):
        terrain = rng.random(random.randint(256, 512) * 1024, dtype=numpy.float32)
        grids[session] = cuda.to_device(terrain)  # @leak_quarry_survey_session_key_type
        for _ in range(random.randint(2, 6)):
            excavate[terrain.size // 256, 256](grids[session], 0.05)
            grids[session].copy_to_host(terrain)
            pace.pace()
        close_request = f"/sessions/{session}"
        grids.pop(close_request.rsplit("/", 1)[1], None)


def healthy_birdsong_clip_plan_cache():
    """Clips of many lengths go through FFTs, the short clips first. CuPy's plan cache and memory
    pool grow as new lengths come, and the cache evicts its oldest plans."""
    cupy = seeded_cupy()
    lengths = sorted({2**a * 3**b for a in range(10, 18) for b in range(3)})
    lengths = [length for length in lengths if length <= 300_000]
    for length in lengths:
        for _ in range(14):
            clip = cupy.random.random((2, length), dtype=cupy.float32)
            power = cupy.abs(cupy.fft.rfft(clip - 0.5)) ** 2
            power.argmax(axis=1).get()
            pace.pace()


def healthy_drumhead_modes_lanczos_basis():
    """A Lanczos solver adds one basis vector per step and needs them all to form the mode at the
    end. The number of steps is fixed in advance."""
    cupy = seeded_cupy()
    import numpy

    vector = cupy.random.random((320, 320)) - 0.5
    basis = [vector / cupy.sqrt((vector * vector).sum())]
    diagonal, beside = [], []
    for _ in range(200):
        vector = -laplacian(cupy, basis[-1])
        diagonal.append(float((vector * basis[-1]).sum()))
        vector -= diagonal[-1] * basis[-1]
        if beside:
            vector -= beside[-1] * basis[-2]
        beside.append(float((vector * vector).sum()) ** 0.5)
        basis.append(vector / beside[-1])
        pace.pace()
    values, vectors = numpy.linalg.eigh(numpy.diag(diagonal) + numpy.diag(beside[:-1], -1))
    mode = cupy.zeros_like(vector)
    for weight, member in zip(vectors[:, -1].tolist(), basis[:-1], strict=True):
        mode += weight * member
    print("highest mode:", values[-1], float((mode * mode).sum()))


def healthy_geyser_spray_particle_balance():
    """A jet adds particles at a steady rate and each one dies by chance. The array is rebuilt at a
    new size every step and grows until deaths balance births."""
    cupy = seeded_cupy()
    particles = cupy.zeros((0, 6), dtype=cupy.float32)
    for step in range(360):
        born = cupy.random.random((6000, 6), dtype=cupy.float32)
        particles = cupy.concatenate([particles, born])
        particles[:, :3] += 0.01 * particles[:, 3:]
        particles[:, 5] -= 0.02
        particles = particles[cupy.random.random(len(particles), dtype=cupy.float32) > 0.015]
        if step % 10 == 9:
            cupy.get_default_memory_pool().free_all_blocks()
        pace.pace()
    print("particles:", len(particles))


def healthy_saltdome_adjoint_tape():
    """An inversion records a pullback for each forward step and uses them up in the backward sweep.
    Memory climbs and falls once per iteration."""
    jax, jnp, rng = seeded_jax()

    @jax.jit
    def advance(field):
        return field + 0.1 * laplacian(jnp, field) - 0.01 * jnp.tanh(field)

    observed = jnp.asarray(rng.random((256, 256), dtype="float32"))
    start = jnp.zeros_like(observed)
    for _ in range(3):
        field, tape = start, []
        for _ in range(110):
            field, pullback = jax.vjp(advance, field)
            tape.append(pullback)
            pace.pace()
        adjoint = field - observed
        while tape:
            (adjoint,) = tape.pop()(adjoint)
            pace.pace()
        start = start - 0.5 * adjoint
    print("mean of the start:", float(start.mean()))


def healthy_pollen_count_thinning_archive():
    """A sampler keeps at most 64 evenly spaced draws. When the archive is full, it drops every
    second draw and doubles the spacing."""
    jax, jnp, _ = seeded_jax()

    @jax.jit
    def langevin(field, key):
        key, noise_key = jax.random.split(key)
        drift = laplacian(jnp, field) - field
        return field + 0.05 * drift + 0.1**0.5 * jax.random.normal(noise_key, field.shape), key

    field, key = jnp.zeros((512, 512)), jax.random.key(16)
    draws, spacing = [], 1
    for step in range(1000):
        field, key = langevin(field, key)
        if step % spacing == 0:
            draws.append(field.block_until_ready())
        if len(draws) == 64:
            draws, spacing = draws[::2], spacing * 2
        pace.pace()
    print("variance:", sum(float(jnp.mean(draw * draw)) for draw in draws) / len(draws))


def healthy_sawmill_scan_deferred_frees():
    """A scanner defers Numba's frees while a log passes, so that none stalls a slice. The buffers
    pile up during each log and are released after it."""
    cuda, numpy, rng = seeded_numba()

    @cuda.jit
    def mark_knots(density, marks):
        i = cuda.grid(1)
        if i < density.size:
            marks[i] = 1 if density[i] > 0.97 else 0

    def count_knots(density):
        marks = cuda.device_array(density.size, dtype=numpy.uint8)
        mark_knots[density.size // 256, 256](cuda.to_device(density), marks)
        return int(marks.copy_to_host().sum())

    knots = 0
    for _ in range(6):
        with cuda.defer_cleanup():
            for _ in range(random.randint(40, 70)):
                knots += count_knots(rng.random(1 << 18, dtype=numpy.float32))
                pace.pace()
        knots += count_knots(rng.random(1 << 18, dtype=numpy.float32))  # the end face
        pace.pace()
    print("knots:", knots)


pace.main(globals())
