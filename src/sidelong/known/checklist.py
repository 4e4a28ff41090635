"""Testing each known shortcut, and each hidden source, against the label."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sidelong.features.measures import Measures
from sidelong.known import conditions, naming, sources
from sidelong.known.items import ITEMS, SOURCE, SOURCES, Item
from sidelong.methods.protocol import ALPHA, METHOD_SHARE, Cue, Known
from sidelong.results.findings import Outcome
from sidelong.results.saved import Condition
from sidelong.stats.cuts import best_cuts
from sidelong.stats.permutation import column_p, residuals
from sidelong.stats.prevalence import Rate, difference
from sidelong.stats.study import Study

_RESAMPLES = 5000  # for each comparison, so that a p-value can still pass once it is multiplied by them
_NEARLY = 0.8  # of the best cut's gap; an item's own limit is kept if it gives that much


@dataclass(frozen=True)
class Entry:
    item: Item
    known: Known
    cue: Cue  # whether or not it passed
    outcome: Outcome
    gap: float  # by how much its share in the class that it points to exceeds that in the other


@dataclass(frozen=True)
class Checklist:
    entries: list[Entry]  # the items, then the hidden sources

    def by_name(self) -> dict[str, Entry]:
        """The sources are numbered from the largest down."""
        own = sorted(
            (each for each in self.entries if each.item is SOURCES), key=lambda each: -each.cue.flags.sum()
        )
        items = {entry.item.name: entry for entry in self.entries if entry.item is not SOURCES}
        return items | {f"{SOURCE}_{number}": entry for number, entry in enumerate(own, 1)}

    @property
    def passed(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.outcome == "passed"]

    @property
    def p_value(self) -> float:
        """On the verdict's scale. An item whose gap the measure's errors could explain does not count."""
        return min((entry.cue.p_value for entry in self.passed), default=1.0)


def check(
    measures: Measures,
    study: Study,
    rng: np.random.Generator,
    comparisons: int = 1,
    testable: bool = True,
    test: Callable[..., np.ndarray] = column_p,
) -> Checklist:
    """All are tested as one family, with the share of the false alarms that the method leaves."""
    if not len(study):
        return Checklist([])
    listed: list[tuple[Item, sources.Group]] = [
        (item, (_plain(item, measures[item.name]),)) for item in ITEMS.values()
    ]
    listed += [(SOURCES, group) for group in sources.groups(measures, study.units, rng)]
    columns = np.column_stack(
        [
            measures[item.name] if item.graded else conditions.margins(own, measures) > 0
            for item, own in listed
        ]
    )
    p_values, varied = np.ones(len(listed)), np.ptp(columns, axis=0) > 0
    if testable and varied.any():
        raw = test(columns[:, varied], study, rng, either_way=True, resamples=_RESAMPLES * comparisons)
        p_values[varied] = np.minimum(1, raw * comparisons / (1 - METHOD_SHARE))
    return Checklist(
        [_entry(*pair, float(p), measures, study) for pair, p in zip(listed, p_values, strict=True)]
    )


def _entry(item: Item, own: tuple[Condition, ...], p_value: float, measures: Measures, study: Study) -> Entry:
    if item.graded and p_value <= ALPHA:
        own = (_fitted(item, own[0], measures[item.name], study),)
    scores = conditions.margins(own, measures)
    flags = scores > 0
    gap = _gap(flags, study)
    outcome: Outcome = "not_passed" if flags.any() else "absent"
    least = 0.0
    if p_value <= ALPHA:
        least = _least_gap(flags, gap, study)
        apart = flags.any() and not flags.all() and np.median(scores[flags]) - np.median(scores[~flags])
        outcome = "passed" if least > item.errors[0] and apart and apart >= item.step else "slight"
    what = (
        naming.of_source(own, measures, flags)
        if item is SOURCES
        else naming.of_item(item, own[0], measures, flags)
    )
    proven = item.man_made and outcome == "passed" and least > item.errors[1]
    known = Known(item.name, what, "artefact" if proven else "unclear", own)
    local = item.drawn or item.name == "padding"
    cue = Cue(int(gap > 0), p_value, local, scores, 0.0, conditions.boxes(own, measures), known)
    return Entry(item, known, cue, outcome, abs(gap))


def _plain(item: Item, values: np.ndarray) -> Condition:
    """Who has the item, blind to the label. Without a limit: the side of the median that holds more."""
    if item.limit is not None:
        return Condition(item.name, 1, item.limit)
    middle = float(np.quantile(values, 0.5, method="lower"))
    return Condition(item.name, 1 if np.sum(values > middle) >= np.sum(values < middle) else -1, middle)


def _fitted(item: Item, plain: Condition, values: np.ndarray, study: Study) -> Condition:
    """The cut that best parts the classes, once the test has shown that they differ."""
    target = residuals(study.y.astype(float), study.covariates)
    cuts, z, _ = best_cuts(np.column_stack([values, -values]), target, gap=0.1)
    cut = float(cuts[0] if z[0] >= z[1] else -cuts[1])
    above = values > cut
    if item.limit is None:  # the odd ones out carry the cue; among equals, those of the positive class
        rarer = above.mean() < 0.5 if above.mean() != 0.5 else z[0] >= z[1]
        return Condition(item.name, 1 if rarer else -1, cut)
    enough = abs(_gap(values > item.limit, study)) >= _NEARLY * abs(_gap(above, study))
    return plain if enough else replace(plain, cut=cut)


def _gap(flags: np.ndarray, study: Study) -> float:
    """The share among positives less that among negatives, where the covariates are alike."""
    y = residuals(study.y.astype(float), study.covariates)
    return float(y @ flags / max(y @ y, 1e-9))


def _least_gap(flags: np.ndarray, gap: float, study: Study) -> float:
    """The size of the gap at the near end of its 95% interval."""
    rarer, commoner = (Rate.of(flags[side], study.units[side]) for side in (study.y == 0, study.y == 1))
    if gap < 0:
        rarer, commoner = commoner, rarer
    return abs(gap) - (commoner.share - rarer.share - difference(rarer, commoner)[0])
