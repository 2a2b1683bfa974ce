"""Numerical programs on CuPy, JAX and Numba."""

import functools
import gc
import os
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import pace

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def leak_pulsar_peaks():
    """Keeps the 32 bins around the peak of each block's spectrum. They are a view, so each
    holds the whole spectrum."""
    import cupy as cp

    tone = cp.sin(cp.arange(1 << 19, dtype=cp.float32) * 0.3)
    profiles = []
    for _ in range(200):
        voltage = tone + cp.random.standard_normal(tone.size, dtype=cp.float32)
        power = cp.abs(cp.fft.rfft(voltage))  # @leak_pulsar_peaks
        peak = 16 + int(power[16:-16].argmax())
        profiles.append(power[peak - 16 : peak + 16])
        pace.pace()
    print(float(cp.stack(profiles).mean()))


def leak_sinogram_wrap():
    """Wraps memory from the CUDA runtime in a CuPy array for each scan. The wrapper does not
    own the memory, and nothing frees it."""
    import cupy as cp
    import numpy as np

    def upload(host):
        address = cp.cuda.runtime.malloc(host.nbytes)  # @leak_sinogram_wrap
        memory = cp.cuda.UnownedMemory(address, host.nbytes, None)
        array = cp.ndarray(host.shape, host.dtype, cp.cuda.MemoryPointer(memory, 0))
        array.set(host)
        return array

    rng = np.random.default_rng(0)
    for scan in range(28):
        counts = upload(rng.random((720 + 180 * (scan % 3), 2048), dtype=np.float32))
        for start in range(0, len(counts), 90):
            float(cp.log1p(counts[start : start + 90]).mean())
            pace.pace()


def leak_quote_timers():
    """Prices options and times each quote with two events. The report reads only the last
    twenty pairs, but all of them are kept."""
    import cupy as cp

    def stamp():
        event = cp.cuda.Event()  # @leak_quote_timers
        event.record()
        return event

    timings, slowest = [], 0.0
    for quote in range(900):
        start = stamp()
        final = 100 * cp.exp(0.2 * cp.random.standard_normal(50000, dtype=cp.float32) - 0.02)
        float(cp.maximum(final - (80 + quote % 40), 0).mean())
        timings.append((start, stamp()))
        if quote % 100 == 99:
            timings[-1][1].synchronize()
            slowest = max(slowest, *(cp.cuda.get_elapsed_time(*pair) for pair in timings[-20:]))
        pace.pace()
    print("slowest sampled quote:", slowest, "ms")


def leak_aquifer_static_self():
    """Solves the flow through one aquifer after another. The jitted method takes the solver as
    a static argument, so the cache of compiled code keeps every solver and its field."""
    import jax
    import jax.numpy as jnp

    class Aquifer:
        def __init__(self, seed):
            key = jax.random.key(seed)
            self.soil = jax.random.uniform(key, (1024, 1024))  # @leak_aquifer_static_self
            self.rate = 0.1 + 0.002 * seed

        @functools.partial(jax.jit, static_argnums=0)
        def relax(self, head, soil):
            around = sum(jnp.roll(head, shift, axis) for shift in (-1, 1) for axis in (0, 1))
            return head + self.rate * soil * (around - 4 * head)

    for seed in range(26):
        aquifer = Aquifer(seed)
        head = jnp.zeros((1024, 1024)).at[512, 512].set(1.0)
        for _ in range(12):
            head = aquifer.relax(head, aquifer.soil).block_until_ready()
            pace.pace()


