"""The PCA paper's Table 1: what blurring the model and sub-pixel location do, on a random image."""

import math
from itertools import product

import numpy as np

from benchmarks.papers.matching import Level, best_fit, build
from station.sim.optics import expose
from station.sim.sketch import LENS_BLUR_PX, blurred
from station.vision.pyramid import pyramid_of

SIDE_PX, SHAPE, EXAMPLES = 96, (20, 20), 20
TARGET = 47.5, 47.5  # the patch's samples fall on whole pixels
GRID_OFFSETS_PX = -0.4, -0.2, 0.0, 0.2, 0.4
DEPTH, REACH = 2, 10  # a 40×40 search area


def location_trials(blur_model, sub_pixel):
    """The location errors and the values of f0, over 25 placings of the search grid."""
    scene = blurred(np.random.default_rng(0).uniform(0, 255, (SIDE_PX, SIDE_PX)).astype(np.float32), LENS_BLUR_PX)
    unseen, *pyramids = (pyramid_of(expose(scene, seed)) for seed in range(EXAMPLES + 1))
    levels = build(SHAPE, DEPTH, pyramids, np.array([(*TARGET, 0, 1)] * EXAMPLES), blur_model)
    starts = np.add(TARGET, list(product(GRID_OFFSETS_PX, repeat=2))).tolist()
    found = [best_fit(levels, Level.f0, unseen, start, sub_pixel, REACH) for start in starts]
    return np.array([(math.dist(pose[:2], TARGET), fit) for fit, pose in found]).T
