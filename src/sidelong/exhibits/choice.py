"""Choosing the few images that a report shows, however many were audited."""

from itertools import chain, zip_longest

import numpy as np

from sidelong.copies import Leaks
from sidelong.cues.cue import Cue
from sidelong.hiding.case import Case


def carriers(cue: Cue, units: np.ndarray, most: int) -> list[int]:
    """The strongest, each from another patient."""
    return one_each(strongest_first(cue), units, most)


def strongest_first(cue: Cue) -> np.ndarray:
    flagged = np.flatnonzero(cue.flags)
    return flagged[np.argsort(-cue.scores[flagged], kind="stable")]


def plain(cue: Cue, units: np.ndarray, most: int) -> list[int]:
    """Typical images without the cue. The lowest scores would show its opposite, not its absence."""
    others = np.flatnonzero(~cue.flags)
    scores = cue.scores[others]
    typical = np.median(scores) if len(others) else 0
    return one_each(others[np.argsort(np.abs(scores - typical), kind="stable")], units, most)


def examples(y: np.ndarray, each: int) -> list[int]:
    """Images of each class, evenly spaced through the dataset."""
    classes = (np.flatnonzero(y == side) for side in (0, 1))
    picks = (
        rows[(2 * at + 1) * len(rows) // (2 * each)] for rows in classes if len(rows) for at in range(each)
    )
    return list(dict.fromkeys(map(int, picks)))


def listed(case: Case, scores: np.ndarray, cues: list[Cue], most: int) -> list[int]:
    """In turns: each cue's strongest and most doubtful images, both ends of the score, and one by lot."""
    by_score = np.argsort(scores, kind="stable")
    shuffled = np.random.default_rng(0).permutation(len(case))
    doubtful = [np.argsort(np.abs(cue.scores - cue.threshold), kind="stable") for cue in cues]
    queues = [*map(strongest_first, cues), *doubtful, by_score[::-1], by_score, shuffled]
    turns = chain.from_iterable(zip_longest(*(queue[:most].tolist() for queue in queues)))
    return [image for image in dict.fromkeys(turns) if image is not None][:most]


def copy_sets(copies: list[list[int]], leaks: Leaks) -> list[tuple[list[int], list[str]]]:
    """Each set of copies with its faults, the most harmful first."""
    faults = {
        "different labels": {members[0] for members in leaks.conflicting_labels},
        "crosses the split": {members[0] for members in leaks.copies_across_splits},
    }
    sets = [
        (members, [name for name, firsts in faults.items() if members[0] in firsts]) for members in copies
    ]
    return sorted(sets, key=lambda pair: (-len(pair[1]), "different labels" not in pair[1]))


def one_each(images: np.ndarray, units: np.ndarray, most: int) -> list[int]:
    _, firsts = np.unique(units[images], return_index=True)
    return images[np.sort(firsts)[:most]].tolist()
