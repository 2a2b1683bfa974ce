"""Small numerical jobs in CuPy, JAX and Numba. The first argument names the one to run."""

import collections
import os
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import pace

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def leak_xray_frames_in_unowned_memory():
    """Wraps raw allocations as CuPy arrays for X-ray frames. Unowned memory is not freed with
    its array, and nothing else frees it."""
    import cupy as cp

    shape, size = (512, 512), 512 * 512 * 4

    def new_frame():
        address = cp.cuda.runtime.malloc(size)  # @leak_xray_frames_in_unowned_memory
        memory = cp.cuda.UnownedMemory(address, size, None)
        return cp.ndarray(shape, cp.float32, cp.cuda.MemoryPointer(memory, 0))

    total = cp.zeros(shape, cp.float32)
    for exposure in range(180):
        frame = new_frame()
        frame.fill(exposure % 7)
        total += frame
        pace.pace()
    print(float(total.mean()))


def leak_beamformer_stream_per_ping():
    """Beamforms each sonar ping on a stream made through the runtime API. The stream is
    waited for and never destroyed."""
    import cupy as cp

    samples = cp.linspace(0, 1, 64 * 1024, dtype=cp.float32).reshape(64, 1024)
    weighted = cp.empty_like(samples)
    cp.cuda.Device().synchronize()
    for ping in range(500):
        handle = cp.cuda.runtime.streamCreate()  # @leak_beamformer_stream_per_ping
        with cp.cuda.ExternalStream(handle):
            cp.multiply(samples, 1 + ping / 500, out=weighted)
        cp.cuda.runtime.streamSynchronize(handle)
        pace.pace()
    print(float(weighted.sum()))


def leak_doppler_templates_keyed_by_float():
    """Caches a matched filter for each measured Doppler shift. The shift is a noisy float that
    never repeats, so no filter is used twice or dropped."""
    import cupy as cp

    time_axis = cp.linspace(0, 1, 1 << 16)
    templates, rng = {}, random.Random(1)
    for _ in range(220):
        shift = rng.gauss(50, 0.2)
        if shift not in templates:
            phase = 2j * cp.pi * shift * time_axis
            templates[shift] = cp.exp(phase)  # @leak_doppler_templates_keyed_by_float
        echo = cp.cos(2 * cp.pi * 50 * time_axis)
        strength = float(cp.abs((echo * templates[shift]).sum()))
        pace.pace()
    print(strength)


def leak_seismometer_buffer_never_consumed():
    """Appends samples to a buffer and reads them through a cursor. Samples behind the cursor
    are never read again, but are copied into each new buffer."""
    import cupy as cp

    buffer, cursor, peak = cp.zeros(0, cp.float32), 0, 0.0
    for packet in range(240):
        fresh = cp.sin(cp.arange(65536, dtype=cp.float32) * (0.01 + packet / 1e4))
        buffer = cp.concatenate([buffer, fresh])  # @leak_seismometer_buffer_never_consumed
        peak = max(peak, float(cp.abs(buffer[cursor:]).max()))
        cursor = buffer.size
        cp.get_default_memory_pool().free_all_blocks()
        pace.pace()
    print(peak)


def leak_particle_filter_parent_chain():
    """Runs a particle filter whose state points to the one before. Only one step back is ever
    read, but the chain holds all earlier clouds."""
    import jax
    import jax.numpy as jnp

    Belief = collections.namedtuple("Belief", "particles previous")

    @jax.jit
    def move(key, particles):
        return 0.98 * particles + 0.1 * jax.random.normal(key, particles.shape)

    key = jax.random.PRNGKey(0)
    belief = Belief(jnp.zeros((65536, 4)), None)
    for _ in range(200):
        key, noise = jax.random.split(key)
        moved = move(noise, belief.particles)  # @leak_particle_filter_parent_chain
        belief = Belief(moved, belief)
        drift = float(jnp.abs(belief.particles - belief.previous.particles).mean())
        pace.pace()
    print(drift)


def leak_calibration_listeners_capture_batches():
    """Fits one data set after another. Each fit adds a progress listener that closes over its
    data and is not removed when the fit ends."""
    import jax
    import jax.numpy as jnp
    import numpy as np

    rng, listeners, progress = np.random.default_rng(0), [], {}
    loss = jax.jit(lambda weights, x: jnp.mean((x @ weights - x[:, 0]) ** 2))
    gradient = jax.jit(jax.grad(loss))

    def fit(job):
        host = rng.standard_normal((8192, 64), dtype=np.float32)
        x = jax.device_put(host)  # @leak_calibration_listeners_capture_batches

        def on_step(active, weights):
            if active == job:
                progress[job] = float(loss(weights, x))

        listeners.append(on_step)
        weights = jnp.zeros(64)
        for _ in range(6):
            weights = weights - 0.2 * gradient(weights, x)
            for listener in listeners:
                listener(job, weights)
            pace.pace()

    for job in range(60):
        fit(job)
    print(max(progress.values()))


def leak_lidar_sweeps_waiting_for_lost_partner():
    """Pairs lidar sweeps with camera frames by number. When the camera drops a frame, its
    sweep waits in the table for ever."""
    np = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def project(points, depth):
        i = cuda.grid(1)
        if i < depth.size:
            depth[i] = points[i, 2] * 0.5 + points[i, 0] * 0.1

    rng, waiting, fused = np.random.default_rng(4), {}, 0
    sweep = rng.random((65536, 4), dtype=np.float32)
    depth = cuda.device_array(65536, np.float32)
    for tick in range(400):
        waiting[tick] = cuda.to_device(sweep)  # @leak_lidar_sweeps_waiting_for_lost_partner
        if tick >= 3 and rng.random() > 0.2:
            project[256, 256](waiting.pop(tick - 3), depth)
            cuda.synchronize()
            fused += 1
        pace.pace()
    print(fused, depth.copy_to_host().mean())


