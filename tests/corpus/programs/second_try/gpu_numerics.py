"""Signal processing, solvers and inference on CuPy and JAX."""

import collections
import os
import random

from pace import main, other_work, pace

os.environ.setdefault("JAX_PLATFORMS", os.environ.get("DEVICE", "cuda"))
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def samples(*shape):
    import numpy as np

    return np.random.default_rng(random.getrandbits(32)).standard_normal(shape, np.float32)


def leak_cupy_waterfall_cut_on_wrong_axis():
    """A radio waterfall meant to keep its last 2048 rows, which cuts the columns instead."""
    import cupy as cp

    rows = cp.zeros((0, 2048), cp.float32)
    for _ in range(220):
        power = cp.abs(cp.fft.fft(cp.asarray(samples(48, 2048)))).astype(cp.float32)
        rows = cp.concatenate([rows, power])  # @leak_cupy_waterfall_cut_on_wrong_axis
        rows = rows[:, -2048:]
        rows[-48:].mean(0).get()
        pace()


def leak_cupy_memory_pool_for_each_scan():
    """A CT service that makes a memory pool for each scan, and keeps the pools for statistics."""
    import cupy as cp

    pools = []
    for _ in range(30):
        pools.append(cp.cuda.MemoryPool())
        with cp.cuda.using_allocator(pools[-1].malloc):
            volume = cp.zeros((16, 256, 256), cp.float32)  # @leak_cupy_memory_pool_for_each_scan
            for _ in range(6):
                volume += cp.asarray(samples(16, 1, 256))
                pace()
            volume.get()
            del volume
    print("largest pool", max(pool.total_bytes() for pool in pools))


def leak_cupy_inputs_kept_for_unpolled_events():
    """A correlator that holds inputs until their stream is done, and polls two streams of three."""
    import cupy as cp

    streams = [cp.cuda.Stream() for _ in range(3)]
    busy = [collections.deque() for _ in streams]
    totals = [cp.zeros((256, 512), cp.float32) for _ in streams]
    for number in range(330):
        lane = number % len(streams)
        with streams[lane]:
            block = cp.asarray(samples(256, 512))  # @leak_cupy_inputs_kept_for_unpolled_events
            totals[lane] += block * block
            busy[lane].append((streams[lane].record(), block))
        for lane in range(1, len(streams)):
            while busy[lane] and busy[lane][0][0].done:
                busy[lane].popleft()
        pace()
    cp.cuda.Device().synchronize()
    print("power", float(sum(totals).mean()))


def leak_jax_prefetch_adds_two_takes_one():
    """Training whose prefetcher uploads its whole depth of batches at each step, and uses one."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def update(weights, batch):
        return weights - 0.1 * jax.grad(lambda w: jnp.mean((batch @ w - batch[:, 0]) ** 2))(weights)

    def prefetched(depth):
        ready = collections.deque()
        while True:
            for _ in range(depth):
                batch = jnp.asarray(samples(128, 512))  # @leak_jax_prefetch_adds_two_takes_one
                ready.append(batch)
            yield ready.popleft()

    weights, batches = jnp.zeros(512), prefetched(2)
    for _ in range(260):
        weights = update(weights, next(batches))
        pace()
    print("weight", float(weights[0]))


def leak_jax_lazy_log_lines_hold_fields():
    """A heat solver that queues log lines as closures over its field, and prints only the last."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def diffuse(field):
        return 0.5 * field + 0.25 * (jnp.roll(field, 1, 0) + jnp.roll(field, -1, 0))

    lines = []
    field = jnp.asarray(samples(512, 512))
    for step in range(1000):
        field = diffuse(field)  # @leak_jax_lazy_log_lines_hold_fields
        if step % 16 == 0:
            lines.append(lambda step=step, field=field: f"{step}: {float(field.std()):.4f}")
        if step % 100 == 99:
            print(lines[-1]())
    other_work()


def healthy_cupy_dedispersion_delay_line():
    """A pulsar search that keeps as many past blocks as its longest delay needs."""
    import cupy as cp

    delays = [round(140 * (band / 15) ** 2) for band in range(16)]
    blocks = {}
    for number in range(260):
        blocks[number] = cp.asarray(samples(16, 8192))
        blocks.pop(number - max(delays) - 1, None)
        if number >= max(delays):
            pulse = sum(blocks[number - delay][band] for band, delay in enumerate(delays))
            float(pulse.max())
        pace()


def healthy_cupy_grid_doubled_until_fine():
    """A convergence study that solves on six grids, each finer, starting from the one before."""
    import cupy as cp

    field = cp.asarray(samples(32, 32))
    for _ in range(6):
        field = field.repeat(2, 0).repeat(2, 1)
        for _ in range(40):
            around = field[2:, 1:-1] + field[:-2, 1:-1] + field[1:-1, 2:] + field[1:-1, :-2]
            field[1:-1, 1:-1] = 0.25 * around
        print(len(field), float(cp.abs(field).mean()))
    other_work()


def healthy_cupy_particles_reach_steady_state():
    """A spray that adds particles at each step and loses them at random, until the two balance."""
    import cupy as cp

    cloud = cp.zeros((0, 8), cp.float32)
    for _ in range(240):
        cloud = cp.concatenate([cloud, cp.asarray(samples(12000, 8))])
        cloud[:, :3] += 0.01 * cloud[:, 3:6]
        cloud = cloud[cp.random.random(len(cloud), dtype=cp.float32) > 0.016]
        pace()
    print(len(cloud), "particles")


def healthy_jax_smoother_needs_forward_pass():
    """A Kalman smoother that keeps every filtered state, and then reads them in reverse."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def assimilate(mean, variance, seen):
        gain = (variance + 0.1) / (variance + 1.1)
        return mean + gain * (seen - mean), gain

    @jax.jit
    def smooth(later, mean, variance):
        return mean + variance / (variance + 0.1) * (later - mean)

    filtered = [(jnp.zeros((192, 192)), jnp.ones((192, 192)))]
    for _ in range(240):
        filtered.append(assimilate(*filtered[-1], samples(192, 192)))
        pace()
    estimate = filtered[-1][0]
    for mean, variance in reversed(filtered[:-1]):
        estimate = smooth(estimate, mean, variance)
    print("first state", float(estimate.mean()))


def healthy_jax_reservoir_of_chain_states():
    """A Langevin sampler that keeps an even sample of 64 states, however long its chain runs."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def move(state, seed):
        kick = jax.random.normal(jax.random.key(seed), state.shape)
        return state - 0.02 * (state**3 - state) + 0.2 * kick

    state, kept = jnp.zeros((256, 512)), []
    for step in range(600):
        state = move(state, step)
        if step < 120 or step % 3:
            continue
        if len(kept) < 64:
            kept.append(state)
        elif (slot := random.randrange((step - 120) // 3 + 1)) < len(kept):
            kept[slot] = state
        pace()
    print("spread", float(jnp.stack(kept).std(0).mean()))


main(globals())
