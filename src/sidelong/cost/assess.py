"""From an analysis to what its cues cost, and what can be done about them."""

from dataclasses import dataclass, field, replace

import numpy as np

from sidelong.cost import baselines
from sidelong.cost.activations import Maps, activations
from sidelong.cost.price import Selectors, price
from sidelong.cost.remedies import Named, Remedies, find_remedies
from sidelong.cost.scores import Model
from sidelong.features.bags import pool_all
from sidelong.hiding.case import Case
from sidelong.methods.klotskinet.schedule import Plan, folds_of
from sidelong.methods.klotskinet.store import Cutter, stored
from sidelong.methods.protocol import ALPHA, Analysis, cue_ids
from sidelong.progress import announce
from sidelong.results.cost import BACKGROUND, Price
from sidelong.stats.balance import Cues
from sidelong.stats.metrics import CUT
from sidelong.stats.study import FEWEST_PATIENTS


@dataclass(frozen=True)
class Asked:
    """The model to be priced, if any."""

    predictions: Model | None  # with a score for each sample of the dataset
    mil: Plan | None
    pictured: bool
    seed: int
    source: str  # the dataset's name


@dataclass(frozen=True)
class Cost:
    price: Price | None = None  # where a model was evaluated
    errors: np.ndarray | None = None  # for each audited image: 1 wrong, 0 right, -1 no prediction
    remedies: Remedies | None = None  # where a bias was found, or columns were to be balanced
    activations: list[Maps] = field(default_factory=list)
    unpriced: str | None = None  # why a model that was asked for was not evaluated


def assess(case: Case, analysis: Analysis, asked: Asked, columns: Named | None = None) -> Cost:
    """`columns` are to be balanced between the classes, along with any cues."""
    if not analysis.fitted:
        wanted = asked.mil or asked.predictions
        return Cost(unpriced="No test could be made, so the model was not evaluated." if wanted else None)
    rng, (names, cues), y = np.random.default_rng([asked.seed, 1]), _cues(analysis), case.study.y
    model, shown = _networks(case, analysis, asked, cues.scores[:, 0])
    model = model or (asked.predictions and asked.predictions.take(case.rows))
    cost, tested = Cost(activations=shown), _test_images(case)
    if model:
        rows = np.flatnonzero(~np.isnan(model.scores))
        if min(map(case.study.take(rows).patients, (0, 1))) < FEWEST_PATIENTS:
            why = f"The model was not evaluated: it must score {FEWEST_PATIENTS} patients of each class."
            cost = replace(cost, unpriced=why)
        else:
            announce("Measuring what the bias costs the model")
            selectors, tested = _selectors(case, analysis, rows, rng), rows
            errors = np.where(np.isnan(model.scores), -1, (model.scores >= CUT) != y)
            cost = replace(
                cost,
                price=price(model.take(rows), case.study.take(rows), selectors, case.classes, rng),
                errors=errors,
            )
    unnamed = analysis.p_value <= ALPHA and all(cue.name for cue in analysis.cues)
    if (biased := unnamed or any(cue.counts for cue in analysis.cues)) or columns:
        found = (names, cues) if biased else None
        cost = replace(
            cost, remedies=find_remedies(case, found, columns, tested, cost.price, asked.source, rng)
        )
    if cost.price:
        cost = replace(cost, price=replace(cost.price, summary=_summary(cost.price, case, biased)))
    return cost


def _summary(price: Price, case: Case, biased: bool) -> str:
    """What the model's AUC is worth."""
    auc, balanced, names = price.metrics.roc_auc, price.balanced_auc, list(price.by_attribute)
    cues = "the background score" if names == [BACKGROUND] else "the cue" + "s" * (len(names) > 1)
    text = f"The AUC of {price.model} is {auc.value:.2f}"
    if balanced is None:
        text += f". The classes differ too much in {cues} to say what it would be otherwise."
    else:
        low, high = balanced.interval
        text += (
            f". With {cues} balanced between the classes it is {balanced.value:.2f} ({low:.2f} to {high:.2f})"
        )
        text += ", which is the figure to publish." if biased else ", but no bias was found to correct for."
    if (auc.interval[1] or 0) < 0.5:
        text += f" That is worse than chance: check that score is the probability of {case.names[1]}."
    return text


def _cues(analysis: Analysis) -> Named:
    counted = {
        name: cue for name, cue in zip(cue_ids(analysis.cues), analysis.cues, strict=True) if cue.counts
    }
    if not counted:
        scores = analysis.scores[:, None]
        return [BACKGROUND], Cues(scores, scores > np.median(scores))
    scores = np.column_stack([cue.scores for cue in counted.values()])
    flags = np.column_stack([cue.flags for cue in counted.values()])
    return list(counted), Cues(scores, flags)


def _test_images(case: Case) -> np.ndarray:
    if case.held_out is not None and len(np.unique(case.study.y[case.held_out == 1])) == 2:
        return np.flatnonzero(case.held_out == 1)
    return np.arange(len(case))


def _networks(
    case: Case, analysis: Analysis, asked: Asked, cue: np.ndarray
) -> tuple[Model | None, list[Maps]]:
    """The MIL, if it was asked for, and the maps of all trained networks on images that none has seen."""
    model, viewers, fold = None, dict(analysis.insides.viewers), analysis.insides.unseen
    if asked.mil:
        from sidelong.cost import mil
        from sidelong.methods.klotskinet.method import viewer

        whole = Cutter(case.images)
        with stored(whole) as tiles:
            trained = mil.Mil.train(
                asked.mil.trainer(mil.RULE, tiles, case.study, case.images.extractor.cache)
            )
            model = trained.model(case.images)
            if asked.pictured:
                viewers["MIL"] = viewer(trained.networks[fold], whole)
                viewers["Debiased MIL"] = viewer(trained.debiased(fold, cue), whole)
    if not (viewers and asked.pictured):
        return model, []
    unseen = np.flatnonzero(folds_of(case.study, asked.seed) == fold)
    return model, activations(viewers, case.images, unseen, case.study.y, cue)


def _selectors(case: Case, analysis: Analysis, rows: np.ndarray, rng: np.random.Generator) -> Selectors:
    (names, cues), y, embeddings = _cues(analysis), case.study.y, analysis.insides.embeddings
    sides = [cue.side for cue in analysis.cues if cue.counts] or [1]
    centres = [cues.scores[y != side, at].mean() for at, side in enumerate(sides)]
    projections = {"attributes": cues.scores[rows] - centres}
    projections |= {name: values[rows] for name, values in analysis.insides.projections.items()}

    def embed(images: np.ndarray) -> np.ndarray:
        return pool_all(case.background, rows[images]) if embeddings is None else embeddings[rows[images]]

    rivals = baselines.rivals(embed, case.study.take(rows), len(names), rng)
    return Selectors(
        names, cues.take(rows), projections, baselines.mean_colours(case.images.take(rows)), rivals
    )
