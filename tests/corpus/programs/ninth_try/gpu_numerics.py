"""Numerical jobs in CuPy, JAX and Numba. Run one with: python gpu_numerics.py NAME"""

import collections
import math
import os
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from pace import main, numpy_for_numba, other_work, pace

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def laplacian(xp, field):
    rows = xp.roll(field, 1, 0) + xp.roll(field, -1, 0)
    return rows + xp.roll(field, 1, 1) + xp.roll(field, -1, 1) - 4 * field


def leak_decay_factors_cached_by_adaptive_step():
    """Integrates stiff decay with an adaptive step. The factors are cached by step length, which
    stops repeating once the step adapts, so the cache gains an array at every step."""
    import cupy as cp

    rates = cp.linspace(0.1, 5, 200_000, dtype=cp.float32)
    amounts = cp.ones_like(rates)
    factors = {}
    now, step = 0.0, 0.01
    for number in range(260):
        if step not in factors:
            factors[step] = cp.exp(-step * rates)  # @leak_decay_factors_cached_by_adaptive_step
        amounts = amounts * factors[step] + step * (1 + math.sin(now))
        now += step
        if number >= 40:
            step = 0.02 / (1 + float(amounts.mean()))
        pace()
    print("time", now, "mean", float(amounts.mean()))


def leak_radar_staging_on_quiet_sweeps():
    """Uploads radar sweeps into raw device memory and counts the echoes. The early return for a
    sweep with no echo skips the call that frees the memory."""
    import cupy as cp
    import numpy as np

    runtime = cp.cuda.runtime
    rng = np.random.default_rng(4)

    def count_echoes(sweep):
        address = runtime.malloc(sweep.nbytes)  # @leak_radar_staging_on_quiet_sweeps
        memory = cp.cuda.UnownedMemory(address, sweep.nbytes, None)
        power = cp.ndarray(sweep.shape, cp.float32, cp.cuda.MemoryPointer(memory, 0))
        power.set(sweep)
        echoes = int((power > 2).sum())
        if echoes == 0:
            return 0
        runtime.free(address)
        return echoes

    total = 0
    for _ in range(220):
        sweep = rng.random((360, 1024), dtype=np.float32)
        if rng.random() < 0.7:
            sweep[100:104, 500:510] += 5
        total += count_echoes(sweep)
        pace()
    print("echoes", total)


def leak_stencil_stopwatch_events():
    """Times each step of a heat solver with two raw CUDA events. Only the first of the two is
    ever destroyed."""
    import cupy as cp

    runtime = cp.cuda.runtime
    stream = cp.cuda.get_current_stream().ptr
    plate = cp.zeros((256, 256), dtype=cp.float32)
    plate[100:150, 100:150] = 1
    milliseconds = 0.0
    for _ in range(900):
        start = runtime.eventCreate()
        stop = runtime.eventCreate()  # @leak_stencil_stopwatch_events
        runtime.eventRecord(start, stream)
        plate += 0.2 * laplacian(cp, plate)
        runtime.eventRecord(stop, stream)
        runtime.eventSynchronize(stop)
        milliseconds += runtime.eventElapsedTime(start, stop)
        runtime.eventDestroy(start)
        pace()
    print("milliseconds", milliseconds)


def leak_langevin_states_chain_to_previous():
    """Runs a Langevin sampler that reports how far each step moved. Each state points to the one
    before, which points to the one before that, so none is ever freed."""
    import jax
    import jax.numpy as jnp

    State = collections.namedtuple("State", "position previous")

    @jax.jit
    def move(position, key):
        force = position - position**3
        return position + 0.01 * force + 0.14 * jax.random.normal(key, position.shape)

    key = jax.random.PRNGKey(0)
    state = State(jnp.zeros((512, 256)), None)
    for _ in range(280):
        key, draw = jax.random.split(key)
        position = move(state.position, draw)  # @leak_langevin_states_chain_to_previous
        state = State(position, state)
        distance = float(jnp.abs(state.position - state.previous.position).mean())
        pace()
    print("last move", distance)


