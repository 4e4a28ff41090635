"""Trying the remedies: train the plain model with each, and test it where the causes tell nothing."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from sklearn.metrics import roc_auc_score

from sidelong import shortcuts
from sidelong.cache import Cache
from sidelong.commands.clean.pictures import followed
from sidelong.commands.fix.remedies import RETRAIN, TO_MASK, WEIGH, Counting, Editing, effective, usable
from sidelong.features.described import Described
from sidelong.features.describer import Describer, Job
from sidelong.features.held import describe_held
from sidelong.features.measures import names
from sidelong.forecast import plain_model, whole_images
from sidelong.progress import quiet, track
from sidelong.results import fix as records
from sidelong.stats import forest
from sidelong.stats.gains import gains, resampled_aucs
from sidelong.stats.study import Study
from sidelong.version import VERSION

_FOLDS, _REPEATS = 5, 2
_NOTICEABLE = 0.05  # of the images must be changed by an edit, or of their effective size by weights
_WORSE = 0.05  # a rise in the blind AUC beyond the scatter of its own cross-validation


@dataclass(frozen=True)
class Look:
    """Some images after an edit. Each array has a row for each."""

    x: np.ndarray  # what the plain model sees
    measures: np.ndarray  # without columns, under a recipe that has none
    harm: np.ndarray  # the detail kept, and the tissue lost
    changed: np.ndarray


@dataclass(frozen=True)
class Exam:
    """The images on which the models are tested."""

    kind: records.Exam
    images: Described
    study: Study
    weights: np.ndarray
    scrambling: Editing | None = None  # what is done to them first


@dataclass(frozen=True)
class Tried:
    editing: Editing | None
    counting: Counting | None
    record: records.Remedy
    look: Look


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
        deals = (study.folds(_FOLDS, rng) for _ in range(_REPEATS))
        parts = [[(every[own != at], every[own == at]) for at in np.unique(own)] for own in deals]

    @cache
    def weights_in(counting: Counting | None, repeat: int, fold: int) -> np.ndarray:
        """Worked out from the training patients alone."""
        fitted = parts[repeat][fold][0]
        found = counting.weights(rows[fitted]) if counting else None
        return np.ones(len(fitted)) if found is None else found

    def scores(x: np.ndarray, tested: np.ndarray, counting: Counting | None) -> np.ndarray:
        found = np.zeros((len(parts), len(tested)))
        for repeat, folds in enumerate(parts):
            for fold, (fitted, held) in enumerate(folds):
                weights = weights_in(counting, repeat, fold)
                kept = fitted[weights > 0]
                model = plain_model(x[kept], study.y[kept], weights[weights > 0])
                found[repeat, held] = model.decision_function(tested[held])
        return found

    whole: dict[Counting | None, np.ndarray] = {None: np.ones(len(study))}
    for counting in countings:
        own = usable(counting.weights(rows), study.y)
        if own is not None and effective(own) <= (1 - _NOTICEABLE) * len(own):
            whole[counting] = own
    ways, found = [], []
    for editing in (None, *editings):
        look = looked_at(images, [editing], seed)
        if editing and look.changed.mean() < _NOTICEABLE:
            continue
        treating = None if editing and editing.at_random else editing
        tested, blind = look.x, _blind(look, study, seed)
        if exam.kind != "balanced" or treating is not editing:
            tested = looked_at(exam.images, [exam.scrambling, treating], seed, measuring=False).x
        for way, weights in whole.items():
            if not (editing and way and way.name != WEIGH):
                told = None if blind is None else roc_auc_score(study.y, blind, sample_weight=weights)
                ways.append((editing, way, look, weights, told))
                found.append(scores(look.x, tested, way))

    aucs = resampled_aucs(np.array(found), exam.study, exam.weights, rng)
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
            detail_kept=look.harm[:, 0].mean(),
            tissue_lost=look.harm[:, 1].mean(),
            new_shortcut=exam.kind != "external" and _is_worse(told, untreated.blind_auc),
        )
        tried.append(Tried(editing, way, record, look))
    return untreated, sorted(tried, key=lambda each: -each.record.gain)


def recommended(untreated: records.Untreated, tried: list[Tried]) -> Tried | None:
    """The greatest gain that is sure. A crop to the mask comes last, unless other data had masks too."""
    sure = [each for each in tried if each.record.gain_interval[0] > 0 and not each.record.new_shortcut]
    if untreated.exam != "external":
        sure.sort(key=lambda each: bool(each.editing and each.editing.name == TO_MASK))
    return next(iter(sure), None)


def looked_at(
    images: Described, editings: Sequence[Editing | None], seed: int, measuring: bool = True
) -> Look:
    """After each of the edits in turn. Their features are cached, but not their pixels."""
    extractor, steps = images.extractor, [each for each in editings if each]
    measured = images.measures().values if images.seen[0].measured else np.zeros((len(images), 0))
    look = Look(whole_images(images), measured, np.tile([1.0, 0.0], (len(images), 1)), np.zeros(len(images)))
    if not steps:
        return look
    about = [(each.name, each.stored()) for each in steps]
    describer, tasks = replace(extractor.describer, measuring=measuring), []
    stamp = hashlib.sha256(repr((VERSION, seed, measuring, about)).encode()).hexdigest()
    for job, seen in zip(images.jobs, images.seen, strict=True):
        key = (stamp + seen.key + describer.measures_key(seen.content)).encode() + seen.lesion.tobytes()
        tasks.append((job, hashlib.sha256(key).hexdigest()[:40]))
    with extractor.workers() as workers:
        size, work = workers.least_batch, partial(_edited, describer, extractor.cache, steps, seed)
        batches = workers.map(work, (tasks[at : at + size] for at in range(0, len(tasks), size)))
        done = track((one for batch in batches for one in batch), f"Trying {steps[-1].name}", len(tasks))
        for at, entry in enumerate(done):
            for name, value in entry.items():
                getattr(look, name)[at] = value.squeeze()
    return look


def _edited(
    describer: Describer, cache: Cache, steps: list[Editing], seed: int, tasks: list[tuple[Job, str]]
) -> list[dict[str, np.ndarray]]:
    """For each image, its rows of a `Look`, where they differ from the original's."""
    found = []
    for job, key in tasks:
        if (entry := cache.get(key)) is None:
            pixels = original = job.sample.read()
            mask = job.lesion.raster(*pixels.shape[:2]) if job.lesion else None
            for step in steps:
                canvas = step.levelled(pixels, seed, mask)
                pixels, mask = canvas.pixels, None if mask is None else followed(mask, canvas)
            entry = {"changed": np.array([not np.array_equal(pixels, original)])}
            if entry["changed"].all():
                with quiet():
                    seen, harm = describe_held(describer, np.ascontiguousarray(pixels)), canvas.harm()
                entry |= {"x": whole_images(seen), "harm": np.array([harm.detail, harm.lost])}
                entry |= {"measures": seen.measures().values} if seen.seen[0].measured else {}
            cache.put(key, entry)
        found.append(entry)
    return found


def _is_worse(blind: float | None, before: float | None) -> bool:
    return blind is not None and before is not None and blind > max(before, 0.5) + _WORSE


def _blind(look: Look, study: Study, seed: int) -> np.ndarray | None:
    """Each image's chance of the positive class, from the known shortcuts alone.

    Of a mark only its presence counts, since a detector's lesser scores may follow the disease.
    """
    if not look.measures.size:
        return None
    columns = []
    for each in shortcuts.known().values():
        values = look.measures[:, [names().index(name) for name in each.measures]]
        if not each.axis:
            columns.append(values if each.step or each.limit is None else values > each.limit)
    values = np.nan_to_num(np.hstack(columns), nan=-1)
    return forest.cross_fitted(values, replace(study, covariates=None), np.random.default_rng(seed))[1]
