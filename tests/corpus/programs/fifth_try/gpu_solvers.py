"""Numerical work on JAX, its libraries, and CuPy."""

from pace import main, other_work, pace


def leak_residual_fields_in_history():
    """A relaxation logs the whole residual field where only its norm is ever wanted."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def relax(field):
        smooth = (jnp.roll(field, 1, 0) + jnp.roll(field, -1, 0) + field) / 3
        return smooth, {"residual": smooth - field, "norm": jnp.abs(smooth - field).max()}

    field = jnp.eye(384)
    history = []
    for _ in range(90):
        field, info = relax(field)  # @leak_residual_fields_in_history
        history.append(info)
        pace()
    min(float(info["norm"]) for info in history)
    other_work()


def leak_superseded_best_parameters():
    """Early stopping keeps the weights of every improvement, though it restores only the best."""
    import jax
    import jax.numpy as jnp
    import optax

    optimizer = optax.sgd(0.02)
    weights = jnp.ones((512, 384))
    state = optimizer.init(weights)

    @jax.jit
    def step(weights, state):
        loss, grads = jax.value_and_grad(lambda w: jnp.square(w).sum())(weights)
        updates, state = optimizer.update(grads, state)
        return optax.apply_updates(weights, updates), state, loss

    best = {}
    for index in range(140):
        weights, state, loss = step(weights, state)  # @leak_superseded_best_parameters
        if index % 2 == 0 and float(loss) < min(best, default=float("inf")):
            best[float(loss)] = weights
        pace()
    best[min(best)].block_until_ready()
    other_work()


def leak_static_argument_pins_problem():
    """Each problem goes to jit as a static argument, so jit's cache keeps it and its mesh."""
    import functools

    import jax
    import numpy as np

    class Problem:
        def __init__(self, mesh):
            self.scale = 0.5
            self.mesh = jax.device_put(mesh)  # @leak_static_argument_pins_problem

    @functools.partial(jax.jit, static_argnums=0)
    def load(problem, mesh):
        return mesh * problem.scale

    for index in range(34):
        problem = Problem(np.full((512, 512), index, np.float32))
        load(problem, problem.mesh).block_until_ready()
        pace()
    other_work()


def leak_raw_scratch_skipped_free():
    """A wrapper takes raw scratch memory and forgets it when a tile turns out to be empty."""
    import cupy as cp

    def process(tile):
        scratch = cp.cuda.runtime.malloc(tile.nbytes)  # @leak_raw_scratch_skipped_free
        if not bool(tile.any()):
            return
        cp.cuda.runtime.memcpy(
            scratch, tile.data.ptr, tile.nbytes, cp.cuda.runtime.memcpyDeviceToDevice
        )
        cp.cuda.runtime.free(scratch)

    for index in range(150):
        process(cp.full((512, 512), index % 3, cp.float32))
        pace()
    other_work()


def leak_filter_cache_keyed_by_time():
    """A cache of window functions has the request's time in its key, and so never hits."""
    import time

    import cupy as cp

    windows = {}

    def window(size, **options):
        key = (size, tuple(sorted(options.items())))
        if key not in windows:
            windows[key] = cp.hanning(size)  # @leak_filter_cache_keyed_by_time
        return windows[key]

    trace = cp.ones(65536)
    for _ in range(100):
        float((trace * window(trace.size, kind="hann", stamp=time.monotonic_ns())).sum())
        pace()
    other_work()


def leak_raw_stream_per_transfer():
    """Every upload makes a stream through the runtime API and never destroys it."""
    import cupy as cp
    import numpy as np

    runtime = cp.cuda.runtime
    host = np.ones(65536, np.float32)
    device = cp.empty(65536, cp.float32)
    for _ in range(160):
        stream = runtime.streamCreate()  # @leak_raw_stream_per_transfer
        runtime.memcpyAsync(
            device.data.ptr, host.ctypes.data, host.nbytes, runtime.memcpyHostToDevice, stream
        )
        runtime.streamSynchronize(stream)
        pace()
    other_work()


def healthy_arnoldi_basis_then_solution():
    """A Krylov method needs every basis vector to orthogonalise the next and to combine them."""
    import cupy as cp

    diagonal = cp.linspace(1, 50, 100000)
    basis = [cp.ones(100000) / 100000**0.5]
    for _ in range(45):
        vector = diagonal * basis[-1]
        for earlier in basis:
            vector -= (vector * earlier).sum() * earlier
        basis.append(vector / (vector * vector).sum() ** 0.5)
        pace()
    float(sum(basis).sum())
    other_work()


def healthy_langevin_samples_for_posterior():
    """A sampler keeps thinned draws after its burn-in and summarises them at the end."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def move(key, position):
        key, noise = jax.random.split(key)
        return key, 0.95 * position + 0.3 * jax.random.normal(noise, position.shape)

    key, position = jax.random.key(0), jnp.zeros((256, 512))
    draws = []
    for step in range(200):
        key, position = move(key, position)
        if step >= 50 and step % 3 == 0:
            draws.append(position)
        pace()
    jnp.stack(draws).std(0).block_until_ready()
    other_work()


def healthy_flax_training_with_prefetch():
    """A flax model trains from a short queue of batches that are already on the device."""
    import collections

    import flax.linen as nn
    import jax
    import numpy as np
    import optax

    batch = np.ones((256, 1024), np.float32)
    model, optimizer = nn.Dense(256), optax.adam(1e-3)
    params = {"params": {"kernel": np.eye(1024, 256, dtype="f"), "bias": np.zeros(256, "f")}}
    state = optimizer.init(params)

    @jax.jit
    def step(params, state, inputs):
        loss, grads = jax.value_and_grad(lambda p: (model.apply(p, inputs) ** 2).mean())(params)
        updates, state = optimizer.update(grads, state)
        return optax.apply_updates(params, updates), state, loss

    ahead, losses = collections.deque(), []
    for _ in range(120):
        ahead.append(jax.device_put(batch))
        if len(ahead) > 4:
            params, state, loss = step(params, state, ahead.popleft())
            losses.append(float(loss))
        pace()
    other_work()


def healthy_equinox_population_with_elites():
    """An evolution strategy keeps the best 24 of the networks that it has tried."""
    import equinox as eqx
    import jax
    import jax.numpy as jnp

    @eqx.filter_jit
    def trial(key):
        key, fresh = jax.random.split(key)
        network = eqx.nn.Linear(512, 512, key=fresh)
        return key, network, jnp.square(network(jnp.ones(512))).mean()

    key, elites = jax.random.key(3), []
    for _ in range(110):
        key, network, cost = trial(key)
        elites = sorted([*elites, (float(cost), network)], key=lambda pair: pair[0])[:24]
        pace()
    other_work()


def healthy_multigrid_refinement_study():
    """A convergence study solves on ever finer grids, one at a time."""
    import cupy as cp

    errors = []
    for side in range(256, 2049, 256):
        grid = cp.zeros((side, side), cp.float32)
        grid[0] = 1
        for _ in range(14):
            grid[1:-1] = 0.5 * (grid[:-2] + grid[2:])
            pace()
        errors.append(float(grid.mean()))
    other_work()


def healthy_fft_plans_bounded_cache():
    """Recordings of many lengths pass through the FFT, whose plan cache has a fixed size."""
    import cupy as cp

    for index in range(100):
        length = 1024 * (1 << index % 5)
        recording = cp.ones((8 + index // 5 % 4 * 8, length), cp.complex64)
        float(cp.abs(cp.fft.fft(recording)).max())
        pace()
    other_work()


if __name__ == "__main__":
    main(globals())
