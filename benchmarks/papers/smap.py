"""The SMAP paper's Tables I and II: the tree search's errors in scale and rotation, and what it costs."""

import math
from dataclasses import replace
from time import thread_time

import cv2
import numpy as np

from station.sim.boards import demo_board
from station.sim.render import good_photos, reference
from station.teach.training import train
from station.vision.inspection import inspect

FIVE_NODES = ("board", "processor", "terminal", "capacitor", "r1")  # the smallest last, as in the paper
SIX_NODES = (*FIVE_NODES, "screw-a")
TEST_SEEDS = range(100, 110)


def taught(nodes):
    """The demo's board with only these components in its tree, and its model: an image a node, as in the paper."""
    board = demo_board()
    board = replace(board, pieces=tuple(replace(piece, listed=piece.component.name in nodes) for piece in board.pieces))
    return board, train(board.part, reference(board), good_photos(board, range(len(nodes) - 1)))


def pose_errors(board, model):
    """By node: the errors in scale and in radians, with the reference turned by each whole degree within ±10°."""
    pixels, errors = reference(board).pixels, {}
    for angle_deg in range(-10, 11):
        turn = cv2.getRotationMatrix2D(board.home[:2], angle_deg, 1)
        turned = cv2.warpAffine(pixels, turn, pixels.shape[::-1], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
        for found in inspect(model, turned).components:
            errors.setdefault(found.name, []).append((found.scale - 1, math.radians(found.angle_deg - angle_deg)))
    return {name: np.array(rows) for name, rows in errors.items()}


def search_cost(board, model):
    """Mean CPU milliseconds of a whole inspection, and coefficients touched for each pixel, on new good parts."""
    costs = []
    for photo in good_photos(board, TEST_SEEDS):
        start = thread_time()
        inspect(model, photo.pixels)
        elapsed_ms = (thread_time() - start) * 1e3
        with model.workspace() as space:
            costs.append((elapsed_ms, space.scratch.work[0] / photo.pixels.size))
    return np.mean(costs, axis=0)
