"""The forecast against the AUC that a model really has on an independent dataset.

cd benchmarks
python -m suite.forecasts train DATA WORK MODEL   MODEL is linear or network
python -m suite.forecasts audit DATA WORK
python -m suite.forecasts judge WORK MODEL

`train` and `audit` keep what WORK already holds, so either can be stopped and started again. `judge`
takes the directions that both have reached.
"""

import json
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Literal

import cyclopts
import numpy as np
import pandas as pd
from harness import header, row

from sidelong.commands.audit.cases import prepare, survey_dataset
from sidelong.commands.audit.comparison import search
from sidelong.commands.audit.opening import opened
from sidelong.commands.audit.options import AuditOptions
from sidelong.explain.causes import causes
from sidelong.features.cluster import open_extractor
from sidelong.features.describer import DEFAULT_BACKBONE, Request
from sidelong.forecast import COVERAGE, Drift, measure, plain_scores, variety_of, whole_images
from sidelong.stats.study import Study
from suite.catalogue import CATALOGUE

app = cyclopts.App()
Model = Literal["linear", "network"]


@app.command
def train(data: Path, work: Path, model: Model):
    """Train on each dataset, and test on the others of its task."""
    from suite.learners import LEARNERS, Drawn, tried

    (work / model).mkdir(parents=True, exist_ok=True)
    learner = LEARNERS[model]()
    for task, names in CATALOGUE.pairs.items():
        if not (path := work / model / f"{task}.json").exists():
            path.write_text(json.dumps(tried(learner, {name: Drawn.read(data, name) for name in names})))


def trials(work: Path, model: Model):
    for task in CATALOGUE.pairs:
        if (path := work / model / f"{task}.json").exists():
            yield from ((task, name, trial) for name, trial in json.loads(path.read_text()).items())


@app.command
def audit(data: Path, work: Path, *only: str):
    """Audit each dataset alone, as far as its causes, which then serve for either model."""
    (work / "causes").mkdir(parents=True, exist_ok=True)
    for name in only or CATALOGUE.part("pairs"):
        if (path := work / "causes" / f"{name}.json").exists():
            continue
        options, rng = (
            AuditOptions.of({"positive": next(iter(CATALOGUE.datasets[name].classes))}),
            np.random.default_rng(0),
        )
        dataset = opened(data / "pairs" / name / "manifest.csv", options)
        with open_extractor(Request(DEFAULT_BACKBONE, options.tiling())) as extractor:
            surveyed = survey_dataset(dataset, extractor, margin=options.margin)
            case = prepare(surveyed, dataset.comparisons[0], (), options.margin, rng)
            found = causes(search(case, options, rng).cues, case.study, case.owners if case.copies else None)
            plain = plain_scores(x := whole_images(case.images), case.study, rng)
        arrays = {"rows": case.rows, "y": case.study.y, "units": case.study.units, "plain": plain}
        record = {key: array.tolist() for key, array in arrays.items()}
        record["variety"] = variety_of(x, case.study.y)
        path.write_text(
            json.dumps(record | {"causes": [(each.kind, each.scores.tolist()) for each in found]})
        )


def directions(work: Path, model: Model) -> pd.DataFrame:
    rows, shuffled = [], {name: trial["shuffled"] for _, name, trial in trials(work, "linear")}
    for task, name, trial in trials(work, model):
        if not (path := work / "causes" / f"{name}.json").exists():
            continue
        audited = json.loads(path.read_text())
        study = Study(np.array(audited["y"]), np.array(audited["units"]))
        scores = (
            np.array(audited["plain"]) if model == "linear" else np.take(trial["scores"], audited["rows"])
        )
        found = [(kind, np.array(odds)) for kind, odds in audited["causes"]]
        measured = measure(scores, study, found, audited["variety"], np.random.default_rng(0))
        known = {"task": task, "name": name, "measured": measured, "internal": measured.internal}
        known["PEst"] = measured.internal - shuffled[name] + 0.5
        known["causes"] = ", ".join(dict(found)) or "none"
        rows += [known | {"other": other, "outside": auc} for other, auc in trial["outside"].items()]
    return pd.DataFrame(rows)


def fitted(table: pd.DataFrame) -> Drift:
    """The least squared error on a grid, then the least spread that covers enough. Each task counts once.

    The unseen tasks have a say in the spread alone.
    """
    weights, outside = 1 / table.groupby("task")["task"].transform("size"), table["outside"].to_numpy()
    seen = weights * ~table["task"].isin(CATALOGUE.unseen)

    def error(drift: Drift) -> float:
        return ([drift("", each).elsewhere for each in table["measured"]] - outside) ** 2 @ seen

    def covers(drift: Drift) -> bool:
        low, high = np.transpose([drift("", each).elsewhere_interval for each in table["measured"]])
        return np.average((low <= outside) & (outside <= high), weights=weights) >= COVERAGE

    grid = product(range(0, 17, 2), np.arange(12) / 20, np.arange(10, 25) / 100)
    best = min((Drift(*map(float, each), 0) for each in grid), key=error)
    return next(filter(covers, (replace(best, spread=spread / 200) for spread in range(200))))


@app.command
def judge(work: Path, model: Model):
    """Each task is forecast with a drift fitted to the linear model on the other tasks."""
    table, tuning = directions(work, model), directions(work, "linear")
    drifts = {task: fitted(tuning[tuning["task"] != task]) for task in set(table["task"])}
    made = [drifts[each.task](model, each.measured) for each in table.itertuples()]
    table[["forecast", "low", "high"]] = [(each.elsewhere, *each.elsewhere_interval) for each in made]
    header("Trained on", "Tested on", "Causes", "Internal", "PEst", "Forecast", "Outside")
    for each in table.itertuples():
        titles = (CATALOGUE.datasets[name].title for name in (each.name, each.other))
        told = f"{each.forecast:.2f} ({each.low:.2f} to {each.high:.2f})"
        row(*titles, each.causes, each.internal, each.PEst, told, each.outside)

    unseen = table["task"].isin(CATALOGUE.unseen)
    parts = {"Unseen tasks": table[unseen], "The others": table[~unseen], "All": table}
    columns = [_figures(part, table) for part in parts.values()]
    header("", *(f"{name} ({len(part)})" for name, part in parts.items()))
    for name in columns[0]:
        row(name, *(column[name] for column in columns))
    print(f"\nFitted to every task: {fitted(tuning)}")


def _figures(part: pd.DataFrame, whole: pd.DataFrame) -> dict[str, object]:
    others = [whole["outside"][whole["task"] != task].median() for task in part["task"]]
    rivals = {
        "the forecast": part["forecast"],
        "the internal AUC": part["internal"],
        "PEst": part["PEst"],
        "the best constant, chosen with hindsight": part["outside"].median(),
        "the best constant of the other tasks": others,
    }
    errors = {
        f"Mean error of {name}": f"{(part['outside'] - own).abs().mean():.3f}" for name, own in rivals.items()
    }
    return errors | {
        "Intervals that hold the truth": part["outside"].between(part["low"], part["high"]).sum(),
        "Their mean width": f"{(part['high'] - part['low']).mean():.3f}",
    }


if __name__ == "__main__":
    app()
