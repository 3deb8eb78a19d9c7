"""The belt, the lamp and the sensor: everything in a frame that is not the part."""

from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np

from station.records.photo import Pixels
from station.sim.sketch import Plane, blurred

BELT_LOOP_PX = 1536
NOISE_STARTS = 1 << 21
TILE_PX = 256


@dataclass(frozen=True)
class Conditions:
    """`gain` below 1 dims the lamp. `uneven` is the fraction by which the light rises from the centre to a side,
    towards `uneven_deg`. `flicker` is the lamp's spread from frame to frame; `noise` is in grey levels at mid-grey.
    """

    defocus_px: float = 0.0
    gain: float = 1.0
    uneven: float = 0.0
    uneven_deg: float = 0.0
    flicker: float = 0.015
    noise: float = 1.8


STEADY = Conditions()


def belt(width: int, height: int, travel_px: int = 0) -> Plane:
    """A canvas of empty belt, which moves to the right as `travel_px` rises."""
    start = -travel_px % BELT_LOOP_PX
    return _belt_loop(width, height)[:, start : start + width].copy()


def expose(canvas: Plane, seed: int, conditions: Conditions = STEADY) -> Pixels:
    """Lights and photographs a canvas."""
    random = np.random.default_rng((seed, 1))
    height, width = canvas.shape
    light = canvas * _lamp(width, height, conditions.uneven, conditions.uneven_deg)
    light *= conditions.gain * (1 + conditions.flicker * random.standard_normal())
    if conditions.defocus_px:
        light = blurred(light, conditions.defocus_px)
    start = random.integers(NOISE_STARTS)
    noise = np.sqrt(np.abs(light) + 32)  # photon noise over a floor of read noise
    noise *= _white_noise(canvas.size)[start : start + canvas.size].reshape(canvas.shape)
    return np.asarray(cv2.addWeighted(light, 1, noise, conditions.noise / 160**0.5, 0, dtype=cv2.CV_8U), np.uint8)


def patches(shape: tuple[int, ...], random: np.random.Generator) -> Plane:
    """A smooth random field of unit variance."""
    top, left = random.integers(TILE_PX, size=2)
    rows, columns = shape
    return _patch_tiles(1 << max(rows, columns, TILE_PX).bit_length())[top : top + rows, left : left + columns]


@cache
def _patch_tiles(side: int) -> Plane:
    coarse = np.random.default_rng(3).standard_normal(((side + TILE_PX) // 8,) * 2, np.float32)
    field = np.asarray(cv2.resize(coarse, None, fx=8, fy=8, interpolation=cv2.INTER_CUBIC), np.float32)
    field /= field.std()
    return field


@lru_cache(maxsize=4)
def _white_noise(size: int) -> Plane:
    """Drawing fresh noise would take longer than the rest of a frame, so frames start at random places in this."""
    return np.random.default_rng(2).standard_normal(size + NOISE_STARTS, np.float32)


@lru_cache(maxsize=4)
def _lamp(width: int, height: int, uneven: float, uneven_deg: float) -> Plane:
    x, y = np.linspace(-1, 1, width)[None], np.linspace(-1, 1, height)[:, None]
    slope = x * np.cos(np.radians(uneven_deg)) - y * np.sin(np.radians(uneven_deg))
    return np.asarray((1.04 - 0.11 * (x**2 + y**2)) * (1 + uneven * slope), np.float32)


@lru_cache(maxsize=4)
def _belt_loop(width: int, height: int) -> Plane:
    random = np.random.default_rng(1)
    x, y = np.arange(BELT_LOOP_PX)[None], np.arange(height)[:, None]
    weave = 2.0 * np.sin(x * (2 * np.pi / 6)) * np.sin(y * (2 * np.pi / 6))
    wear = 4 * blurred(random.standard_normal((height, 1), np.float32), 2.5)
    fibres = 5 * blurred(random.standard_normal((height, BELT_LOOP_PX), np.float32), 0.8)
    return np.pad(np.asarray(38 + weave + wear + fibres, np.float32), ((0, 0), (0, width)), "wrap")
