"""Usage: random_graph.py SEED. Builds a random graph of objects with cycles and shared parts, takes
a snapshot, and follows each path of the report to its block. Prints how many it checked."""

import collections
import ctypes
import json
import os
import random
import re
import sys

import pyopencl as cl

context = cl.create_some_context(interactive=False)
draw = random.Random(int(sys.argv[1]))
NAMES = ["alpha", "beta", "gamma", "delta"]


class Plain:
    pass


class Slotted:
    __slots__ = NAMES


def make_block(number):
    """Each has a line, and so a site, of its own. Its size tells which it is."""
    return eval(compile("\n" * number + "cl.Buffer(context, 0, 64 + number)", "made", "eval"))


def wrap(items):
    kind = draw.choice([list, tuple, collections.deque, dict, Plain, Slotted])
    if kind in (list, tuple, collections.deque):
        return kind(items)
    if kind is dict:
        return dict(zip(draw.choice([NAMES, range(4)]), items))
    holder = kind()
    for name, item in zip(NAMES, items):
        setattr(holder, name, item)
    return holder


def build():
    loose, made = [make_block(number) for number in range(30)], []
    while len(loose) > 3:
        draw.shuffle(loose)
        items = [loose.pop() for _ in range(draw.randint(1, 3))]
        made.append(wrap(items + draw.sample(made, min(len(made), draw.randint(0, 1)))))
        loose.append(made[-1])
    for holder in made:
        if type(holder) is list:
            holder.append(draw.choice(made))
    return wrap(loose)


def closure(things, step):
    """One step, or where the path folds a chain of like steps, more."""
    found, edge = {}, things
    while edge:
        edge = [new for thing in edge for new in step(thing) if id(new) not in found]
        found.update((id(thing), thing) for thing in edge)
    return list(found.values())


def items_of(thing):
    if isinstance(thing, dict):
        return list(thing.values())
    return list(thing) if isinstance(thing, (list, tuple, collections.deque)) else []


def follow(path):
    name, *steps = re.findall(r"\[\*\]\[\*\]|\[\*\]|\['\w+'\]|\.?\w+", path)
    assert "".join([name, *steps]) == path, path
    things = [globals()[name]]
    for step in steps:
        if step == "[*][*]":
            things = closure([item for thing in things for item in items_of(thing)], items_of)
        elif step == "[*]":
            things = [item for thing in things for item in items_of(thing)]
        elif step[0] == "[":
            things = [it[step[2:-2]] for it in things if isinstance(it, dict) and step[2:-2] in it]
        else:
            things = closure(
                things, lambda it, n=step[1:]: [getattr(it, n)] if hasattr(it, n) else []
            )
    return things


root = build()
ctypes.CDLL(None).gpuleak_snapshot()
with open(os.environ["GPULEAK_JSON"]) as file:
    sites = [site for site in json.load(file)["sites"] if site["live_bytes"]]
for site in sites:
    (keeper,) = site["kept_by"]
    sizes = [thing.size for thing in follow(keeper["path"]) if isinstance(thing, cl.Buffer)]
    assert site["live_bytes"] in sizes, keeper
print(len(sites))
