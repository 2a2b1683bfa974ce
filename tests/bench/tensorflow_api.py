"""TensorFlow's allocator for the first GPU, which Python reaches only through a whole operation."""

import ctypes
from pathlib import Path

import tensorflow as tf

STATE = "_ZN10tensorflow15GPUProcessState9singletonEPS0_"
OPTIONS = "_ZN10tensorflow29_GPUOptions_default_instance_E"
ALLOCATOR = (
    "_ZN10tensorflow15GPUProcessState15GetGPUAllocatorERKNS_10GPUOptionsEN3tsl3gtl7IntTypeINS4_15"
    "TfDeviceId_tag_EiEEmRKSt6vectorIS8_SaIS8_EE"
)
# The places of AllocateRaw and DeallocateRaw among the virtual functions of tsl::Allocator.
ALLOCATE, DEALLOCATE = 3, 7
pointer = ctypes.c_void_p


def function(address, count):
    return ctypes.CFUNCTYPE(pointer, *[pointer] * count)(address)


def block_maker():
    """For after TensorFlow has made that allocator."""
    library = ctypes.CDLL(str(Path(tf.__file__).with_name("libtensorflow_framework.so.2")))
    state = function((STATE, library), 1)(None)
    options, no_peers = ctypes.byref(pointer.in_dll(library, OPTIONS)), (pointer * 3)()
    allocator = function((ALLOCATOR, library), 5)(state, options, 0, 0, no_peers)
    slots = ctypes.POINTER(pointer).from_address(allocator)
    allocate, deallocate = function(slots[ALLOCATE], 3), function(slots[DEALLOCATE], 2)
    return lambda size: deallocate(allocator, allocate(allocator, 64, size))
