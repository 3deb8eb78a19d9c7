"""Training: from a part definition and images of good parts to a model."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from station.config.part import Part
from station.records.photo import Photo
from station.records.training import ComponentSummary, TrainingReport
from station.teach.admission import admit
from station.teach.lessons import Examples, build_tables, collect, tree_order
from station.teach.limits import set_limits
from station.vision import readings as at
from station.vision.judge import Judge
from station.vision.model import ENGINE, Model, ModelFacts, arrays_of
from station.vision.pyramid import pyramid_of
from station.vision.workspace import Workspace, scratch_samples

Progress = Callable[[str, float], None]
Placed = Mapping[tuple[str, str], tuple[float, float, float]]


def train(
    part: Part,
    reference: Photo,
    good: Sequence[Photo],
    bad: Sequence[Photo] = (),
    progress: Progress | None = None,
    placed: Placed | None = None,
    vouched: Collection[str] = (),
) -> Model:
    photos = admit(part, reference, good, bad)
    pyramids = [pyramid_of(photo.pixels) for photo in photos]
    lessons: dict[str | None, Examples] = {}
    for done, component in enumerate(tree_order(part)):
        if progress:
            progress(f"Finding {component.name}", done / len(part.components))
        corrections = {
            i: (p[0], p[1], math.radians(p[2]), 1.0)
            for i, photo in enumerate(photos)
            if (p := (placed or {}).get((photo.name, component.name)))
        }
        lessons[component.name] = collect(part, component, pyramids, lessons.get(component.parent), corrections)
    everything = np.arange(len(photos))
    held_out = np.zeros((len(photos), len(part.components), at.COLUMNS))
    height, width = reference.pixels.shape
    for fold in range(5):
        tables = build_tables(part, list(lessons.values()), everything[everything % 5 != fold], everything)
        workspace = Workspace(tables, 1, 1, scratch_samples(tables))
        for image in everything[fold::5]:
            held_out[image] = workspace.read(pyramids[image])
    tables = build_tables(part, list(lessons.values()), everything, everything)
    limits = set_limits(part, tables, held_out)
    judge = Judge(part, limits)
    report = TrainingReport(
        tuple(ComponentSummary(c.name, 1, None, None) for c in part.components),
        (),
        {photo.name: judge.inspection(readings) for photo, readings in zip(photos, held_out, strict=True)},
        (0.0, 3 / len(photos)),
    )
    return Model(ModelFacts(ENGINE, part, width, height, report), arrays_of(tables, limits))
