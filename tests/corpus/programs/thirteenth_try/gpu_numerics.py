"""Numerical jobs in CuPy, JAX and Numba."""

import os
import random

import pace

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def leak_pulsar_stream_per_block():
    """Each block of a pulsar search gets a new stream, which stays in a list. CuPy's pool keeps
    freed memory apart for each stream, so no block can use an earlier one's."""
    import cupy

    streams = []
    for _ in range(400):
        streams.append(cupy.cuda.Stream(non_blocking=True))  # @leak_pulsar_stream_per_block
        with streams[-1]:
            power = cupy.arange(1 << 18, dtype=cupy.float32)  # @leak_pulsar_stream_per_block
            cupy.sin(power, out=power)
            power.reshape(-1, 256).sum(0).get()
        del power
        pace.pace()
    for stream in streams:
        stream.synchronize()


def leak_ultrasound_mask_by_gain():
    """Depth-gain masks are cached under a float that drifts, so an entry is never used again."""
    import cupy

    masks = {}
    depth = cupy.linspace(0, 1, 384 * 128, dtype=cupy.float32).reshape(384, 128)
    gain = 1.0
    for frame in range(2000):
        echo = cupy.random.rand(384, 128, dtype=cupy.float32)
        if frame % 5 == 0:
            gain += 0.01 * (0.5 - float(echo.mean()))
        if gain not in masks:
            masks[gain] = cupy.exp(depth * gain)  # @leak_ultrasound_mask_by_gain
        (echo * masks[gain]).get()
        pace.pace()


def leak_seismic_raw_workspace():
    """A gather's workspace comes from cudaMalloc, and the return for a dead shot skips the free."""
    import cupy

    runtime = cupy.cuda.runtime

    def stack(traces, dead):
        size = traces * 2000 * 4
        address = runtime.malloc(size)  # @leak_seismic_raw_workspace
        memory = cupy.cuda.UnownedMemory(address, size, None)
        gather = cupy.ndarray((traces, 2000), cupy.float32, cupy.cuda.MemoryPointer(memory, 0))
        gather.fill(0 if dead else 0.25)
        if not gather.any():
            return None
        result = gather.mean(0).get()
        runtime.free(address)
        return result

    rng = random.Random(1)
    for _ in range(1200):
        stack(rng.randrange(120, 480), rng.random() < 0.04)
        pace.pace()


def leak_policy_static_argument():
    """Each round's frozen opponent is a static argument of a jitted function, whose cache keeps
    every opponent with its weights."""
    import functools

    import jax
    import jax.numpy as jnp

    class Opponent:
        def __init__(self, weights):
            self.weights = weights * 0.99  # @leak_policy_static_argument

    @functools.partial(jax.jit, static_argnums=0)
    def play(opponent, boards):
        return jnp.tanh(boards + opponent.weights[:64])

    weights = jax.random.normal(jax.random.key(0), (512, 512))
    boards = jnp.ones((64, 512))
    for _ in range(40):
        opponent = Opponent(weights)
        for _ in range(25):
            boards = play(opponent, boards).block_until_ready()
            pace.pace()
        weights = weights + 1e-3 * boards.mean(0)


def leak_flax_sown_activations():
    """A serving loop feeds back all of Flax's collections, so sow() appends to its tuple of
    activations on every call."""
    import flax.linen as nn
    import jax
    import jax.numpy as jnp

    class Tagger(nn.Module):
        @nn.compact
        def __call__(self, x):
            hidden = nn.BatchNorm(use_running_average=False)(nn.Dense(256)(x))
            hidden = jnp.tanh(hidden)  # @leak_flax_sown_activations
            self.sow("intermediates", "hidden", hidden)
            return nn.Dense(8)(hidden)

    model = Tagger()
    rows = jax.random.normal(jax.random.key(0), (512, 64))
    variables = model.init(jax.random.key(1), rows)
    for _ in range(300):
        tags, changed = model.apply(variables, rows, mutable=["batch_stats", "intermediates"])
        variables = {**variables, **changed}
        tags.block_until_ready()
        pace.pace()


