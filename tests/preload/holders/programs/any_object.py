"""Buffers that no object of a known class owns. It calls OpenCL through ctypes alone."""

import ctypes
import sys
import threading
from ctypes import c_size_t, c_uint64, c_void_p

from bare_opencl import cl, context

ROUNDS = 16


def create():
    return cl.clCreateBuffer(context, c_uint64(0), c_size_t(4096), None, None)


def make():
    cl.clReleaseMemObject(c_void_p(create()))
    return create()


class Frame(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("pixels", c_void_p))


class Stage:
    def __init__(self):
        self.output = None
        self.seen = {}


class Owner:
    def __del__(self):
        cl.clReleaseMemObject(c_void_p(self.handle))


class Image(Owner):
    def __init__(self, handle):
        self.handle = handle


integers, pointers, structures, images = [], [], [], []
table = (c_void_p * ROUNDS)()
stage = Stage()


def run():
    for number in range(ROUNDS):
        handle = make()  # @integer
        integers.append(handle)  # @filled
        pointers.append(c_void_p(make()))  # @pointer
        structures.append(Frame(4096, make()))  # @structure
        images.append(Image(make()))  # @owned
        table[number] = make()  # @array
        stage.seen[make()] = number  # @key
        stage.output = make()  # @overwritten
        make()  # @forgotten


if sys.argv[1] == "main":
    run()
else:
    worker = threading.Thread(target=run)
    worker.start()
    worker.join()
