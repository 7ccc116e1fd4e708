"""Finding the labels that newer ones have overruled, as when a kind of traffic changes its class.

Among look-alikes whose labels merely disagree, the two classes are mixed in time. After a change, all the newest
labels are of one class and nearly all the earlier ones are of the other.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import comb
from sklearn.neighbors import NearestNeighbors

from detector.models.model import Base
from producers.arrays import Flags, Floats, Ints

NEIGHBOURHOODS = (8, 24, 64)
"""The sizes that are tested. A small one finds a rare kind of traffic, and a large one is surer of a common kind."""
SIGNIFICANCE = 1e-4
"""A run of labels is taken for a change if a random order would give it less often than this."""
HINT = 0.3
"""Once there is a change, a run of this chance shows that it reached another neighbourhood too."""
NEWEST_TESTED = 1000

_FARTHEST = 3.0  # deviations; a rare word would otherwise outweigh every other feature


class _Runs(NamedTuple):
    """For each neighbourhood, its run: the newest labels, as far back as they all agree."""

    members: Ints
    """Newest first."""
    agrees: Flags
    """Whether each member has the run's label."""
    start: Ints
    chance: Floats


class Change(NamedTuple):
    start: int
    """The place of its first label."""
    overruled: Flags
    """The sessions that no longer speak for their look-alikes."""


def find_change(base: Base, features: Floats, labels: Ints) -> Change | None:
    """Return the plainest change of class, if there is one. A burst of traffic can look like one, so test it.

    `features` has a column for each labelled session, oldest first, and then for the base's anchors. An anchor proves
    nothing, since it comes from other traffic, and goes the way of the nearest labelled session. A label overrules
    only sessions with all the same words, such as the service and the protocol.
    """
    points, count = base.scaler.scale(features).T.clip(-_FARTHEST, _FARTHEST), len(labels) - len(base.anchors.labels)
    if count < NEIGHBOURHOODS[1]:
        return None
    search = NearestNeighbors(algorithm="brute").fit(points[:count])
    nearest = search.kneighbors(points[:count][-NEWEST_TESTED:], min(count, NEIGHBOURHOODS[-1]), return_distance=False)
    tested = [_runs(nearest[:, :size], labels) for size in NEIGHBOURHOODS]
    chances, starts = np.hstack([each.chance for each in tested]), np.hstack([each.start for each in tested])
    if chances.min() > SIGNIFICANCE:
        return None
    outdated = np.zeros(len(labels), bool)
    change, words = starts[chances.argmin()], features[len(base.encoder.numbers) :]
    kinds = np.random.default_rng(0).integers(2**40, size=len(words)) @ words.astype(np.int64)
    for members, agrees, _, chance in tested:
        reached = (chance < HINT) & (members[:, 0] >= change)
        alike = kinds[members] == kinds[members[:, :1]]
        outdated[members[reached[:, None] & alike & ~agrees & (members < change)]] = True
    beside = search.kneighbors(points[count:], 1, return_distance=False)[:, 0]
    contradicted = outdated[beside] | ((beside >= change) & (labels[beside] != labels[count:]))
    outdated[count:] = contradicted & (kinds[beside] == kinds[count:])
    return Change(int(change), outdated)


def _runs(neighbourhoods: Ints, labels: Ints) -> _Runs:
    members = np.sort(neighbourhoods, axis=1)[:, ::-1]
    agrees = labels[members] == labels[members[:, :1]]
    length = agrees.cumprod(axis=1).sum(axis=1)
    chance = comb(agrees.sum(axis=1), length) / comb(members.shape[1], length)
    return _Runs(members, agrees, members[np.arange(len(members)), length - 1], chance)
