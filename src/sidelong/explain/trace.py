"""Tracing the label, the cues and a model's errors to the metadata, with the engine of `rules`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import special

from sidelong.io.tables import numbers
from sidelong.io.tables.cells import as_text
from sidelong.io.tables.missing import without_missing
from sidelong.results.findings import Link
from sidelong.stats.study import Study
from sidelong.stats.tables.contingency import association_test, varies
from sidelong.tabular import candidates
from sidelong.tabular.candidates import Candidate
from sidelong.tabular.columns import type_column
from sidelong.tabular.counts import Counts
from sidelong.tabular.variables import Variable
from sidelong.wording import clipped

FALSE_DISCOVERIES = 0.05  # over every column and target at once
LABEL, ERRORS = "label", "errors"

_SYMPTOMS = ("file_kilobytes",)  # follows from the pixels, so it can confirm a cue but is never its source
_WITHIN_LEVEL = 0.01
_NAMED, _ODD = 3, 1.5  # values at each end; and the standard errors by which a second one must stand out
_NEARLY_ALL, _MANY = 0.85, 0.5  # of the carriers, and of the others, at one level


@dataclass(frozen=True)
class Trace:
    links: list[Link]  # for each target in turn, the likeliest source first
    variables: list[Variable]  # the columns that were tried
    unused: dict[str, str]  # why each other was not

    @property
    def columns(self) -> list[str]:
        return [variable.name for variable in self.variables]

    def sources(self, target: str) -> list[str]:
        """The columns that go with a target in their own right, likeliest source first."""
        direct = (link for link in self.links if link.target == target and not link.indirect)
        return list(dict.fromkeys(column for link in direct for column in link.columns))


def trace(
    metadata: pa.Table,
    study: Study,
    positive: str,
    flags: Mapping[str, np.ndarray],
    errors: np.ndarray | None = None,
) -> Trace:
    """Test each column against each target, with patients as units. All have a row for each image."""
    if len(np.unique(study.y)) < 2:
        return Trace([], [], {})
    mark = numbers.decimal_mark(metadata) if metadata.num_columns else None
    typed = [type_column(name, metadata[name], decimal_mark=mark) for name in metadata.column_names]
    usable = [variable for variable in typed if variable.kind != "unused"]
    distinct, codes = np.unique(study.units, return_inverse=True)
    patients = codes if len(distinct) < len(codes) else None
    cues = [_yes_or_no(name, flagged) for name, flagged in flags.items()]
    outcomes = {LABEL: f"the share of {positive} images", ERRORS: "the model's error rate"}

    targets = [_yes_or_no(LABEL, study.y), *cues, *([] if errors is None else [_yes_or_no(ERRORS, errors)])]
    counts = {target.name: Counts(target, patients) for target in targets}
    raw = []
    for name, counted in counts.items():
        tried: list[tuple[Variable, ...]] = [(variable,) for variable in usable]
        if name == ERRORS:
            tried += [(cue,) for cue in cues]
            tried += product([variable for variable in usable if variable.ordered], cues)
        raw += [candidates.examine(counted, variables) for variables in tried]

    ranked = []
    for candidate in candidates.control(raw, FALSE_DISCOVERIES):
        if candidate.objection or candidate.q_value is None:
            continue
        name = candidate.target.name
        outcome = outcomes.get(name, "the share of images with this cue")
        sentence = _sentence(candidate, outcome, metadata)
        symptom = candidate.names[0] in _SYMPTOMS
        indirect = symptom or (name in flags and _only_through_label(candidate, study.y, patients))
        if name in flags and not indirect:
            sentence = _confined(candidate) + sentence
        link = Link(name, candidate.names, sentence, candidate.q_value, indirect)
        ranked.append(
            (
                (list(counts).index(name), symptom, indirect, candidate.p_value, -np.ptp(_shares(candidate))),
                link,
            )
        )
    return Trace(
        [link for _, link in sorted(ranked, key=lambda pair: pair[0])],
        usable,
        {variable.name: variable.decision for variable in typed if variable.kind == "unused"},
    )


def _yes_or_no(name: str, values: np.ndarray) -> Variable:
    levels = ("absent", "present")
    return Variable(name, "ordinal", "", levels, codes=values.astype(np.int8), starts=levels)


def _only_through_label(candidate: Candidate, y: np.ndarray, patients: np.ndarray | None) -> bool:
    """Whether the link is gone inside each class. Every cue goes with whatever goes with the label."""
    p_values = []
    for side in (0, 1):
        target = replace(
            candidate.target, codes=np.where(y == side, candidate.target.codes, -1).astype(np.int8)
        )
        table = Counts(target, patients).tally(candidate.variables).table()
        if varies(table):
            p_values.append(max(association_test(table, ordered_target=True), 1e-300))
    combined = special.chdtrc(2 * len(p_values), -2 * np.log(p_values).sum())  # Fisher's
    return bool(p_values) and bool(combined > _WITHIN_LEVEL)


def _confined(candidate: Candidate) -> str:
    """A sentence for a cue that all but keeps to one level of a column; otherwise nothing."""
    others, carriers = (candidate.table / candidate.table.sum(axis=0)).T
    level, variable = int(carriers.argmax()), candidate.variables[0]
    if carriers[level] < _NEARLY_ALL or others[level] > _MANY:
        return ""
    only = "only" if carriers[level] == 1 else "almost only"
    return f"It is found {only} where {variable.name} is {variable.levels[level]}. "


def _shares(candidate: Candidate) -> np.ndarray:
    return candidate.table[..., 1] / np.maximum(candidate.table.sum(axis=-1), 1e-9)


def _sentence(candidate: Candidate, outcome: str, metadata: pa.Table) -> str:
    name, variable, shares = candidate.names[0], candidate.variables[0], _shares(candidate)
    opening = outcome[0].upper() + outcome[1:]
    if len(candidate.variables) > 1:
        return (
            f"{opening} depends on {name} and {candidate.names[1]} together: from {shares.min():.0%} to "
            f"{shares.max():.0%}."
        )
    if not variable.ordered and variable.size > 2:
        return f"{opening} differs by {name}. {_extremes(name, metadata[name], candidate.target.codes)}"
    used = np.flatnonzero(candidate.table.sum(axis=1))
    ends = used[[0, -1]] if candidate.sign else used[[shares[used].argmin(), shares[used].argmax()]]
    first, last = (f"{shares[at]:.0%} where it is {variable.levels[at]}" for at in ends)
    verb = (
        "differs by"
        if not candidate.sign or variable.size == 2
        else "rises with"
        if candidate.sign > 0
        else "falls with"
    )
    return f"{opening} {verb} {name}: from {first} to {last}."


def _extremes(name: str, cells: pa.ChunkedArray, target: np.ndarray) -> str:
    """The values that stand out most. The test pools rare ones, but a reader needs them by name."""
    text = without_missing(as_text(cells))[0]
    used = (target >= 0) & text.is_valid().to_numpy(False)
    _, first, value = np.unique(pc.utf8_lower(text).filter(used).to_numpy(False), True, True)
    spelled = text.filter(used).take(first).to_pylist()
    events, images, share = np.bincount(value, target[used]), np.bincount(value), target[used].mean()
    z = (events - share * images) / np.sqrt(images * share * (1 - share) + 1e-9)

    def listed(sign: int) -> str:
        order = np.argsort(-sign * z, kind="stable")[:_NAMED]
        chosen = [at for at in order if at == order[0] or sign * z[at] >= max(_ODD, sign * z[order[0]] / 2)]
        return " or ".join(
            f"{clipped(spelled[at], 60)} ({events[at]:,.0f} of {images[at]:,})" for at in chosen
        )

    return f"It is lowest where {name} is {listed(-1)}, and highest where it is {listed(1)}."
