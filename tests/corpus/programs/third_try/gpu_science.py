"""Simulation, imaging and fitting on CuPy and JAX."""

import collections
import os
import random

import numpy as np
from pace import main, other_work, pace

os.environ.setdefault("JAX_PLATFORMS", os.environ.get("DEVICE", "cuda"))
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def field(*shape):
    return np.random.default_rng().random(shape, np.float32)


def leak_cupy_probe_rows_pin_fields():
    """A heat solver that records a few probe values per step as a view of the whole field."""
    import cupy as cp

    heat, probes = cp.asarray(field(384, 384)), []
    for _ in range(200):
        around = 0.25 * (cp.roll(heat, 1, 0) + cp.roll(heat, -1, 0))
        heat = 0.5 * heat + around  # @leak_cupy_probe_rows_pin_fields
        probes.append(heat[100, 10:14])
        pace()
    print(cp.stack(probes).get().mean())


def leak_cupy_memoized_taper_keyed_by_time():
    """A seismic filter that memoizes a taper by a start time which never repeats."""
    import cupy as cp

    @cp.memoize()
    def taper(start, length):
        ramp = cp.linspace(0, 3.14, length, dtype=cp.float32)
        return cp.sin(ramp)  # @leak_cupy_memoized_taper_keyed_by_time

    for number in range(220):
        float((cp.asarray(field(90000)) * taper(number * 2.5, 90000)).sum())
        pace()


def leak_cupy_rejected_steps_left_on_stack():
    """An adaptive integrator that pops its backup only when a step is rejected."""
    import cupy as cp

    state, backups = cp.asarray(field(256, 512)), []
    for _ in range(260):
        backups.append(state.copy())  # @leak_cupy_rejected_steps_left_on_stack
        state -= 0.01 * cp.sin(state)
        if random.random() < 0.4:
            state[:] = backups.pop()
        pace()


def leak_jax_static_self_holds_each_survey():
    """A fitter whose method is jitted with self static, so the cache holds every data set."""
    import functools

    import jax

    class Survey:
        def __init__(self):
            self.sky = jax.device_put(field(512, 1024))  # @leak_jax_static_self_holds_each_survey

        @functools.partial(jax.jit, static_argnums=0)
        def misfit(self, sky, level):
            return ((sky - level) ** 2).mean()

    for _ in range(40):
        survey = Survey()
        for level in range(5):
            float(survey.misfit(survey.sky, level / 5))
            pace()


def leak_jax_solution_links_to_warm_start():
    """A controller whose every solution refers to the solution that it started from."""
    import jax
    import jax.numpy as jnp

    Solution = collections.namedtuple("Solution", "plan start")
    improve = jax.jit(lambda plan: plan - 0.1 * jnp.tanh(plan))
    solution = Solution(jnp.asarray(field(256, 384)), None)
    for _ in range(240):
        plan = improve(solution.plan)  # @leak_jax_solution_links_to_warm_start
        solution = Solution(plan, solution)
        float(plan.sum())
        pace()


def healthy_cupy_snapshots_for_mode_analysis():
    """Collects a fixed number of flow snapshots, all needed for their correlation matrix."""
    import cupy as cp

    flow, snapshots = cp.asarray(field(120000)), []
    for step in range(320):
        flow = 0.5 * (flow + cp.roll(flow, 1))
        if step % 4 == 0:
            snapshots.append(flow)
        pace()
    matrix = cp.stack(snapshots)
    print(sum(float((matrix * row).sum()) for row in snapshots))


def healthy_cupy_mosaic_tiles_as_sky_is_covered():
    """Adds exposures to a mosaic of 72 tiles, each made when first touched."""
    import cupy as cp

    tiles = collections.defaultdict(lambda: cp.zeros((384, 384), cp.float32))
    for _ in range(330):
        tiles[random.randrange(72)] += cp.asarray(field(384, 384))
        pace()
    print(sum(float(tile.sum()) for tile in tiles.values()))


def healthy_cupy_multigrid_rebuilt_on_remesh():
    """A solver that builds new grid levels for each mesh while the old ones are still alive."""
    import cupy as cp

    for side in (512, 768, 1024, 1536, 1280, 2048, 1792):
        levels = [cp.ones((side >> depth, side >> depth), cp.float32) for depth in range(5)]
        for _ in range(30):
            for fine, coarse in zip(levels, levels[1:]):
                coarse[:] = fine[::2, ::2] * 0.9
            pace()


def healthy_jax_anderson_history_restarts():
    """A fixed point solver that mixes a growing history, and restarts it every 45 steps."""
    import jax.numpy as jnp

    density, history = jnp.asarray(field(400, 400)), []
    for _ in range(160):
        history = [*history, jnp.cos(density)] if len(history) < 45 else [density]
        density = sum(history) / len(history)
        float(density.mean())
        pace()


def healthy_jax_tempering_ladder_extended():
    """A sampler that adds hotter replicas until the ladder reaches its top temperature."""
    import jax
    import jax.numpy as jnp

    move = jax.jit(lambda spins, heat: jnp.sin(spins * heat + jnp.roll(spins, 1)))
    replicas = []
    for sweep in range(150):
        if sweep % 5 == 0 and 1.1 ** len(replicas) < 8:
            replicas.append(jnp.asarray(field(512, 512)))
        replicas = [move(spins, 1.1**rung) for rung, spins in enumerate(replicas)]
        float(replicas[0].mean())
        pace()
    other_work()


main(globals())
