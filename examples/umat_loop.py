"""Fills and drops a large cv2.UMat in a loop.

    LD_PRELOAD=libgpuleak.so python3 umat_loop.py

Without a GPU, set OPENCV_OPENCL_DEVICE=:CPU: to make OpenCV use PoCL.
"""

import sys

import cv2

SIDE = 4096  # 64 MiB of floats
ROUNDS = 8


def one_round(value: float) -> None:
    image = cv2.UMat(SIDE, SIDE, cv2.CV_32FC1, (value,))  # a kernel fills it, in its own time
    del image
    cv2.ocl.finish()


def main() -> None:
    if not cv2.ocl.useOpenCL():
        sys.exit("umat_loop: OpenCV found no OpenCL device")
    for value in range(ROUNDS):
        one_round(value)


if __name__ == "__main__":
    main()
