"""Working memory for the kernels, which allocate nothing."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from station.vision.pyramid import Floats

PATHS = 12
CANDIDATE = np.dtype([("pose", "f8", 4), ("look", "i8"), ("step", "i8"), ("ratio", "f8"), ("merit", "f8")])
# The Gaussian prior (2) on a pose in its parent's frame. `spread` and `reach` hold shift, angle and scale;
# nothing beyond `reach` is looked at.
PRIOR = np.dtype([("mean", "f8", 4), ("spread", "f8", 3), ("reach", "f8", 3), ("paths", "i8"), ("budget", "i8")])


class Scratch(NamedTuple):
    patch: Floats
    seen: Floats
    across: Floats
    down: Floats
    norms: Floats
    scores: Floats
    cells: Floats
    candidates: NDArray[np.void]
    prior: NDArray[np.void]
    system: NDArray[np.float64]
    work: NDArray[np.int64]  # one number: the coefficients that the search has touched


def _aligned(count: int) -> Floats:
    memory = np.zeros(count + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:count]


def scratch_for(samples: int, cell_values: int = 0) -> Scratch:
    """`samples` must cover the largest patch and two more of its rows."""
    patch, seen, across, down, norms, scores = (_aligned(samples + 64) for _ in range(6))
    candidates, system, work = np.zeros(PATHS, CANDIDATE), np.zeros((4, 5)), np.zeros(1, np.int64)
    return Scratch(
        patch, seen, across, down, norms, scores, _aligned(cell_values), candidates, np.zeros(1, PRIOR), system, work
    )
