"""Routes to a shortcut: columns that go with the label, and that the images reveal."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

from sidelong.cues.cue import Cue
from sidelong.features.bags import pool_all
from sidelong.features.measures import NAMES
from sidelong.hiding.background import whole
from sidelong.hiding.case import Case
from sidelong.results.findings import Column, OwnView
from sidelong.stats import ridge
from sidelong.stats.auc import Estimate, auc
from sidelong.stats.permutation import residuals
from sidelong.stats.study import FEWEST_PATIENTS, Study
from sidelong.tabular.variables import Variable
from sidelong.wording import some

MOST_COLUMNS = 100
_IMAGES, _FOLDS, _LEVELS = 600, 5, 4
_SEEN, _SURELY = 0.65, 0.55  # the AUC, and its lower end


def measure_columns(
    case: Case, variables: Sequence[Variable], linked: Sequence[str], rng: np.random.Generator
) -> list[Column]:
    """Routes first. `linked` are the columns that go with the label. The images are seen whole."""
    # The checklist measures what the files' own facts tell, and a split is no property of a patient.
    chosen = [each for each in variables if each.name != "split" and not each.name.startswith("file_")]
    chosen = sorted(chosen, key=lambda each: each.name not in linked)[:MOST_COLUMNS]
    if not chosen:
        return []
    rows = case.study.sample(_IMAGES, rng)
    images, study = case.images.take(rows), case.study.take(rows)
    features = np.hstack([pool_all(whole(images), np.arange(len(rows))), images.measures().columns(NAMES)])
    features = ridge.Standardised.of(features, study.y[:, None].astype(np.float32)).values
    columns = []
    for variable in chosen:
        shown = revealed(features, variable.codes[rows], variable.ordered, study, rng)
        seen = shown is not None and shown.value >= _SEEN and shown.low >= _SURELY
        goes, strength = variable.name in linked, label_auc(variable.codes, variable.ordered, case.study, rng)
        image_auc = None if shown is None else shown.value
        columns.append(Column(variable.name, strength, goes, image_auc, seen, goes and seen))
    return sorted(
        columns, key=lambda each: (not each.route, -(each.label_auc - 0.5) * ((each.image_auc or 0.5) - 0.5))
    )


def own_view(vectors: np.ndarray, cues: list[Cue], study: Study, rng: np.random.Generator) -> OwnView:
    """How well a user's embeddings tell the label, and each cue between images of one class."""
    rows = study.sample(5 * _IMAGES, rng)
    vectors, study = vectors[rows], study.take(rows)
    scores = ridge.cross_fitted(
        ridge.Standardised.of(vectors).values, study.y * 1.0, study.folds(_FOLDS, rng)
    )
    within = ridge.Standardised.of(vectors, study.y[:, None].astype(np.float32)).values
    shown = {cue.id: revealed(within, cue.flags[rows].astype(int), False, study, rng) for cue in cues}
    return OwnView(
        auc(scores, study, rng).value, {name: own.value if own else None for name, own in shown.items()}
    )


def revealed(
    features: np.ndarray, codes: np.ndarray, ordered: bool, study: Study, rng: np.random.Generator
) -> Estimate | None:
    """How well the features tell a column's most visible level, between images of one class.

    Comparing across the classes would let the disease stand in for any column that goes with it.
    """
    known = np.flatnonzero(codes >= 0)
    features, codes, study = features[known], codes[known], study.take(known)
    counts, label = np.bincount(codes), study.y[:, None].astype(float)
    if ordered or np.count_nonzero(counts) == 2:
        targets = [codes > np.abs(counts.cumsum() - len(codes) / 2).argmin()] if len(codes) else []
    else:
        targets = [codes == level for level in np.argsort(-counts, kind="stable")[:_LEVELS]]
    best = None
    for target in targets:
        told = Study(target.astype(int), study.units, label)
        varying = [rows for rows in (study.y == 0, study.y == 1) if _varies(told.take(np.flatnonzero(rows)))]
        if not varying:
            continue
        scores = ridge.cross_fitted(features, residuals(target.astype(float), label), told.folds(_FOLDS, rng))
        value = np.average(
            [roc_auc_score(target[rows], scores[rows]) for rows in varying],
            weights=[rows.sum() for rows in varying],
        )
        if best is None or value > best[0]:
            best = value, scores, told
    return auc(best[1], best[2], rng, cross_fitted=True) if best else None


def label_auc(codes: np.ndarray, ordered: bool, study: Study, rng: np.random.Generator) -> float:
    """How well the column alone tells the label. Its levels are also ranked on other patients."""
    known = np.flatnonzero(codes >= 0)
    codes, study = codes[known], study.take(known)
    if len(np.unique(study.y)) < 2:
        return 0.5
    in_order = 0.5 + abs(float(roc_auc_score(study.y, codes)) - 0.5)
    if len(np.unique(codes)) == 2:
        return in_order
    scores, folds = np.zeros(len(codes)), study.folds(_FOLDS, rng)
    for fold in np.unique(folds):
        rest = folds != fold
        sums, sizes = (np.bincount(codes, each * rest) for each in (study.y - study.y[rest].mean(), 1))
        scores[~rest] = (sums / (sizes + 1))[codes[~rest]]
    return max(in_order if ordered else 0.5, float(roc_auc_score(study.y, scores)))


def route_sentence(columns: Sequence[Column]) -> str | None:
    routes = [column for column in columns if column.route]
    if not routes:
        return None
    first, more = routes[0], [column.name for column in routes[1:]]
    also = f" The same holds for {some(more, 4)}." if more else ""
    return (
        f"The column {first.name} is a route to a shortcut: it goes with the label "
        f"(AUC {first.label_auc:.2f}), and the images reveal it within each class "
        f"(AUC {first.image_auc:.2f}).{also} A column that describes the disease itself would do the same, "
        "so a route does not change the verdict."
    )


def _varies(study: Study) -> bool:
    return min(study.patients(0), study.patients(1)) >= FEWEST_PATIENTS
