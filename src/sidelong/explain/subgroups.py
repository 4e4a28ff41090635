"""The table that a reviewer asks for: a model's figures in each source, cause and group of the metadata."""

from collections.abc import Iterator, Sequence

import numpy as np

from sidelong.cues.checklist import Checklist
from sidelong.cues.sources import SOURCE
from sidelong.explain.causes import MOST, Cause
from sidelong.explain.trace import ERRORS, Trace
from sidelong.results.cost import Figure, Subgroup, SubgroupKind
from sidelong.stats.metrics import Resampling, estimates
from sidelong.stats.study import Study

_METRICS = ("roc_auc", "recall_positive", "recall_negative")
_FEWEST = 10  # images in a group
_COLUMNS, _LEVELS = 20, 12  # the most columns, and the most groups of each, largest first

Division = tuple[SubgroupKind, str, Sequence[str], np.ndarray]  # with its levels, and each image's, or -1


def subgroups(
    scores: np.ndarray,
    study: Study,
    causes: list[Cause],
    checklist: Checklist,
    trace: Trace,
    rng: np.random.Generator,
) -> list[Subgroup]:
    """`scores` are each image's probability of the positive class, or NaN."""
    rows = np.flatnonzero(~np.isnan(scores))
    if len(rows) < _FEWEST:
        return []
    study, found = study.take(rows), []
    judge = Resampling(study.y, study.units, rng).judge(scores[rows])
    for kind, name, levels, codes in _divisions(len(scores), causes, checklist, trace):
        sizes = np.bincount(codes[rows] + 1, minlength=len(levels) + 1)[1:]
        for level in sorted(np.argsort(-sizes, kind="stable")[:_LEVELS]):
            if sizes[level] >= _FEWEST and (kind == "all" or sizes[level] < len(rows)):
                own = codes[rows] == level
                metrics = estimates(judge(own))
                figures = (Figure.of(metrics[each]) for each in _METRICS)
                counts = int(sizes[level]), len(np.unique(study.units[own])), int(study.y[own].sum())
                found.append(Subgroup(kind, name, levels[level], *counts, *figures))
    return found


def _divisions(images: int, causes: list[Cause], checklist: Checklist, trace: Trace) -> Iterator[Division]:
    yield "all", "all images", [""], np.zeros(images, int)
    for cue in (entry.cue for entry in checklist.entries if entry.cue.name.check == SOURCE):
        yield "source", cue.id, [cue.name.text], np.where(cue.flags, 0, -1)
    for number, cause in enumerate(causes[:MOST], 1):
        for cue in cause.evidence[:1]:
            yield "cause", f"c{number}", [f"with {cue.name.text}", "without that"], 1 - cue.flags
    # A file's size and the like are no groups of patients. The columns that go with the errors come first.
    columns = [each for each in trace.variables if not each.name.startswith("file_")]
    for column in sorted(columns, key=lambda each: each.name not in trace.sources(ERRORS))[:_COLUMNS]:
        codes = np.where(column.codes < 0, column.size, column.codes.astype(int))
        yield "metadata", column.name, [*column.levels, "missing"], codes
