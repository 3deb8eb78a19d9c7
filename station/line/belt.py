"""Tell what lies on the belt from the belt itself, knowing nothing about parts.

Each cell of a thumbnail has a shade and a roughness. Their usual values are learned cell by cell, which absorbs
rails and uneven light. How far they stray is measured afresh across each frame, which absorbs a moving texture
from the moment that the belt starts. Both are logarithms, so a change of light is the same shift everywhere.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from station.line.thumbnail import thumbnail
from station.records.photo import Pixels

Looks = NDArray[np.float32]  # shade and roughness, by row and column
Cells = NDArray[np.bool_]

LEAST_CHANGE = np.array([[[0.06]], [[0.3]]], np.float32)
SPREADS_OF_CHANGE = 3.0  # times the upper quartile: 3.5 standard deviations
TEXTURE_STEPS = 2.5  # times the median step: 2.4 standard deviations
LEAST_AS_TAUGHT = 0.15
LEAST_BARE_CELLS = 40
LEARNING_RATE = 0.04
# Whatever has stayed put while this many parts went by is scenery.
PARTS_PAST_SCENERY = 3
_OFFSETS = np.array([[[16]], [[6]]], np.float32)  # so that noise counts for little where it is dark or smooth
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def looks_of(pixels: Pixels, cell_px: int) -> Looks:
    fine_px = max(cell_px // 4, 1)
    fine = thumbnail(pixels, fine_px)
    detail = cv2.convertScaleAbs(cv2.absdiff(fine, cv2.blur(fine, (3, 3))), alpha=4)
    shade, roughness = (thumbnail(plane, cell_px // fine_px) for plane in (fine, detail))
    return np.log(np.array([shade, cv2.medianBlur(roughness, 3)], np.float32) + _OFFSETS)


def grown(cells: Cells, steps: int = 1) -> Cells:
    return cv2.dilate(cells.view(np.uint8), _NEIGHBOURS, iterations=steps).view(np.bool_)


def solid(cells: Cells) -> Cells:
    """Without specks and thin lines."""
    return cv2.morphologyEx(cells.view(np.uint8), cv2.MORPH_OPEN, _NEIGHBOURS).view(np.bool_)


class TaughtBelt:
    """What the reference image shows around the root's box."""

    def __init__(self, reference: Looks, box: Cells) -> None:
        around = grown(box, 10) & ~box if not box.all() else box
        self.typical = _quantile(reference[:, around], 0.5)
        # Steps between nearby cells show the texture, but hardly the light's fall-off or the part's shadow.
        steps = np.abs(reference - np.roll(reference, (3, 3), (1, 2)))[:, around]
        self.least_change = np.maximum(TEXTURE_STEPS * _quantile(steps, 0.5), LEAST_CHANGE)
        unlike_belt = _exceeds(reference - self.typical, 2 * self.least_change).any(axis=0)
        _, labels = cv2.connectedComponents((solid(unlike_belt) | box).view(np.uint8))
        whole = np.isin(labels, labels[box])
        spans_view = (whole[0].any() and whole[-1].any()) or (whole[:, 0].any() and whole[:, -1].any())
        self.footprint: Cells = box if spans_view else whole  # the box, and what sticks out of it
        self.empty = np.where(grown(self.footprint), self.typical, reference)


class Belt:
    def __init__(self, taught: TaughtBelt, looks: Looks, parts: Cells) -> None:
        """The first frame may have anything in view. It is believed where it agrees with the reference image."""
        self._least_change = self._limit = taught.least_change
        self._shift = np.zeros_like(self._limit)
        doubtful = _exceeds(looks - taught.empty, 2 * taught.least_change).any(axis=0) | parts
        if (~doubtful).mean() > LEAST_AS_TAUGHT:
            self._typical, self._usual = taught.typical, np.where(grown(doubtful), taught.empty, looks)
        else:  # another belt, or other light
            doubtful = parts
            self._typical = _quantile(looks[:, ~parts if not parts.all() else parts], 0.5)
            self._usual = np.where(grown(parts), self._typical, looks)
        self._covered = doubtful
        self._sightings = (~grown(doubtful)).astype(np.float32)
        self._parts_past = np.zeros(parts.shape, np.uint8)
        self._change = np.zeros_like(looks)

    def covered(self, looks: Looks, parts: Cells) -> Cells:
        """The cells that something lies on. `parts` are those already known to be covered."""
        change = looks - self._usual
        self._measure(change[:, ::2, ::2][:, ~grown(self._covered | parts)[::2, ::2]])
        self._change = change - self._shift
        # Where a cell now looks much more like belt than what was learned there, a part was learned and has left.
        learned = self._usual - self._typical
        uncovered = np.abs(learned + self._change) < np.abs(learned) / 2
        self._covered = solid((_exceeds(self._change, self._limit) & ~uncovered).any(axis=0))
        self._parts_past *= self._covered & ~parts
        bare = ~grown(self._covered | parts)
        self._sightings = np.minimum(self._sightings + bare, 1 / LEARNING_RATE)
        self._usual += self._change * (bare / np.maximum(self._sightings, 1))
        return self._covered

    def part_passed(self) -> None:
        self._parts_past += 1
        self._usual += self._change * (self._parts_past > PARTS_PAST_SCENERY)

    def _measure(self, bare: NDArray[np.float32]) -> None:
        """Follow the light and the texture, on the cells that were bare a frame ago, less any that a part has reached."""
        if bare.shape[1] < LEAST_BARE_CELLS:
            return
        if _exceeds(bare - self._shift[:, 0], self._limit[:, 0]).any(axis=0).mean() > 0.8:
            self._shift = _quantile(bare, 0.5)  # the light has jumped
        for _ in range(2):
            still = bare[:, ~_exceeds(bare - self._shift[:, 0], 1.3 * self._limit[:, 0]).any(axis=0)]
            if still.shape[1] >= LEAST_BARE_CELLS:
                self._shift = _quantile(still, 0.5)
                spread = _quantile(np.abs(still - self._shift[:, 0]), 0.75)
                self._limit = np.maximum(SPREADS_OF_CHANGE * spread, self._least_change)


def _exceeds(change: Looks, limit: Looks) -> Cells:
    return np.abs(change) > limit


def _quantile(rows: NDArray[np.float32], fraction: float) -> Looks:
    """One value for each look. Several times quicker than np.quantile on a few thousand values."""
    rank = int(fraction * rows.shape[1])
    return np.partition(rows, rank, axis=1)[:, rank, None, None]
