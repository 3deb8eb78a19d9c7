"""The memory that one thread needs to measure frames against one model."""

import numpy as np

from station.records.photo import Pixels
from station.vision import readings as at
from station.vision.locator.search import search_samples
from station.vision.measure import Readings, measure
from station.vision.pyramid import Pyramid, empty_pyramid, fill, flatten
from station.vision.scratch import scratch_for
from station.vision.tables import Tables

BRIGHTNESS_SAMPLES = 16384


def scratch_samples(tables: Tables) -> int:
    searches = (
        search_samples(prior, tables.templates[node["first_template"] :][: node["looks"] * node["depth"]])
        for node, prior in zip(tables.nodes, tables.priors, strict=True)
    )
    return max(*searches, int((tables.pcas["rows"] * tables.pcas["columns"]).max()), BRIGHTNESS_SAMPLES)


class Workspace:
    def __init__(self, tables: Tables, height: int, width: int, samples: int) -> None:
        self.tables = tables
        self.pyramid = empty_pyramid(height, width)
        self.scratch = scratch_for(samples)
        self.readings = np.zeros((len(tables.nodes), at.COLUMNS))

    def load(self, pixels: Pixels) -> Pyramid:
        fill(self.pyramid, flatten(pixels))
        return self.pyramid

    def read(self, pyramid: Pyramid) -> Readings:
        """The result is overwritten by the next call."""
        measure(pyramid, self.tables, self.scratch, self.readings)
        return self.readings
