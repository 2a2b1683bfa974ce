"""Simulations and signal processing on CuPy, JAX and Numba CUDA."""

import collections
import dataclasses
import functools
import os
import random

import pace


def jax_on_demand():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    return jax


def leak_detector_frames_unowned():
    """Wraps raw device memory as CuPy arrays in the belief that the wrapper will free it."""
    import cupy as cp
    import numpy as np

    def receive(frame):
        pointer = cp.cuda.runtime.malloc(frame.nbytes)  # @leak_detector_frames_unowned
        memory = cp.cuda.UnownedMemory(pointer, frame.nbytes, owner=None)
        array = cp.ndarray(frame.shape, frame.dtype, cp.cuda.MemoryPointer(memory, 0))
        array.set(frame)
        return array

    rng = np.random.default_rng(1)
    exposure = cp.zeros((512, 512), cp.float32)
    for _ in range(350):
        exposure += receive(rng.integers(4096, size=(512, 512), dtype=np.uint16))
        pace.pace()
    print(f"mean exposure {float(exposure.mean()):.0f}")


def leak_beamformer_unpaired_blocks():
    """A correlator pairs blocks from two antennas, and keeps for ever those whose mate was lost."""
    import cupy as cp
    import numpy as np

    rng = np.random.default_rng(2)
    unpaired = {}
    visibility = cp.zeros(65537, cp.complex64)

    def accept(sequence, samples):
        spectrum = cp.fft.rfft(cp.asarray(samples))  # @leak_beamformer_unpaired_blocks
        mate = unpaired.pop(sequence, None)
        if mate is None:
            unpaired[sequence] = spectrum
        else:
            cp.add(visibility, spectrum * mate.conj(), out=visibility)

    for sequence in range(600):
        sky = rng.standard_normal(131072, dtype=np.float32)
        for delay in (0, 3):
            if rng.random() > 0.07:
                accept(sequence, np.roll(sky, delay))
        pace.pace()
    print("delay", int(cp.fft.irfft(visibility).argmax()))


def leak_ripple_tank_ancestors():
    """A wave solver needs one earlier state, but each state links to all that came before."""
    import cupy as cp

    @dataclasses.dataclass
    class State:
        height: object
        previous: object = None

    def advance(state):
        u = state.height
        around = cp.roll(u, 1, 0) + cp.roll(u, -1, 0) + cp.roll(u, 1, 1) + cp.roll(u, -1, 1)
        before = u if state.previous is None else state.previous.height
        height = u + 0.25 * around - before  # @leak_ripple_tank_ancestors
        return State(height, state)

    surface = cp.zeros((320, 320), cp.float32)
    surface[156:164, 156:164] = 1
    state = State(surface)
    for _ in range(600):
        state = advance(state)
        pace.pace()
    print(f"highest crest {float(state.height.max()):.3f}")


def leak_portfolio_static_self():
    """A jitted method has a static self, so the compile cache keeps each portfolio's scenarios."""
    jax = jax_on_demand()
    import jax.numpy as jnp
    import numpy as np

    class Portfolio:
        def __init__(self, returns):
            self.returns = jax.device_put(returns)  # @leak_portfolio_static_self
            self.threshold = -0.5

        @functools.partial(jax.jit, static_argnums=0)
        def shortfall(self, returns):
            return jnp.minimum(returns - self.threshold, 0).mean()

    rng = np.random.default_rng(4)
    worst = 0.0
    for _ in range(60):
        portfolio = Portfolio(rng.standard_normal((8192, 64), dtype=np.float32))
        worst = min(worst, float(portfolio.shortfall(portfolio.returns)))
        pace.pace()
    print(f"worst shortfall {worst:.4f}")


def leak_kalman_progress_records():
    """An ensemble filter logs whole step results, of which it only ever reads the spread."""
    jax = jax_on_demand()
    import jax.numpy as jnp

    @jax.jit
    def assimilate(members, key, reading):
        members = 0.98 * members + 0.1 * jax.random.normal(key, members.shape)
        variance = members.var(axis=0)
        members += variance / (variance + 0.5) * (reading - members)
        return {"members": members, "spread": jnp.sqrt(variance.mean())}

    key = jax.random.PRNGKey(5)
    members = jnp.zeros((64, 2048))
    records = []
    for day in range(450):
        key, subkey = jax.random.split(key)
        result = assimilate(members, subkey, day % 30 / 30)  # @leak_kalman_progress_records
        members = result["members"]
        records.append(result)
        if day % 90 == 89:
            print(f"spread {sum(float(r['spread']) for r in records[-10:]) / 10:.3f}")
        pace.pace()


