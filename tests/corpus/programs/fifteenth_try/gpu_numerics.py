"""Signal processing, simulation and fitting loops on CuPy, JAX and Numba CUDA."""

import collections
import dataclasses
import os
import random

import pace


def jax_on_demand():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    return jax


def numpy_and_numba_cuda():
    numpy = pace.numpy_for_numba()
    from numba import cuda

    return numpy, cuda


def leak_sonar_staging_skipped_by_quiet_pings():
    """A raw staging buffer is freed after each ping, except where a quiet ping returns early."""
    import cupy
    import numpy
    from cupy.cuda import runtime

    rng = numpy.random.default_rng(15)

    def strongest_echo(ping):
        address = runtime.malloc(ping.nbytes)  # @leak_sonar_staging_skipped_by_quiet_pings
        runtime.memcpy(address, ping.ctypes.data, ping.nbytes, runtime.memcpyHostToDevice)
        memory = cupy.cuda.UnownedMemory(address, ping.nbytes, None)
        samples = cupy.ndarray(ping.shape, ping.dtype, cupy.cuda.MemoryPointer(memory, 0))
        if float(samples.max()) < 0.5:
            return None
        echo = int(samples.argmax())
        runtime.free(address)
        return echo

    echoes = 0
    for _ in range(600):
        ping = rng.random(200_000, dtype=numpy.float32)
        if rng.random() < 0.2:
            ping *= 0.1
        echoes += strongest_echo(ping) is not None
        pace.pace()
    print("echoes", echoes)


def leak_tile_streams_wrapped_but_not_destroyed():
    """Each tile makes a raw stream and wraps it in an ExternalStream, which does not own it."""
    import cupy
    from cupy.cuda import runtime

    tile = cupy.linspace(0, 1, 1 << 16, dtype=cupy.float32)
    shaded = cupy.empty_like(tile)
    runtime.deviceSynchronize()
    for index in range(500):
        handle = runtime.streamCreate()  # @leak_tile_streams_wrapped_but_not_destroyed
        with cupy.cuda.ExternalStream(handle) as stream:
            cupy.multiply(tile, cupy.float32(index), out=shaded)
            stream.synchronize()
        pace.pace()
    print(f"brightest {float(shaded.max()):.1f}")


def leak_flat_field_listeners_never_unsubscribe():
    """Each exposure's corrector subscribes to gain changes, and the camera keeps them all."""
    import cupy
    from cupyx.scipy import ndimage

    rng = cupy.random.RandomState(15)
    gain_listeners = []

    class Corrector:
        def __init__(self, frame):
            flat = ndimage.uniform_filter(frame, 9)  # @leak_flat_field_listeners_never_unsubscribe
            self.flat = flat
            self.gain = 1.0
            gain_listeners.append(self.set_gain)

        def set_gain(self, gain):
            self.gain = gain

        def contrast(self, frame):
            return self.gain * float((frame / self.flat).max())

    for exposure in range(400):
        frame = rng.rand(384, 384, dtype=cupy.float32) + 1
        corrector = Corrector(frame)
        if exposure % 50 == 0:
            for listener in gain_listeners:
                listener(1.1)
        contrast = corrector.contrast(frame)
        pace.pace()
    print(f"contrast {contrast:.3f}")


def leak_swarm_rollback_chain_never_cut():
    """A state points to its predecessor for one step of undo, and so to all earlier states."""
    jax = jax_on_demand()

    @dataclasses.dataclass
    class Swarm:
        positions: jax.Array
        previous: object = None

    @jax.jit
    def advance(positions, step):
        noise = jax.random.normal(jax.random.fold_in(jax.random.key(15), step), positions.shape)
        moved = 0.99 * positions + 0.1 * noise
        return moved, jax.numpy.abs(moved).max()

    def attempt(swarm, step):
        moved, reach = advance(swarm.positions, step)  # @leak_swarm_rollback_chain_never_cut
        return Swarm(moved, swarm), float(reach)

    swarm = Swarm(jax.numpy.zeros((40_000, 3)))
    for step in range(500):
        swarm, reach = attempt(swarm, step)
        if reach > 3.6:
            swarm = swarm.previous
        pace.pace()
    print(f"reach {reach:.2f}")


def leak_gradient_summaries_outrun_their_writer():
    """Training queues gradients at every step, and the writer takes only one in four steps."""
    jax = jax_on_demand()
    import optax

    jnp = jax.numpy
    inputs = jax.random.normal(jax.random.key(15), (128, 384))
    weights = jnp.zeros((384, 384))
    optimizer = optax.adam(1e-3)
    state = optimizer.init(weights)
    gradient = jax.jit(jax.grad(lambda w, x: jnp.mean((x @ w - jnp.tanh(x)) ** 2)))

    @jax.jit
    def update(weights, state, grads):
        changes, state = optimizer.update(grads, state)
        return optax.apply_updates(weights, changes), state

    summaries = collections.deque()
    for step in range(500):
        grads = gradient(weights, inputs)  # @leak_gradient_summaries_outrun_their_writer
        weights, state = update(weights, state, grads)
        summaries.append(grads)
        if step % 4 == 0:
            norm = float(jnp.linalg.norm(summaries.popleft()))
        pace.pace()
    print(f"gradient norm {norm:.5f}")


