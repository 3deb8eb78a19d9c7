"""Monochrome pictures."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Photo:
    """A picture, with the name that reports call it by."""

    name: str
    pixels: Pixels
