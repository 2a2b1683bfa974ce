"""Builds a small engine with TensorRT-RTX for each of several builders, and tries to run it.
Usage: tensorrt_builds.py keep|drop"""

import sys

import numpy
import tensorrt_rtx_bindings as trt

logger = trt.Logger(trt.Logger.WARNING)
weights = numpy.ones((1024, 1024), numpy.float32)
kept = []


def build(builder):
    network = builder.create_network(0)
    rows = network.add_input("x", trt.float32, (256, 1024))
    matrix = network.add_constant(weights.shape, weights).get_output(0)
    for _ in range(3):
        product = network.add_matrix_multiply(
            rows, trt.MatrixOperation.NONE, matrix, trt.MatrixOperation.NONE
        )
        rows = network.add_activation(product.get_output(0), trt.ActivationType.RELU).get_output(0)
    network.mark_output(rows)
    config = builder.create_builder_config()
    if len(sys.argv) > 2:
        config.num_compute_capabilities = 1
        config.set_compute_capability(trt.ComputeCapability.CURRENT, 0)
    return builder.build_serialized_network(network, config)  # @build


for _ in range(3):
    builder = trt.Builder(logger)  # @builder
    plan = build(builder)
    runtime = trt.Runtime(logger)  # @runtime
    engine = plan and runtime.deserialize_cuda_engine(plan)  # @engine
    context = engine and engine.create_execution_context()  # @context
    print(bool(plan), bool(engine), bool(context))
    if sys.argv[1] == "keep":
        kept.append((builder, runtime, engine, context))
if sys.argv[1] == "keep":
    import ctypes

    ctypes.CDLL(None).gpuleak_snapshot()
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))