def leak_rollback_snapshots_pruned_by_wrong_step():
    """Simulates phase separation and means to keep the last three snapshots for rollback. The
    pruning counts in steps, not in snapshots, so it never finds one to remove."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def advance(field):
        return field + 0.1 * (laplacian(jnp, field) + field - field**3)

    field = 0.1 * jax.random.normal(jax.random.PRNGKey(1), (1024, 1024))
    snapshots = {}
    for step in range(500):
        if step % 20 == 0:
            snapshots[step] = jnp.copy(field)  # @leak_rollback_snapshots_pruned_by_wrong_step
            snapshots.pop(step - 3, None)
        field = advance(field)
        if not bool(jnp.isfinite(field).all()):
            field = snapshots[max(snapshots)]
        pace()
    other_work()
    print("order", float(jnp.abs(field).mean()))


def leak_half_assembled_exposures_wait_forever():
    """Sums the four readouts of each telescope exposure. An exposure that lost a readout in
    transit never completes, and its accumulator is never dropped."""
    np = numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def accumulate(total, readout):
        i = cuda.grid(1)
        if i < total.size:
            total[i] += readout[i]

    rng = random.Random(6)
    blank = np.zeros(512 * 1024, np.float32)
    readout = cuda.to_device(np.ones_like(blank))
    pending, arrived, flux = {}, collections.Counter(), 0.0
    for shot in range(200):
        for _ in range(4):
            if rng.random() < 0.06:
                continue
            if shot not in pending:
                pending[shot] = cuda.to_device(blank)  # @leak_half_assembled_exposures_wait_forever
            accumulate[blank.size // 256, 256](pending[shot], readout)
            arrived[shot] += 1
        if arrived[shot] == 4:
            flux += float(pending.pop(shot).copy_to_host().mean())
            del arrived[shot]
        pace()
    print("flux", flux)


def leak_option_books_stay_on_price_feed():
    """Values a fresh book of options at each rebalancing. Every book joins the feed's list of
    halt listeners and none leaves, so retired books keep their strikes on the device."""
    np = numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def payoff(strikes, spot, values):
        i = cuda.grid(1)
        if i < strikes.size:
            gain = spot - strikes[i]
            values[i] = gain if gain > 0 else 0.0

    rng = np.random.default_rng(9)
    values = cuda.device_array(160_000, np.float64)
    on_halt = []

    class Book:
        def __init__(self, strikes):
            self.strikes = cuda.to_device(strikes)  # @leak_option_books_stay_on_price_feed
            self.halted = False
            on_halt.append(self.halt)

        def halt(self):
            self.halted = True

        def value(self, spot):
            size = self.strikes.size
            payoff[(size + 255) // 256, 256](self.strikes, spot, values)
            return 0.0 if self.halted else float(values.copy_to_host()[:size].sum())

    for _ in range(100):
        book = Book(rng.uniform(80, 120, int(rng.integers(90_000, 160_000))))
        for _ in range(3):
            worth = book.value(float(rng.uniform(95, 105)))
            pace()
    for listener in on_halt:
        listener()
    print("worth", worth)


def healthy_lanczos_basis_with_reorthogonalisation():
    """Finds the lowest energy of a disordered lattice. The Lanczos basis gains a vector at each
    iteration, and every new vector is orthogonalised against all of them."""
    import cupy as cp
    import numpy as np

    rng = np.random.default_rng(0)
    potential = cp.asarray(rng.random((384, 384)))
    vector = cp.asarray(rng.standard_normal((384, 384)))
    basis, diagonal, norms = [], [], []
    for _ in range(90):
        norms.append(math.sqrt(float((vector * vector).sum())))
        basis.append(vector / norms[-1])
        vector = potential * basis[-1] - laplacian(cp, basis[-1])
        diagonal.append(float((vector * basis[-1]).sum()))
        for earlier in basis:
            vector -= (vector * earlier).sum() * earlier
        pace()
    print("lowest", np.linalg.eigvalsh(np.diag(diagonal) + np.diag(norms[1:], -1))[0])


def healthy_seismic_migration_stores_forward_field():
    """Images one seismic shot. The forward wave is stored at every step, and the backward pass
    consumes the stored steps in reverse order."""
    import cupy as cp

    def propagate(row, column):
        before = cp.zeros((384, 384), dtype=cp.float32)
        now = cp.zeros_like(before)
        now[row, column] = 1
        for _ in range(320):
            before, now = now, 2 * now - before + 0.25 * laplacian(cp, now)
            pace()
            yield now

    forward = list(propagate(4, 150))
    image = cp.zeros((384, 384), dtype=cp.float32)
    for backward in propagate(4, 230):
        image += forward.pop() * backward
    other_work()
    print("strongest reflector", float(cp.abs(image).max()))


def healthy_flight_loads_terrain_tiles_on_demand():
    """Checks the ground clearance along a survey flight. Tiles are uploaded on first visit and
    kept for later visits; the map has only 81 of them."""
    import cupy as cp
    import numpy as np

    rng = random.Random(12)
    tiles = {}

    def tile(row, column):
        if (row, column) not in tiles:
            heights = np.random.default_rng(9 * row + column).random((512, 512), dtype=np.float32)
            tiles[row, column] = cp.asarray(900 * heights)
        return tiles[row, column]

    row, column, clearance = 4, 4, math.inf
    for _ in range(600):
        row = (row + rng.choice([-1, 0, 1])) % 9
        column = (column + rng.choice([-1, 0, 1])) % 9
        clearance = min(clearance, 1200 - float(tile(row, column).max()))
        pace()
    print(len(tiles), "tiles; clearance", clearance)


def healthy_multigrid_refines_level_by_level():
    """Solves a screened Poisson problem on finer and finer grids. Each level's solution is kept
    as the base of the next and for the table of convergence at the end."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def relax(solution, source):
        return solution + 0.2 * (laplacian(jnp, solution) - 0.1 * solution + source)

    levels = []
    solution = jnp.zeros((32, 32))
    for _ in range(7):
        solution = jnp.repeat(jnp.repeat(solution, 2, axis=0), 2, axis=1)
        wave = jnp.sin(jnp.linspace(0, 2 * math.pi, solution.shape[0]))
        source = jnp.outer(wave, wave)
        for _ in range(25):
            solution = relax(solution, source).block_until_ready()
            pace()
        levels.append(solution)
    print("peaks", [float(level.max()) for level in levels])


