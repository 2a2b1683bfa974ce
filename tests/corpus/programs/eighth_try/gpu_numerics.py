"""Programs on CuPy, JAX and numba-cuda: five that leak and five that are healthy."""

from pace import main, numpy_for_numba, other_work, pace


def leak_hologram_propagator_cached_by_distance():
    """Refocuses holograms. The transfer function is cached by the measured distance, a float
    that never comes twice, so the cache gains an entry per frame and is never hit."""
    import cupy as cp
    import numpy as np

    rng = np.random.default_rng(1)
    frequency = np.fft.fftfreq(384)
    curvature = cp.asarray(frequency[:, None] ** 2 + frequency[None, :] ** 2)
    transfer = {}

    def refocus(hologram, distance):
        if distance not in transfer:
            phase = curvature * (-1j * distance)
            transfer[distance] = cp.exp(phase)  # @leak_hologram_propagator_cached_by_distance
        return cp.abs(cp.fft.ifft2(cp.fft.fft2(hologram) * transfer[distance]))

    contrast = []
    for _ in range(90):
        hologram = cp.asarray(rng.random((384, 384)))
        contrast.append(float(refocus(hologram, 120 + rng.normal(0, 0.01)).std()))
        pace()
    print(max(contrast))
    other_work()


def healthy_krylov_basis_grows_until_restart():
    """Finds the top mode of a membrane by restarted Lanczos. The basis grows for 40 steps, is
    needed for the mode, and is dropped at each restart."""
    import cupy as cp
    import numpy as np

    rng = np.random.default_rng(2)
    mode = cp.asarray(rng.standard_normal((400, 400)))

    def stiffness(u):
        return 4 * u - sum(cp.roll(u, shift, axis) for shift in (-1, 1) for axis in (0, 1))

    for _ in range(3):
        basis, diagonal, beside = [mode / cp.sqrt((mode * mode).sum())], [], []
        for _ in range(40):
            w = stiffness(basis[-1])
            diagonal.append(float((w * basis[-1]).sum()))
            w -= diagonal[-1] * basis[-1]
            if beside:
                w -= beside[-1] * basis[-2]
            beside.append(float(cp.sqrt((w * w).sum())))
            basis.append(w / beside[-1])
            pace()
        values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside[:-1], -1))
        mode = sum(float(weight) * vector for weight, vector in zip(vectors[:, -1], basis))
    print("top eigenvalue:", values[-1])
    other_work()


def leak_radar_finished_jobs_stay_listed():
    """Integrates each burst of radar pulses on a new stream, and keeps the job to poll it. The
    poll's filtered list goes to a local name, so finished jobs stay with their arrays."""
    import cupy as cp
    import numpy as np

    rng = np.random.default_rng(3)

    class Receiver:
        def __init__(self):
            self.in_flight = []

        def submit(self, burst):
            stream = cp.cuda.Stream(non_blocking=True)
            with stream:
                echoes = cp.asarray(burst)  # @leak_radar_finished_jobs_stay_listed
                profile = (echoes * echoes).sum(axis=0)
            self.in_flight.append((stream, echoes, profile))
            return stream, profile

        def poll(self):
            in_flight = [job for job in self.in_flight if not job[0].done]
            return len(in_flight)

    receiver, targets, busiest = Receiver(), 0, 0
    for _ in range(120):
        stream, profile = receiver.submit(rng.standard_normal((64, 4096), dtype=np.float32))
        stream.synchronize()
        targets += int((cp.asnumpy(profile) > 105).sum())
        busiest = max(busiest, receiver.poll())
        pace()
    print(targets, busiest)
    other_work()


def healthy_option_pricing_with_rising_path_counts():
    """A convergence study of an Asian option with more paths in each round. The memory pool
    grows, but each round's arrays are freed before the next."""
    import cupy as cp

    cp.random.seed(4)

    def price(paths):
        shocks = cp.random.standard_normal((paths, 32), dtype=cp.float32)
        spot = 100 * cp.exp(cp.cumsum(0.0003 + 0.035 * shocks, axis=1))
        return float(cp.maximum(spot.mean(axis=1) - 100, 0).mean())

    estimates = []
    for round_number in range(1, 41):
        estimates.append(price(800 * round_number))
        pace()
    print(estimates[0], estimates[-1])
    other_work()


def leak_ocean_tracer_diagnostics_never_drained():
    """Advects a tracer and publishes a copy every third step to each subscriber's queue. The
    plot is switched off, yet still subscribed, and nothing drains its queue."""
    import queue

    import cupy as cp
    import numpy as np

    tracer = cp.asarray(np.random.default_rng(5).random((600, 600), dtype=np.float32))
    subscribers = {"budget": queue.Queue(), "plot": queue.Queue()}
    mass = []
    for step in range(240):
        tracer += 0.3 * (cp.roll(tracer, 1, 1) - tracer) + 0.1 * (cp.roll(tracer, 1, 0) - tracer)
        if step % 3 == 0:
            snapshot = tracer.copy()  # @leak_ocean_tracer_diagnostics_never_drained
            for inbox in subscribers.values():
                inbox.put(snapshot)
        while not subscribers["budget"].empty():
            mass.append(float(subscribers["budget"].get().sum()))
        pace()
    print("mass drift:", mass[-1] - mass[0])
    other_work()


