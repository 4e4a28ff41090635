"""The tables of docs/validation/verdict.md, from the log of runs."""

import pandas as pd
from harness import header, row, share

from sidelong.cues.cue import ALPHA

SOURCES = ("BUSI", "NIH", "ISIC", "MRI")  # the method was developed on the first two


def print_all(runs: list[dict]) -> None:
    log = pd.DataFrame(runs)
    log["found"] = log.p <= ALPHA
    for table in (_false_alarms, _detection, _cues, _comfort, _masks, _interval_and_seed):
        table(log)


def _counted(title: str, runs: pd.DataFrame, hits: pd.Series) -> None:
    """A row of counts for each source, and the share in all."""
    own = (hits[runs.source == source] for source in SOURCES)
    if len(runs):
        row(title, *(f"{each.sum()}/{len(each)}" for each in own), share(hits.sum(), len(hits)))


def _named(log: pd.DataFrame, prefix: str) -> list[tuple[str, pd.DataFrame]]:
    chosen = log[log.experiment.str.startswith(prefix)]
    return [(name.removeprefix(prefix), runs) for name, runs in chosen.groupby("experiment", sort=False)]


def _false_alarms(log: pd.DataFrame) -> None:
    header("Design", *SOURCES, "All")
    coin = log[log.experiment.str.startswith("coin")]
    for name, runs in [*_named(log, "coin: "), ("All designs", coin)]:
        _counted(name, runs, runs.found)


def _detection(log: pd.DataFrame) -> None:
    header("Cue", *SOURCES, "All")
    for name, runs in _named(log, "detection: "):
        _counted(name, runs, runs.found)
        _counted("… by the oracle", runs, runs.oracle <= ALPHA)


def _cues(log: pd.DataFrame) -> None:
    header("At 60/10 in 250", *SOURCES, "All")
    runs = log[log.experiment == "detection: 60/10 in 250"]
    _counted("A cue is singled out", runs, runs.cues > 0)
    _counted("More than one is listed", runs, runs.cues > 1)
    for title, column in (("Carrier AUROC", "auroc"), ("Precision", "precision"), ("Recall", "recall")):
        row(title, *runs.groupby("source")[column].mean().reindex(SOURCES), runs[column].mean())


def _comfort(log: pd.DataFrame) -> None:
    header("`not_found`, with", *SOURCES, "All")
    for name, runs in [*_named(log, "claim: "), ("No cue in 250", log[log.experiment == "clean"])]:
        _counted(name, runs, runs.verdict == "not_found")


def _masks(log: pd.DataFrame) -> None:
    header("Found at 60/10 in 100, with", *SOURCES, "All")
    runs = log[log.experiment == "masks"]
    ways = {"none": "No masks", "alike": "Organ masks", "larger": "Organ masks that are larger in one class"}
    for way, title in ways.items():
        _counted(title, runs, runs[way] <= ALPHA)
    organs = log[log.experiment.str.startswith("coin: Organ")]
    print(
        f"\nImages kept under organ masks: {organs.kept.mean():.1%}, and {organs.kept.min():.0%} at the least"
    )


def _interval_and_seed(log: pd.DataFrame) -> None:
    header("Check", *SOURCES, "All")
    runs = log[log.experiment == "coverage"]
    _counted(
        "The AUC's interval covers that on fresh patients", runs, runs.fresh.between(runs.low, runs.high)
    )
    runs = log[log.experiment == "detection: 60/10 in 250"]
    _counted("Another seed, the same verdict, at 60/10", runs, (runs.again <= ALPHA) == runs.found)
    runs = log[(log.experiment == "clean") & log.again.notna()]
    _counted("Another seed, the same verdict, with no cue", runs, runs.again == runs.verdict)
