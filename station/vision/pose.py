"""Poses: x and y of a box centre in pixels, counter-clockwise angle in radians, and scale."""

import math

from station.vision.kernel import kernel

Pose = tuple[float, float, float, float]
FRAME: Pose = (0.0, 0.0, 0.0, 1.0)  # the root's parent


@kernel
def wrap(angle: float) -> float:
    return (angle + math.pi) % math.tau - math.pi


@kernel
def compose(parent: Pose, local: Pose) -> Pose:
    """The pose in the frame of something that lies at `local` in `parent`'s coordinates."""
    x, y, angle, scale = parent
    cos, sin = scale * math.cos(angle), scale * math.sin(angle)
    return (
        x + cos * local[0] + sin * local[1],
        y - sin * local[0] + cos * local[1],
        wrap(angle + local[2]),
        scale * local[3],
    )


@kernel
def relative(parent: Pose, pose: Pose) -> Pose:
    """The inverse of `compose`: `pose` in `parent`'s coordinates."""
    x, y, angle, scale = parent
    cos, sin, dx, dy = math.cos(angle) / scale, math.sin(angle) / scale, pose[0] - x, pose[1] - y
    return cos * dx - sin * dy, sin * dx + cos * dy, wrap(pose[2] - angle), pose[3] / scale