def leak_pricing_loop_inside_deferred_cleanup():
    """The whole request loop runs inside defer_cleanup, so Numba never frees an array."""
    numpy, cuda = numpy_and_numba_cuda()
    rng = numpy.random.default_rng(15)

    @cuda.jit
    def payoff(prices, strike):
        i = cuda.grid(1)
        if i < prices.size:
            gain = prices[i] - strike
            prices[i] = gain if gain > 0 else 0

    with cuda.defer_cleanup():
        for _ in range(400):
            quotes = 80 + 40 * rng.random(131_072, dtype=numpy.float32)
            prices = cuda.to_device(quotes)  # @leak_pricing_loop_inside_deferred_cleanup
            payoff[512, 256](prices, 100.0)
            value = prices.copy_to_host().mean()
            pace.pace()
    print(f"value {value:.3f}")


def healthy_spectrometer_plans_for_fixed_lengths():
    """Spectra of six record lengths fill the FFT plan cache and the memory pool, then reuse it."""
    import cupy

    rng = cupy.random.RandomState(15)
    lengths = [1 << power for power in range(12, 18)]
    chooser = random.Random(15)
    for record in range(480):
        length = chooser.choice(lengths[: 1 + record // 60])
        signal = rng.rand(8, length, dtype=cupy.float32)
        peak = float(cupy.abs(cupy.fft.rfft(signal))[:, 1:].max())
        pace.pace()
    print(f"peak {peak:.1f}")


def healthy_terrain_tiles_evicted_by_byte_budget():
    """A cache of terrain tiles of several sizes grows to 96 MiB and then evicts the oldest."""
    import cupy

    chooser = random.Random(15)
    tiles = collections.OrderedDict()
    held = 0
    for _ in range(700):
        key = chooser.randrange(2000)
        if key not in tiles:
            axis = cupy.arange(128 * (1 + key % 4), dtype=cupy.float32)
            tiles[key] = cupy.sin(0.01 * axis[:, None] + key) * cupy.cos(0.02 * axis)
            held += tiles[key].nbytes
        tiles.move_to_end(key)
        while held > 96 * pace.MIB:
            held -= tiles.popitem(last=False)[1].nbytes
        summit = float(tiles[key].max())
        pace.pace()
    print("tiles", len(tiles), f"summit {summit:.3f}")


def healthy_seismic_wavefields_consumed_by_imaging():
    """Each shot stores its forward wavefields, and the imaging pass consumes all of them."""
    import cupy

    def propagate(field, before):
        around = sum(cupy.roll(field, shift, axis) for shift in (-1, 1) for axis in (0, 1))
        pace.pace()
        return 2 * field - before + 0.2 * (around - 4 * field), field

    def impulse(column):
        field = cupy.zeros((384, 384), dtype=cupy.float32)
        field[20, column] = 1
        return field, field.copy()

    image = cupy.zeros((384, 384), dtype=cupy.float32)
    for column in (100, 190, 280):
        wavefields = []
        field, before = impulse(column)
        for _ in range(120):
            field, before = propagate(field, before)
            wavefields.append(field)
        field, before = impulse(column + 30)
        while wavefields:
            field, before = propagate(field, before)
            image += field * wavefields.pop()
    print(f"reflectivity {float(image.max()):.4f}")


def healthy_flax_scorer_compiled_per_padded_length():
    """Requests are padded to one of four lengths, and a Flax model compiles once for each."""
    jax = jax_on_demand()
    import numpy
    from flax import linen

    class Scorer(linen.Module):
        @linen.compact
        def __call__(self, tokens):
            vectors = linen.Embed(4000, 128)(tokens) * (tokens > 0)[..., None]
            return linen.Dense(8)(linen.gelu(vectors).sum(1))

    rng = numpy.random.default_rng(15)
    model = Scorer()
    variables = jax.jit(model.init)(jax.random.key(15), numpy.zeros((16, 32), numpy.int32))
    score = jax.jit(model.apply)
    for request in range(600):
        length = int(rng.integers(8, min(24 + request // 2, 256)))
        padded = next(size for size in (32, 64, 128, 256) if size >= length)
        tokens = numpy.zeros((16, padded), numpy.int32)
        tokens[:, :length] = rng.integers(1, 4000, (16, length))
        topic = numpy.asarray(score(variables, tokens))[0].argmax()
        pace.pace()
    print("last topic", topic)


def healthy_langevin_draws_flushed_in_blocks():
    """A sampler gathers 150 draws on the GPU, adds them to a host total, and starts again."""
    jax = jax_on_demand()
    import numpy

    @jax.jit
    def draw(position, key):
        key, subkey = jax.random.split(key)
        return 0.95 * position + 0.1**0.5 * jax.random.normal(subkey, position.shape), key

    position, key = jax.numpy.zeros(65_536), jax.random.key(15)
    block = []
    total, count = 0.0, 0
    for _ in range(700):
        position, key = draw(position, key)
        block.append(position)
        if len(block) == 150:
            total += numpy.square(jax.device_get(block)).mean()
            count += 1
            block.clear()
        pace.pace()
    print(f"variance {total / count:.3f}")


def healthy_thermal_frames_left_to_numba_cleanup():
    """Each frame gets new device arrays, which Numba frees in batches once they are dropped."""
    numpy, cuda = numpy_and_numba_cuda()
    rng = numpy.random.default_rng(15)

    @cuda.jit
    def calibrate(counts, kelvin):
        i = cuda.grid(1)
        if i < counts.size:
            kelvin[i] = 250 + 0.01 * counts[i]

    for _ in range(500):
        counts = cuda.to_device(rng.integers(0, 16_384, 131_072, dtype=numpy.int32))
        kelvin = cuda.device_array(131_072, numpy.float32)
        calibrate[512, 256](counts, kelvin)
        hottest = kelvin.copy_to_host().max()
        pace.pace()
    print(f"hottest {hottest:.1f}")


pace.main(globals())
