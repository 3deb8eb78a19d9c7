"""The columns of what is measured for each component, before any limit is applied."""

# Checks on either side of a usual value: placement on the parent, brightness against the surroundings and
# alone, and the root's place in its search range.
SHIFT_X, SHIFT_Y, TURN, SHADE, BRIGHTNESS, RANGE_X, RANGE_Y, RANGE_TURN, RANGE_SCALE = range(9)
TWO_SIDED = 9
# Checks where only more is worse. ABSENCE is −L / N; FIT is the cube root of f2.
OVERHANG, OUT_OF_WORK, ABSENCE, FIT, MISMATCH, LOCAL = range(9, 15)
LOCAL_SCALES = 4
CHECKS = LOCAL + LOCAL_SCALES
BOUNDED = slice(RANGE_X, OUT_OF_WORK + 1)
# What was found: the pose, the pose that the parent led us to expect, and which look it has.
POSE, EXPECTED, LOOK = CHECKS, CHECKS + 4, CHECKS + 8
# How uncertain the pose is: in pixels at the centre, and in pixels more for each pixel away from it.
DOUBT = LOOK + 1
COLUMNS = DOUBT + 2
