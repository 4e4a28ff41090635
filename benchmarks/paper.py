"""KlotskiNet beside the fast method (docs/validation/klotskinet.md).

ResNet-18 at 64 px stands in for the paper's ResNet-50 at 400 px.
"""

from dataclasses import replace
from pathlib import Path

import cyclopts
import numpy as np
import trials
from harness import BREAST, header, row, shown
from library import open_library
from networks import FAST, SMALL, analyse, cost_to, survey, train_mil, whole_tiles
from sklearn.metrics import roc_auc_score

from sidelong.commands.audit.options import AuditOptions
from sidelong.commands.audit.replication import plan
from sidelong.explain import verdict
from sidelong.features.describer import DEFAULT_BACKBONE
from sidelong.hiding.matching import hide_lesions
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions
from sidelong.paper.klotskinet import Directions, held_out_p
from sidelong.paper.network import Rule, find_keys
from sidelong.paper.schedule import DIRECTIONS, folds_of
from sidelong.paper.tiles import Cutter, stored
from sidelong.results.cost import Figure
from sidelong.stats.metrics import METRICS

app = cyclopts.App(help=__doc__)
OPTIONS = AuditOptions(published=True, backbone=DEFAULT_BACKBONE, tile_size=64)


def as_published(composed, carries):
    rng, extractor = np.random.default_rng(0), composed.images.extractor
    gridded = replace(extractor, describer=replace(extractor.describer, tiling=OPTIONS.tiling()))
    background = hide_lesions(
        replace(composed.images, extractor=gridded), composed.study, rng, 0, match=False
    )
    rows = np.flatnonzero(background.usable())
    background, study, carries = background.take(rows), composed.study.take(rows), carries[rows]
    test = folds_of(study, 0) == 0
    with stored(Cutter(background.images, background.kept)) as tiles:
        trainer = plan(OPTIONS).trainer(Rule.MOST_CONFIDENT, tiles, study, extractor.cache)
        trained = trainer.on(np.flatnonzero(~test), "KlotskiNet")
        keys = find_keys(trained.network, tiles, np.arange(len(rows)), trainer.rule)
    directions = Directions.fit(keys.embeddings[~test], study.y[~test], DIRECTIONS, published=True)
    first = np.abs(directions(keys.embeddings[test])[:, directions.sides == 1][:, 0])
    tested, log_odds = study.take(np.flatnonzero(test)), keys.log_odds[test]
    return (
        len(trained.losses) - 1,
        f"{np.mean((log_odds >= 0) == tested.y):.2f}",
        f"{roc_auc_score(tested.y, log_odds):.2f}",
        f"{held_out_p(log_odds[:, None], tested, 1, rng)[0]:.2g}",
        f"{roc_auc_score(carries[test], first):.2f}",
    )


@app.command
def published(*kinds: str, size: int = 250):
    """The published recipe on one set for each planted cue. As in the paper there is one split."""
    header("Cue", "Epochs", "Accuracy", "AUC", "p", "Carrier AUROC", "Fast: AUC", "p", "Carrier AUROC")
    for seed, kind in enumerate(kinds or ["square", "text", "colour", "blur"]):
        trial = trials.run(open_library(), seed, size, (kind,))
        fast = (trial.analysis.auc.value, f"{trial.analysis.p_value:.2g}", trial.auroc(kind))
        row(kind, *as_published(trial.composed, trial.composed.carries[kind]), *fast)


def column(surveyed, model, options, match):
    case, analysis = analyse(surveyed, options, match)
    price, y = cost_to(model, case, analysis).price, case.study.y
    cells = {
        "Images": len(case),
        "Verdict": verdict.decide(case, analysis, analysis.p_value, options.most_auc).kind,
        "Background-only accuracy": f"{np.mean((analysis.scores >= 0.5) == y):.2f}",
        "Background-only AUC": shown(Figure.of(analysis.auc)),
        "Cues": len(analysis.cues),
        "MIL's AUC": price.metrics.roc_auc.value,
        "MIL's balanced AUC": shown(price.balanced_auc),
        "Drop in accuracy": shown(price.overall.accuracy),
    }
    cells |= {f"Drop in {name}": getattr(price.overall, name).value for name in METRICS[1:]}
    others = {"random directions": price.random_directions, "label-blind": price.label_blind["attributes"]}
    for name, drop in (others | price.baselines).items():
        cells[f"Accuracy drop, {name}"] = drop.accuracy.value
    return cells


@app.command
def table(source: Path = BREAST):
    """Both methods, matched and unmatched, against one MIL. `source` has benign and malignant images."""
    surveyed = survey(load_dataset(source, ReadOptions(positive=("malignant",), negative=("benign",))))
    cutter = whole_tiles(surveyed)
    with stored(cutter) as tiles:
        model = train_mil(surveyed, tiles).model(cutter.images)
    columns = {
        f"{options.method}, {'matched' if match else 'unmatched'}": column(surveyed, model, options, match)
        for options in (FAST, SMALL)
        for match in (True, False)
    }
    header("", *columns)
    for name in next(iter(columns.values())):
        row(name, *(cells[name] for cells in columns.values()))


if __name__ == "__main__":
    app()
