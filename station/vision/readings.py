"""The columns of what is measured for each component, before any limit is applied."""

import numpy as np
from numpy.typing import NDArray

from station.vision.appearance.pca import MAX_MODES

Readings = NDArray[np.float64]

# Checks on either side of a usual value. Placement on the parent; log brightness against the other components,
# against the root's backdrop, and alone; and the pose within the search range.
SHIFT_X, SHIFT_Y, TURN, SHADE, BACKDROP, BRIGHTNESS, RANGE_X, RANGE_Y, RANGE_TURN, RANGE_SCALE = range(10)
TWO_SIDED = 10
# Checks where only more is worse. FAINTNESS and ABSENCE are both −L / N, for a fixed and a learned limit.
# FIT is the cube root of f2, and SPOT the log of its worst residual. From LOCAL on comes the log of the worst
# local distance at each scale, bright and then dark.
OVERHANG, OUT_OF_WORK, FAINTNESS, ABSENCE, FIT, MISMATCH, SPOT, LOCAL = range(10, 18)
LOCAL_SCALES = 4
CHECKS = LOCAL + 2 * LOCAL_SCALES
BOUNDED = slice(RANGE_X, FAINTNESS + 1)
# What was found: the pose, the pose that the parent led us to expect, and which variant it is.
POSE, EXPECTED, VARIANT = CHECKS, CHECKS + 4, CHECKS + 8
SHARE = VARIANT + 1  # of the usual L
# How uncertain the pose is: in pixels at the centre, and in pixels more for each pixel away from it.
DOUBT = SHARE + 1
# How far the component has moved from its usual place on the parent, if that is further than in training.
SLIP = DOUBT + 2
# How much of each PCA mode it shows, in standard deviations.
AMOUNTS = SLIP + 1
COLUMNS = AMOUNTS + MAX_MODES
