"""Imaging, simulation and learning on CuPy and JAX."""

import collections
import functools
import os
import queue
import random
import threading

from pace import MIB, main, other_work, pace

DEVICE = os.environ.get("DEVICE", "cuda")
os.environ.setdefault("JAX_PLATFORMS", DEVICE)
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def camera_frame(number, side):
    import numpy as np

    return np.random.default_rng(number).random((side, side), dtype=np.float32)


def leak_cupy_filter_cached_by_measured_focus():
    """Refocusing with a transfer function cached by a measured distance, which never repeats."""
    import cupy as cp

    axis = cp.fft.fftfreq(512).astype(cp.float32)
    radius = axis[:, None] ** 2 + axis[None, :] ** 2

    @functools.lru_cache(maxsize=None)
    def transfer(distance):
        return cp.exp(-distance * radius)  # @leak_cupy_filter_cached_by_measured_focus

    rng = random.Random(1)
    for number in range(200):
        spectrum = cp.fft.fft2(cp.asarray(camera_frame(number, 512)))
        cp.fft.ifft2(spectrum * transfer(rng.gauss(40, 0.01))).real.get()
        pace()


def leak_cupy_raw_block_skipped_when_dark():
    """An acquisition loop on raw device blocks, which skips dark frames without freeing them."""
    import cupy as cp

    total = cp.zeros((768, 768), cp.float32)
    for number in range(240):
        pace()
        host = camera_frame(number, 768)
        if number % 40 >= 33:
            host *= 0.01
        address = cp.cuda.runtime.malloc(host.nbytes)  # @leak_cupy_raw_block_skipped_when_dark
        block = cp.cuda.UnownedMemory(address, host.nbytes, None)
        frame = cp.ndarray(host.shape, cp.float32, cp.cuda.MemoryPointer(block, 0))
        frame.set(host)
        if float(frame.max()) < 0.1:
            continue
        total += frame
        cp.cuda.Device().synchronize()
        cp.cuda.runtime.free(address)
    print("brightest", float(total.max()))


def leak_cupy_viewer_left_but_still_subscribed():
    """A frame publisher whose viewer thread leaves part way, with its queue still subscribed."""
    import cupy as cp

    subscribers = [queue.Queue(), queue.Queue()]

    def watch(inbox, frames):
        for _ in range(frames):
            inbox.get().get()

    viewers = [
        threading.Thread(target=watch, args=pair, daemon=True)
        for pair in zip(subscribers, (400, 230))
    ]
    for viewer in viewers:
        viewer.start()
    for number in range(400):
        raw = cp.asarray(camera_frame(number, 384))
        shown = cp.sqrt(raw)  # @leak_cupy_viewer_left_but_still_subscribed
        for inbox in subscribers:
            inbox.put(shown)
        pace()
    for viewer in viewers:
        viewer.join()


