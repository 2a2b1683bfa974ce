"""An OpenCV loop on UMats that keeps nothing."""

import cv2
import numpy as np

assert cv2.ocl.useOpenCL()
for number in range(100):
    frame = cv2.UMat(np.full((120, 160), number, np.uint8))
    brighter = cv2.add(frame, frame)
    assert cv2.absdiff(brighter, frame).get()[0, 0] == number
