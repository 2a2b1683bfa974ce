"""`umats.py healthy|keeps`: an OpenCV loop that drops its images, or keeps each one."""

import os
import sys
import time

import cv2
import numpy as np

kept = []
frame = np.ones((256, 256), np.uint8)
assert cv2.ocl.useOpenCL()
for _ in range(40):
    image = cv2.UMat(frame)
    brighter = cv2.add(image, image)  # @result
    brighter.get()
    time.sleep(0.02)
    if sys.argv[1] == "keeps":
        kept.append(brighter)
if kept:
    os._exit(0)
