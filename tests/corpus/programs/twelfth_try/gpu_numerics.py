"""Numerical programs on CuPy, JAX and Numba."""

import functools
import os
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import pace

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def leak_detector_frames_wrapped_as_unowned():
    """Receives X-ray frames into raw device memory and wraps each as a CuPy array. The wrapper
    does not own the memory, and nothing else frees it."""
    import cupy as cp
    import numpy as np
    from cupy.cuda import runtime

    def receive(frame):
        size = frame.nbytes
        address = runtime.malloc(size)  # @leak_detector_frames_wrapped_as_unowned
        runtime.memcpy(address, frame.ctypes.data, size, runtime.memcpyHostToDevice)
        memory = cp.cuda.UnownedMemory(address, size, owner=None)
        return cp.ndarray(frame.shape, frame.dtype, cp.cuda.MemoryPointer(memory, 0))

    exposure = np.random.default_rng(0).poisson(4, (1030, 1064)).astype(np.uint16)
    total = cp.zeros(exposure.shape, cp.float32)
    for index in range(140):
        pace.pace()
        total += receive(np.roll(exposure, index, axis=1))
    print(float(total.mean()))


def leak_halo_handoff_events_not_destroyed():
    """Relaxes two halves of a plate on two streams and orders their exchange with raw events.
    An event is made for every handoff, and none is destroyed."""
    import cupy as cp
    from cupy.cuda import runtime

    def wait_for(producer, consumer):
        flags = runtime.eventDisableTiming
        event = runtime.eventCreateWithFlags(flags)  # @leak_halo_handoff_events_not_destroyed
        runtime.eventRecord(event, producer.ptr)
        runtime.streamWaitEvent(consumer.ptr, event)

    upper, lower = cp.ones((258, 512), cp.float32), cp.zeros((258, 512), cp.float32)
    runtime.deviceSynchronize()
    first, second = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
    for _ in range(700):
        pace.pace()
        for stream, half in (first, upper), (second, lower):
            with stream:
                half[1:-1] = 0.5 * (half[:-2] + half[2:])
        wait_for(second, first)
        with first:
            upper[-1] = lower[1]
            lower[0] = upper[-2]
        wait_for(first, second)
    runtime.deviceSynchronize()
    print(float(lower.sum()))


def leak_lens_method_cache_keeps_designs():
    """Scores one lens design after another. An unlimited cache on a method keeps every design,
    with its pupil function, long after its score has been noted."""
    import jax.numpy as jnp

    axis = jnp.linspace(-1, 1, 512)
    radius = axis[:, None] ** 2 + axis**2

    class Lens:
        def __init__(self, defocus, spherical):
            phase = defocus * radius + spherical * radius**2
            self.pupil = jnp.exp(1j * phase) * (radius < 1)  # @leak_lens_method_cache_keeps_designs

        def peak(self):
            return float(jnp.abs(jnp.fft.fft2(self.pupil)).max())

        peak = functools.lru_cache(maxsize=None)(peak)

    rng = random.Random(1)
    best = 0.0
    for _ in range(170):
        pace.pace()
        lens = Lens(rng.uniform(-6, 6), rng.uniform(-3, 3))
        if lens.peak() > best:
            best = lens.peak()
    print(best)


def leak_rollback_points_pruned_by_wrong_key():
    """Keeps the last three sets of weights so that training can roll back after a spike. The key
    that prunes them is padded differently from the key that stores them, so all stay."""
    import flax.linen as nn
    import jax
    import optax

    model = nn.Sequential([nn.Dense(1024), nn.relu, nn.Dense(1024), nn.relu, nn.Dense(8)])
    inputs = jax.random.normal(jax.random.key(0), (128, 64))
    weights = model.init(jax.random.key(1), inputs)
    optimizer = optax.adam(1e-4)
    state = optimizer.init(weights)

    @jax.jit
    def train(weights, state):
        def error(weights):
            return optax.l2_loss(model.apply(weights, inputs), inputs[:, :8]).mean()

        loss, slopes = jax.value_and_grad(error)(weights)
        updates, state = optimizer.update(slopes, state)
        return optax.apply_updates(weights, updates), state, loss

    points = {}
    for step in range(1, 901):
        pace.pace()
        weights, state, loss = train(weights, state)  # @leak_rollback_points_pruned_by_wrong_key
        if float(loss) > 100 and points:
            weights = points[max(points)]
        elif step % 12 == 0:
            points[f"step{step:05}"] = weights
            points.pop(f"step{step - 36:04}", None)


