"""Finds the distinct good variants of a component, and which variants of different components go together."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import special
from scipy.cluster import hierarchy

from station.teach.alignment import Indices
from station.teach.pca import differences_from_mean, light_modes, principal_modes
from station.vision import readings as at
from station.vision.appearance.combinations import LINK
from station.vision.appearance.pca import MAX_VARIANTS
from station.vision.locator.search import Table
from station.vision.pyramid import Floats
from station.vision.readings import Readings
from station.vision.regions import Mask

LEAST_EXAMPLES = 4
# In standard deviations. The two halves of one evenly spread cloud lie 3.5 apart.
SEPARATION = 8.0
CHANCE = 0.01  # of linking any two components that really vary independently
UNSEEN_MISMATCH = 25.0
LEAST_SHADE_SPREAD = 0.01
LINKS_PER_LEADER = 8


def _apart(a: Floats, b: Floats) -> bool:
    line = a.mean(axis=0) - b.mean(axis=0)
    variance = (len(a) * (a @ line).var() + len(b) * (b @ line).var()) / (len(a) + len(b) - 2)
    return bool(line @ line > SEPARATION * np.sqrt(variance))


def _clusters(points: Floats, most: int) -> Indices:
    """The finest clustering whose clusters all lie well apart; strays join the nearest."""
    tree = hierarchy.ward(points)
    for count in range(most + 1, 1, -1):
        labels = hierarchy.fcluster(tree, count, "maxclust")
        clusters = [points[labels == label] for label in np.flatnonzero(np.bincount(labels) >= LEAST_EXAMPLES)]
        if (
            2 <= len(clusters) <= most
            and sum(map(len, clusters)) >= 0.85 * len(points)
            and all(_apart(*pair) for pair in combinations(clusters, 2))
        ):
            return np.argmin([np.square(points - cluster.mean(axis=0)).sum(axis=1) for cluster in clusters], axis=0)
    return np.zeros(len(points), np.int64)


def split_variants(samples: Floats, judged: Mask, looks: Indices) -> Indices:
    """Each example's variant. Two markings can be one look to the locator, and still plainly two variants."""
    variants = np.unique(looks, return_inverse=True)[1]
    for look in range(variants.max() + 1):
        members, room = np.flatnonzero(variants == look), MAX_VARIANTS - int(variants.max())
        if len(members) < 2 * LEAST_EXAMPLES:
            continue
        mean, differences = differences_from_mean(samples[members, :1], judged)
        rows, light = differences[:, 0] * judged.reshape(-1), light_modes(mean, judged)[0]
        rows -= (rows @ light.T) @ light
        modes, _ = principal_modes(rows, 4)
        labels = _clusters(rows @ modes.T, room) if len(modes) else np.zeros(len(members), np.int64)
        variants[members] = np.where(labels, labels + variants.max(), look)
    return variants


def _counts(leader: Indices, follower: Indices, weights: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
    return (
        np.bincount(leader * MAX_VARIANTS + follower, weights, MAX_VARIANTS**2).reshape(MAX_VARIANTS, -1).astype(float)
    )


def _chance_of_pairing(counts: NDArray[np.float64]) -> float:
    """That independent variants would pair up as unevenly as this (the G-test)."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = (counts.any(axis=1).sum() - 1) * (counts.any(axis=0).sum() - 1)
    return float(special.chdtrc(freedom, 2 * special.rel_entr(counts, expected).sum())) if freedom else 1.0


def _link(
    variants: Indices, shades: NDArray[np.float64], leader: int, follower: int, chance: float
) -> tuple[float, tuple[object, ...]]:
    """How unlikely the pair's dependence is by chance, and its row of the table."""
    ours, theirs, shade = variants[:, leader], variants[:, follower], shades[:, follower]
    counts, sums = _counts(ours, theirs), _counts(ours, theirs, shade)
    means = sums / np.maximum(counts, 1)
    alone = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    within, before = (np.square(shade - centre).sum() + 1e-9 for centre in (means[ours, theirs], alone[theirs]))
    freedom, gained = len(shade) - (counts > 0).sum(), (counts > 0).sum() - counts.any(axis=0).sum()
    by_shade = (
        special.fdtrc(gained, freedom, (before - within) / gained / (within / freedom))
        if gained and freedom and before > 2 * within
        else 1.0
    )
    by_pairing = _chance_of_pairing(counts)
    spread = max(np.sqrt(within / max(freedom, 1)), LEAST_SHADE_SPREAD) * np.sqrt(1 + 1 / np.maximum(counts, 1))
    unseen = UNSEEN_MISMATCH * ((counts == 0) & (by_pairing < chance))
    return min(by_shade, by_pairing), (leader, follower, unseen, means, (counts > 0) * (by_shade < chance) / spread)


def learn_links(readings: Readings, checked: NDArray[np.bool_]) -> Table:
    """From the readings of good images."""
    variants, rows = readings[..., at.VARIANT].astype(np.int64), np.flatnonzero(checked)
    leaders = [row for row in rows if np.ptp(variants[:, row])]
    chance = CHANCE / max(len(leaders) * (len(rows) - 1), 1)
    links = []
    for leader in leaders:
        candidates = [_link(variants, readings[..., at.SHADE], leader, row, chance) for row in rows if row != leader]
        links += [
            link for odds, link in sorted(candidates, key=lambda pair: pair[0])[:LINKS_PER_LEADER] if odds < chance
        ]
    return np.array(links, LINK)
