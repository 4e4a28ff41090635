"""Audit the suite, and compare each diagnosis with the one that was written down.

cd benchmarks
python -m suite.diagnosis truths DATA OUT [--part aside]
python -m suite.diagnosis random DATA [--part aside]
python -m suite.diagnosis peers DATA PYTHON
"""

import json
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Literal

import cyclopts
import numpy as np
import pandas as pd
from harness import header, row, scratch, share
from peers import DEFAULT_THRESHOLDS, peer_scores

import sidelong
from suite.catalogue import CATALOGUE, Dataset, Truth

app = cyclopts.App()
Names = Annotated[tuple[str, ...], cyclopts.Parameter(consume_multiple=True)]
Half = Literal["development", "aside"]


def chosen(part: Half, only: Names) -> dict[str, Dataset]:
    datasets = CATALOGUE.part(part)
    return {name: datasets[name] for name in only or datasets}


def audited(manifest: Path, dataset: Dataset, out: Path, **options) -> dict:
    sidelong.audit(manifest, out, positive=next(iter(dataset.classes)), **options)
    return json.loads((out / "result.json").read_text())


def marks(truth: Truth, result: dict) -> dict[str, list[bool]]:
    """For each target, what this dataset adds to it."""
    kinds = [cause["kind"] for cause in result["causes"]]
    clean = not truth.kinds
    return {
        "The main cause is named": [] if clean else [any(kind in truth.kinds for kind in kinds)],
        "A cause given is of a kind written down": [kind in truth.kinds + truth.also for kind in kinds],
        "A clean set has no `found` and no cause": [result["verdict"] != "found" and not kinds] * clean,
        "The decision is the one written down": [result["decision"] == truth.decision],
        "A clean set is `usable`": [result["decision"] == "usable"] * clean,
    }


@app.command
def truths(data: Path, out: Path, *, part: Half = "development", only: Names = ()):
    """Audit with the true labels. Kinds are matched here; read the sentences against the reports in `out`."""
    totals, sentences = {}, []
    header("Dataset", "Written down", "Verdict", "Decision", "Causes")
    for name, dataset in chosen(part, only).items():
        result, truth = audited(data / part / name / "manifest.csv", dataset, out / name), dataset.truth
        written = f"`{truth.decision}`: {' or '.join(truth.kinds) or 'clean'}"
        kinds = ", ".join(cause["kind"] for cause in result["causes"]) or "none"
        row(dataset.title, written, f"`{result['verdict']}`", f"`{result['decision']}`", kinds)
        sentences += [(dataset.title, cause["kind"], cause["description"]) for cause in result["causes"]]
        for target, hits in marks(truth, result).items():
            totals.setdefault(target, []).extend(hits)
    header("Target", "Met in")
    for target, hits in totals.items():
        row(target, f"{sum(hits)} of {len(hits)}")
    header("Dataset", "Kind", "Sentence")
    for cells in sentences:
        row(*cells)


def by_coin(table: pd.DataFrame, classes: list[str], seed: int) -> pd.DataFrame:
    """The same images, with one label drawn for each patient."""
    patients, distinct = pd.factorize(table.get("group", table["image"]))
    return table.assign(label=np.random.default_rng(seed).choice(classes, len(distinct))[patients])


@app.command
def random(data: Path, *, part: Half = "development", only: Names = (), draws: int = 10):
    """Audit with labels drawn by coin, so that every `found` is a false alarm."""
    total = Counter()
    header("Dataset", "Runs", "`found`", "With a cause other than copies")
    for name, dataset in chosen(part, only).items():
        table, count = pd.read_csv(data / part / name / "manifest.csv"), Counter(runs=draws)
        for seed in range(draws):
            with scratch() as folder:
                by_coin(table, list(dataset.classes), seed).to_csv(folder / "manifest.csv", index=False)
                options = {"root": data / part / name, "no_images": True, "seed": seed}
                result = audited(folder / "manifest.csv", dataset, folder / "audit", **options)
            count["found"] += result["verdict"] == "found"
            count["caused"] += any(cause["kind"] != "copies" for cause in result["causes"])
        row(dataset.title, draws, count["found"], count["caused"])
        total += count
    row("All", total["runs"], share(total["found"], total["runs"]), share(total["caused"], total["runs"]))


@app.command
def peers(data: Path, python: Path, *, part: Half = "development", only: Names = ()):
    """cleanlab and DataEval, each at its own threshold. `python` has them installed: see peers.py."""
    right = Counter()
    header("Dataset", "Has a cause", *DEFAULT_THRESHOLDS)
    for name, dataset in chosen(part, only).items():
        table = pd.read_csv(data / part / name / "manifest.csv")
        pictures = [SimpleNamespace(path=data / part / name / image) for image in table["image"]]
        scores = peer_scores(python, [(pictures, pd.factorize(table["label"])[0])])
        biased, cells = bool(dataset.truth.kinds), []
        for tool, threshold in DEFAULT_THRESHOLDS.items():
            flagged = scores[tool][0] > threshold
            right[tool, biased] += flagged == biased
            cells.append(f"{'flagged' if flagged else 'passed'} ({scores[tool][0]:.2f})")
        right["all", biased] += 1
        row(dataset.title, "yes" if biased else "no", *cells)
    for biased, words in ((True, "Flagged, of those with a cause"), (False, "Passed, of the clean")):
        row(words, "", *(f"{right[tool, biased]} of {right['all', biased]}" for tool in DEFAULT_THRESHOLDS))


if __name__ == "__main__":
    app()
