"""Keeps one PyOpenCL buffer for each frame, and drops another. Leaves before they are collected."""

import os

import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
kept = []


def process_frame():
    cl.Buffer(context, cl.mem_flags.READ_WRITE, 1000)  # @dropped
    kept.append(cl.Buffer(context, cl.mem_flags.READ_WRITE, 2000))  # @kept
    return sum(range(50000))


for _ in range(100):
    process_frame()  # @loop
os._exit(0)
