"""Usage: pool_worker.py LIBRARY. For each line of its input, it times blocks of that pool."""

import sys
import time

BLOCKS = 1000
library = sys.argv[1]
if library == "pycuda":
    import pycuda.autoinit
    import pycuda.tools

    make = pycuda.tools.DeviceMemoryPool().allocate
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
