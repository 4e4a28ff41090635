"""Each experiment takes a source's scans, a generator and the run's number, and gives what it saw."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from calibration import designs
from calibration.audits import hidden
from calibration.designs import Drawn, Rng
from calibration.scans import Scan
from scipy.stats import fisher_exact
from sklearn.metrics import roc_auc_score

from sidelong.cues.search.method import Fast
from sidelong.hiding.matching import hide_lesions
from sidelong.synthetic.cues import KINDS

Experiment = Callable[[list[Scan], Rng, int], dict]
STRONG = (0.6, 0.1)


def coin(design: str, scans: list[Scan], rng: Rng, run: int) -> dict:
    drawn = designs.DESIGNS[design](scans, rng)
    audit = hidden(drawn, rng)
    return audit.tests(rng) | {"kept": len(audit.rows) / len(drawn.scans)}


def detection(size: int, rates: tuple[float, float], scans: list[Scan], rng: Rng, run: int) -> dict:
    drawn = designs.planted(scans, rng, size, cue := KINDS[run % len(KINDS)], rates)
    return {"cue": cue, "oracle": _oracle(drawn)} | hidden(drawn, rng).tests(rng)


def claim(size: int, rates: tuple[float, float], scans: list[Scan], rng: Rng, run: int) -> dict:
    """The cue is just the one that `not_found` rules out at this size."""
    drawn = designs.planted(scans, rng, size, cue := KINDS[run % len(KINDS)], rates)
    return {"cue": cue, "oracle": _oracle(drawn)} | hidden(drawn, rng).quick(rng)


def strong(scans: list[Scan], rng: Rng, run: int) -> dict:
    """With the cue that best tells the carriers, and the p-value under another seed."""
    drawn = designs.planted(scans, rng, 250, cue := KINDS[run % len(KINDS)], STRONG)
    audit = hidden(drawn, rng)
    analysis, carriers = audit.analysed(rng)[1], drawn.carriers()[audit.rows]
    seen = {"cue": cue, "oracle": _oracle(drawn), "p": analysis.p_value, "cues": len(analysis.cues)}
    if analysis.cues:
        # "Sharp" in most negatives is the same finding as "blurred" in most positives.
        auroc = [
            roc_auc_score(carriers, each.scores * (2 * each.evidence.side - 1)) for each in analysis.cues
        ]
        best = analysis.cues[int(np.argmax(auroc))]
        flags = best.flags == bool(best.evidence.side)
        hits = np.sum(flags & carriers)
        seen |= {"auroc": max(auroc), "precision": hits / flags.sum(), "recall": hits / carriers.sum()}
    return seen | {"again": hidden(drawn, rng).tests(rng)["p"]}


def clean(scans: list[Scan], rng: Rng, run: int) -> dict:
    drawn = designs.plain(scans, rng, 250)
    kind, analysis = hidden(drawn, rng).analysed(rng)
    again = {"again": hidden(drawn, rng).analysed(rng)[0]} if run % 2 == 0 else {}
    return {"p": analysis.p_value, "verdict": kind} | again


def masks(scans: list[Scan], rng: Rng, run: int) -> dict:
    """One set under organ masks that are alike in the classes, under ones that are not, and without masks."""
    drawn = designs.planted(scans[:100], rng, 100, cue := KINDS[::3][run % len(KINDS[::3])], STRONG)
    ways = {"alike": drawn.under_organs(False), "larger": drawn.under_organs(), "none": drawn.unmasked()}
    return {"cue": cue} | {name: hidden(each, rng).tests(rng)["p"] for name, each in ways.items()}


def coverage(scans: list[Scan], rng: Rng, run: int) -> dict:
    """An audit of 100 patients, and the AUC of its saved model on 50 others.

    Those are scored with the cue and without, in each class, so their AUC has little error.
    """
    cue, rates = KINDS[run % len(KINDS)], [(0.1, 0.1), (0.4, 0.1), STRONG][run % 3]
    own, fresh = ([scans[at] for at in half] for half in np.split(rng.permutation(100), 2))
    audit = hidden(designs.planted(own + scans[100:], rng, 100, cue, rates), rng)
    analysis = audit.analysed(rng)[1]
    y, carries = np.repeat([1, 1, 0, 0], 50), np.repeat([True, False, True, False], 50)
    drawn = designs.drawn(
        [replace(s, cue=cue * has) for s, has in zip(fresh * 4, carries.tolist(), strict=True)], y
    )
    background = hide_lesions(audit.described(drawn), drawn.study, rng)
    rows = np.flatnonzero(background.visible())
    fitted = {name: array for name, array in analysis.fitted.items() if name.startswith(("score", "motifs"))}
    scores = Fast().score(fitted, background.take(rows))[0]
    weights = np.where(carries, np.where(y, *rates), 1 - np.where(y, *rates))
    return vars(analysis.auc) | {"fresh": roc_auc_score(y[rows], scores, sample_weight=weights[rows])}


def _oracle(drawn: Drawn) -> float:
    return float(
        fisher_exact(np.bincount(2 * drawn.study.y + drawn.carriers(), minlength=4).reshape(2, 2))[1]
    )


EXPERIMENTS: dict[str, Experiment] = {
    **{f"coin: {design}": partial(coin, design) for design in designs.DESIGNS},
    "detection: 60/10 in 250": strong,
    "detection: 20/2 in 250": partial(detection, 250, (0.2, 0.02)),
    "detection: 40/10 in 100": partial(detection, 100, (0.4, 0.1)),
    "claim: 50/10 in 250": partial(claim, 250, (0.5, 0.1)),
    "claim: 60/10 in 150": partial(claim, 150, STRONG),
    "clean": clean,
    "masks": masks,
    "coverage": coverage,
}
