"""Usage: native_results.py SEED. Two lists keep 100 results with their buffers. Empty ones lie
before, among and after them. Their engine may have a buffer too."""

import random
import sys
from ctypes import c_void_p

import results
from bare_opencl import allocate, cl


def make_empty(counts):
    return [results.make(0) for _ in range(random.choice(counts))]


random.seed(sys.argv[1])
if random.random() < 0.7:
    results.set_scratch(allocate(4096))
before = make_empty([0, 1, 5, 40, 70])
history, rejects = [], []
after = make_empty([0, 5, 300])
gaps = random.choice([[0], [0, 0, 1], [0, 1, 2, 5]])
for number in range(100):
    history += make_empty(gaps)
    (rejects if number % 4 == 1 else history).append(results.make(allocate(4096)))  # @kept
    cl.clReleaseMemObject(c_void_p(allocate(4)))
