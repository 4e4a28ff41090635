"""Whether the way the study was put together gives the label away, with no look at the pixels."""

import numpy as np

from sidelong.cues.cue import ALPHA
from sidelong.features import regions
from sidelong.hiding.case import Case
from sidelong.stats.permutation import column_p
from sidelong.stats.study import Study

_LEAST_GAP = 0.05  # of the larger mean; any less is not worth a sentence, however sure it is


def design_sentence(case: Case, rng: np.random.Generator) -> str | None:
    """None where no feature of the design goes with the label."""
    y, units = case.study.y, case.study.units
    if len(np.unique(y)) < 2:
        return None
    facts = {name: values for name, values in _facts(case).items() if np.ptp(values) > 0}
    if not facts:
        return None
    p_values = column_p(np.column_stack(list(facts.values())), Study(y, units), rng, either_way=True)
    weights = 1 / np.bincount(units * 2 + y)[units * 2 + y]  # each patient counts once in a class
    told = []
    for (phrase, values), p_value in zip(facts.items(), p_values, strict=True):
        if p_value * case.comparisons <= ALPHA:
            means = [np.average(values[y == side], weights=weights[y == side]) for side in (1, 0)]
            if np.ptp(means) >= _LEAST_GAP * max(means):
                told.append(phrase.format(*means))
    if not told:
        return None
    negative, positive = case.names
    return (
        f"The design alone tells {positive} from {negative}, by {' and by '.join(told)}. That is no cue "
        "in the background's pixels, and the verdict allows for it, but a model that sees it could use it."
    )


def _facts(case: Case) -> dict[str, np.ndarray]:
    """A value for each image, under a phrase that takes the means of the positives and of the negatives."""
    samples = [case.images.sample(image) for image in range(len(case))]
    files = np.unique([str(sample.path) for sample in samples], return_inverse=True)[1]
    depths = np.ones(len(case))
    np.maximum.at(depths, files, [1 + (sample.frame or 0) for sample in samples])
    units = case.study.units
    facts = {"depth ({:.0f} slices against {:.0f})": depths[files]}
    # The slices of a deep file are its depth over again, so a patient's files are what is counted.
    owners = np.unique(np.column_stack([files, units]), axis=0)[:, 1]
    counted = "images of each patient" if case.grouped else "copies of each image"
    facts[f"the number of {counted} ({{:.1f}} against {{:.1f}})"] = np.bincount(owners)[units]

    lesions = np.stack([seen.lesion for seen in case.images.seen])
    areas = regions.area(lesions) / regions.CELLS**2
    facts["the masks' size ({:.0%} of the image against {:.0%})"] = areas
    if len(np.unique(case.study.y[areas > 0])) == 2:
        boxes = regions.bounds(lesions[areas > 0], regions.CELLS, regions.CELLS) / regions.CELLS
        for way, middles in zip(("across", "down"), (boxes[:, :2] + boxes[:, 2:]).T / 2, strict=True):
            place = np.full(len(case), np.median(middles))
            place[areas > 0] = middles
            facts[f"the masks' place ({{:.0%}} of the way {way} against {{:.0%}})"] = place
    return facts