def healthy_arnoldi_basis_for_convection():
    """Builds a Krylov basis one vector at a time. Each new vector is made orthogonal to all
    the earlier ones, so all are needed."""
    import cupy as cp

    size = 1 << 17
    diagonal = cp.linspace(1, 100, size)
    basis = [cp.ones(size) / size**0.5]
    for _ in range(90):
        vector = diagonal * basis[-1] - 0.7 * cp.roll(basis[-1], 1)
        for earlier in basis:
            vector -= (vector * earlier).sum() * earlier
        norm = cp.sqrt((vector * vector).sum())
        basis.append(vector / norm)
        pace.pace()
    print(float(norm))


def healthy_spectra_of_uneven_recordings():
    """Transforms recordings of ever-changing lengths. The memory pool and CuPy's bounded plan
    cache hold on to memory, but no recording outlives its turn."""
    import cupy as cp

    rng, peaks = random.Random(6), []
    for _ in range(120):
        length = 4096 * rng.choice([16, 18, 20, 24, 27, 32, 36, 40, 48, 54, 64, 72, 80, 96, 128])
        signal = cp.sin(cp.arange(length, dtype=cp.float32) * rng.uniform(0.1, 1))
        peaks.append(int(cp.abs(cp.fft.rfft(signal)).argmax()))
        pace.pace()
    print(max(peaks))


def healthy_wavefield_snapshots_for_migration():
    """Saves a wavefield on the way forward and correlates the snapshots in reverse. Each one is
    used once and dropped."""
    import cupy as cp

    def advance(now, before):
        around = sum(cp.roll(now, step, axis) for step in (1, -1) for axis in (0, 1))
        return 2 * now - before + 0.2 * (around - 4 * now), now

    def pulse(row):
        field = cp.zeros((384, 384), cp.float32)
        field[row, 192] = 1
        return field, field.copy()

    snapshots = []
    now, before = pulse(150)
    for _ in range(300):
        now, before = advance(now, before)
        snapshots.append(now)
        pace.pace()
    image = cp.zeros_like(now)
    now, before = pulse(230)
    while snapshots:
        now, before = advance(now, before)
        image += now * snapshots.pop()
    print(float(image.max()))


def healthy_langevin_draws_for_quantiles():
    """Keeps thinned draws of a Langevin sampler. The credible intervals at the end are taken
    over all of them."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def step(key, x):
        key, noise = jax.random.split(key)
        return key, x - 0.05 * x**3 + 0.3 * jax.random.normal(noise, x.shape)

    key, x, draws = jax.random.PRNGKey(1), jnp.zeros((256, 256)), []
    for iteration in range(500):
        key, x = step(key, x)
        if iteration >= 100 and iteration % 4 == 0:
            draws.append(x)
        pace.pace()
    low, high = jnp.quantile(jnp.stack(draws), jnp.array([0.05, 0.95]), axis=0)
    print(float((high - low).mean()))


def healthy_poisson_grid_refinement():
    """Relaxes a Poisson problem on finer and finer grids. Each level is larger than the one
    that it replaces, and the finest is fixed."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def relax(u):
        p = jnp.pad(u, 1)
        return (p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] + 1 / u.size) / 4

    u = jnp.zeros((64, 64))
    for _ in range(6):
        u = jnp.repeat(jnp.repeat(u, 2, axis=0), 2, axis=1)
        for _ in range(40):
            u = relax(u).block_until_ready()
            pace.pace()
    print(float(u.max()))


def healthy_option_batches_with_deferred_frees():
    """Prices options in fresh device arrays for each batch. Numba delays the frees while asked
    to, and makes them after each book."""
    np = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def payoff(spots, strike, out):
        i = cuda.grid(1)
        if i < out.size:
            gain = spots[i] - strike
            out[i] = gain if gain > 0 else 0.0

    spots = np.random.default_rng(0).lognormal(4.6, 0.2, 65536)
    total = 0.0
    for _ in range(5):
        with cuda.defer_cleanup():
            for strike in range(70, 130):
                out = cuda.device_array(spots.size, np.float64)
                payoff[256, 256](cuda.to_device(spots), float(strike), out)
                total += out.copy_to_host().mean()
                pace.pace()
    print(total)


def healthy_flood_map_wet_tiles():
    """Gives a map tile device memory when the flood first reaches it. The map has 144 tiles,
    and every wet tile is updated at each step."""
    np = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def rise(depth, inflow):
        i = cuda.grid(1)
        if i < depth.size:
            depth[i] = depth[i] * 0.99 + inflow

    wet, dry = {}, np.zeros(65536, np.float64)
    for step in range(90):
        for row in range(12):
            for column in range(12):
                if (row, column) not in wet and row**2 + column**2 <= 3 * step:
                    wet[row, column] = cuda.to_device(dry)
        for tile in wet.values():
            rise[256, 256](tile, 0.01)
        cuda.synchronize()
        pace.pace()
    print(sum(tile.copy_to_host().mean() for tile in wet.values()))


if __name__ == "__main__":
    pace.main(globals())