def leak_lidar_loop_deferred_cleanup():
    """A Numba service defers cleanup around its whole loop, so no scan is freed while it runs."""
    np = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def count_rings(ranges, rings):
        i = cuda.grid(1)
        if i < ranges.size:
            cuda.atomic.add(rings, int(ranges[i] * 63), 1)

    rng = np.random.default_rng(6)
    rings = cuda.to_device(np.zeros(64, np.int32))
    with cuda.defer_cleanup():
        for _ in range(300):
            scan = rng.random(int(rng.integers(150_000, 250_000)), dtype=np.float32)
            ranges = cuda.to_device(scan)  # @leak_lidar_loop_deferred_cleanup
            count_rings[(scan.size + 255) // 256, 256](ranges, rings)
            cuda.synchronize()
            pace.pace()
    print(int(rings.copy_to_host().sum()), "returns")


def healthy_arnoldi_restarted_basis():
    """An eigenvalue solver adds a basis vector in each step, and drops them all at a restart."""
    import cupy as cp
    import numpy as np

    size, depth = 200_000, 40
    diagonal = cp.linspace(1, 2, size, dtype=cp.float32)

    def norm(vector):
        return float((vector * vector).sum()) ** 0.5

    start = cp.asarray(np.random.default_rng(7).standard_normal(size, dtype=np.float32))
    for _ in range(5):
        basis = [start / norm(start)]
        projected = np.zeros((depth + 1, depth))
        for column in range(depth):
            w = diagonal * basis[-1] + 0.1 * (cp.roll(basis[-1], 1) + cp.roll(basis[-1], -1))
            for row, vector in enumerate(basis):
                overlap = float((vector * w).sum())
                projected[row, column] = overlap
                w -= overlap * vector
            length = norm(w)
            projected[column + 1, column] = length
            basis.append(w / length)
            pace.pace()
        values, vectors = np.linalg.eigh(projected[:depth])
        start = sum(float(c) * v for c, v in zip(vectors[:, -1], basis[:depth], strict=True))
    print(f"largest eigenvalue {values[-1]:.4f}")


def healthy_birdsong_fft_plans():
    """Clips of many lengths each get an FFT plan, and CuPy's plan cache evicts the oldest."""
    import cupy as cp
    import numpy as np

    rng = np.random.default_rng(8)
    pitches = []
    for _ in range(260):
        length = 4096 * int(rng.choice([8, 9, 10, 12, 14, 15])) * 2 ** int(rng.integers(5))
        clip = cp.asarray(rng.standard_normal(length, dtype=np.float32))
        pitches.append(int(cp.abs(cp.fft.rfft(clip)).argmax()) * 48000 / length)
        pace.pace()
    print(f"median pitch {np.median(pitches):.0f} Hz")


def healthy_adjoint_heat_tape():
    """An adjoint solver tapes 400 forward states, and uses up each of them on the way back."""
    jax = jax_on_demand()
    import jax.numpy as jnp

    @jax.jit
    def forward(u):
        around = jnp.roll(u, 1, 0) + jnp.roll(u, -1, 0) + jnp.roll(u, 1, 1) + jnp.roll(u, -1, 1)
        return u + 0.2 * (around - 4 * u) - 0.001 * u**4

    @jax.jit
    def backward(u, sensitivity):
        return jax.vjp(forward, u)[1](sensitivity)[0]

    u = jax.random.uniform(jax.random.PRNGKey(9), (384, 384))
    tape = []
    for _ in range(400):
        tape.append(u)
        u = forward(u)
        pace.pace()
    sensitivity = 2 * (u - 0.5)
    while tape:
        sensitivity = backward(tape.pop(), sensitivity)
    print(f"gradient norm {float(jnp.linalg.norm(sensitivity)):.3f}")


def healthy_langevin_reservoir():
    """A sampler keeps a uniform reservoir of 80 draws, replaced less and less often."""
    jax = jax_on_demand()
    import jax.numpy as jnp

    @jax.jit
    def move(position, key):
        key, subkey = jax.random.split(key)
        noise = jax.random.normal(subkey, position.shape)
        return position - 0.05 * position**3 + 0.316 * noise, key

    rng = random.Random(10)
    position, key = jnp.zeros((512, 256)), jax.random.PRNGKey(10)
    reservoir = []
    for step in range(1200):
        position, key = move(position, key)
        if step % 4 == 0:
            if len(reservoir) < 80:
                reservoir.append(position)
            elif (slot := rng.randrange(step // 4 + 1)) < 80:
                reservoir[slot] = position
        pace.pace()
    print(f"variance {sum(float(draw.var()) for draw in reservoir) / 80:.3f}")


def healthy_snowfall_doubling_store():
    """A particle store doubles when it is full, until melting balances the new flakes."""
    np = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def fall(heights, first_new, last_new, count):
        i = cuda.grid(1)
        if first_new <= i < last_new:
            heights[i] = 100.0
        elif i < count:
            heights[i] -= 0.25

    batch, lifetime = 8192, 400
    heights = cuda.device_array(batch, np.float32)
    for step in range(900):
        count = batch * min(step + 1, lifetime)
        if count > heights.size:
            larger = cuda.device_array(2 * heights.size, np.float32)
            larger[: heights.size].copy_to_device(heights)
            heights = larger
        first_new = batch * (step % lifetime)
        fall[count // 256, 256](heights, first_new, first_new + batch, count)
        pace.pace()
    print(f"mean height {heights.copy_to_host()[:count].mean():.1f}")


def healthy_ultrasound_jobs_in_flight():
    """Each Numba job has its own stream and arrays; six are in flight, and frees come in lots."""
    np = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def envelope(echo, out):
        i = cuda.grid(1)
        if i < echo.size:
            out[i] = max(abs(echo[i]), abs(echo[(i + 1) % echo.size]))

    def collect(job):
        stream, _echo, out = job
        line = out.copy_to_host(stream=stream)
        stream.synchronize()
        return float(line.max())

    rng = np.random.default_rng(12)
    in_flight, peaks = collections.deque(), []
    for _ in range(400):
        stream = cuda.stream()
        echo = cuda.to_device(rng.standard_normal(131072, dtype=np.float32), stream=stream)
        out = cuda.device_array(131072, np.float32, stream=stream)
        envelope[512, 256, stream](echo, out)
        in_flight.append((stream, echo, out))
        if len(in_flight) > 6:
            peaks.append(collect(in_flight.popleft()))
        pace.pace()
    peaks.extend(map(collect, in_flight))
    print(f"strongest echo {max(peaks):.2f}")


pace.main(globals())
