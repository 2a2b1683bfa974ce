"""Array programs in JAX, the libraries on it, and CuPy."""

import os

from pace import main, other_work, pace

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def leak_flax_sown_activations_fed_back():
    """All mutable collections are fed back into the model, so sow() extends its tuple for ever."""
    import flax.linen as nn
    import jax
    import jax.numpy as jnp

    class Probe(nn.Module):
        @nn.compact
        def __call__(self, x):
            hidden = jnp.tanh(nn.Dense(512)(x))  # @leak_flax_sown_activations_fed_back
            self.sow("intermediates", "hidden", hidden)
            return hidden.mean()

    model, batch = Probe(), jnp.ones((256, 64))
    variables = model.init(jax.random.key(0), batch)
    for _ in range(70):
        score, changed = model.apply(variables, batch, mutable=["intermediates"])
        variables = {**variables, **changed}
        float(score)
        pace()
    other_work()


def leak_optax_report_includes_gradients():
    """The step's report is kept for the loss curve, and it carries the whole gradient."""
    import jax
    import jax.numpy as jnp
    import optax

    optimizer = optax.adam(1e-3)
    weights, batch = jnp.zeros((512, 512)), jnp.eye(64, 512)
    state = optimizer.init(weights)

    @jax.jit
    def step(weights, state, x):
        loss, grads = jax.value_and_grad(lambda w: jnp.mean((x @ w - x) ** 2))(weights)
        updates, state = optimizer.update(grads, state)
        return optax.apply_updates(weights, updates), state, {"loss": loss, "grads": grads}

    reports = []
    for _ in range(90):
        weights, state, info = step(weights, state, batch)  # @leak_optax_report_includes_gradients
        reports.append(info)
        pace()
    print(min(float(report["loss"]) for report in reports))
    other_work()


def leak_cached_method_pins_solvers():
    """functools.cache on a method keeps each finished solver, and its field, alive."""
    import functools

    import jax.numpy as jnp
    import numpy as np

    class Solver:
        def __init__(self, field):
            self.field = field

        @functools.cache  # noqa: B019
        def energy(self):
            return float(jnp.vdot(self.field, self.field))

    random = np.random.default_rng(0)
    for _ in range(60):
        measured = random.random((384, 512), dtype=np.float32)
        Solver(jnp.asarray(measured)).energy()  # @leak_cached_method_pins_solvers
        pace()
    other_work()


def leak_cupy_tracker_links_every_frame():
    """Each frame points to the one before it for differencing, and the chain is never cut."""
    import cupy
    import numpy as np

    class Frame:
        def __init__(self, pixels, previous):
            self.pixels = cupy.asarray(pixels)  # @leak_cupy_tracker_links_every_frame
            self.previous = previous

        def motion(self):
            return (self.pixels - self.previous.pixels).get().std() if self.previous else 0

    camera, frame = np.random.default_rng(0), None
    for _ in range(100):
        frame = Frame(camera.random((360, 480), dtype=np.float32), frame)
        frame.motion()
        pace()
    other_work()


def leak_cupy_raw_scratch_skipped_free():
    """Scratch memory from cudaMalloc is not freed when a silent block returns early."""
    import cupy
    import numpy as np
    from cupy.cuda import runtime

    def peak(block):
        address = runtime.malloc(block.nbytes)  # @leak_cupy_raw_scratch_skipped_free
        memory = cupy.cuda.UnownedMemory(address, block.nbytes, None)
        samples = cupy.ndarray(block.shape, block.dtype, cupy.cuda.MemoryPointer(memory, 0))
        samples.set(block)
        loudest = float(samples.max())
        if loudest < 0.01:
            return 0.0
        runtime.free(address)
        return loudest

    sound = np.random.default_rng(0).random(1 << 18, dtype=np.float32)
    for index in range(160):
        peak(sound * np.float32(0.001 if index % 4 == 1 else 1))
        pace()
    other_work()


def leak_cupy_stream_per_tile_job():
    """Every tile gets a stream, which joins those to be awaited and is never taken off."""
    import cupy
    import numpy as np

    tile = np.ones((128, 128), np.float32)
    staging, active = cupy.empty(tile.shape, tile.dtype), []
    for _ in range(200):
        stream = cupy.cuda.Stream(non_blocking=True)  # @leak_cupy_stream_per_tile_job
        active.append(stream)
        with stream:
            staging.set(tile)
            staging *= 2
        for busy in active:
            busy.synchronize()
        pace()
    other_work()