def healthy_jax_regression_keeps_three_best_checkpoints():
    """Trains a network with optax, and keeps the three best sets of weights to average them."""
    import jax
    import jax.numpy as jnp
    import numpy as np
    import optax

    rng = np.random.default_rng(6)
    shapes = [(256, 1024), (1024, 1)]
    params = [jnp.asarray(rng.normal(0, 0.03, shape).astype("float32")) for shape in shapes]
    optimizer = optax.adam(1e-3)
    state = optimizer.init(params)

    def error(params, x):
        return jnp.mean((jnp.tanh(x @ params[0]) @ params[1] - x[:, :1]) ** 2)

    @jax.jit
    def train(params, state, x):
        loss, gradients = jax.value_and_grad(error)(params, x)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(params, updates), state, loss

    best = []
    for step in range(150):
        x = jnp.asarray(rng.standard_normal((128, 256), dtype=np.float32))
        params, state, loss = train(params, state, x)
        if step % 5 == 0:
            best = sorted([*best, (float(loss), params)], key=lambda entry: entry[0])[:3]
        pace()
    soup = jax.tree.map(lambda *leaves: sum(leaves) / 3, *[entry[1] for entry in best])
    print([entry[0] for entry in best], float(soup[1].sum()))
    other_work()


def leak_jax_ensemble_filter_cached_on_method():
    """Assimilates weather reports, with one immutable ensemble per cycle. functools.cache on a
    method keys on self, so every past ensemble stays alive."""
    import functools

    import jax
    import jax.numpy as jnp
    import numpy as np

    rng = np.random.default_rng(7)

    @jax.jit
    def cycle(x, seen):
        tendency = (jnp.roll(x, -1, 1) - jnp.roll(x, 2, 1)) * jnp.roll(x, 1, 1) - x + 8
        forecast = x + 0.005 * tendency
        variance = forecast.var(0)
        return forecast + variance / (variance + 4) * (seen - forecast)

    class Ensemble:
        def __init__(self, members):
            self.members = members

        @functools.cache  # noqa: B019
        def spread(self):
            return float(self.members.std(0).mean())

        def assimilate(self, seen):
            members = cycle(self.members, seen)  # @leak_jax_ensemble_filter_cached_on_method
            return Ensemble(members)

    ensemble = Ensemble(jnp.asarray(rng.standard_normal((64, 8192), dtype=np.float32)))
    widest = 0.0
    for _ in range(100):
        ensemble = ensemble.assimilate(jnp.asarray(rng.standard_normal(8192, dtype=np.float32)))
        widest = max(widest, ensemble.spread())
        pace()
    print(widest, ensemble.spread())
    other_work()


def healthy_jax_seismic_adjoint_stores_wavefields():
    """Migrates one seismic shot. The forward pass stores a wavefield at each step, and the
    backward pass uses up every one of them."""
    import jax
    import jax.numpy as jnp
    import numpy as np

    @jax.jit
    def advance(before, now):
        around = sum(jnp.roll(now, shift, axis) for shift in (-1, 1) for axis in (0, 1))
        return 2 * now - before + 0.2 * (around - 4 * now)

    source = np.zeros((448, 448), np.float32)
    source[20, 224] = 1
    before, now = jnp.zeros((448, 448)), jnp.asarray(source)
    wavefields = []
    for _ in range(110):
        before, now = now, advance(before, now)
        wavefields.append(now)
        pace()
    before, now = now, before
    image = jnp.zeros((448, 448))
    while wavefields:
        image = image + now * wavefields.pop()
        before, now = now, advance(before, now)
        pace()
    print(float(image.max()))
    other_work()


def leak_numba_epidemic_days_link_to_parents():
    """Steps an epidemic on a grid. A day points to the day before, to report the change, and
    the link is never cut, so the latest day holds all the others."""
    np = numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def spread(old, new):
        i = cuda.grid(1)
        if i < old.size:
            nearby = old[(i + 1) % old.size] + old[(i + 512) % old.size]
            new[i] = 0.9 * old[i] + 0.08 * nearby * (1 - old[i])

    class Day:
        def __init__(self, infected, previous):
            self.infected, self.previous = infected, previous
            self.cases = float(infected.copy_to_host().sum())

        def following(self):
            new = cuda.device_array_like(self.infected)  # @leak_numba_epidemic_days_link_to_parents
            spread[new.size // 256, 256](self.infected, new)
            return Day(new, self)

    seeds = (np.random.default_rng(9).random(512 * 512) < 0.001).astype(np.float32)
    day, worst = Day(cuda.to_device(seeds), None), 0.0
    for _ in range(110):
        day = day.following()
        worst = max(worst, day.cases - day.previous.cases)
        pace()
    print("worst daily rise:", worst)
    other_work()


def healthy_numba_detector_hit_histogram_batches():
    """Histograms batches of calorimeter hits. Each upload is dropped after its kernel, and
    numba frees such arrays later, several at a time."""
    np = numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def count(energies, bins):
        i = cuda.grid(1)
        if i < energies.size:
            cuda.atomic.add(bins, min(int(energies[i] * 20), bins.size - 1), 1)

    rng = np.random.default_rng(10)
    bins = cuda.to_device(np.zeros(256, np.int32))
    for _ in range(120):
        hits = int(rng.integers(200_000, 500_000))
        energies = cuda.to_device(rng.standard_exponential(hits, dtype=np.float32))
        count[(hits + 255) // 256, 256](energies, bins)
        pace()
    print(bins.copy_to_host()[:4])
    other_work()


if __name__ == "__main__":
    main(globals())
