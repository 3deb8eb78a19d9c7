"""Poses: x and y of a box centre in pixels, counter-clockwise angle in radians, and scale."""

import math

import numpy as np
from numpy.typing import NDArray

from station.vision.kernel import inlined, kernel

Pose = tuple[float, float, float, float]
FRAME: Pose = (0.0, 0.0, 0.0, 1.0)  # the root's parent


@kernel
def as_pose(values: NDArray[np.float64]) -> Pose:
    return values[0], values[1], values[2], values[3]


@inlined
def put_pose(values: NDArray[np.float64], pose: Pose) -> None:
    values[0], values[1], values[2], values[3] = pose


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
