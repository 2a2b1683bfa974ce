"""Numerical work on JAX, its libraries, CuPy and Numba."""

import collections
import random

from pace import MIB, main, numpy_for_numba, other_work, pace


def leak_tape_kept_between_windows():
    """Truncated backpropagation reads the last eight pullbacks of a tape that is never cleared."""
    import jax
    import jax.numpy as jnp

    tape = []
    start = jnp.full((256, 256), 0.5)
    for _window in range(24):
        state = start
        for _ in range(8):
            state, pullback = jax.vjp(jnp.sin, state)  # @leak_tape_kept_between_windows
            tape.append(pullback)
            pace()
        gradient = state - 0.2
        for pullback in reversed(tape[-8:]):
            (gradient,) = pullback(gradient)
        start = (start - 0.1 * gradient).block_until_ready()
    other_work()


def leak_rollback_points_never_dropped():
    """A guard against divergence stacks up weights to roll back to, but can use only the newest."""
    import flax.linen as nn
    import jax
    import jax.numpy as jnp
    import optax

    model, optimizer = nn.Dense(384), optax.sgd(0.05)
    batch = jax.random.normal(jax.random.PRNGKey(0), (64, 384))
    params = model.init(jax.random.PRNGKey(1), batch)

    @jax.jit
    def step(params):
        loss, grads = jax.value_and_grad(lambda p: jnp.mean((model.apply(p, batch) - batch) ** 2))(
            params
        )
        updates, _ = optimizer.update(grads, optimizer.init(params))
        return optax.apply_updates(params, updates), loss

    good = {0: params}
    for index in range(1, 301):
        params, loss = step(params)  # @leak_rollback_points_never_dropped
        if not jnp.isfinite(loss):
            params = good[max(good)]
        elif index % 4 == 0:
            good[index] = params
        pace()
    other_work()


def leak_unowned_memory_has_no_owner():
    """Raw memory is wrapped as unowned in the belief that the array will free it."""
    import cupy as cp

    def new_plane(side):
        size = side * side * 4
        address = cp.cuda.runtime.malloc(size)  # @leak_unowned_memory_has_no_owner
        memory = cp.cuda.UnownedMemory(address, size, None)
        return cp.ndarray((side, side), cp.float32, cp.cuda.MemoryPointer(memory, 0))

    for index in range(100):
        plane = new_plane(512)
        plane.fill(index)
        float(plane.sum())
        del plane
        pace()
    other_work()


def leak_overlap_keeps_whole_signal():
    """A streaming filter needs 63 samples of overlap but carries over all that it has received."""
    import cupy as cp

    signal = cp.zeros(63, cp.float32)
    for _ in range(180):
        block = cp.random.random(40_000, dtype=cp.float32)
        signal = cp.concatenate([signal, block])  # @leak_overlap_keeps_whole_signal
        sums = cp.cumsum(signal[-(block.size + 63) :])
        float((sums[63:] - sums[:-63]).max())
        cp.get_default_memory_pool().free_all_blocks()
        pace()
    other_work()