def healthy_equinox_ensemble_member_by_member():
    """Trains the ten members of an ensemble in turn, and then lets them all vote."""
    import equinox as eqx
    import jax
    import jax.numpy as jnp

    @eqx.filter_jit
    def step(model, x):
        grads = eqx.filter_grad(lambda m: jnp.mean((jax.vmap(m)(x) - x) ** 2))(model)
        return eqx.apply_updates(model, jax.tree.map(lambda g: -0.1 * g, grads))

    batch, members = jnp.eye(32, 768), []
    for seed in range(10):
        model = eqx.nn.Linear(768, 768, key=jax.random.key(seed))
        for _ in range(12):
            model = step(model, batch)
            pace()
        members.append(model)
    print(float(sum(member(batch[0]) for member in members)[0]) / len(members))
    other_work()


def healthy_jax_adjoint_replays_checkpoints():
    """A diffusion's states are saved going forwards, and used up by the adjoint going back."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def advance(u):
        return u + 0.1 * (jnp.roll(u, 1, 0) + jnp.roll(u, -1, 0) - 2 * u) - 0.01 * u**3

    @jax.jit
    def pull_back(u, adjoint):
        return jax.vjp(advance, u)[1](adjoint)[0]

    field, saved = jnp.eye(512), []
    for _ in range(80):
        saved.append(field)
        field = advance(field)
        pace()
    adjoint = field
    while saved:
        adjoint = pull_back(saved.pop(), adjoint)
        pace()
    adjoint.block_until_ready()
    other_work()


def healthy_jax_sampler_keeps_thinned_draws():
    """A Langevin sampler burns in, and keeps every fifth draw for the posterior mean."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def move(key, position):
        key, noise = jax.random.split(key)
        return key, 0.95 * position + 0.3 * jax.random.normal(noise, position.shape)

    key, position, draws = jax.random.key(1), jnp.zeros((256, 512)), []
    for step in range(300):
        key, position = move(key, position)
        if step >= 100 and step % 5 == 0:
            draws.append(position)
        pace()
    jnp.stack(draws).mean(0).block_until_ready()
    other_work()


def healthy_cupy_spectra_of_many_lengths():
    """Clips of 40 lengths pass through CuPy's FFT plan cache, which holds only the last few."""
    import cupy
    import numpy as np

    random = np.random.default_rng(2)
    lengths = sorted(2**a * 3**b * 5**c for a in range(8, 13) for b in range(4) for c in range(2))
    for _ in range(80):
        clip = cupy.asarray(random.random(int(random.choice(lengths)), dtype=np.float32))
        cupy.fft.rfft(clip).get()
        pace()
    other_work()


def healthy_cupy_viewer_brick_budget():
    """A volume viewer keeps the bricks that it used last, up to 48 MiB."""
    from collections import OrderedDict

    import cupy
    import numpy as np

    random, bricks, position = np.random.default_rng(4), OrderedDict(), 0
    for _ in range(300):
        position += int(random.integers(-2, 4))
        if position not in bricks:
            bricks[position] = cupy.asarray(random.random((64, 64, 64), dtype=np.float32))
        bricks.move_to_end(position)
        while sum(brick.nbytes for brick in bricks.values()) > 48 << 20:
            bricks.popitem(last=False)
        bricks[position][32].get()
        pace()
    other_work()


def healthy_cupy_arnoldi_with_restarts():
    """Arnoldi's basis gains a vector in each step, and starts afresh after 30."""
    import cupy
    import numpy as np

    random = np.random.default_rng(6)
    diagonal = cupy.asarray(random.random(1 << 18, dtype=np.float32))
    vector = cupy.asarray(random.random(1 << 18, dtype=np.float32))
    for _ in range(4):
        basis = []
        for _ in range(30):
            basis.append(vector / float((vector * vector).sum()) ** 0.5)
            vector = diagonal * basis[-1]
            for known in basis:
                vector -= (known * vector).sum() * known
            pace()
    other_work()


if __name__ == "__main__":
    main(globals())
