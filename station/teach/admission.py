"""Refuses, before any work is done, images and boxes that cannot make a trustworthy model."""

from collections.abc import Sequence

import numpy as np

from station.config.part import Component, Part
from station.errors import TrainingError
from station.records.photo import Photo
from station.teach.priors import drawn_pose
from station.teach.templates import coefficient_mask, gradients, grid_shape, norms, search_levels
from station.vision.pyramid import Pyramid, patch_at, pyramid_of
from station.vision.regions import mask_of

MIN_IMAGES = 5
LEAST_EDGE = 2.0  # grey levels between neighbouring coarse samples


def admit(part: Part, reference: Photo, good: Sequence[Photo], bad: Sequence[Photo]) -> list[Photo]:
    """The distinct good images, with the reference first."""
    height, width = reference.pixels.shape
    for photo in (*good, *bad):
        if photo.pixels.shape != (height, width):
            raise TrainingError(
                f"{photo.name} is {photo.pixels.shape[1]}x{photo.pixels.shape[0]}, but the reference {reference.name} is "
                f"{width}x{height}; take every image with the same camera settings"
            )
    pyramid = pyramid_of(reference.pixels)
    for component in part.components:
        _check_box(component, reference, pyramid)
    distinct = {photo.pixels.tobytes(): photo for photo in (*reversed(good), reference)}
    photos = [
        reference,
        *(photo for photo in good if photo is not reference and distinct[photo.pixels.tobytes()] is photo),
    ]
    if len(photos) < MIN_IMAGES:
        copies = (
            " (the others are identical copies)"
            if len({photo.name for photo in (reference, *good)}) > len(photos)
            else ""
        )
        raise TrainingError(
            f"training needs at least {MIN_IMAGES} different images of good parts, and has {len(photos)}{copies}; add more"
        )
    return photos


def _check_box(component: Component, reference: Photo, pyramid: Pyramid) -> None:
    x, y, width, height = component.bounds
    rows, columns = reference.pixels.shape
    if x < 0 or y < 0 or x + width > columns or y + height > rows:
        raise TrainingError(
            f"component {component.name!r}: its box {[x, y, width, height]} lies outside the {columns}x{rows} reference "
            f"{reference.name}; a box is x, y, width, height"
        )
    if mask_of(component, (height, width), 1).sum() < 32:
        raise TrainingError(
            f"component {component.name!r}: almost nothing is left of it to look at; enlarge it, or shrink its ignore-regions"
        )
    level = search_levels(component)[-1] or 1
    patch, _ = patch_at(pyramid, level, drawn_pose(component), grid_shape(component, level))
    if np.quantile(norms(gradients(patch[None]))[0][coefficient_mask(component, level)], 0.995) < LEAST_EDGE:
        raise TrainingError(
            f"component {component.name!r}: its box is featureless in {reference.name}, so it cannot be found; "
            "draw it to include an edge or a marking"
        )
