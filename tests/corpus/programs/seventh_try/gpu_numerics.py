"""Simulation and signal processing on JAX, CuPy and Numba."""

import collections
import functools
import random
import sched

import numpy as np
from pace import MIB, main, other_work, pace


def numba_cuda():
    np.row_stack = np.vstack
    from numba import cuda

    return cuda


def leak_setter_chains_closures():
    """Each new forecast wraps the old lookup as a fallback for keys that it always has itself."""
    import jax
    import jax.numpy as jnp

    def override(fallback, **fields):
        return lambda name: fields[name] if name in fields else fallback(name)

    advect = jax.jit(lambda wind: 0.5 * (wind + jnp.roll(wind, 1, 1)))
    lookup = {"wind": jnp.eye(400), "terrain": jnp.ones((400, 400))}.get
    terrain = lookup("terrain")
    for _ in range(130):
        wind = advect(lookup("wind"))  # @leak_setter_chains_closures
        lookup = override(lookup, wind=wind)
        float(jnp.vdot(lookup("wind"), terrain))
        pace()
    other_work()


def leak_actor_weights_by_version():
    """A learner files its weights for the actors, who never lag more than two versions."""
    import flax.linen as nn
    import jax
    import jax.numpy as jnp
    import optax

    policy, optimizer = nn.Dense(384), optax.adam(1e-3)
    observations = jnp.ones((32, 512))
    weights = policy.init(jax.random.key(0), observations)
    state = optimizer.init(weights)

    @jax.jit
    def learn(weights, state):
        slope = jax.grad(lambda w: jnp.square(policy.apply(w, observations)).mean())(weights)
        updates, state = optimizer.update(slope, state)
        return optax.apply_updates(weights, updates), state

    versions = {0: weights}
    for step in range(1, 361):
        weights, state = learn(weights, state)  # @leak_actor_weights_by_version
        if step % 4 == 0:
            versions[step // 4] = weights
        stale = versions[max(0, step // 4 - step % 3)]
        int(policy.apply(stale, observations).argmax())
        pace()
    other_work()


def leak_outer_halo_never_taken():
    """Every slab posts a halo to its right; the last slab has no neighbour to take it."""
    import cupy as cp

    slabs = [cp.random.random((16, 256, 256), dtype=cp.float32) for _ in range(4)]
    mailbox = {}
    for step in range(120):
        for rank, slab in enumerate(slabs):
            mailbox[step, rank + 1] = slab[-2:].copy()  # @leak_outer_halo_never_taken
        for rank, slab in enumerate(slabs):
            if rank > 0:
                slab[:2] = mailbox.pop((step, rank))
            slab[1:] = 0.5 * (slab[1:] + slab[:-1])
        pace()
    float(slabs[-1].mean())
    other_work()


def leak_raw_stopwatch_stop_event():
    """A stopwatch made of raw CUDA events destroys the first and forgets the second."""
    import cupy as cp
    from cupy.cuda import runtime

    samples, total = cp.ones(200_000, cp.float32), 0.0
    for _ in range(600):
        start = runtime.eventCreate()
        stop = runtime.eventCreate()  # @leak_raw_stopwatch_stop_event
        runtime.eventRecord(start, 0)
        samples = cp.sqrt(samples + 1)
        runtime.eventRecord(stop, 0)
        runtime.eventSynchronize(stop)
        total += runtime.eventElapsedTime(start, stop)
        runtime.eventDestroy(start)
        pace()
    other_work()


def leak_portfolio_registry_only_adds():
    """Portfolios enter a class-level registry to get a number, and closing does not remove them."""
    cuda = numba_cuda()

    @cuda.jit
    def compound(paths):
        index = cuda.grid(1)
        if index < paths.size:
            paths[index] *= 1.01

    class Portfolio:
        registry = []  # noqa: RUF012

        def __init__(self, prices):
            self.number, self.open = len(self.registry), True
            self.paths = cuda.to_device(prices)  # @leak_portfolio_registry_only_adds
            self.registry.append(self)

        def close(self):
            self.open = False

    for quote in range(100):
        portfolio = Portfolio(np.full(160_000 + 4000 * (quote % 7), 100, np.float32))
        compound[1024, 256](portfolio.paths)
        portfolio.paths.copy_to_host().mean()
        portfolio.close()
        pace()
    other_work()


def leak_expiry_delay_in_wrong_unit():
    """Spectra should expire after 50 ms, but the conversion to seconds goes the wrong way."""
    import cupy as cp

    keep_ms = 50
    scheduler, recent = sched.scheduler(), {}
    for sweep in range(160):
        voltages = cp.random.random(131072, dtype=cp.float32)
        recent[sweep] = cp.abs(cp.fft.fft(voltages))  # @leak_expiry_delay_in_wrong_unit
        scheduler.enter(keep_ms * 1000, 0, recent.pop, (sweep,))
        if sweep - 1 in recent:
            float(cp.abs(recent[sweep] - recent[sweep - 1]).max())
        scheduler.run(blocking=False)
        pace()
    other_work()


def healthy_parareal_slices_refined():
    """One state is kept for each time slice, and every sweep replaces them all in turn."""
    import jax
    import jax.numpy as jnp

    coarse = jax.jit(lambda u: 0.9 * u + 0.1 * jnp.roll(u, 1, 0))
    fine = jax.jit(lambda u: 0.9025 * u + 0.095 * jnp.roll(u, 1, 0) + 0.0025 * jnp.roll(u, 2, 0))
    states = [jnp.eye(400)]
    for _ in range(60):
        states.append(coarse(states[-1]))
        pace()
    for _ in range(3):
        corrections = [fine(state) - coarse(state) for state in states[:-1]]
        for index, correction in enumerate(corrections):
            states[index + 1] = coarse(states[index]) + correction
            pace()
    float(states[-1].sum())
    other_work()


def healthy_boosted_stages_all_predict():
    """Boosting adds one small network per round, and each prediction sums all of them."""
    import flax.linen as nn
    import jax
    import jax.numpy as jnp
    import optax

    net = nn.Sequential([nn.Dense(768), nn.tanh, nn.Dense(1)])
    inputs = jax.random.normal(jax.random.key(0), (128, 256))
    held_out = jax.random.normal(jax.random.key(1), (32, 256))
    residual, optimizer = jnp.sin(inputs[:, :1]), optax.sgd(0.001)
    predict = jax.jit(net.apply)

    @jax.jit
    def fit(key, target):
        weights = net.init(key, inputs)
        slope = jax.grad(lambda w: jnp.square(net.apply(w, inputs) - target).mean())(weights)
        return optax.apply_updates(weights, optimizer.update(slope, optimizer.init(weights))[0])

    stages = []
    for number in range(50):
        stages.append(fit(jax.random.key(number), residual))
        residual = residual - 0.1 * predict(stages[-1], inputs)
        if number % 10 == 9:
            float(sum(0.1 * predict(stage, held_out) for stage in stages).mean())
        pace()
    other_work()


def healthy_correlator_lags_on_log_scale():
    """A multi-tau correlator keeps eight frames per octave of lag, in at most seven octaves."""
    import cupy as cp

    octaves = [collections.deque(maxlen=8) for _ in range(7)]
    sums = cp.zeros((7, 8), cp.float32)
    for count in range(1, 401):
        frame = cp.random.random((384, 384), dtype=cp.float32)
        for level, frames in enumerate(octaves):
            frames.appendleft(frame)
            for lag, earlier in enumerate(frames):
                sums[level, lag] += (frame * earlier).mean()
            if count % (2 << level):
                break
            frame = 0.5 * (frames[0] + frames[1])
        pace()
    sums.get()
    other_work()


def healthy_steering_vectors_per_bearing():
    """A beamformer caches its weights by whole degree, at most 90, as a target drifts around."""
    import cupy as cp

    phases = cp.linspace(0, 40, 64 * 1024, dtype=cp.float32).reshape(64, 1024)

    @functools.lru_cache(maxsize=90)
    def steering(degrees):
        return cp.exp(1j * phases * float(np.sin(np.radians(degrees))))

    rng, bearing = random.Random(8), 0
    for _ in range(500):
        bearing = max(-44, min(45, bearing + rng.randint(-5, 5)))
        echo = cp.random.random((64, 1024), dtype=cp.float32)
        float(cp.abs((steering(bearing) * echo).sum(0)).max())
        pace()
    other_work()


def healthy_job_frees_its_raw_tiles():
    """Each job takes raw device memory tile by tile and frees it all in a finally clause."""
    import cupy as cp
    from cupy.cuda import runtime

    host = np.empty(MIB, np.uint8)
    for tiles in (20, 45, 30, 70):
        held = []
        try:
            for tile in range(tiles):
                held.append(runtime.malloc(MIB))
                runtime.memset(held[-1], tile, MIB)
                pace()
            for pointer in held:
                runtime.memcpy(host.ctypes.data, pointer, MIB, runtime.memcpyDeviceToHost)
        finally:
            for pointer in held:
                runtime.free(pointer)
    cp.cuda.Device().synchronize()
    other_work()


def healthy_cleanup_deferred_during_burst():
    """Numba is told to put off its frees during each burst, and makes them afterwards."""
    cuda = numba_cuda()

    @cuda.jit
    def rectify(trace):
        index = cuda.grid(1)
        if index < trace.size:
            trace[index] = abs(trace[index])

    recorded = np.linspace(-1, 1, 131072, dtype=np.float32)
    for _ in range(4):
        with cuda.defer_cleanup():
            for _ in range(60):
                trace = cuda.to_device(recorded)
                rectify[512, 256](trace)
                trace.copy_to_host()
                pace()
    other_work()


if __name__ == "__main__":
    main(globals())