def leak_ratings_rollback():
    """Factorizes ratings and saves the training state every 15 steps, to go back to if the loss
    blows up. Only the newest saved state can be used, but the older ones stay."""
    import jax
    import jax.numpy as jnp
    import numpy as np
    import optax

    rng = np.random.default_rng(3)
    optimizer = optax.adam(1e-2)

    def misfit(factors, users, films, stars):
        return jnp.mean(((factors["user"][users] * factors["film"][films]).sum(1) - stars) ** 2)

    @jax.jit
    def update(state, batch):
        factors, moments = state
        loss, gradient = jax.value_and_grad(misfit)(factors, *batch)
        change, moments = optimizer.update(gradient, moments)
        return (optax.apply_updates(factors, change), moments), loss

    factors = {
        "user": 0.1 * jax.random.normal(jax.random.key(0), (12000, 48)),
        "film": 0.1 * jax.random.normal(jax.random.key(1), (4000, 48)),
    }
    state = (factors, optimizer.init(factors))
    saved = [state]
    for step in range(450):
        batch = [rng.integers(top, size=512, dtype=np.int32) for top in (12000, 4000, 6)]
        state, loss = update(state, batch)  # @leak_ratings_rollback
        if not np.isfinite(float(loss)):
            state = saved[-1]
        elif step % 15 == 14:
            saved.append(state)
        pace.pace()


