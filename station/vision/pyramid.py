"""The Gaussian pyramid of a frame, and patches sampled from it at a pose.

Pixel i of level l lies at 2**l * i in the frame. Each pixel is stored with the one below it, so that one
32-bit load fetches all four corners of a bilinear sample.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from station.records.photo import Pixels
from station.vision.kernel import kernel
from station.vision.pose import Pose
from station.vision.simd import LANES, Vector, at_least, floor, gather_bytes, lane_numbers, larger, smaller, store

Floats = NDArray[np.float32]
LEVELS = 9


class Pyramid(NamedTuple):
    pairs: NDArray[np.uint16]
    shapes: NDArray[np.int64]  # for each level: start in `pairs`, height, width
    row: NDArray[np.uint16]


def empty_pyramid(height: int, width: int) -> Pyramid:
    sizes = np.array([(-(-height // 2**level), -(-width // 2**level)) for level in range(LEVELS)])
    ends = np.cumsum(sizes.prod(axis=1))
    shapes = np.column_stack([[0, *ends[:-1]], sizes])
    return Pyramid(np.zeros(ends[-1] + LANES, np.uint16), shapes, np.zeros(width + 6, np.uint16))


def flatten(pixels: Pixels) -> Pixels:
    """One array type for every layout, since numba would compile again for a sliced or read-only array."""
    flat = np.ascontiguousarray(pixels).reshape(-1)
    flat.flags.writeable = False
    return flat


def pyramid_of(pixels: Pixels) -> Pyramid:
    pyramid = empty_pyramid(*pixels.shape)
    fill(pyramid, flatten(pixels))
    return pyramid


@kernel
def fill(pyramid: Pyramid, pixels: Pixels) -> None:
    _stack_rows(pixels, pyramid.pairs[: len(pixels)], pyramid.shapes[0, 2])
    for level in range(1, LEVELS):
        start, height, width = pyramid.shapes[level - 1, 0], pyramid.shapes[level - 1, 1], pyramid.shapes[level - 1, 2]
        _halve(pyramid.pairs[start:], height, width, pyramid.row, pyramid.pairs[pyramid.shapes[level, 0] :])


@kernel
def _stack_rows(pixels: Pixels, pairs: NDArray[np.uint16], width: int) -> None:
    below = pixels[width:]
    for i in range(len(below)):
        pairs[i] = pixels[i] | below[i] << 8
    for i in range(len(below), len(pixels)):
        pairs[i] = pixels[i] * 257


@kernel
def _halve(
    pairs: NDArray[np.uint16], height: int, width: int, row: NDArray[np.uint16], out: NDArray[np.uint16]
) -> None:
    """Filter with 1 4 6 4 1, repeating the border, and keep every other pixel."""
    half = (width + 1) // 2
    inner = row[2:]
    for y in range((height + 1) // 2):
        upper, middle, lower = (
            pairs[max(2 * y - 2, 0) * width :],
            pairs[2 * y * width :],
            pairs[min(2 * y + 2, height - 1) * width :],
        )
        shift = 8 if y else 0
        for x in range(width):
            near = np.uint16(np.uint16(upper[x] >> shift) & 255) + np.uint16(middle[x] >> 8)
            inner[x] = (upper[x] & 255) + 4 * near + 6 * (middle[x] & 255) + (lower[x] & 255)
        row[0] = row[1] = inner[0]
        inner[width] = inner[width + 1] = inner[width - 1]
        line, above = out[y * half :], out[max(y - 1, 0) * half :]
        for x in range(half):
            weighted = row[2 * x] + 4 * (row[2 * x + 1] + row[2 * x + 3]) + 6 * row[2 * x + 2] + row[2 * x + 4]
            line[x] = np.uint16(np.uint16(weighted + 128) >> 8) * 257
        for x in range(half if y else 0):
            above[x] = above[x] & 255 | line[x] & 0xFF00


@kernel
def padded(count: int) -> int:
    return (count + LANES - 1) // LANES * LANES


@kernel
def grid_points(first: int, rows: int, columns: int) -> tuple[Vector, Vector]:
    """Sixteen consecutive points of a row-major grid, measured from its centre."""
    number = lane_numbers() + first
    row = floor((number + 0.5) * (1 / columns))
    return number - row * columns - (columns - 1) / 2, row - (rows - 1) / 2


@kernel
def sample(pyramid: Pyramid, level: int, pose: Pose, rows: int, columns: int, patch: Floats, seen: Floats) -> None:
    """Bilinear samples on a grid centred on `pose`, one level pixel apart. `seen` is 0 outside the frame, else 1."""
    start, height, width = pyramid.shapes[level, 0], pyramid.shapes[level, 1], pyramid.shapes[level, 2]
    centre_x, centre_y = pose[0] / (1 << level), pose[1] / (1 << level)
    cos, sin = pose[3] * math.cos(pose[2]), pose[3] * math.sin(pose[2])
    for i in range(0, rows * columns, LANES):
        u, v = grid_points(i, rows, columns)
        free_x, free_y = u * cos + (v * sin + centre_x), v * cos + (centre_y - u * sin)
        x, y = smaller(larger(free_x, 0), width - 1), smaller(larger(free_y, 0), height - 1)
        left, top = floor(x), floor(y)
        top_left, bottom_left, top_right, bottom_right = gather_bytes(pyramid.pairs, start, width, top, left)
        upper = top_left + (top_right - top_left) * (x - left)
        lower = bottom_left + (bottom_right - bottom_left) * (x - left)
        store(patch, i, upper + (lower - upper) * (y - top))
        store(seen, i, at_least(0.25, (free_x - x) * (free_x - x) + (free_y - y) * (free_y - y)))


def patch_at(pyramid: Pyramid, level: int, pose: Pose, shape: tuple[int, int]) -> tuple[Floats, Floats]:
    """`sample`, into new arrays."""
    count = shape[0] * shape[1]
    patch, seen = np.empty((2, count + LANES), np.float32)
    sample(pyramid, level, pose, *shape, patch, seen)
    return patch[:count].reshape(shape), seen[:count].reshape(shape)
