"""Usage: two_containers.py SEED HEALTHY SCOPE CHANCE [torch]. One call makes the buffers of a
HEALTHY container, and by this CHANCE one that stays in `failed`. Both are in the SCOPE `global` or
`local`. `failed` is a list, or a dict for an odd SEED. It prints how many stayed."""

import random
import sys

seed, healthy, scope, chance, *is_torch = sys.argv[1:]
choose = random.Random(int(seed))
if is_torch:
    import torch
else:
    import pyopencl as cl

    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)


def make():
    if is_torch:
        return torch.rand(128 << 10, device="cuda")
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, 512 << 10)


def use(buffer):
    if is_torch:
        buffer.sum().item()
    else:
        cl.enqueue_copy(queue, bytearray(4), buffer)
    return buffer


def choose_key(number):
    if healthy in ("window", "epochs"):
        return number
    if healthy == "memo":
        return choose.randrange(100)
    return int(600 ** choose.random()) if healthy == "least recent" else choose.randrange(240)


def make_room(cache):
    if healthy == "epochs":
        cache.clear()
    else:
        del cache[choose.choice(list(cache)) if healthy == "random" else next(iter(cache))]


def serve():
    cache, failed = {}, {} if int(seed) % 2 else []
    for number in range(600):
        key, fails = choose_key(number), choose.random() < float(chance)
        if key in cache and not fails:
            cache[key] = use(cache.pop(key))
            continue
        buffer = use(make())
        if fails and isinstance(failed, dict):
            failed[number] = buffer
        elif fails:
            failed.append(buffer)
        else:
            if len(cache) == 120:
                make_room(cache)
            cache[key] = buffer
        del buffer
    print(len(failed))
    return (cache, failed) if scope == "global" else (None, None)


cache, failed = serve()
