"""A small forest of extremely randomised trees, kept as arrays so that it is saved without a pickle."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from sidelong.stats.study import Study

_TREES, _DEPTH, _LEAF = 30, 10, 3
_FOLDS, _FITTED = 5, 3000


@dataclass(frozen=True)
class Trees:
    """Each array is (trees, nodes). A leaf is its own child."""

    columns: np.ndarray
    cuts: np.ndarray
    left: np.ndarray
    right: np.ndarray
    shares: np.ndarray  # of the positive class, were the classes equally common

    @classmethod
    def fit(cls, values: np.ndarray, y: np.ndarray, seed: int) -> "Trees":
        forest = ExtraTreesClassifier(
            _TREES, max_depth=_DEPTH, min_samples_leaf=_LEAF, class_weight="balanced", random_state=seed
        )
        trees = [each.tree_ for each in forest.fit(values, y).estimators_]
        shape = len(trees), max(tree.node_count for tree in trees)
        own = cls(*(np.zeros(shape, kind) for kind in (np.int32, float, np.int32, np.int32, np.float32)))
        for at, tree in enumerate(trees):
            nodes, is_leaf = np.arange(tree.node_count), tree.children_left < 0
            own.columns[at, nodes], own.cuts[at, nodes] = tree.feature.clip(0), tree.threshold
            own.left[at, nodes] = np.where(is_leaf, nodes, tree.children_left)
            own.right[at, nodes] = np.where(is_leaf, nodes, tree.children_right)
            own.shares[at, nodes] = tree.value[:, 0, 1]
        return own

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The chance of the positive class, for each row of `values`."""
        tree, row = np.arange(len(self.cuts))[:, None], np.arange(len(values))
        node = np.zeros((len(tree), len(row)), np.int32)
        for _ in range(_DEPTH):
            is_low = values[row, self.columns[tree, node]] <= self.cuts[tree, node]
            node = np.where(is_low, self.left[tree, node], self.right[tree, node])
        return self.shares[tree, node].mean(axis=0, dtype=float)


def cross_fitted(values: np.ndarray, study: Study, rng: np.random.Generator) -> tuple[Trees, np.ndarray]:
    """The forest of all the images, and each image's chance by one that has not seen its patient."""
    folds, rows, seed = study.folds(_FOLDS, rng), study.sample(_FITTED, rng), int(rng.integers(2**31))
    chances = np.full(len(study), 0.5)
    for fold in range(_FOLDS):
        if np.ptp(study.y[fitted := rows[folds[rows] != fold]]):
            chances[folds == fold] = Trees.fit(values[fitted], study.y[fitted], seed)(values[folds == fold])
    return Trees.fit(values[rows], study.y[rows], seed), chances
