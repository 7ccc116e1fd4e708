"""Decision trees, forests and boosted trees, scored for hundreds of sessions at a time.

Walking a tree stalls on every branch, so we sweep it instead. Leaves are numbered from left to right, and each
session holds the leftmost leaf that it may still reach. In preorder, a split moves the sessions that hold its
leftmost leaf and exceed its threshold to the first leaf of its right side. That is two byte comparisons a split
with no branch, which the processor does for 32 or 64 sessions at once. To fit a byte, each feature is replaced by
its rank among the thresholds, with one plane of ranks for every 255 of them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit

from detector.models import lanes
from detector.models.lanes import LANES
from detector.parts import Part, require, require_array
from producers.arrays import Floats, Ints
from producers.jit import kernel

MAX_LEAVES = 1 << 16

_RANKS, _LOWEST_RANK = 255, -128
"""Ranks are signed, since most processors compare only signed bytes in one step."""


class _Nodes(NamedTuple):
    """One fitted tree as scikit-learn links it, with -1 for a leaf's children."""

    left: Ints
    right: Ints
    feature: Ints
    threshold: Floats
    value: Floats


class _Plan(NamedTuple):
    plane_feature: Ints
    plane_size: Ints
    plane_cuts: Floats
    split_plane: Ints
    split_rank: Ints
    leftmost: Ints
    first_right: Ints


@dataclass(frozen=True, eq=False)
class Trees(Part, kind="trees"):
    """The sum of `base` and one leaf of each tree, through the logistic function if `logistic`."""

    inputs: int
    splits_in_tree: Ints
    feature: Ints
    threshold: Floats
    leftmost: Ints
    first_right: Ints
    leaf_value: Floats
    base: float = 0.0
    logistic: bool = False

    @classmethod
    def from_sklearn(cls, fitted: Any) -> Self:
        """From a two-class decision tree, forest or histogram gradient boosting, with the same probabilities."""
        if hasattr(fitted, "_predictors"):
            boosted = (_boosted_nodes(stage.nodes) for (stage,) in fitted._predictors)
            return cls._from_nodes(fitted.n_features_in_, boosted, fitted._baseline_prediction.item(), logistic=True)
        return cls.from_forest(getattr(fitted, "estimators_", [fitted]))

    @classmethod
    def from_forest(cls, trees: Sequence[Any]) -> Self:
        """The average of two-class decision trees, or of regression trees whose values run from 0 to 1."""
        voting = (_voting_nodes(each.tree_, 1 / len(trees)) for each in trees)
        return cls._from_nodes(trees[0].n_features_in_, voting, 0.0, logistic=False)

    @classmethod
    def _from_nodes(cls, inputs: int, trees: Iterable[_Nodes], base: float, logistic: bool) -> Self:
        columns = list(zip(*map(_in_preorder, trees), strict=True))
        feature, threshold, leftmost, first_right, value = map(np.concatenate, columns)
        sizes = np.array([len(each) for each in columns[0]], np.int32)
        return cls(int(inputs), sizes, feature, _round_down(threshold), leftmost, first_right, value, base, logistic)

    def __post_init__(self) -> None:
        require_array(self.splits_in_tree, np.int32, None)
        require(
            ((self.splits_in_tree >= 0) & (self.splits_in_tree < MAX_LEAVES)).all(), "a tree's size is out of range"
        )
        splits, trees = int(self.splits_in_tree.sum()), len(self.splits_in_tree)
        require(trees and abs(self.base) < 1e6, "no trees, or their base is out of range")
        require_array(self.threshold, np.float32, splits)
        require_array(self.leaf_value, np.float32, splits + trees)
        leaves = np.repeat(self.splits_in_tree + 1, self.splits_in_tree)
        for indices, limit in ((self.feature, self.inputs), (self.leftmost, leaves), (self.first_right, leaves)):
            require_array(indices, np.int32, splits)
            require(((indices >= 0) & (indices < limit)).all(), "a tree points outside itself")

    def probability(self, features: Floats) -> Floats:
        require(len(features) == self.inputs, "the trees are for other features")
        total = _sweep(features, *self._plan, self.splits_in_tree, self.leaf_value) + np.float32(self.base)
        probability: Floats = expit(total) if self.logistic else total.clip(0, 1)
        return probability

    @cached_property
    def _plan(self) -> _Plan:
        plane_feature: list[int] = []
        plane_cuts: list[Floats] = []
        position = np.zeros(len(self.feature), np.int64)
        for feature in np.unique(self.feature):
            splits = self.feature == feature
            cuts, rank = np.unique(self.threshold[splits], return_inverse=True)
            position[splits] = len(plane_cuts) * _RANKS + rank
            for first in range(0, len(cuts), _RANKS):
                plane_feature.append(feature)
                plane_cuts.append(cuts[first : first + _RANKS])
        table = np.full((len(plane_cuts), _RANKS + 1), np.inf, np.float32)
        for row, cuts in zip(table, plane_cuts, strict=True):
            row[: len(cuts)] = cuts
        sizes = np.array([len(cuts) for cuts in plane_cuts], np.int64)
        leaf: Any = np.uint8 if self.splits_in_tree.max() < 256 else np.uint16
        ranks = (position % _RANKS + _LOWEST_RANK).astype(np.int8)
        moves = (self.leftmost.astype(leaf), self.first_right.astype(leaf))
        return _Plan(
            np.array(plane_feature, np.int64), sizes, table, (position // _RANKS).astype(np.uint32), ranks, *moves
        )


def _voting_nodes(tree: Any, weight: float) -> _Nodes:
    values = tree.value[:, 0]
    share = values[:, 0] if values.shape[1] == 1 else values[:, 1] / values.sum(axis=1)
    return _Nodes(tree.children_left, tree.children_right, tree.feature, tree.threshold, share * weight)


def _boosted_nodes(nodes: Any) -> _Nodes:
    left, right = (np.where(nodes["is_leaf"], -1, nodes[side].astype(np.int64)) for side in ("left", "right"))
    return _Nodes(left, right, nodes["feature_idx"], nodes["num_threshold"], nodes["value"])


def _in_preorder(tree: _Nodes) -> tuple[Ints, Floats, Ints, Ints, Floats]:
    left, right = tree.left.tolist(), tree.right.tolist()
    first_leaf = np.zeros(len(left), np.int32)
    splits: list[int] = []
    leaves: list[int] = []
    waiting = [0]
    while waiting:
        node = waiting.pop()
        first_leaf[node] = len(leaves)
        if left[node] < 0:
            leaves.append(node)
        else:
            splits.append(node)
            waiting += (right[node], left[node])
    feature, value = tree.feature[splits].astype(np.int32), tree.value[leaves].astype(np.float32)
    return feature, tree.threshold[splits], first_leaf[splits], first_leaf[tree.right[splits]], value


def _round_down(thresholds: Floats) -> Floats:
    """Rounding to the nearest float32 could lift a threshold onto a value that lay above it."""
    rounded = thresholds.astype(np.float32)
    return np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)


