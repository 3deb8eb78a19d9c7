"""Limits from held-out readings."""

import math

import numpy as np
from scipy import stats

from station.config.part import Part
from station.teach import priors
from station.vision import readings as at
from station.vision.judge import Limits
from station.vision.measure import Readings
from station.vision.tables import Tables


def set_limits(part: Part, tables: Tables, held_out: Readings) -> Limits:
    values = held_out[..., : at.CHECKS]
    count = len(values)
    centres, spreads = values.mean(axis=0), values.std(axis=0, ddof=1)
    z = stats.t.isf(part.false_reject_rate / (4 * len(part.components)), count + 15)
    spans = np.full(centres.shape, np.inf)
    for node, prior in zip(tables.nodes, tables.priors, strict=True):
        row = node["component"]
        component, centre, spread, span = part.components[row], centres[row], spreads[row], spans[row]
        centre[at.BOUNDED] = 0
        span[at.OUT_OF_WORK] = 0.5
        span[at.OVERHANG] = values[:, row, at.OVERHANG].max() + max(4, 0.03 * max(component.bounds[2:]))
        span[at.ABSENCE] = (
            max(z * spread[at.ABSENCE], -centre[at.ABSENCE]) if component.check else max(-centre[at.ABSENCE], 0.1)
        )
        if component.parent is None:
            span[at.RANGE_X : at.RANGE_SCALE + 1] = (
                (prior["reach"] - priors.ROOT_MARGIN * 0.9)[[0, 0, 1, 2]]
                if prior["reach"][1] < math.pi
                else (prior["reach"] - priors.ROOT_MARGIN * [0.9, -1, 0.9])[[0, 0, 1, 2]]
            )
        else:
            span[: at.TURN + 1] = z * np.maximum(
                spread[: at.TURN + 1], [0.3, 0.3, 0.8 / math.hypot(*component.bounds[2:])]
            )
        if component.tolerance.shift_px is not None:
            span[: at.TURN] = component.tolerance.shift_px
        if component.tolerance.angle_deg is not None:
            span[at.TURN] = math.radians(component.tolerance.angle_deg)
        if component.check:
            span[at.FIT] = z * max(spread[at.FIT], 0.05 * centre[at.FIT]) / component.sensitivity
            span[at.SHADE] = z * max(spread[at.SHADE], 0.03)
    return Limits(centres, 1 / spans)
