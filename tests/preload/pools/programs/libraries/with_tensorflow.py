"""The blocks that are kept come from a tf.function, and so from a thread of TensorFlow's."""

import tensorflow as tf
from steps import KEPT, MIB, compare, snapshot

config = tf.compat.v1.ConfigProto()
config.gpu_options.experimental.disallow_retry_on_allocation_failure = True
tf.compat.v1.enable_eager_execution(config)
gpu = tf.config.list_physical_devices("GPU")[0]
tf.config.set_visible_devices(gpu, "GPU")
tf.config.set_logical_device_configuration(gpu, [tf.config.LogicalDeviceConfiguration(256)])


def make(size):
    return tf.raw_ops.Empty(shape=[size // 4], dtype=tf.float32)


def in_use():
    tf.test.experimental.sync_devices()
    return tf.config.experimental.get_memory_info("GPU:0")["current"]


@tf.function(autograph=False)
def step():
    return make(MIB)


compare(make, in_use)
step()
data, results = [], []
for _ in range(KEPT):
    data.append(make(MIB))  # @used
for _ in range(KEPT):
    results.append(step())  # @kept
    for each in data:
        tf.raw_ops.DeepCopy(x=each)
snapshot()
try:
    make(1000 * MIB)  # @huge
except tf.errors.ResourceExhaustedError:
    snapshot()
