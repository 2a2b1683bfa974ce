"""Leaks a buffer, and lives or dies as its argument says."""

import os
import signal
import sys
import threading

import cl


def leak():
    cl.buffer(4096)  # @leak


def descend(depth, action):
    return descend(depth - 1, action) if depth else action()


def descend_through_c(depth):
    return list(map(descend_through_c, [depth - 1])) if depth else leak()


def churn(running):
    while True:
        cl.release(cl.buffer(64))
        running.set()


def killed():
    leak()
    os.kill(os.getpid(), signal.SIGKILL)


def deep():
    for _ in range(100):
        descend_through_c(200)


def forked():
    """The child's stack is one that the parent has already recorded."""
    for is_first in [True, False]:
        leak()
        if is_first and os.fork():
            os.wait()
            return


def daemons():
    # CPython itself reads freed memory if a daemon's wait for the GIL times out during shutdown.
    sys.setswitchinterval(60)
    for _ in range(8):
        running = threading.Event()
        threading.Thread(target=descend, args=(60, lambda r=running: churn(r)), daemon=True).start()
        running.wait()
    leak()


def odd_name():
    exec(compile("leak()", os.fsdecode(b"caf\xe9\x1b[2J.py"), "exec"))


globals()[sys.argv[1]]()
