"""Making the hidden regions alike in both classes.

Hiding only an image's own lesion would give away the lesion's size and place. So each image also hides the
lesion of a donor from the other class. Patients are paired one to one as far as the class sizes allow, so the
two classes hide the same regions equally often.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from sidelong.features import regions
from sidelong.stats.permutation import end_to_end
from sidelong.stats.study import members

_BLOCK = 192  # patients paired at a time
_SURROUNDINGS = 0.1  # how far from a lesion its tissue is measured, as a share of the image's side
_TOLERATED = 0.05  # a difference in the share of tissue that is left to chance
_THRIFT = 1.0  # the weight of the area that two lesions do not share, beside the misfit of their tissue


def draw_donors(
    y: np.ndarray, units: np.ndarray, lesions: np.ndarray, tissue: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each image, the index of an image of the other class whose region it borrows.

    `lesions` and `tissue` are stacks of regions. Where images hold air, patients are paired so that a
    borrowed region has as much tissue around it as it has at home. Tissue under a lesion is never read.
    """
    few, many = sorted(([np.flatnonzero(y == c)[m] for m in members(units[y == c])] for c in (0, 1)), key=len)
    rounds = -(-len(many) // len(few))
    lenders = np.concatenate([rng.permutation(len(few)) for _ in range(rounds)])[: len(many)]
    borrowers = rng.permutation(len(many))
    donors = np.empty(len(y), int)
    for block in np.array_split(np.arange(len(many)), -(-len(many) // _BLOCK)):
        left, right = [many[i] for i in borrowers[block]], [few[i] for i in lenders[block]]
        a, b = (np.array([images[len(images) // 2] for images in side]) for side in (left, right))
        cost = _misfit(a, b, lesions, tissue) + _misfit(b, a, lesions, tissue).T
        cost += _THRIFT * (regions.area(lesions[a, None] ^ lesions[b]) / regions.CELLS**2) ** 2
        rows, columns = linear_sum_assignment(cost + rng.random(cost.shape) * 1e-6)
        for row, column in zip(rows, columns, strict=True):
            donors[left[row]] = _spread(right[column], len(left[row]), rng)
            donors[right[column]] = _spread(left[row], len(right[column]), rng)
    return donors


def _misfit(
    lenders: np.ndarray, borrowers: np.ndarray, lesions: np.ndarray, tissue: np.ndarray
) -> np.ndarray:
    """How much the tissue around each lender's lesion differs between its own image and each borrower's."""
    rings = regions.grow(lesions[lenders], _SURROUNDINGS) & ~lesions[lenders]
    seen = rings[:, None] & ~lesions[borrowers]
    difference = regions.area(seen & tissue[lenders, None]) - regions.area(seen & tissue[borrowers])
    return np.maximum(np.abs(difference) / np.maximum(regions.area(seen), 1) - _TOLERATED, 0) ** 2


def _spread(images: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` of one patient's images, from first to last. A single one is drawn by lot.

    These are the slices that a test keeps of a deeper volume, so each tested slice borrows from its like.
    """
    lot = int(rng.random() * len(images))
    return end_to_end(images, count) if count > 1 else images[[lot]]