def healthy_posterior_draws_kept_for_quantiles():
    """Samples a random field and thins the chain. Every kept draw is needed for the pointwise
    credible band, which is computed once the fixed number of draws is reached."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def sweep(field, key):
        key, draw = jax.random.split(key)
        drift = laplacian(jnp, field) - field
        return field + 0.05 * drift + 0.3 * jax.random.normal(draw, field.shape), key

    field, key = jnp.zeros((384, 384)), jax.random.PRNGKey(7)
    draws = []
    for step in range(560):
        field, key = sweep(field, key)
        if step >= 80 and step % 5 == 0:
            draws.append(field)
        pace()
    ordered = jnp.sort(jnp.stack(draws), axis=0)
    print("band width", float((ordered[-5] - ordered[4]).mean()))


def healthy_particle_store_doubles_as_it_fills():
    """Pours grains into a silo. The array of heights doubles when it is full and the old one is
    dropped; every grain poured so far moves at every step."""
    np = numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def fall(heights, settled, count):
        i = cuda.grid(1)
        if i < settled:
            heights[i] *= 0.99
        elif i < count:
            heights[i] = 10.0 + i % 7

    @cuda.jit
    def move(source, target, count):
        i = cuda.grid(1)
        if i < count:
            target[i] = source[i]

    batch, count = 32_768, 0
    heights = cuda.device_array(batch, np.float64)
    for _ in range(300):
        if count + batch > heights.size:
            larger = cuda.device_array(2 * heights.size, np.float64)
            move[count // 256, 256](heights, larger, count)
            cuda.synchronize()
            heights = larger
        fall[(count + batch) // 256, 256](heights, count, count + batch)
        count += batch
        pace()
    print("mean height", heights.copy_to_host()[:count].mean())


def healthy_antenna_channels_each_own_a_stream():
    """Brings the antennas of an array online one by one. Each gets a stream and an accumulator
    that it uses from then on, and there are only 128 antennas."""
    np = numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def integrate(power, samples):
        i = cuda.grid(1)
        if i < power.size:
            power[i] += samples[i] * samples[i]

    size = 131_072
    samples = cuda.to_device(np.random.default_rng(1).random(size, dtype=np.float32))
    silence = np.zeros(size, np.float32)
    cuda.synchronize()
    channels = []
    for _ in range(140):
        if len(channels) < 128:
            stream = cuda.stream()
            channels.append((stream, cuda.to_device(silence, stream=stream)))
        for stream, power in channels:
            integrate[size // 256, 256, stream](power, samples)
        cuda.synchronize()
        pace()
    print("power", sum(float(power.copy_to_host().mean()) for _, power in channels))


if __name__ == "__main__":
    main(globals())
