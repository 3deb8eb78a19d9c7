"""A model as the kernels read it: a few tables that point into one array of weights."""

from typing import NamedTuple

import numpy as np

from station.vision.appearance.pca import PCA
from station.vision.locator.likelihood import TEMPLATE
from station.vision.locator.search import PRIOR, Table
from station.vision.pyramid import Floats

# One component. Parents come before their children.
NODE = np.dtype([
    ("component", "i8"),  # its place in the part definition, and its row of the readings
    ("parent", "i8"),  # the parent's row of the readings, or -1
    ("looks", "i8"), ("depth", "i8"), ("first_template", "i8"), ("first_pca", "i8"),
    ("checked", "i8"), ("round", "i8"), ("width", "f8"), ("height", "f8"),
])  # fmt: skip


class Tables(NamedTuple):
    nodes: Table
    priors: Table
    templates: Table
    pcas: Table
    weights: Floats


LAYOUT = {"nodes": NODE, "priors": PRIOR, "templates": TEMPLATE, "pcas": PCA, "weights": np.dtype(np.float32)}