def leak_risk_desk_deferred_frees():
    """A pricing service runs wholly inside defer_cleanup(), so Numba never frees an array."""
    numpy = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def payoff(prices, strike):
        i = cuda.grid(1)
        if i < prices.size:
            prices[i] = max(prices[i] - strike, 0.0)

    rng = numpy.random.default_rng(0)
    with cuda.defer_cleanup():
        for _ in range(900):
            spots = rng.lognormal(size=int(rng.integers(10000, 50000)))
            prices = cuda.to_device(spots)  # @leak_risk_desk_deferred_frees
            payoff[(spots.size + 255) // 256, 256](prices, 1.0)
            prices.copy_to_host().mean()
            pace.pace()


def healthy_arnoldi_basis_restarts():
    """An eigenvalue search adds a Krylov vector each step, and drops the basis at each restart."""
    import cupy

    size = 1 << 18
    potential = cupy.linspace(0, 4, size, dtype=cupy.float32)
    vector = cupy.random.rand(size, dtype=cupy.float32)
    for length in (60, 90, 120):
        basis = [vector / cupy.linalg.norm(vector)]
        for _ in range(length):
            last = basis[-1]
            vector = potential * last - cupy.roll(last, 1) - cupy.roll(last, -1)
            for earlier in basis:
                vector -= (earlier * vector).sum() * earlier
            basis.append(vector / cupy.linalg.norm(vector))
            pace.pace()
        print(float((vector * potential * vector).sum()))


def healthy_sky_tiles_first_touch():
    """A survey sums exposures into 256 tiles of sky. A tile is made when it is first observed."""
    import cupy

    rng = random.Random(2)
    tiles = {}
    for _ in range(2200):
        tile = rng.randrange(256)
        if tile not in tiles:
            tiles[tile] = cupy.zeros((256, 256), cupy.float32)
        tiles[tile] += cupy.random.rand(256, 256, dtype=cupy.float32)
        pace.pace()
    print(sum(float(tile.mean()) for tile in tiles.values()))


def healthy_wave_adjoint_checkpoints():
    """Waveform inversion stores snapshots on the way forward and uses them up on the way back."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def advance(state):
        now, before = state
        around = sum(jnp.roll(now, shift, axis) for shift in (1, -1) for axis in (0, 1))
        return 2 * now - before + 0.2 * (around - 4 * now), now

    pulse = jnp.zeros((256, 256)).at[128, 128].set(1)
    state = (pulse, pulse)
    snapshots = []
    for _ in range(900):
        state = advance(state)
        snapshots.append(state[0].block_until_ready())
        pace.pace()
    image = jnp.zeros_like(pulse)
    while snapshots:
        state = advance(state)
        image = (image + snapshots.pop() * state[0]).block_until_ready()
    print(float(image.sum()))


def healthy_protein_length_buckets():
    """Chains are padded to eight lengths. Each length is compiled once, when it first comes."""
    import equinox
    import jax
    import jax.numpy as jnp
    import numpy
    import optax

    model = equinox.nn.MLP(20, 16, 128, 2, key=jax.random.key(0))
    optimizer = optax.adam(1e-3)
    state = optimizer.init(equinox.filter(model, equinox.is_array))

    def loss(model, chain):
        features = jax.vmap(model)(chain)
        return jnp.square(features[:, None] * features[None] - 0.1).mean()

    @equinox.filter_jit
    def step(model, state, chain):
        updates, state = optimizer.update(equinox.filter_grad(loss)(model, chain), state)
        return equinox.apply_updates(model, updates), state

    rng = numpy.random.default_rng(3)
    for seen in range(800):
        length = int(rng.integers(20, min(256, 30 + seen // 2)))
        chain = numpy.zeros((-(-length // 32) * 32, 20), numpy.float32)
        chain[numpy.arange(length), rng.integers(20, size=length)] = 1
        model, state = jax.block_until_ready(step(model, state, jnp.asarray(chain)))
        pace.pace()


def healthy_epidemic_smoother_lag():
    """A fixed-lag particle smoother keeps the last 200 days' particles and no more."""
    import collections

    import diffrax
    import jax
    import jax.numpy as jnp

    term = diffrax.ODETerm(lambda t, infected, rate: rate * infected * (1 - infected) - infected)

    @jax.jit
    def next_day(infected, key):
        rate = 1.5 + 0.2 * jax.random.normal(key, infected.shape)
        return diffrax.diffeqsolve(term, diffrax.Heun(), 0, 1, 0.25, infected, rate).ys[0]

    days = collections.deque([jnp.full(50000, 0.01)], maxlen=200)
    for day in range(650):
        days.append(next_day(days[-1], jax.random.key(day)))
        float((days[0] * days[-1]).mean())
        pace.pace()


def healthy_lidar_buffer_doubles():
    """Sweeps get denser as a car enters town. The one buffer doubles when a sweep does not fit."""
    numpy = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def clip_range(points, count):
        i = cuda.grid(1)
        if i < count:
            points[i] = min(points[i], 80.0)

    ranges = numpy.random.default_rng(4).uniform(1, 120, 1 << 20).astype(numpy.float32)
    points = cuda.device_array(1024, numpy.float32)
    for sweep in range(1200):
        count = min(ranges.size, 1000 + sweep * sweep)
        while points.size < count:
            points = cuda.device_array(2 * points.size, numpy.float32)
        points[:count].copy_to_device(ranges[:count])
        clip_range[(count + 255) // 256, 256](points, count)
        points[:count].copy_to_host()
        pace.pace()


pace.main(globals())
