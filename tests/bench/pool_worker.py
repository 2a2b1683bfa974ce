"""Usage: pool_worker.py LIBRARY. For each line of its input, it times blocks of that pool."""

import sys
import time

BLOCKS = 1000
library = sys.argv[1]
if library == "pycuda":
    import pycuda.autoinit
    import pycuda.tools

    make = pycuda.tools.DeviceMemoryPool().allocate
elif library == "rmm":
    import ctypes

    import rmm

    # RMM's own runtime does not work over the stand-in driver, so its reserve is made here.
    driver, primary, reserve = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(primary), 0) == 0
    assert driver.cuCtxSetCurrent(primary) == 0
    assert driver.cuMemAlloc_v2(ctypes.byref(reserve), ctypes.c_size_t(1 << 20)) == 0
    upstream = rmm.mr.CallbackMemoryResource(lambda *_: reserve.value, lambda *_: None)
    pool = rmm.mr.PoolMemoryResource(upstream, 1 << 20, 1 << 20)

    def make(size):
        pool.deallocate(pool.allocate(size), size)

elif library.startswith("tensorflow"):
    import tensorflow as tf
    import tensorflow_api
    from tensorflow.python import pywrap_tfe
    from tensorflow.python.eager import context

    gpu = tf.config.list_physical_devices("GPU")[0]
    tf.config.set_visible_devices(gpu, "GPU")
    tf.config.set_logical_device_configuration(gpu, [tf.config.LogicalDeviceConfiguration(256)])
    shape, eager = tf.constant([250]), context.context()

    def operate(_):
        # This is what tf.raw_ops.Empty comes to, without the Python around it.
        pywrap_tfe.TFE_Py_FastPathExecute(eager, "Empty", None, shape, "dtype", tf.float32)

    make = operate if library == "tensorflow-operation" else tensorflow_api.block_maker()
else:
    from onnxruntime_api import Block as make

print("= 0", flush=True)
for _ in sys.stdin:
    # The other workers have had the caches. PyTorch's row also begins with an untimed step.
    for _ in range(BLOCKS // 10):
        make(1000)
    start = time.thread_time_ns()
    for _ in range(BLOCKS):
        make(1000)
    print("=", (time.thread_time_ns() - start) / BLOCKS, flush=True)