def leak_jax_stencil_history_never_trimmed():
    """A wave solver that needs two past fields, and discards the slice meant to trim the rest."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def advance(before, now):
        around = sum(jnp.roll(now, shift, axis) for shift in (-1, 1) for axis in (0, 1))
        return 2 * now - before + 0.2 * (around - 4 * now)

    def trim(fields):
        fields = fields[-2:]

    history = [jnp.asarray(camera_frame(0, 256))] * 2
    for step in range(900):
        field = advance(*history[-2:])  # @leak_jax_stencil_history_never_trimmed
        history.append(field)
        if step % 50 == 49:
            print("peak", float(field.max()))
            trim(history)
    other_work()


def leak_flax_reload_keeps_old_versions():
    """A Flax server that loads new weights now and then, and never drops the old versions."""
    import flax.linen as nn
    import jax
    import numpy as np

    model = nn.Sequential([nn.Dense(1024), nn.relu, nn.Dense(1024), nn.relu, nn.Dense(10)])
    rng = np.random.default_rng(0)
    stored = jax.device_get(model.init(jax.random.key(0), np.zeros((16, 256), np.float32)))
    predict = jax.jit(model.apply)
    versions = {}
    for request in range(600):
        if request % 40 == 0:
            stored = jax.tree.map(lambda weight: weight * np.float32(0.99), stored)
            versions[request] = jax.device_put(stored)  # @leak_flax_reload_keeps_old_versions
        np.asarray(predict(versions[max(versions)], rng.random((16, 256), dtype=np.float32)))
        pace()


def healthy_cupy_lanczos_basis():
    """Lanczos iteration that keeps its whole basis, and then forms a Ritz vector from it."""
    import cupy as cp
    import numpy as np

    potential = cp.asarray(camera_frame(1, 400).ravel())
    vector = cp.asarray(camera_frame(2, 400).ravel())
    basis, diagonal, beside = [vector / cp.sqrt((vector * vector).sum())], [], []
    for _ in range(110):
        last = basis[-1]
        vector = (2 + potential) * last - cp.roll(last, 1) - cp.roll(last, -1)
        diagonal.append(float((vector * last).sum()))
        for earlier in basis:
            vector -= (vector * earlier).sum() * earlier
        beside.append(float(cp.sqrt((vector * vector).sum())))
        basis.append(vector / beside[-1])
    values, weights = np.linalg.eigh(np.diag(diagonal) + np.diag(beside[:-1], -1))
    ground = sum(float(weight) * column for weight, column in zip(weights[:, 0], basis))
    print("ground state", values[0], float(cp.abs(ground).max()))


def healthy_cupy_slide_viewer_byte_budget():
    """A slide viewer that pans at random, with tiles of three sizes cached under 96 MiB."""
    import cupy as cp

    rng = random.Random(5)
    tiles = collections.OrderedDict()
    held = x = y = 0
    for _ in range(700):
        x, y = x + rng.choice((-1, 0, 1)), y + rng.choice((-1, 0, 1))
        key = (x, y, rng.choice((256, 384, 512)))
        if key not in tiles:
            tiles[key] = cp.log1p(cp.asarray(camera_frame(abs(x * y), key[2])))
            held += tiles[key].nbytes
        tiles.move_to_end(key)
        while held > 96 * MIB:
            held -= tiles.popitem(last=False)[1].nbytes
        (255 * tiles[key]).astype(cp.uint8).get()
        pace()


def healthy_cupy_dark_frames_per_exposure():
    """A camera that averages a dark frame for each of its 14 exposures when it is first used."""
    import cupy as cp

    @functools.lru_cache(maxsize=None)
    def dark(exposure):
        shots = [cp.asarray(camera_frame(exposure + shot, 1024)) for shot in range(6)]
        return sum(shots) * (0.001 * exposure / len(shots))

    for number in range(210):
        exposure = min(1 + number // 12, 14)
        corrected = cp.asarray(camera_frame(number, 1024)) - dark(exposure)
        corrected.get()
        pace()


def healthy_jax_replay_buffer():
    """Value learning from a replay buffer of rollouts on the device, which fills and then rolls."""
    import jax
    import jax.numpy as jnp
    import optax

    optimizer = optax.adam(1e-3)

    @jax.jit
    def rollout(seed):
        return jax.random.normal(jax.random.key(seed), (512, 128))

    @jax.jit
    def learn(weights, state, seen):
        grads = jax.grad(lambda w: jnp.mean((jnp.tanh(seen) @ w - seen[:, 0]) ** 2))(weights)
        updates, state = optimizer.update(grads, state)
        return optax.apply_updates(weights, updates), state

    weights = jnp.zeros(128)
    state = optimizer.init(weights)
    replay = collections.deque(maxlen=400)
    for step in range(650):
        replay.append(rollout(step))
        if step >= 50:
            weights, state = learn(weights, state, random.choice(replay))
        pace()
    print("weight", float(weights[0]))


def healthy_equinox_ensemble_members():
    """Trains the ten members of an ensemble one after another, then predicts with them all."""
    import equinox as eqx
    import jax
    import jax.numpy as jnp
    import optax

    optimizer = optax.adam(1e-3)
    x = jax.random.normal(jax.random.key(99), (64, 32))
    y = jnp.sin(x[:, :1])

    @eqx.filter_jit
    def train(model, state):
        grads = eqx.filter_grad(lambda m: jnp.mean((jax.vmap(m)(x) - y) ** 2))(model)
        updates, state = optimizer.update(grads, state)
        return eqx.apply_updates(model, updates), state

    members = []
    for seed in range(10):
        model = eqx.nn.MLP(32, 1, 768, 3, key=jax.random.key(seed))
        state = optimizer.init(eqx.filter(model, eqx.is_array))
        for _ in range(25):
            model, state = train(model, state)
        members.append(model)
    print("spread", float(jnp.stack([jax.vmap(member)(x) for member in members]).std(0).mean()))
    other_work()


main(globals())
