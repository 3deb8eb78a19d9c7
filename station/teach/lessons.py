"""What the training images show of each component, and the tables that any subset of them makes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from station.config.part import Component, Part
from station.teach import priors
from station.teach.alignment import Aligner, Alignment, Indices, fit_looks, local_poses, search_patches
from station.teach.pca import LIGHT_MODES, displaced_samples, pack_pca
from station.teach.priors import Poses
from station.teach.templates import finest_level, grid_shape, search_levels
from station.teach.weights import Packer
from station.vision.appearance.pca import polish
from station.vision.locator.search import as_pose
from station.vision.pose import FRAME, Pose
from station.vision.pyramid import Floats, Pyramid
from station.vision.regions import Mask, covered, mask_of
from station.vision.scratch import scratch_for
from station.vision.tables import NODE, Tables

# Samples in the PCA model of a root, whose pose must be exact, and of a child.
PCA_SAMPLES = {True: 20000, False: 2500}
REFINEMENTS = 3
LEAST_OWN_SHARE = 0.1


def tree_order(part: Part) -> list[Component]:
    """Parents before their children."""
    ordered = [component for component in part.components if component.parent is None]
    for parent in ordered:
        ordered += [component for component in part.components if component.parent == parent.name]
    return ordered


def own_mask(part: Part, component: Component, shape: tuple[int, int], pitch_px: float) -> Mask:
    """What a component answers for: its area, less that of the children that are checked themselves."""
    children = [child for child in part.components if child.parent == component.name and child.check]
    return mask_of(component, shape, pitch_px) & ~covered(children, component.centre, shape, pitch_px)


@dataclass
class Examples:
    """One component in every training image."""

    component: Component
    first_prior: np.void
    found: Alignment
    local_poses: Poses
    search_patches: list[Floats]
    pca_samples: Floats
    whole: Mask
    judged: Mask


def pca_level(component: Component) -> int:
    return finest_level(component, PCA_SAMPLES[component.parent is None])


def collect(
    part: Part, component: Component, pyramids: Sequence[Pyramid], above: Examples | None, placed: Mapping[int, Pose]
) -> Examples:
    """Find the component in every image, and refine its poses by relocating them with its own PCA model."""
    parents = np.array([FRAME] * len(pyramids)) if above is None else above.found.poses
    prior = (
        priors.first_root_prior(component, pyramids[0])
        if above is None
        else priors.first_child_prior(component, above.component, pyramids[0])
    )
    aligner = Aligner(component, pyramids, parents, prior, placed)
    found = aligner.align()
    level = pca_level(component)
    shape = grid_shape(component, level)
    whole, judged = mask_of(component, shape, 2**level), own_mask(part, component, shape, 2**level)
    whole |= not whole.any()
    judged = judged if judged.sum() >= max(LEAST_OWN_SHARE * whole.sum(), 8) else whole

    def samples() -> Floats:
        return np.stack(
            [
                displaced_samples(pyramid, level, as_pose(pose), shape)
                for pyramid, pose in zip(pyramids, found.poses, strict=True)
            ]
        )

    scratch = scratch_for(whole.size)
    for _ in range(REFINEMENTS):
        # Learned modes would take the misalignment for a normal variation, and keep it.
        packer, groups, stack = Packer(), found.groups(), samples()[:, :1]
        table = pack_pca(level, [stack[group] for group in groups], whole, judged, packer, LIGHT_MODES)
        weights = packer.packed()
        for row, group in zip(table, groups, strict=True):
            found.poses[group] = [
                polish(pyramids[image], as_pose(found.poses[image]), row, weights, scratch) for image in group
            ]
        found = aligner.anchored(found)
    patches = search_patches(component, pyramids, found.poses)
    return Examples(
        component, aligner.prior, found, local_poses(parents, found.poses), patches, samples(), whole, judged
    )


def build_tables(part: Part, lessons: Sequence[Examples], images: Indices, everything: Indices) -> Tables:
    """The model that `images` teach. The root's range comes from `everything`, since it is no limit on quality."""
    rows: dict[str | None, int] = {None: -1} | {component.name: row for row, component in enumerate(part.components)}
    packer, nodes, prior_rows, templates, pcas = Packer(), [], [], [], []
    for examples in lessons:
        component = examples.component
        groups = [images[group] for group in examples.found.take(images).groups()]
        if component.parent is None:
            prior_rows.append(
                priors.root_prior(component, *priors.learned_root_range(component, examples.local_poses[everything]))
            )
        else:
            prior_rows.append(
                priors.learned_child_prior(component, examples.first_prior, examples.local_poses[everything])
            )
        firsts = sum(map(len, templates)), sum(map(len, pcas))
        nodes.append(
            (
                rows[component.name],
                rows[component.parent],
                len(groups),
                len(search_levels(component)),
                *firsts,
                component.check,
                component.shape == "ellipse",
                *component.bounds[2:],
            )
        )
        templates.append(fit_looks(component, examples.search_patches, groups, packer))
        pcas.append(
            pack_pca(
                pca_level(component),
                [examples.pca_samples[group] for group in groups],
                examples.whole,
                examples.judged,
                packer,
            )
        )
    return Tables(
        np.array(nodes, NODE), np.array(prior_rows), np.concatenate(templates), np.concatenate(pcas), packer.packed()
    )
