"""A first look at the blind views that need no network, told within seconds of an audit's start."""

from contextlib import suppress

import numpy as np

from sidelong import copies, progress
from sidelong.cache import Cache
from sidelong.commands.audit.covariates import study_of
from sidelong.cues.checklist import TAGS, check
from sidelong.errors import UnreadableError
from sidelong.explain.sentences import description
from sidelong.features.measures import Measures, measure
from sidelong.features.workers import threads
from sidelong.io.dataset import Dataset
from sidelong.io.formats.decoding import KEPT_BYTES
from sidelong.stats.study import Study
from sidelong.wording import spoken

_FEWEST, _MOST = 40, 80  # images; beyond the first, only as many as can stay in memory for the audit
_TOLD = 2  # findings


def first_look(dataset: Dataset, adjusted: tuple[str, ...]) -> None:
    """Of the first comparison. It plays no part in the result, so it is made only for someone who watches."""
    comparison, rng = dataset.comparisons[0], np.random.default_rng(0)
    rows = np.flatnonzero(comparison.y >= 0)
    if not progress.is_heard() or len(rows) <= _MOST:
        return

    def told() -> str:
        size = np.clip(KEPT_BYTES // dataset.samples[rows[0]].read().nbytes, _FEWEST, _MOST)
        seen = rows[every.take(rows).sample(size, rng)]
        with threads() as workers:
            entries = list(workers.map(lambda row: measure(dataset.samples[row].read(), recipe=None), seen))
        study = study_of(dataset.metadata, adjusted, seen, every.y[seen], every.units[seen])
        passed = check(Measures.of(entries), study, rng, 1, tags.take(seen)).propose()
        found = sorted(
            (cue for cue in passed if cue.is_artefact), key=lambda cue: -np.ptp(cue.evidence.shares)
        )
        what = "; ".join(description(cue, names) for cue in found[:_TOLD])
        nothing = "no sign of the label in their size, framing or encoding"
        return f"A first look at {len(seen)} images finds {what or nothing}."

    every = Study(comparison.y.astype(int), copies.units(dataset.groups, []))
    rows = rows[every.take(rows).sample(_MOST, rng)]
    names = spoken((comparison.negative, comparison.positive))
    tags = dataset.metadata.select(
        [name for name in dataset.metadata.column_names if name in (*TAGS, *adjusted)]
    )
    with suppress(UnreadableError):  # the audit itself says which images those are
        contents = [dataset.samples[row].fingerprint() for row in rows]
        about = ("first look", contents, every.y[rows], every.units[rows], tags.take(rows).to_pydict(), names)
        progress.remark(Cache.default().recalled(str, about, told))
