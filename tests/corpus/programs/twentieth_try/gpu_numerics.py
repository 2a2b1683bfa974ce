"""Simulations and pipelines on CuPy, JAX and Numba CUDA, some leaking and some healthy."""

import collections
import functools
import os
import queue
import random
import threading

import pace


def seeded_cupy(seed):
    import cupy

    random.seed(seed)
    cupy.random.seed(seed)
    return cupy


def load_jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    return jax, jax.numpy


def load_numba():
    np = pace.numpy_for_numba()
    from numba import cuda

    return np, cuda


def leak_silent_clips_skip_staging_free():
    """Copies audio clips into raw device buffers, as a C library would, and takes their spectra.
    The early return for a silent clip misses the call that frees the buffer."""
    cp = seeded_cupy(21)
    import numpy as np

    runtime = cp.cuda.runtime
    rng = np.random.default_rng(21)
    speech = rng.standard_normal(1 << 18, dtype=np.float32)
    silence = np.zeros_like(speech)

    def loudest_bin(clip):
        address = runtime.malloc(clip.nbytes)  # @leak_silent_clips_skip_staging_free
        runtime.memcpy(address, clip.ctypes.data, clip.nbytes, runtime.memcpyHostToDevice)
        memory = cp.cuda.UnownedMemory(address, clip.nbytes, None)
        samples = cp.ndarray(clip.shape, cp.float32, cp.cuda.MemoryPointer(memory, 0))
        if float(cp.abs(samples).max()) < 1e-4:
            return None
        peak = int(cp.abs(cp.fft.rfft(samples)).argmax())
        runtime.free(address)
        return peak

    for _ in range(900):
        loudest_bin(silence if random.random() < 0.09 else speech)
        pace.pace()


def leak_tile_upload_streams_never_destroyed():
    """Shades terrain tiles, each on a raw CUDA stream of its own, into reused buffers.
    Nothing destroys the streams, so one handle is lost for each tile."""
    cp = seeded_cupy(22)
    import numpy as np

    runtime = cp.cuda.runtime
    terrain = np.random.default_rng(22).random((16, 256, 256), dtype=np.float32)
    heights = cp.empty((256, 256), dtype=cp.float32)
    shade = cp.empty((256, 255), dtype=cp.float32)
    for tile in range(800):
        handle = runtime.streamCreate()  # @leak_tile_upload_streams_never_destroyed
        source = terrain[tile % 16]
        runtime.memcpyAsync(
            heights.data.ptr, source.ctypes.data, source.nbytes, runtime.memcpyHostToDevice, handle
        )
        runtime.streamSynchronize(handle)
        cp.subtract(heights[:, 1:], heights[:, :-1], out=shade)
        shade.get()
        pace.pace()


def leak_radar_sweeps_wait_for_lost_partner():
    """Pairs the two polarisations of each radar sweep by sequence number.
    When the network drops one half, the other waits in the table forever."""
    cp = seeded_cupy(23)
    waiting = {}

    def receive(sequence, raw):
        power = cp.log1p(raw)  # @leak_radar_sweeps_wait_for_lost_partner
        partner = waiting.pop(sequence, None)
        if partner is None:
            waiting[sequence] = power
            return None
        return float(cp.abs(power - partner).mean())

    for tick in range(1800):
        for sequence in (tick, tick - 12):  # the vertical channel lags by twelve sweeps
            if sequence >= 0 and random.random() > 0.015:
                receive(sequence, cp.random.random((360, 500), dtype=cp.float32))
        pace.pace()


def leak_pricer_instances_as_static_jit_args():
    """Builds a Monte Carlo pricer for each market update; its method is jitted with static self.
    The compilation cache keeps every pricer, and with it that pricer's paths."""
    jax, jnp = load_jax()

    class Pricer:
        def __init__(self, key, volatility):
            shape = (40_000, 64)
            self.shocks = jax.random.normal(key, shape)  # @leak_pricer_instances_as_static_jit_args
            self.volatility = volatility

        @functools.partial(jax.jit, static_argnums=0)
        def value(self, shocks, strike):
            prices = jnp.exp(self.volatility * shocks.sum(axis=1) / 8)
            return jnp.maximum(prices - strike, 0).mean()

    for update in range(18):
        pricer = Pricer(jax.random.key(update), 0.2 + 0.005 * update)
        for quote in range(25):
            float(pricer.value(pricer.shocks, 0.8 + 0.02 * quote))
            pace.pace()


