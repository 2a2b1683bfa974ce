"""Uses the stand-in allocator, which it loads in local scope as Python loads PyTorch."""

import ctypes
import sys
import threading

torch = ctypes.CDLL(sys.argv[1])
torch.new_tensor.restype = ctypes.c_void_p
torch.delete_tensor.argtypes = [ctypes.c_void_p]


def cpu():
    torch.new_cpu_tensor()


def train():
    cpu()
    torch.new_tensor()  # @weights
    for _ in range(200):
        activations = torch.new_tensor()  # @activations
        torch.new_tensor()  # @loss
        torch.delete_tensor(activations)


def backward():
    def work():
        ctypes.CDLL(None).prctl(15, b"pt_autograd_0")  # PR_SET_NAME
        torch.new_tensor()

    for _ in range(2):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()


globals()[sys.argv[2]]()
