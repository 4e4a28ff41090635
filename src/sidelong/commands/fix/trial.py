"""Trying the remedies: train the plain model with each, and test it where the causes tell nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from sklearn.metrics import roc_auc_score

from sidelong import shortcuts
from sidelong.commands.fix.looks import Look, looks
from sidelong.commands.fix.remedies import (
    ERASE,
    RETRAIN,
    TO_MASK,
    WEIGH,
    Counting,
    Editing,
    effective,
    usable,
)
from sidelong.features.described import Described
from sidelong.features.measures import names
from sidelong.forecast import plain_model
from sidelong.results import fix as records
from sidelong.stats import forest
from sidelong.stats.gains import gains, resampled_aucs
from sidelong.stats.study import Study

_FOLDS, _REPEATS = 5, (2, 6)  # the fewer the images, the more often they are dealt into folds
_DEALT = 1200
_GAUGED = 400  # images, at most, on which the harm and the blind AUC are measured
_NOTICEABLE = 0.05  # of the images must be changed by an edit, or of their effective size by weights
_LEFT = 0.65  # the blind AUC above which an edit has left enough of the causes to weight for
_WORSE = 0.05  # a rise in the blind AUC beyond the scatter of its own cross-validation


@dataclass(frozen=True)
class Exam:
    """The images on which the models are tested."""

    kind: records.Exam
    images: Described
    study: Study
    weights: np.ndarray
    showings: tuple[Editing | None, ...] = (None,)  # each image is tested once after each of these


@dataclass(frozen=True)
class Tried:
    editing: Editing | None
    counting: Counting | None
    record: records.Remedy
    look: Look
    gauged: np.ndarray  # the rows whose harm it has


def trial(
    images: Described,
    study: Study,
    rows: np.ndarray,
    exam: Exam,
    editings: Sequence[Editing],
    countings: Sequence[Counting],
    seed: int,
) -> tuple[records.Untreated, list[Tried]]:
    """Doing nothing, and the remedies with the greatest gain first. `rows` are the images' own, for weights.

    Weights are also tried on top of each edit, for what the edit leaves.
    """
    rng, every = np.random.default_rng([seed, 1]), np.arange(len(study))
    if exam.kind == "external":
        parts = [[(every, np.arange(len(exam.study)))]]
    else:
        deals = (study.folds(_FOLDS, rng) for _ in range(np.clip(_DEALT // len(study), *_REPEATS)))
        parts = [[(every[own != at], every[own == at]) for at in np.unique(own)] for own in deals]

    @cache
    def weights_in(counting: Counting | None, repeat: int, fold: int) -> np.ndarray:
        """Worked out from the training patients alone."""
        fitted = parts[repeat][fold][0]
        found = counting.weights(rows[fitted]) if counting else None
        return np.ones(len(fitted)) if found is None else found

    def scores(x: np.ndarray, tested: np.ndarray, counting: Counting | None) -> np.ndarray:
        """(repeats, showings × images), from `tested` as (showings, images, width)."""
        found = np.zeros((len(parts), *tested.shape[:2]))
        for repeat, folds in enumerate(parts):
            for fold, (fitted, held) in enumerate(folds):
                weights = weights_in(counting, repeat, fold)
                kept = fitted[weights > 0]
                model = plain_model(x[kept], study.y[kept], weights[weights > 0])
                found[repeat][:, held] = [model.decision_function(shown[held]) for shown in tested]
        return found.reshape(len(parts), -1)

    whole: dict[Counting | None, np.ndarray] = {None: np.ones(len(study))}
    for counting in countings:
        own = usable(counting.weights(rows), study.y)
        if own is not None and effective(own) <= (1 - _NOTICEABLE) * len(own):
            whole[counting] = own
    gauged, alone = study.sample(_GAUGED, rng), [[], *([each] for each in editings)]
    every_look = looks(images, alone, seed, "Trying the edits", set(gauged.tolist()))
    seen = [
        (editing, look)
        for editing, look in zip((None, *editings), every_look, strict=True)
        if not editing or look.changed.mean() >= _NOTICEABLE
    ]
    ways, found, y = [], [], study.y[gauged]
    for (editing, look), tested in zip(seen, _examined(exam, seen, seed), strict=True):
        blind = _blind(look.measures[gauged], study.take(gauged), seed)
        leaves_some = blind is None or roc_auc_score(y, blind) > _LEFT
        for way, weights in whole.items():
            if not (editing and way) or (way.name == WEIGH and leaves_some):
                told = None if blind is None else roc_auc_score(y, blind, sample_weight=weights[gauged])
                ways.append((editing, way, look, weights, told))
                found.append(scores(look.x, tested, way))

    shown = np.tile(np.arange(len(exam.study)), len(exam.showings))
    aucs = resampled_aucs(np.array(found), exam.study.take(shown), exam.weights[shown], rng)
    untreated = records.Untreated(exam.kind, len(exam.study), aucs[0, 0], len(study), ways[0][-1])
    tried = []
    for at, gain in enumerate(gains(aucs[:, 1:] - aucs[:, :1]) if ways[1:] else (), 1):
        editing, way, look, weights, told = ways[at]
        steps = [each for each in (editing, way) if each]
        record = records.Remedy(
            "_and_".join(each.name for each in steps),
            " ".join(each.description for each in steps),
            gain.value,
            (gain.low, gain.high),
            len(weights) if way and way.name == RETRAIN else int(np.count_nonzero(weights)),
            round(effective(weights)),
            told,
            detail_kept=look.harm[gauged, 0].mean(),
            tissue_lost=look.harm[gauged, 1].mean(),
            new_shortcut=exam.kind != "external" and _is_worse(told, untreated.blind_auc),
        )
        tried.append(Tried(editing, way, record, look, gauged))
    return untreated, sorted(tried, key=lambda each: -each.record.gain)


def recommended(untreated: records.Untreated, tried: list[Tried]) -> Tried | None:
    """The greatest gain that is sure. A crop to the mask comes last, unless other data had masks too.

    Failing that, marks are erased if that gained at all, since it costs no image and no anatomy.
    """
    gaining = [each for each in tried if each.record.gain > 0 and not each.record.new_shortcut]
    sure = [each for each in gaining if each.record.gain_interval[0] > 0]
    if untreated.exam != "external":
        sure.sort(key=lambda each: bool(each.editing and each.editing.name == TO_MASK))
    return next(iter(sure or [each for each in gaining if each.record.name == ERASE]), None)


def _examined(exam: Exam, seen: list[tuple[Editing | None, Look]], seed: int) -> list[np.ndarray]:
    """For each edit, what its model is tested on: (showings, images, width)."""
    treatings = [None if editing and editing.at_random else editing for editing, _ in seen]
    if exam.kind == "balanced":
        return [(look if own else seen[0][1]).x[None] for own, (_, look) in zip(treatings, seen, strict=True)]
    ways = [[step for step in (showing, own) if step] for own in treatings for showing in exam.showings]
    x = np.array([look.x for look in looks(exam.images, ways, seed, "Testing the remedies")])
    return np.split(x, len(seen))


def _is_worse(blind: float | None, before: float | None) -> bool:
    return blind is not None and before is not None and blind > max(before, 0.5) + _WORSE


def _blind(measures: np.ndarray, study: Study, seed: int) -> np.ndarray | None:
    """Each image's chance of the positive class, from the known shortcuts alone.

    Of a mark only its presence counts, since a detector's lesser scores may follow the disease.
    """
    if not measures.size:
        return None
    columns = []
    for each in shortcuts.known().values():
        values = measures[:, [names().index(name) for name in each.measures]]
        if not each.axis:
            columns.append(values if each.step or each.limit is None else values > each.limit)
    values = np.nan_to_num(np.hstack(columns), nan=-1)
    return forest.cross_fitted(values, replace(study, covariates=None), np.random.default_rng(seed))[1]
