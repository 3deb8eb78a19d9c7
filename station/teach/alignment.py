"""EM training of one component: find it in every image, refit its templates, and repeat.

The first image is the reference. A component with several good variants gets one look, with its own
templates, for each.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from station.config.part import Component, Region
from station.teach import priors
from station.teach.priors import Poses
from station.teach.templates import Template, coefficient_mask, fit_template, grid_shape, pack_templates, search_levels
from station.teach.weights import Packer
from station.vision.appearance.pca import MAX_VARIANTS
from station.vision.locator.search import OUT_OF_WORK, Table, search, search_samples
from station.vision.pose import Pose, as_pose, compose, relative
from station.vision.pyramid import Floats, Pyramid, patch_at
from station.vision.scratch import scratch_for

Indices = NDArray[np.int64]

EM_ROUNDS = 3
FRUITLESS_TRIES = 3
CLEAR_FACTOR = 4.0
# In L / N, where a gain of 1.4 is a residual halved.
CLEAR_GAIN = 0.6
CLEAR_MATCH = 2.0
WEAK_MATCH = 0.6


@dataclass
class Alignment:
    """A component in each image: its pose in the frame, its look, and the L / N that it was found with."""

    poses: Poses
    looks: Indices
    ratios: NDArray[np.float64]

    def take(self, images: Indices) -> "Alignment":
        return Alignment(self.poses[images], self.looks[images], self.ratios[images])

    def groups(self) -> list[Indices]:
        return [np.flatnonzero(self.looks == look) for look in np.unique(self.looks)]


def local_poses(parents: Poses, poses: Poses) -> Poses:
    return np.array([relative(as_pose(parent), as_pose(pose)) for parent, pose in zip(parents, poses, strict=True)])


def search_patches(component: Component, pyramids: Sequence[Pyramid], poses: Poses) -> list[Floats]:
    """For each level of the search, the component in every image."""
    return [
        np.stack(
            [
                patch_at(pyramid, level, as_pose(pose), grid_shape(component, level))[0]
                for pyramid, pose in zip(pyramids, poses, strict=True)
            ]
        )
        for level in search_levels(component)
    ]


def fit_looks(
    component: Component,
    patches: list[Floats],
    groups: Sequence[Indices],
    packer: Packer,
    without: Sequence[Region] = (),
) -> Table:
    """The templates of every look, coarse to fine."""
    levels = [
        (level, coefficient_mask(component, level, without), stack)
        for level, stack in zip(search_levels(component), patches, strict=True)
    ]
    looks: list[list[Template]] = [
        [fit_template(level, mask, stack[group]) for level, mask, stack in levels] for group in groups
    ]
    usual = [
        float(
            np.median(
                np.concatenate([look[step].ratios(stack[group]) for look, group in zip(looks, groups, strict=True)])
            )
        )
        for step, stack in enumerate(patches)
    ]
    # A template matches its only example perfectly, which says nothing of others.
    return pack_templates(looks, usual if len(groups) < sum(map(len, groups)) else [2.0] * len(usual), packer)


class Aligner:
    def __init__(
        self,
        component: Component,
        pyramids: Sequence[Pyramid],
        parents: Poses,
        prior: np.void,
        placed: Mapping[int, Pose],
    ) -> None:
        """`placed` holds the poses that a user has corrected, by image."""
        self.component, self.pyramids, self.parents, self.prior, self.placed = (
            component,
            pyramids,
            parents,
            prior,
            placed,
        )
        self.everything = np.arange(len(pyramids))

    def align(self) -> Alignment:
        """Leaves in `self.prior` the prior that the examples called for."""
        drawn = np.array([priors.drawn_pose(self.component)])
        found = self._find_like(0, drawn[0], self.prior)
        if self._may_turn():
            free = self._find_like(0, drawn[0], priors.turning(self.component, self.prior))
            if (
                np.quantile(free.ratios[1:] - found.ratios[1:], 0.7) > CLEAR_GAIN
                and np.median(free.ratios[1:]) > CLEAR_MATCH
            ):
                found, self.prior = free, priors.turning(self.component, self.prior)
        found = self._add_looks(found)
        doubtful = found.ratios < WEAK_MATCH
        found.poses[doubtful] = self._fallbacks(found)[doubtful]
        for _ in range(EM_ROUNDS):
            found = self.anchored(self._relocate(found))
        return found

    def _may_turn(self) -> bool:
        _, _, width, height = self.component.bounds
        return (
            self.component.parent is not None
            and self.component.search.angle_deg is None
            and 0.8 < width / height < 1.25
        )

    def _fallbacks(self, found: Alignment) -> Poses:
        """Where one example is a poor guide, a child is more likely where its parent says."""
        if self.component.parent is None:
            return found.poses
        return np.array([compose(as_pose(parent), as_pose(self.prior["mean"])) for parent in self.parents])

    def _search(self, templates: Table, packer: Packer, prior: np.void, images: Indices, into: Alignment) -> None:
        weights, depth = packer.packed(), len(search_levels(self.component))
        scratch = scratch_for(search_samples(prior, templates))
        for image in images:
            parent, near = as_pose(self.parents[image]), prior.copy()
            near["budget"] *= 100  # the component is known to be there
            if image in self.placed:
                near["mean"] = relative(parent, self.placed[image])
                near["reach"] = np.minimum(near["reach"], [3, 0.05, 1])
            index = search(self.pyramids[image], parent, 0.0, near, templates, depth, weights, scratch)
            assert index != OUT_OF_WORK
            best = scratch.candidates[index]
            into.poses[image], into.looks[image], into.ratios[image] = (
                compose(parent, as_pose(best["pose"])),
                best["look"],
                best["ratio"],
            )

    def _blank(self) -> Alignment:
        count = len(self.pyramids)
        return Alignment(np.zeros((count, 4)), np.zeros(count, np.int64), np.zeros(count))

    def _find_like(self, image: int, pose: Poses, prior: np.void) -> Alignment:
        """Search every image for one example."""
        packer, found = Packer(), self._blank()
        patches = search_patches(self.component, [self.pyramids[image]], pose[None])
        self._search(fit_looks(self.component, patches, [np.array([0])], packer), packer, prior, self.everything, found)
        found.poses[image] = pose
        return found

    def _add_looks(self, found: Alignment) -> Alignment:
        """The image worst explained so far founds a look if others are clearly more like it than like the rest."""
        untried, fruitless = self.everything > 0, 0
        company = 1 if len(self.pyramids) < 16 else 2
        while fruitless < FRUITLESS_TRIES and untried.any() and found.looks.max() < MAX_VARIANTS - 1:
            founder = int(np.argmin(np.where(untried, found.ratios, np.inf)))
            untried[founder] = False
            poses = found.poses if found.ratios[founder] > WEAK_MATCH else self._fallbacks(found)
            rival = self._find_like(founder, poses[founder], self.prior)
            clearly = (rival.ratios > np.maximum(found.ratios * CLEAR_FACTOR, CLEAR_MATCH)) & (
                self.everything != founder
            )
            if clearly.sum() < company:
                fruitless += 1
                continue
            joins = rival.ratios > found.ratios
            found.poses[joins], found.ratios[joins], found.looks[joins] = (
                rival.poses[joins],
                rival.ratios[joins],
                found.looks.max() + 1,
            )
        return found

    def _relocate(self, found: Alignment) -> Alignment:
        """One EM round. Each image is sought with templates made without it, which cannot hold it to a wrong place."""
        patches, again = search_patches(self.component, self.pyramids, found.poses), self._blank()
        groups = found.groups()
        fold_of = np.argsort(np.concatenate(groups)) % 3
        for fold in range(3):
            kept = [group[fold_of[group] != fold] if len(group) > 1 else group for group in groups]
            packer = Packer()
            self._search(
                fit_looks(self.component, patches, kept, packer),
                packer,
                self.prior,
                np.flatnonzero(fold_of == fold),
                again,
            )
        return again

    def registration(self, found: Alignment, twin_poses: Poses) -> Pose:
        """Where this component's frame lies on an identical one, whose box was never drawn quite the same."""
        packer, again = Packer(), self._blank()
        patches = search_patches(self.component, self.pyramids, found.poses)
        on_twin = Aligner(self.component, self.pyramids, twin_poses, priors.twin_prior(self.component), {})
        on_twin._search(
            fit_looks(self.component, patches, found.groups(), packer), packer, on_twin.prior, self.everything, again
        )
        return as_pose(priors.middle(local_poses(twin_poses, again.poses)))

    def anchored(self, found: Alignment) -> Alignment:
        """Undo the drift of EM: the reference keeps its drawn pose, and a child's other looks sit where that one does."""
        own = found.looks == found.looks[0]
        _move(found.poses, own, relative(as_pose(found.poses[0]), priors.drawn_pose(self.component)))
        if self.component.parent is not None:
            local = local_poses(self.parents, found.poses)
            for group in found.groups():
                if not own[group[0]] and self.prior["reach"][1] < np.pi / 2:
                    _move(
                        found.poses,
                        group,
                        relative(as_pose(priors.middle(local[group])), as_pose(priors.middle(local[own]))),
                    )
        return found


def _move(poses: Poses, which: Indices | NDArray[np.bool_], by: Pose) -> None:
    poses[which] = [compose(as_pose(pose), by) for pose in poses[which]]
