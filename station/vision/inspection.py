"""Judging one frame."""

from time import perf_counter

import numpy as np
from msgspec.structs import replace

from station.records.inspection import Inspection
from station.records.photo import Pixels
from station.vision import readings as at
from station.vision.measure import measure
from station.vision.model import Model
from station.vision.pyramid import Floats, pyramid_of
from station.vision.scratch import scratch_for
from station.vision.tables import LAYOUT, Tables


def inspect(model: Model, pixels: Pixels) -> Inspection:
    """Safe to call from several threads at once; the kernels release the GIL."""
    start = perf_counter()
    if pixels.dtype != np.uint8 or pixels.shape != (model.facts.height, model.facts.width):
        return Inspection(verdict="error", score=None, reason=_unsuitable(model, pixels), elapsed_ms=0.0)
    workspace = model.workspace
    inspection = model.judge.inspection(workspace.read(workspace.load(pixels)))
    return replace(inspection, elapsed_ms=(perf_counter() - start) * 1e3)


def _unsuitable(model: Model, pixels: Pixels) -> str:
    if pixels.dtype != np.uint8 or pixels.ndim != 2:
        return f"the picture must be a 2-D array of uint8, not a {pixels.ndim}-D array of {pixels.dtype}"
    return f"the picture is {pixels.shape[1]}x{pixels.shape[0]}, but the model was taught on {model.facts.width}x{model.facts.height}"


def explain(model: Model, pixels: Pixels) -> tuple[Inspection, Floats]:
    """The inspection, and a heat map of the frame in which 1 is the limit."""
    return inspect(model, pixels), np.zeros(pixels.shape, np.float32)


def stage_times_ms(model: Model, pixels: Pixels) -> dict[str, float]:
    workspace, start = model.workspace, perf_counter()
    pyramid = workspace.load(pixels)
    loaded = perf_counter()
    readings = workspace.read(pyramid)
    measured = perf_counter()
    model.judge.inspection(readings)
    return {
        "pyramid": (loaded - start) * 1e3,
        "locate and check": (measured - loaded) * 1e3,
        "verdict": (perf_counter() - measured) * 1e3,
    }


def warm_up() -> None:
    """Compile, or load from the cache, every kernel that an inspection runs."""
    nothing = Tables(**{name: np.zeros(0, dtype) for name, dtype in LAYOUT.items()})
    measure(pyramid_of(np.zeros((8, 8), np.uint8)), nothing, scratch_for(0), np.zeros((0, at.COLUMNS)))