def leak_pricing_loop_inside_defer_cleanup():
    """Prices options on request. Cleanup is deferred around the whole service loop to avoid
    stalls, so no request's array is freed while the service runs."""
    np = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def payoff(prices, strike):
        index = cuda.grid(1)
        if index < prices.size:
            prices[index] = max(prices[index] - strike, 0.0)

    rng = np.random.default_rng(2)
    scenarios = rng.lognormal(4.6, 0.2, 400_000).astype(np.float32)
    with cuda.defer_cleanup():
        for _ in range(220):
            pace.pace()
            paths = scenarios[: rng.integers(100_000, 400_000)]
            prices = cuda.to_device(paths)  # @leak_pricing_loop_inside_defer_cleanup
            payoff[(paths.size + 255) // 256, 256](prices, rng.uniform(80, 120))
            value = prices.copy_to_host().mean()
    print(value)


def leak_rejected_sweeps_keep_pinned_staging():
    """Thresholds radar sweeps and notes the errors to count them at the end. Each saved
    exception holds its stack frame and the pinned array in that frame."""
    np = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def threshold(echoes):
        index = cuda.grid(1)
        if index < echoes.size and echoes[index] < 0.5:
            echoes[index] = 0.0

    size = 1 << 19
    on_device = cuda.device_array(size, np.float32)
    rng = np.random.default_rng(7)
    echoes = rng.random(size, np.float32)

    def process(gain):
        staging = cuda.pinned_array(size, np.float32)  # @leak_rejected_sweeps_keep_pinned_staging
        np.multiply(echoes, gain, out=staging)
        if staging.max() > 1:
            raise ValueError("the receiver was saturated")
        on_device.copy_to_device(staging)
        threshold[size // 256, 256](on_device)
        on_device.copy_to_host(staging)
        return np.count_nonzero(staging)

    errors, targets = [], 0
    for _ in range(360):
        pace.pace()
        try:
            targets += process(rng.uniform(0.6, 1.1))
        except ValueError as error:
            errors.append(error)
    print(targets, len(errors))


def healthy_seismic_traces_cycle_fft_plans():
    """Filters gathers of seismic traces of many lengths. CuPy caches a plan and its work area for
    each length, and drops the oldest once it has sixteen."""
    import cupy as cp

    rng = random.Random(9)
    lengths = [2000 + 250 * step for step in range(24)]
    energy = 0.0
    for _ in range(150):
        pace.pace()
        length = rng.choice(lengths)
        traces = cp.random.random((256, length), dtype=cp.float32)
        spectrum = cp.fft.rfft(traces)
        spectrum[:, length // 8 :] = 0
        energy += float(cp.fft.irfft(spectrum, length).var())
    print(energy)


def healthy_disordered_chain_lanczos_basis():
    """Finds the lowest energy of a chain by Lanczos iteration. Each new vector is made orthogonal
    to all earlier ones, so the basis is needed until the fixed last step."""
    import cupy as cp
    import numpy as np

    sites = 300_000
    potential = cp.random.random(sites)
    start = cp.random.random(sites) - 0.5
    basis = [start / cp.sqrt((start * start).sum())]
    diagonal, beside = [], []
    for _ in range(90):
        pace.pace()
        vector = basis[-1]
        following = potential * vector - cp.roll(vector, 1) - cp.roll(vector, -1)
        diagonal.append(float((following * vector).sum()))
        for earlier in basis:
            following -= (following * earlier).sum() * earlier
        beside.append(float(cp.sqrt((following * following).sum())))
        basis.append(following / beside[-1])
    print(np.linalg.eigvalsh(np.diag(diagonal) + np.diag(beside[:-1], -1))[0])


def healthy_delayed_epidemic_keeps_one_lag():
    """Steps a regional epidemic whose recoveries depend on the state 45 days before. It keeps
    that many days of history and no more."""
    import diffrax
    import equinox
    import jax
    import jax.numpy as jnp

    @equinox.filter_jit
    def next_day(infected, earlier):
        term = diffrax.ODETerm(lambda _, now, past: 0.1 * now * (1 - now) - 0.02 * past * now)
        solution = diffrax.diffeqsolve(term, diffrax.Heun(), 0.0, 1.0, 0.25, infected, earlier)
        return solution.ys[0]

    history = {0: 0.01 * jax.random.uniform(jax.random.key(3), (768, 768))}
    for day in range(200):
        pace.pace()
        history[day + 1] = next_day(history[day], history[max(day - 45, 0)]).block_until_ready()
        history.pop(day - 45, None)
    print(float(jnp.mean(history[200])))


def healthy_gait_archive_fills_its_niches():
    """Searches for varied controllers and keeps the best one in each of 100 niches. New niches
    are found more and more rarely, and a better controller replaces the old one."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def mutate(parent, seed):
        child = 0.8 * parent + 0.6 * jax.random.normal(jax.random.key(seed), parent.shape)
        niche = (10 * jax.nn.sigmoid(1.5 * child[0, :2])).astype(int).clip(0, 9)
        return child, 10 * niche[0] + niche[1], -jnp.square(child - 0.1).mean()

    rng = random.Random(12)
    archive = {55: (-10.0, jnp.zeros((512, 512)))}
    for seed in range(900):
        pace.pace()
        child, niche, fitness = mutate(rng.choice(list(archive.values()))[1], seed)
        niche, fitness = int(niche), float(fitness)
        if niche not in archive or fitness > archive[niche][0]:
            archive[niche] = fitness, child
    print(len(archive))


def healthy_pairwise_stacking_of_exposures():
    """Adds telescope exposures in pairs to limit rounding error. At most one partial sum waits
    at each level, and Numba frees the merged arrays in batches."""
    np = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def add(total, other):
        index = cuda.grid(1)
        if index < total.size:
            total[index] += other[index]

    sky = np.random.default_rng(4).random(1 << 21, np.float32)
    levels = {}
    for index in range(255):
        pace.pace()
        partial, level = cuda.to_device(np.roll(sky, index)), 0
        while level in levels:
            add[sky.size // 256, 256](partial, levels.pop(level))
            level += 1
        levels[level] = partial
    print(sum(partial.copy_to_host().mean() for partial in levels.values()))


def healthy_read_workers_open_lanes_on_demand():
    """Counts bases in sequencing reads that arrive in bursts. A stream and its buffers are made
    only when a burst needs more lanes than exist, up to 24, and are then reused."""
    np = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def count(bases, totals):
        index = cuda.grid(1)
        if index < bases.size // 64:
            found = 0
            for offset in range(64):
                if bases[64 * index + offset] == 2:
                    found += 1
            cuda.atomic.add(totals, 0, found)

    size = 2 * pace.MIB
    rng = np.random.default_rng(5)
    reads = rng.integers(0, 4, size, np.uint8)
    totals = cuda.to_device(np.zeros(1, np.int32))
    lanes = []
    for burst in range(140):
        pace.pace()
        wanted = min(24, 1 + rng.poisson(1 + burst / 7))
        while len(lanes) < wanted:
            host, device = cuda.pinned_array(size, np.uint8), cuda.device_array(size, np.uint8)
            lanes.append((cuda.stream(), host, device))
        for stream, host, device in lanes[:wanted]:
            host[:] = reads
            device.copy_to_device(host, stream=stream)
            count[size // 64 // 128, 128, stream](device, totals)
        cuda.synchronize()
    print(totals.copy_to_host()[0])


if __name__ == "__main__":
    pace.main(globals())
