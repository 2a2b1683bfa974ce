"""What the corpus's programs in Python share. Each is a function, chosen by its name."""

import os
import sys
import time

MIB = 1 << 20


def pace():
    """Stands for the wait for a frame or a request: PAUSE milliseconds."""
    time.sleep(float(os.environ.get("PAUSE", 1)) / 1000)


def other_work():
    """Stands for saving the results: OTHER_WORK seconds on the CPU."""
    end = time.process_time() + float(os.environ.get("OTHER_WORK", 0))
    while time.process_time() < end:
        pass


def numpy_for_numba():
    import numpy

    numpy.row_stack = numpy.vstack  # numba-cuda asks for this alias, which NumPy 2.5 dropped
    return numpy


def main(programs):
    programs[sys.argv[1]]()