def leak_abandoned_eval_prefetchers():
    """Trains a regression and now and then evaluates on a few batches from a new prefetcher.
    Each prefetch thread stays blocked on its full queue, holding batches on the device."""
    jax, jnp = load_jax()
    import numpy as np

    data = np.random.default_rng(25).standard_normal((8, 512, 256), dtype=np.float32)

    def prefetch():
        ready = queue.Queue(maxsize=3)

        def fill():
            while True:
                for batch in data:
                    ready.put(jax.device_put(batch))  # @leak_abandoned_eval_prefetchers

        threading.Thread(target=fill, daemon=True).start()
        while True:
            yield ready.get()

    @jax.jit
    def loss(weights, batch):
        return jnp.mean((batch @ weights - batch[:, 0]) ** 2)

    @jax.jit
    def update(weights, batch):
        return weights - 0.01 * jax.grad(loss)(weights, batch)

    weights = jnp.zeros(256)
    training = prefetch()
    for step in range(1230):
        weights = update(weights, next(training)).block_until_ready()
        if step % 40 == 0:
            held_out = prefetch()
            for _ in range(4):
                float(loss(weights, next(held_out)))
        pace.pace()
    threading.Event().wait(0.2)  # let the last uploads land before the interpreter exits


def leak_cleanup_deferred_around_whole_service():
    """Thresholds X-ray frames with a Numba kernel, with deallocation deferred to avoid stalls.
    The deferral encloses the whole service loop, so no frame's memory is released while it runs."""
    np, cuda = load_numba()

    @cuda.jit
    def threshold(pixels, level):
        i = cuda.grid(1)
        if i < pixels.size and pixels[i] < level:
            pixels[i] = 0

    frames = np.random.default_rng(26).random((8, 320 * 240), dtype=np.float32)
    with cuda.defer_cleanup():
        for n in range(1000):
            pixels = cuda.to_device(frames[n % 8])  # @leak_cleanup_deferred_around_whole_service
            threshold[300, 256](pixels, 0.3)
            pixels.copy_to_host()
            pace.pace()


def healthy_wavefield_tape_unwound_per_shot():
    """Seismic imaging: each shot stores its forward wavefields and uses them up going backward.
    Memory climbs for hundreds of steps and falls back to the start after each shot."""
    cp = seeded_cupy(27)

    def advance(now, before):
        around = cp.roll(now, 1, 0) + cp.roll(now, -1, 0) + cp.roll(now, 1, 1) + cp.roll(now, -1, 1)
        return 2 * now - before + 0.2 * (around - 4 * now), now

    def impulse(row, column):
        field = cp.zeros((512, 512), dtype=cp.float32)
        field[row, column] = 1
        return field, field.copy()

    image = cp.zeros((512, 512), dtype=cp.float32)
    for shot in range(3):
        tape = []
        now, before = impulse(4, 100 + 150 * shot)
        for _ in range(300 + 40 * shot):
            now, before = advance(now, before)
            tape.append(now)
            pace.pace()
        now, before = impulse(4, 130 + 150 * shot)
        while tape:
            now, before = advance(now, before)
            image += now * tape.pop()
            pace.pace()
    print(float(cp.abs(image).max()))


