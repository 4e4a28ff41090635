"""What an audit's cues cost a model, by the paper's figures; and the paper's debiased test sets."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sidelong.cues.cue import Cue
from sidelong.cues.method import Analysis
from sidelong.features.bags import pool_all
from sidelong.hiding.case import Case
from sidelong.paper import baselines
from sidelong.paper.price import Selectors, price
from sidelong.paper.schedule import Plan, folds_of
from sidelong.progress import announce
from sidelong.results.cost import BACKGROUND, Assessment, Model, PaperSet, Price
from sidelong.results.exhibits import Activation
from sidelong.stats.balance import Cues
from sidelong.stats.metrics import CUT
from sidelong.stats.study import FEWEST_PATIENTS
from sidelong.wording import slug

_FLATTERY = 0.01  # in AUC


def assess(
    case: Case,
    analysis: Analysis,
    found: list[Cue],
    predictions: Model | None,
    mil: Plan | None,
    pictured: bool,
    seed: int,
    source: str,
) -> Assessment:
    """`predictions` has a score for each sample of the dataset, whose name is `source`."""
    if not analysis.fitted:
        return Assessment(
            unpriced="No test could be made, so the model was not evaluated." if mil or predictions else None
        )
    found = [cue for cue in found if cue.counts]
    rng, (_, cues), y = np.random.default_rng([seed, 1]), _cues(analysis, found), case.study.y
    model, shown = _networks(case, analysis, mil, pictured, seed, cues.scores[:, 0])
    model = model or (predictions and predictions.take(case.rows))
    done, tested = Assessment(activations=shown), _test_images(case)
    if model:
        rows = np.flatnonzero(~np.isnan(model.scores))
        if min(map(case.study.take(rows).patients, (0, 1))) < FEWEST_PATIENTS:
            done = replace(
                done,
                unpriced=(
                    f"The model was not evaluated: it must score {FEWEST_PATIENTS} patients of each class."
                ),
            )
        else:
            announce("Measuring what the bias costs the model")
            selectors, tested = _selectors(case, analysis, found, rows, rng), rows
            priced = price(model.take(rows), case.study.take(rows), selectors, case.classes, rng)
            errors = np.where(np.isnan(model.scores), -1, (model.scores >= CUT) != y)
            done = replace(
                done,
                price=replace(priced, summary=_summary(priced, case, found)),
                errors=errors,
            )
    for theta in baselines.THETAS if found else ():
        file = f"debiased/debiased_{slug(Path(source).stem) or 'dataset'}_theta{round(100 * theta):03}.csv"
        done.kept[file] = kept = np.zeros(len(y), bool)
        kept[tested] = ~baselines.contradicting(cues.scores[tested], y[tested], theta)
        done.lists.append(
            PaperSet(file, theta, int(kept.sum()), _flatters(done.price, theta) if done.price else None)
        )
    return done


def _flatters(price: Price, theta: float) -> bool:
    """Does the paper's debiased set at this θ give a higher AUC than the model deserves?"""
    listed = next(point.auc_on_rest for point in price.by_theta if point.theta == theta)
    return (listed or 0) > ((price.balanced_auc or price.metrics.roc_auc).value or 0) + _FLATTERY


def _summary(price: Price, case: Case, found: list[Cue]) -> str:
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
        text += "." if found else ", but no cue was found to correct for."
    if (auc.interval[1] or 0) < 0.5:
        text += f" That is worse than chance: check that score is the probability of {case.names[1]}."
    return text


def _cues(analysis: Analysis, found: list[Cue]) -> tuple[list[str], Cues]:
    if not found:
        scores = analysis.scores[:, None]
        return [BACKGROUND], Cues(scores, scores > np.median(scores))
    scores, flags = (
        np.column_stack([cue.scores for cue in found]),
        np.column_stack([cue.flags for cue in found]),
    )
    return [cue.id for cue in found], Cues(scores, flags)


def _test_images(case: Case) -> np.ndarray:
    if case.held_out is not None and len(np.unique(case.study.y[case.held_out == 1])) == 2:
        return np.flatnonzero(case.held_out == 1)
    return np.arange(len(case))


def _networks(
    case: Case, analysis: Analysis, plan: Plan | None, pictured: bool, seed: int, cue: np.ndarray
) -> tuple[Model | None, list[Activation]]:
    """The MIL, if it was asked for, and the maps of all trained networks on images that none has seen."""
    model, viewers, fold = None, dict(analysis.insides.viewers), analysis.insides.unseen
    if not (plan or viewers):
        return None, []
    from sidelong.paper import mil  # these need torch
    from sidelong.paper.klotskinet import viewer
    from sidelong.paper.tiles import Cutter, stored

    if plan:
        whole = Cutter(case.images)
        with stored(whole) as tiles:
            trained = mil.Mil.train(plan.trainer(mil.RULE, tiles, case.study, case.images.extractor.cache))
            model = trained.model(case.images)
            if pictured:
                viewers["MIL"] = viewer(trained.networks[fold], whole)
                viewers["Debiased MIL"] = viewer(trained.debiased(fold, cue), whole)
    unseen = np.flatnonzero(folds_of(case.study, seed) == fold)
    return model, mil.activations(viewers, case, unseen, cue) if pictured else []


def _selectors(
    case: Case, analysis: Analysis, found: list[Cue], rows: np.ndarray, rng: np.random.Generator
) -> Selectors:
    (names, cues), y, embeddings = _cues(analysis, found), case.study.y, analysis.insides.embeddings
    sides = [cue.evidence.side for cue in found] or [1]
    centres = [cues.scores[y != side, at].mean() for at, side in enumerate(sides)]
    projections = {"attributes": cues.scores[rows] - centres}
    projections |= {name: values[rows] for name, values in analysis.insides.projections.items()}

    def embed(images: np.ndarray) -> np.ndarray:
        return pool_all(case.background, rows[images]) if embeddings is None else embeddings[rows[images]]

    rivals = baselines.rivals(embed, case.study.take(rows), len(names), rng)
    return Selectors(
        names, cues.take(rows), projections, baselines.mean_colours(case.images.take(rows)), rivals
    )
