"""Working memory for the kernels, which allocate nothing."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from station.vision.pyramid import Floats

PATHS = 12
CANDIDATE = np.dtype([("pose", "f8", 4), ("look", "i8"), ("step", "i8"), ("ratio", "f8"), ("merit", "f8")])


class Scratch(NamedTuple):
    patch: Floats
    seen: Floats
    across: Floats
    down: Floats
    norms: Floats
    scores: Floats
    candidates: NDArray[np.void]
    system: NDArray[np.float64]
    work: NDArray[np.int64]  # one number: the coefficients that the search has touched


def scratch_for(samples: int) -> Scratch:
    """`samples` must cover the largest patch and two more of its rows."""
    planes = np.zeros((6, (samples + 127) // 64 * 64), np.float32)
    return Scratch(*planes, np.zeros(PATHS, CANDIDATE), np.zeros((4, 5)), np.zeros(1, np.int64))  # type: ignore[call-arg]
