"""The images and the patients that two datasets have in common."""

import re
from dataclasses import dataclass

import numpy as np
from scipy import stats

from sidelong import copies
from sidelong.commands.audit.cases import Surveyed
from sidelong.wording import count, folded

_NUMBERED = re.compile(r"(\D*)(\d{1,15})(\D*)")
_START = 5  # usual steps between numbers, within which two numberings start together
_BY_CHANCE = 0.4  # of the ids that two separate numberings would share
_LOOKED_AT, _NEAREST, _RECOGNISED = 300, 2, 0.2  # patients; places in a ranking; a share of the patients


@dataclass(frozen=True)
class Shared:
    images: list[tuple[int, int]]  # an image of the second dataset, after one of the first that it copies
    left_out: np.ndarray  # every image that has a copy in the other dataset
    patients: list[tuple[str, str]]
    units: np.ndarray
    notes: list[str]


def shared(surveyed: Surveyed, ids: list[str], asked: str | None) -> Shared:
    """`ids` are the patients as each dataset names them. `asked` is --patient-ids."""
    dataset = surveyed.dataset
    sides = dataset.comparisons[0].y
    crossing = [group for group in surveyed.copies if np.ptp(sides[group])]
    images = [(group[0], row) for group in crossing for row in group if sides[row]]
    named: tuple[dict[str, int], dict[str, int]] = ({}, {})
    for row in surveyed.readable.tolist():
        if ids[row] != dataset.samples[row].name:
            named[sides[row]].setdefault(folded(ids[row]), row)
    pairs = [(row, named[1][name]) for name, row in named[0].items() if name in named[1]]
    notes = []
    if pairs and not (
        asked == "shared" or (asked is None and _one_register(surveyed, ids, named, pairs, images))
    ):
        if not asked:
            notes.append(
                f"Both datasets use {count(len(pairs), 'patient id')} that the other uses too. Each seems to "
                "number its own patients, so these were taken for different people. If they are the same, "
                "give --patient-ids shared."
            )
        pairs = []
    units = copies.units(dataset.groups, [*surveyed.copies, *pairs])
    patients = {ids[second]: ids[first] for first, second in [*images, *pairs]}
    left_out = np.array([row for group in crossing for row in group], int)
    return Shared(images, left_out, [(first, second) for second, first in patients.items()], units, notes)


def _one_register(
    surveyed: Surveyed,
    ids: list[str],
    named: tuple[dict[str, int], dict[str, int]],
    pairs: list[tuple[int, int]],
    images: list[tuple[int, int]],
) -> bool:
    """Copies show it best: they bear the same id in both datasets, or they do not."""
    same = [folded(ids[first]) == folded(ids[second]) for first, second in images]
    if len(set(images)) >= 2 or any(same):
        return bool(np.mean(same) >= 0.5)
    return not _numbered_apart(*named) or _look_alike(surveyed, pairs)


def _numbered_apart(first: dict[str, int], second: dict[str, int]) -> bool:
    """Whether both count from one start, and share about as many ids as that alone would give."""
    found = [[_NUMBERED.fullmatch(name) for name in own] for own in (first, second)]
    forms = {(each[1], each[3]) for each in found[0] if each and each[0] in second}
    numbers = [{int(each[2]) for each in own if each and (each[1], each[3]) in forms} for own in found]
    if not all(numbers):
        return False
    starts, steps = [min(own) for own in numbers], [(max(own) - min(own) + 1) / len(own) for own in numbers]
    if abs(starts[0] - starts[1]) > _START * max(steps):  # one goes on where the other left off
        return False
    low, high = max(starts), min(map(max, numbers))
    within = [sum(low <= number <= high for number in own) for own in numbers]
    expected = within[0] * within[1] / max(high - low + 1, 1)
    return expected >= 1 and len(numbers[0] & numbers[1]) >= _BY_CHANCE * expected


def _look_alike(surveyed: Surveyed, pairs: list[tuple[int, int]]) -> bool:
    """Whether an image's nearest in the other dataset bears its id far more often than by chance."""
    rows = np.searchsorted(surveyed.readable, pairs[:_LOOKED_AT])
    looks = np.array(
        [
            [surveyed.images.features(image).mean(axis=0, dtype=np.float32) for image in side]
            for side in rows.T
        ]
    )
    looks = (looks - looks.mean(axis=1, keepdims=True)) / (looks.std(axis=1, keepdims=True) + 1e-3)
    looks /= np.linalg.norm(looks, axis=2, keepdims=True) + 1e-9
    likeness = looks[0] @ looks[1].T
    hits = int(((likeness > likeness.diagonal()[:, None]).sum(axis=1) < _NEAREST).sum())
    return bool(
        hits >= _RECOGNISED * len(rows)
        and stats.binom.sf(hits - 1, len(rows), min(1, 3 * _NEAREST / len(rows))) < 1e-4
    )
