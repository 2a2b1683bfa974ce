"""Builds a small engine with TensorRT-RTX, and serves requests with it.

Usage: tensorrt_engines.py one|many keep|drop. With `many`, each request loads the engine again.
With `keep`, no engine or context is ever destroyed."""

import ctypes
import sys

import numpy
import tensorrt_rtx_bindings as trt

logger = trt.Logger(trt.Logger.WARNING)
weights = numpy.ones((1024, 1024), numpy.float32)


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
    return builder.build_serialized_network(network, config)  # @build


def load():
    engine = runtime.deserialize_cuda_engine(plan)  # @engine
    context = engine.create_execution_context()  # @context
    for index in range(engine.num_io_tensors):
        context.set_tensor_address(engine.get_tensor_name(index), buffers[index].value)
    if sys.argv[2] == "keep":
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((engine, context)))
    return engine, context


plan, runtime = build(trt.Builder(logger)), trt.Runtime(logger)
driver, stream = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
buffers = [ctypes.c_uint64(), ctypes.c_uint64()]
assert driver.cuStreamCreate(ctypes.byref(stream), 0) == 0
for buffer in buffers:
    assert driver.cuMemAlloc_v2(ctypes.byref(buffer), 1 << 20) == 0
for _ in range(10 if sys.argv[1] == "many" else 1):
    engine, context = load()
    for _ in range(50):
        assert context.execute_async_v3(stream.value)  # @run
        driver.cuStreamSynchronize(stream)
    del context, engine
for buffer in buffers:
    driver.cuMemFree_v2(buffer)
driver.cuStreamDestroy_v2(stream)