@kernel
def _sweep(
    features: Floats, plane_feature: Ints, plane_size: Ints, plane_cuts: Floats, split_plane: Ints,
    split_rank: Ints, leftmost: Ints, first_right: Ints, splits_in_tree: Ints, leaf_value: Floats,
) -> Floats:  # fmt: skip
    total = np.zeros(features.shape[1], np.float32)
    values = np.zeros(LANES, np.float32)
    ranks = np.zeros((len(plane_feature), LANES), np.int8)
    exceeded = np.zeros(LANES, np.int32)
    reached = np.zeros(LANES, leftmost.dtype)
    for first in range(0, len(total), LANES):
        for plane in range(len(plane_feature)):
            source = features[plane_feature[plane], first : first + LANES]
            for session in range(len(source)):
                values[session] = source[session]
            exceeded[:] = _LOWEST_RANK
            for cut in range(0, plane_size[plane], 8):
                cuts = plane_cuts[plane, cut : cut + 8]
                a, b, c, d, e, f, g, h = cuts[0], cuts[1], cuts[2], cuts[3], cuts[4], cuts[5], cuts[6], cuts[7]
                for session in range(LANES):
                    x = values[session]
                    exceeded[session] += (x > a) + (x > b) + (x > c) + (x > d) + (x > e) + (x > f) + (x > g) + (x > h)
            for session in range(LANES):
                ranks[plane, session] = exceeded[session]
        sums, start = total[first : first + LANES], np.uint64(0)
        for tree in range(len(splits_in_tree)):
            leaves, end = lanes.zeros(reached), start + np.uint64(splits_in_tree[tree])
            for split in range(start, end):
                plane_ranks = ranks[split_plane[split]]
                leaves = lanes.move_right(leaves, plane_ranks, split_rank[split], leftmost[split], first_right[split])
            lanes.store(leaves, reached)
            tree_values = leaf_value[np.int64(start) + tree :]
            for session in range(len(sums)):
                sums[session] += tree_values[reached[session]]
            start = end
    return total
