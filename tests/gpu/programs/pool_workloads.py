"""Usage: pool_workloads.py NAME. A seeded random workload. Now and then it takes a snapshot, and
prints what the framework itself says is in use."""

import ctypes
import random
import sys
import threading

draw = random.Random(7)
live = []


def checkpoint(in_use):
    print(in_use, flush=True)
    snapshot = getattr(ctypes.CDLL(None), "gpuleak_snapshot", None)
    if snapshot:
        snapshot()


def shuffle(make, rounds=150, blocks=live, choices=draw):
    for _ in range(rounds):
        if blocks and choices.random() < 0.45:
            blocks.pop(choices.randrange(len(blocks)))
        else:
            blocks.append(make(int(2 ** choices.uniform(2, 22))))


def in_threads(work):
    threads = [threading.Thread(target=work, args=(random.Random(n),)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def torch_workload():
    import torch

    def make(size):
        return torch.ones(size, device="cuda") * 2

    def on_own_stream(choices):
        with torch.cuda.stream(torch.cuda.Stream()):
            live.append(own := [])
            shuffle(make, blocks=own, choices=choices)

    def check():
        torch.cuda.synchronize()
        checkpoint(torch.cuda.memory_allocated())

    shuffle(make)
    check()
    in_threads(on_own_stream)
    check()
    layer, rows = torch.nn.Linear(512, 512).cuda(), torch.ones(64, 512, device="cuda")
    layer(rows).sum().backward()
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        live.append(layer(rows).relu())
    graph.replay()
    check()
    live.append(torch.compile(lambda x: (x * 3).sin() + 1)(rows))
    shuffle(make)
    check()
    live.clear()
    torch.cuda.empty_cache()
    check()


def cupy_workload():
    import cupy

    pools = [cupy.get_default_memory_pool(), cupy.cuda.MemoryPool()]

    def make(size):
        return cupy.ones(size, cupy.float32)[size // 2 :]

    def with_own_pool(choices):
        with cupy.cuda.Stream(), cupy.cuda.using_allocator(pools[1].malloc):
            live.append(own := [])
            shuffle(make, blocks=own, choices=choices)

    def check():
        checkpoint(sum(pool.used_bytes() for pool in pools))

    shuffle(make)
    check()
    in_threads(with_own_pool)
    check()
    live.append(pools[0].malloc(1 << 20))
    live[-1].mem.free()
    check()
    live.clear()
    check()


def jax_workload():
    import jax
    import jax.numpy as jnp

    double = jax.jit(lambda x: x * 2, donate_argnums=0)

    def make(size):
        return double(jnp.ones(1 << size.bit_length())).block_until_ready()

    def check():
        checkpoint(jax.devices()[0].memory_stats()["bytes_in_use"])

    shuffle(make)
    check()
    in_threads(lambda choices: shuffle(make, 40, [], choices))
    check()
    live.clear()
    check()


globals()[f"{sys.argv[1]}_workload"]()
