"""Walks the tree from root to leaves, finding each component and taking its readings."""

import math

import numpy as np
from numpy.typing import NDArray

from station.vision import readings as at
from station.vision.appearance.pca import DARK, fit_measure, polish
from station.vision.kernel import kernel
from station.vision.locator.search import MAX_DOUBT_PX, OUT_OF_WORK, as_pose, offset, search
from station.vision.pose import FRAME, Pose, compose, relative
from station.vision.pyramid import LEVELS, Pyramid, sample
from station.vision.scratch import Scratch
from station.vision.tables import Tables

Readings = NDArray[np.float64]


@kernel
def measure(pyramid: Pyramid, tables: Tables, scratch: Scratch, readings: Readings) -> None:
    """Every component is measured at its best pose, however poor: a child can show that a faint parent is there."""
    scratch.work[0] = 0
    for index in range(len(tables.nodes)):
        node, prior = tables.nodes[index], tables.priors[index]
        row = readings[node["component"]]
        row[:] = 0
        parent, doubt_px = FRAME, 0.0
        if node["parent"] >= 0:
            above = readings[node["parent"]]
            parent = as_pose(above[at.POSE :])
            doubt_px = min(
                above[at.DOUBT] + above[at.DOUBT + 1] * math.hypot(prior["mean"][0], prior["mean"][1]), MAX_DOUBT_PX
            )
        _put(row[at.EXPECTED :], compose(parent, as_pose(prior["mean"])))
        pose = _locate(pyramid, tables, node, prior, parent, doubt_px, scratch, row)
        _put(row[at.POSE :], pose)
        away = offset(prior, relative(parent, pose))
        _put(row[at.RANGE_X :], away)
        row[at.SHIFT_X], row[at.SHIFT_Y], row[at.TURN] = away[0], away[1], away[2]
        row[at.OVERHANG] = _overhang_px(pyramid, node, pose)
        if node["checked"]:
            row[at.FIT] = fit_measure(tables.pcas[node["first_pca"] + int(row[at.LOOK])], tables.weights, scratch) ** (
                1 / 3
            )
            row[at.BRIGHTNESS] = _log_brightness(pyramid, node, pose, 1.0, scratch)
            row[at.SHADE] = row[at.BRIGHTNESS] - _log_brightness(pyramid, node, pose, 2.0, scratch)


@kernel
def _put(row: Readings, pose: Pose) -> None:
    for k in range(4):
        row[k] = pose[k]


@kernel
def _locate(
    pyramid: Pyramid,
    tables: Tables,
    node: np.void,
    prior: np.void,
    parent: Pose,
    doubt_px: float,
    scratch: Scratch,
    row: Readings,
) -> Pose:
    first, depth = node["first_template"], node["depth"]
    templates = tables.templates[first : first + node["looks"] * depth]
    index = search(pyramid, parent, doubt_px, prior, templates, depth, tables.weights, scratch)
    pose, look, ratio = as_pose(row[at.EXPECTED :]), 0, 0.0
    if index == OUT_OF_WORK:
        row[at.OUT_OF_WORK] = 1
    else:
        best = scratch.candidates[index]
        pose, look, ratio = compose(parent, as_pose(best["pose"])), best["look"], best["ratio"]
    row[at.LOOK], row[at.ABSENCE] = look, -ratio
    # Appendix A: a pose is known to a share of its finest pixel, and the less well the poorer the match.
    finest = templates[depth - 1]
    row[at.DOUBT] = 0.1 * (1 << finest["level"]) * (finest["usual"] / max(ratio, 0.1)) ** 2
    row[at.DOUBT + 1] = row[at.DOUBT] * 2 / math.hypot(node["width"], node["height"])
    return polish(pyramid, pose, tables.pcas[node["first_pca"] + look], tables.weights, scratch)


@kernel
def _overhang_px(pyramid: Pyramid, node: np.void, pose: Pose) -> float:
    """How far the box, or its ellipse, reaches out of the frame."""
    cos, sin = pose[3] * abs(math.cos(pose[2])) / 2, pose[3] * abs(math.sin(pose[2])) / 2
    width, height = node["width"], node["height"]
    half_x = math.hypot(width * cos, height * sin) if node["round"] else width * cos + height * sin
    half_y = math.hypot(width * sin, height * cos) if node["round"] else width * sin + height * cos
    x, y = pose[0] + 0.5, pose[1] + 0.5
    return float(max(0.0, half_x - x, half_y - y, x + half_x - pyramid.shapes[0, 2], y + half_y - pyramid.shapes[0, 1]))


@kernel
def _log_brightness(pyramid: Pyramid, node: np.void, pose: Pose, enlarged: float, scratch: Scratch) -> float:
    """Of the box, or of a larger one about it, from a few coarse samples."""
    level = min(max(int(math.log2(math.sqrt(node["width"] * node["height"]) * enlarged / 5)), 0), LEVELS - 1)
    rows, columns = max(int(node["height"] * enlarged) >> level, 1), max(int(node["width"] * enlarged) >> level, 1)
    sample(pyramid, level, pose, rows, columns, scratch.patch, scratch.seen)
    light = 0.0
    for i in range(rows * columns):
        light += scratch.patch[i]
    return math.log(light / (rows * columns) + DARK)
