"""Gathering the explanations of one comparison."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sidelong.copies import Leaks, leaks
from sidelong.explain.descriptions import Description
from sidelong.explain.margins import Distance, distance
from sidelong.explain.routes import measure_columns
from sidelong.explain.steps import steps
from sidelong.explain.trace import LABEL, Trace, trace
from sidelong.explain.verdict import Verdict
from sidelong.hiding.case import Case
from sidelong.io.dataset import Dataset
from sidelong.methods.protocol import Analysis, cue_ids
from sidelong.progress import announce
from sidelong.results.findings import Column, Step
from sidelong.stats.auc import Estimate


@dataclass(frozen=True)
class Explanation:
    descriptions: list[Description]  # one for each cue
    trace: Trace
    columns: list[Column]
    leaks: Leaks  # its indices are those of the dataset
    distance: Distance | None
    steps: list[Step]


def explain(
    case: Case,
    analysis: Analysis,
    verdict: Verdict,
    descriptions: list[Description],
    by_margin: list[tuple[float, Estimate]],
    errors: np.ndarray | None,
    rng: np.random.Generator,
) -> Explanation:
    """`errors` says of each audited image whether a model got it wrong (1) or right (0), or is -1."""
    announce("Tracing the findings to the metadata")
    dataset, ids = case.dataset, cue_ids(analysis.cues)
    flags = {name: cue.flags for name, cue in zip(ids, analysis.cues, strict=True)}
    traced = trace(_metadata(dataset, case.rows), case.study, case.names[1], flags, errors)
    columns = measure_columns(case, traced.variables, traced.sources(LABEL), rng)
    leaking = leaks(dataset.labels, dataset.groups, dataset.splits, case.copies)
    cues = {
        name: told if cue.counts else None
        for name, cue, told in zip(ids, analysis.cues, descriptions, strict=True)
    }
    return Explanation(
        descriptions,
        traced,
        columns,
        leaking,
        distance(by_margin) if verdict.kind == "found" else None,
        steps(case, verdict, cues, traced, columns, leaking),
    )


def _metadata(dataset: Dataset, rows: np.ndarray) -> pa.Table:
    columns = dict(zip(dataset.metadata.column_names, dataset.metadata.columns, strict=True))
    if dataset.splits:
        columns.setdefault("split", pa.array([split or None for split in dataset.splits]))
    return pa.table({name: cells.take(rows) for name, cells in columns.items()})