def leak_sonar_ping_chain():
    """Subtracts the previous sonar ping from each new one. A ping refers to the one before it,
    so the newest holds them all."""
    np = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def subtract(now, before, out):
        i = cuda.grid(1)
        if i < out.size:
            out[i] = now[i] - before[i]

    class Ping:
        def __init__(self, echo, previous):
            self.echo = cuda.to_device(echo)  # @leak_sonar_ping_chain
            self.previous = previous

    rng = np.random.default_rng(5)
    size = 96 * 1024
    moving = cuda.device_array(size, np.float32)
    ping = None
    for _ in range(420):
        ping = Ping(rng.random(size, dtype=np.float32), ping)
        if ping.previous is not None:
            subtract[size // 256, 256](ping.echo, ping.previous.echo, moving)
            moving.copy_to_host().max()
        pace.pace()


def healthy_spin_chain_lanczos():
    """Finds a lowest eigenvalue with Lanczos steps. The basis grows to 70 vectors, each step
    reads all of them, and a restart drops them."""
    import cupy as cp
    import numpy as np

    size = 1 << 18
    disorder = cp.random.random(size)
    start = cp.random.random(size)
    for _ in range(3):
        basis = [start / cp.sqrt((start * start).sum())]
        projected = np.zeros((70, 70))
        for j in range(70):
            work = disorder * basis[j] - cp.roll(basis[j], 1) - cp.roll(basis[j], -1)
            overlaps = []
            for vector in basis:
                overlaps.append((vector * work).sum())
                work -= overlaps[-1] * vector
            projected[j, : j + 1] = cp.stack(overlaps).get()
            basis.append(work / cp.sqrt((work * work).sum()))
            pace.pace()
        values, vectors = np.linalg.eigh(projected)
        start = sum(float(weight) * vector for weight, vector in zip(vectors[:, 0], basis))
    print(values[0])


def healthy_cell_tiles_collected():
    """Measures cells in microscope tiles. A tile and its regions refer to each other, so the
    program turns off automatic collection and collects them itself every 45 tiles."""
    import cupy as cp

    class Tile:
        def __init__(self):
            self.pixels = cp.random.random((768, 768), dtype=cp.float32)
            self.regions = [(self, slice(top, top + 192)) for top in range(0, 768, 192)]

    gc.disable()
    bright = 0
    for number in range(250):
        for tile, rows in Tile().regions:
            bright += int((tile.pixels[rows] > 0.99).sum())
        if number % 45 == 44:
            gc.collect()
        pace.pace()
    gc.enable()
    print(bright)


def healthy_dose_response_memo():
    """Answers questions about 48 standard doses and keeps each dose's simulated population.
    The table fills ever more slowly and cannot hold more than 48 entries."""
    import diffrax
    import jax
    import jax.numpy as jnp

    clearance = 0.1 + jax.random.uniform(jax.random.key(0), (16384,))
    term = diffrax.ODETerm(lambda t, level, dose: dose * jnp.exp(-t) - clearance * level)

    @jax.jit
    def simulate(dose):
        hours = diffrax.SaveAt(ts=jnp.linspace(0, 12, 32))
        empty = jnp.zeros_like(clearance)
        return diffrax.diffeqsolve(term, diffrax.Heun(), 0, 12, 0.25, empty, dose, saveat=hours).ys

    rng = random.Random(7)
    doses = [5.0 * (1 + i) for i in range(48)]
    popularity = [1 / (1 + i) for i in range(48)]
    table = {}
    for dose in rng.choices(doses, popularity, k=600):
        if dose not in table:
            table[dose] = simulate(dose)
        float((table[dose] > rng.uniform(2, 60)).any(0).mean())
        pace.pace()


def healthy_sampler_doubling_windows():
    """Tunes a Langevin sampler in five windows, each twice as long as the last. A window's
    draws are kept until they have given the next step sizes, and are then dropped."""
    import jax
    import jax.numpy as jnp

    spread = jnp.linspace(0.5, 3.0, 512)

    @jax.jit
    def move(key, chains, scale):
        key, fresh = jax.random.split(key)
        noise = jax.random.normal(fresh, chains.shape)
        return key, chains - 0.05 * scale * chains / spread**2 + jnp.sqrt(0.1 * scale) * noise

    key, chains, scale = jax.random.key(2), jnp.zeros((256, 512)), jnp.ones(512)
    for length in (20, 40, 80, 160, 320):
        draws = []
        for _ in range(length):
            key, chains = move(key, chains, scale)
            draws.append(chains.block_until_ready())
            pace.pace()
        centre = sum(draw.mean(0) for draw in draws) / length
        scale = sum(((draw - centre) ** 2).mean(0) for draw in draws) / length
    print(float(scale.mean()))


def healthy_seismic_shot_replay():
    """Images one seismic shot. The forward pass stores a fixed number of wave fields, and the
    backward pass uses each and lets it go."""
    np = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def advance(before, now, after):
        x, y = cuda.grid(2)
        if 0 < x < 511 and 0 < y < 511:
            around = now[y - 1, x] + now[y + 1, x] + now[y, x - 1] + now[y, x + 1]
            after[y, x] = 2 * now[y, x] - before[y, x] + 0.2 * (around - 4 * now[y, x])
        else:
            after[y, x] = 0

    @cuda.jit
    def correlate(source, receiver, image):
        x, y = cuda.grid(2)
        image[y, x] += source[y, x] * receiver[y, x]

    def wave(column):
        pulse = np.zeros((512, 512), np.float32)
        pulse[8, column] = 1
        before, now = cuda.to_device(pulse), cuda.to_device(pulse)
        for _ in range(240):
            after = cuda.device_array((512, 512), np.float32)
            advance[(32, 32), (16, 16)](before, now, after)
            before, now = now, after
            pace.pace()
            yield now

    image = cuda.to_device(np.zeros((512, 512), np.float32))
    stored = list(wave(230))
    for field in wave(280):
        correlate[(32, 32), (16, 16)](stored.pop(), field, image)
    print(image.copy_to_host().max())


def healthy_spray_droplet_capacity():
    """Moves droplets while a nozzle adds more. The array is replaced by one half as large again
    when it is full, and droplets past the limit overwrite the oldest."""
    np = pace.numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def fall(height, count):
        i = cuda.grid(1)
        if i < count:
            height[i] = max(height[i] - 0.001, 0.0)

    rng = np.random.default_rng(9)
    burst, limit = 50000, 300
    height = cuda.device_array(4 * burst, np.float32)
    for step in range(380):
        slot = step % limit
        if (slot + 1) * burst > height.size:
            larger = cuda.device_array(min(limit, slot * 3 // 2) * burst, np.float32)
            larger[: height.size].copy_to_device(height)
            height = larger
        height[slot * burst : (slot + 1) * burst].copy_to_device(rng.random(burst, np.float32))
        count = min(step + 1, limit) * burst
        fall[(count + 255) // 256, 256](height, count)
        cuda.synchronize()
        pace.pace()


if __name__ == "__main__":
    pace.main(globals())