def leak_lookup_revives_closed_bins():
    """A status check reads a closed interval from a defaultdict, which makes it anew for good."""
    np = numpy_for_numba()
    from numba import cuda

    def new_histogram():
        return cuda.to_device(np.zeros(MIB // 8, np.int32))  # @leak_lookup_revives_closed_bins

    @cuda.jit
    def count(histogram, hits):
        i = cuda.grid(1)
        if i < hits.size:
            cuda.atomic.add(histogram, hits[i], 1)

    generator = np.random.default_rng(0)
    histograms = collections.defaultdict(new_histogram)
    for interval in range(90):
        for _ in range(3):
            hits = cuda.to_device(generator.integers(MIB // 8, size=4096))
            count[32, 128](histograms[interval], hits)
            pace()
        counts = histograms.pop(interval).copy_to_host()
        assert counts.size == histograms[interval].size
    other_work()


def healthy_deflation_keeps_found_modes():
    """Each of forty modes is kept, since every later one must be made orthogonal to it."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def smooth(field):
        field = 2 * field + jnp.roll(field, 1, 0) + jnp.roll(field, -1, 0)
        return field / jnp.linalg.norm(field)

    @jax.jit
    def remove(field, mode):
        return field - jnp.vdot(mode, field) * mode

    modes = []
    for seed in range(40):
        field = jax.random.normal(jax.random.PRNGKey(seed), (512, 512))
        for _ in range(4):
            for mode in modes:
                field = remove(field, mode)
            field = smooth(field).block_until_ready()
            pace()
        modes.append(field)
    print([float(mode.mean()) for mode in modes][-1])
    other_work()


def healthy_folds_trained_from_scratch():
    """Each fold makes new weights, optimiser state and a compiled step, and keeps only a score."""
    import flax.linen as nn
    import jax
    import jax.numpy as jnp
    import optax

    model = nn.Sequential([nn.Dense(2048), nn.relu, nn.Dense(256)])
    data = jax.random.normal(jax.random.PRNGKey(0), (4, 64, 256))

    def loss(params, batch):
        return jnp.mean((model.apply(params, batch) - batch) ** 2)

    def run(fold):
        optimizer = optax.adamw(1e-3)
        params = model.init(jax.random.PRNGKey(fold), data[0])
        state = optimizer.init(params)

        @jax.jit
        def step(params, state, batch):
            updates, state = optimizer.update(jax.grad(loss)(params, batch), state, params)
            return optax.apply_updates(params, updates), state

        for index in range(45):
            params, state = step(params, state, data[(fold + 1 + index % 3) % 4])
            pace()
        return float(loss(params, data[fold]))

    print([run(fold) for fold in range(4)])
    other_work()


def healthy_kernel_rows_cached_for_svm():
    """A support vector solver caches rows of its kernel matrix, up to a limit it never reaches."""
    import functools

    import cupy as cp

    points = cp.random.random((60_000, 8), dtype=cp.float32)

    @functools.lru_cache(maxsize=256)
    def row(index):
        return cp.exp(-((points - points[index]) ** 2).sum(1))

    margins = cp.zeros(60_000, cp.float32)
    chooser = random.Random(2)
    working_set = chooser.sample(range(60_000), 200)
    for _ in range(450):
        index = chooser.choice(working_set)
        margins += 0.1 * (1 - float(margins[index])) * row(index)
        pace()
    other_work()


def healthy_welch_segments_of_growing_files():
    """Ever longer records leave free blocks in the pool, which is emptied after every twenty."""
    import cupy as cp

    def spectrum(segments):
        record = cp.random.random((segments, 2048), dtype=cp.float32)
        return (cp.abs(cp.fft.rfft(record)) ** 2).mean(0).get()

    for index in range(1, 71):
        spectrum(64 + 8 * index)
        if index % 20 == 0:
            cp.get_default_memory_pool().free_all_blocks()
        pace()
    other_work()


def healthy_viterbi_pointers_until_traceback():
    """A decoder keeps every step's back pointers, and reads them all when it traces the path."""
    np = numpy_for_numba()
    from numba import cuda

    @cuda.jit
    def advance(old, new, back):
        i = cuda.grid(1)
        if i < old.size:
            best = i
            if old[i // 2] > old[i]:
                best = i // 2
            new[i] = old[best] - (i % 7) * 0.01
            back[i] = best

    states = 1 << 16
    old = cuda.to_device(np.random.default_rng(0).random(states, np.float32))
    new = cuda.device_array_like(old)
    pointers = []
    for _ in range(200):
        pointers.append(cuda.device_array(states, np.int32))
        advance[states // 256, 256](old, new, pointers[-1])
        old, new = new, old
        pace()
    path = [int(old.copy_to_host().argmax())]
    for back in reversed(pointers):
        path.append(int(back.copy_to_host()[path[-1]]))
    other_work()


if __name__ == "__main__":
    main(globals())
