"""What planted cues cost the MIL, on BrEaST with its true labels (docs/validation/cost.md).

Training resumes from its checkpoints, so an interrupted run loses little.
"""

from dataclasses import replace

import cyclopts
import numpy as np
from harness import BREAST, header, row, shown
from library import Planted
from networks import FAST, analyse, cost_to, survey, train_mil, whole_tiles

from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions
from sidelong.paper.baselines import contradicting
from sidelong.paper.tiles import stored
from sidelong.results.cost import Model
from sidelong.stats.metrics import Resampling, estimates

app = cyclopts.App(help=__doc__)
DATASET = load_dataset(BREAST, ReadOptions())
Y = DATASET.comparisons[0].y.astype(int)


def planted(kinds, rates, seed=0):
    """The scans with each cue in `rates` of the malignant and the benign ones, and who carries which."""
    rng, carries = np.random.default_rng(seed), np.zeros((len(Y), len(kinds)), bool)
    for column in carries.T:
        for rate, rows in zip(rates, (np.flatnonzero(Y), np.flatnonzero(1 - Y)), strict=True):
            column[rng.choice(rows, round(rate * len(rows)), replace=False)] = True
    samples = [
        Planted(scan, index, tuple(np.array(kinds)[has].tolist())) if has.any() else scan
        for index, (scan, has) in enumerate(zip(DATASET.samples, carries, strict=True))
    ]
    return survey(replace(DATASET, samples=samples)), carries


def column(price):
    drops = {"The audit's cues": price.overall, "Random directions": price.random_directions}
    drops |= {"Label-blind": price.label_blind["attributes"], **price.baselines}
    cells = {name: shown(drop.accuracy) for name, drop in drops.items()}
    return cells | {"AUC": shown(price.metrics.roc_auc), "Balanced AUC": shown(price.balanced_auc)}


@app.command
def drops():
    """The drop of three MILs, and the interval's coverage."""
    biased, _ = planted(["square"], (0.8, 0.1))
    case, analysis = analyse(biased, FAST)
    clean = survey(DATASET)
    with stored(whole_tiles(clean)) as tiles:
        honest = train_mil(clean, tiles).scores(tiles)
    with stored(whole_tiles(biased)) as tiles:
        found = cost_to(Model("", train_mil(biased, tiles).scores(tiles)), case, analysis)
    columns = {
        "Trained with the square": column(found.price),
        "Trained with three marks": column(price_of_three_marks()),
        "Never saw the square": column(cost_to(Model("", honest), case, analysis).price),
    }
    header("Drop in accuracy", *columns)
    for name in columns["Trained with three marks"]:
        row(name, *(cells.get(name, "") for cells in columns.values()))
    _coverage(case, np.column_stack([cue.scores for cue in analysis.cues]))


def _coverage(case, cues, models=300):
    rng, y = np.random.default_rng(0), case.study.y
    biased, covered = contradicting(cues, y), 0
    for _ in range(models):
        scores = 1 / (1 + np.exp(rng.normal(size=len(y)) - rng.uniform(0.2, 2) * (2 * y - 1)))
        drop = estimates(Resampling(y, case.study.units, rng).judge(scores).drop(biased))["accuracy"]
        covered += drop.low <= 0 <= drop.high
    print(f"Simulated models that ignore the cue: the interval covers 0 for {covered} of {models}")


def price_of_three_marks():
    biased, _ = planted(["square", "ring", "cross"], (0.6, 0.1))
    case, analysis = analyse(biased, FAST)
    cutter = whole_tiles(biased)
    with stored(cutter) as tiles:
        model = train_mil(biased, tiles).model(cutter.images)
    return cost_to(model, case, analysis).price


if __name__ == "__main__":
    app()