def healthy_seismograms_of_any_length():
    """Band-limits traces of many lengths, so CuPy's pool and FFT plan cache see new sizes often.
    No trace is kept, lengths have an upper limit, and the plan cache evicts its oldest plans."""
    cp = seeded_cupy(28)
    for _ in range(260):
        length = 1024 * random.choice([4, 5, 6, 8, 9, 10, 12, 15, 16, 18, 20, 24, 27, 32])
        traces = cp.random.standard_normal((random.randint(8, 96), length), dtype=cp.float32)
        spectrum = cp.fft.rfft(traces)
        spectrum[:, length // 8 :] = 0
        float(cp.abs(cp.fft.irfft(spectrum, n=length)).max())
        pace.pace()


def healthy_colony_grows_to_carrying_capacity():
    """Simulates a cell colony whose array is rebuilt each step as cells divide and die.
    It grows exponentially at first, then crowding holds it near the dish's capacity."""
    cp = seeded_cupy(29)
    capacity = 1_500_000
    cells = cp.random.random((5000, 4), dtype=cp.float32)
    for step in range(700):
        count = len(cells)
        chance = cp.random.random(count, dtype=cp.float32)
        survivors = cells[chance > 0.025 * count / capacity]
        daughters = cells[chance > 0.975]
        cells = cp.concatenate([survivors, daughters])
        cells += 0.001 * cp.random.standard_normal(cells.shape, dtype=cp.float32)
        if step % 10 == 0:
            cp.get_default_memory_pool().free_all_blocks()
        pace.pace()
    print(len(cells), "cells")


def healthy_chain_draws_flushed_in_blocks():
    """Runs Langevin chains in JAX and keeps their draws on the device to spare transfers.
    Every 400 draws it folds them into a mean on the host and empties the list."""
    jax, jnp = load_jax()
    import numpy as np

    @jax.jit
    def step(key, position):
        key, noise = jax.random.split(key)
        drift = position - position**3
        return key, position + 0.005 * drift + 0.1 * jax.random.normal(noise, position.shape)

    key, position = jax.random.key(30), jnp.zeros((256, 128))
    draws, total, count = [], np.zeros(128), 0
    for n in range(1, 1901):
        key, position = step(key, position)
        draws.append(position)
        if len(draws) == 400 or n == 1900:
            total += np.stack(jax.device_get(draws)).mean(axis=1).sum(axis=0)
            count += len(draws)
            draws.clear()
        pace.pace()
    print(float(np.abs(total / count).max()))


def healthy_lanczos_basis_of_set_depth():
    """Finds the ground state of a lattice with 160 Lanczos steps and full reorthogonalisation.
    One basis vector is added at each step, all are needed, and the depth is fixed beforehand."""
    jax, jnp = load_jax()
    import numpy as np

    depth, sites = 160, 1 << 18
    potential = jax.random.uniform(jax.random.key(31), (sites,))

    @jax.jit
    def hamiltonian(potential, v):
        return (2 + potential) * v - jnp.roll(v, 1) - jnp.roll(v, -1)

    @jax.jit
    def project_out(w, v):
        return w - jnp.vdot(v, w) * v

    w = jax.random.normal(jax.random.key(32), (sites,))
    basis, diagonal, norms = [], [], []
    for _ in range(depth):
        norms.append(float(jnp.linalg.norm(w)))
        basis.append(w / norms[-1])
        w = hamiltonian(potential, basis[-1])
        diagonal.append(float(jnp.vdot(basis[-1], w)))
        for v in basis:
            w = project_out(w, v)
        pace.pace()
    print(np.linalg.eigvalsh(np.diag(diagonal) + np.diag(norms[1:], -1))[0])


def healthy_slide_viewer_tiles_within_budget():
    """A microscope slide viewer renders tiles with a Numba kernel as its user pans around.
    Recent tiles stay on the device, and the least recently used go once they pass 96 MiB."""
    np, cuda = load_numba()

    @cuda.jit
    def stain(pixels, gain):
        i = cuda.grid(1)
        if i < pixels.size:
            pixels[i] *= gain

    rng = np.random.default_rng(33)
    raw = rng.random(512 * 512, dtype=np.float32)
    tiles = collections.OrderedDict()
    x = y = 0
    for _ in range(1500):
        x, y = x + int(rng.integers(-1, 2)), y + int(rng.integers(-1, 2))
        if (x, y) not in tiles:
            tiles[x, y] = cuda.to_device(raw)
            stain[1024, 256](tiles[x, y], 1.2)
            while len(tiles) * raw.nbytes > 96 * pace.MIB:
                tiles.popitem(last=False)
        tiles.move_to_end((x, y))
        tiles[x, y].copy_to_host()
        pace.pace()


pace.main(globals())
