"""Testing the known shortcuts, the files' tags and the hidden sources against the label, as one family.

None of them can show a disease, so they need no masks.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from sidelong import shortcuts
from sidelong.cues import sources
from sidelong.cues.cue import ALPHA, METHOD_SHARE, Cue, Evidence, Name
from sidelong.cues.detectors import Axis, Forest, Rule, Tag
from sidelong.features.measures import Measures
from sidelong.results.findings import Outcome
from sidelong.results.saved import CauseKind, Condition
from sidelong.shortcuts.frame import CUT_OUT
from sidelong.shortcuts.shortcut import Shortcut
from sidelong.stats import forest
from sidelong.stats.auc import auc
from sidelong.stats.cuts import best_cuts
from sidelong.stats.permutation import column_p, residuals
from sidelong.stats.prevalence import difference
from sidelong.stats.study import FEWEST_PATIENTS, Study
from sidelong.wording import some

# The tags that say how an image was taken. Any that follows the body, as the dose does, is left out.
TAGS: dict[str, CauseKind] = {
    **dict.fromkeys(("Manufacturer", "ManufacturerModelName", "StationName", "Institution"), "source"),
    **dict.fromkeys(
        ("SoftwareVersions", "Modality", "MagneticFieldStrength", "ImagerPixelSpacing"), "source"
    ),
    **dict.fromkeys(("exif_make", "exif_model"), "source"),
    **dict.fromkeys(("ConvolutionKernel", "SliceThickness", "BitsStored"), "processing"),
    **dict.fromkeys(("PhotometricInterpretation", "exif_software", "file_format"), "processing"),
    **dict.fromkeys(("ViewPosition", "PatientPosition"), "framing"),
    "ImageLaterality": "population",
}
_LEVELS = 4  # of a tag, the commonest, are tested
_RESAMPLES = 5000  # for each comparison, so that a p-value can still pass once it is multiplied by them
_NEARLY = 0.8  # of the best cut's gap; a shortcut's own limit is kept if it gives that much
_LEAST_AUC = (
    0.6  # for the near end of a view's interval; the bodies of two classes alone can give nearly so much
)
_COARSE_JPEG = 15  # a quality
_OF_THE_OUTLINE = ("size", "aspect", "frame", "dark_corners", "padding")


@dataclass(frozen=True)
class Entry:
    cue: Cue  # whether or not it passed; its id is its name in the checklist
    outcome: Outcome


@dataclass(frozen=True)
class Checklist:
    """Implements `Finder`."""

    entries: list[Entry]

    def propose(self) -> list[Cue]:
        return [entry.cue for entry in self.entries if entry.outcome == "passed"]


@dataclass(frozen=True)
class _Trial:
    id: str
    shortcut: Shortcut
    columns: np.ndarray  # (images, columns) to test
    detector: Rule | Axis | Tag | None  # as it stands without the labels; a view has none


def check(
    measures: Measures,
    study: Study,
    rng: np.random.Generator,
    comparisons: int = 1,
    tags: pa.Table | None = None,
    testable: bool = True,
) -> Checklist:
    """They share the false alarms that the method leaves."""
    if not len(study):
        return Checklist([])
    trials = [*_known(measures), *_tags(tags), *_sources(measures, study, rng)]
    columns = np.hstack([trial.columns for trial in trials], dtype=float)
    p_values, varied = np.ones(columns.shape[1]), np.ptp(columns, axis=0) > 0
    if testable and varied.any():
        raw = column_p(columns[:, varied], study, rng, either_way=True, resamples=_RESAMPLES * comparisons)
        p_values[varied] = np.minimum(1, raw * comparisons / (1 - METHOD_SHARE))
    parts = np.split(p_values, np.cumsum([trial.columns.shape[1] for trial in trials])[:-1])
    judge = _Judge(measures, tags, study, rng)
    return Checklist([judge(trial, float(own.min())) for trial, own in zip(trials, parts, strict=True)])


def _known(measures: Measures) -> Iterator[_Trial]:
    cut_out = measures[CUT_OUT].mean() > 0.5
    for name, shortcut in shortcuts.known().items():
        values = measures.columns(shortcut.measures)
        if cut_out and name in _OF_THE_OUTLINE:
            continue
        if shortcut.axis:
            if (weights := shortcut.axis(values)) is not None:
                yield _Trial(name, shortcut, values @ weights[:, None] > 0, Axis(shortcut.measures, weights))
        elif shortcut.view:
            if (present := ~np.isnan(values).any(axis=1)).any():  # a missing value takes the middle rank
                filled = np.where(present[:, None], values, np.median(values[present], axis=0))
                yield _Trial(name, shortcut, filled, None)
        else:
            rule = Rule((_plain(shortcut, values[:, 0]),))
            yield _Trial(name, shortcut, values if shortcut.step else rule.read(measures)[:, None] > 0, rule)


def _tags(tags: pa.Table | None) -> Iterator[_Trial]:
    for column in (name for name in TAGS if tags is not None and name in tags.column_names):
        assert tags is not None
        levels, codes, counts = np.unique(tags[column].fill_null("").to_numpy(), False, True, True)
        if len(levels) > 1:
            shortcut = Shortcut(column, f"the tag {column}", "tag", TAGS[column])
            common = np.argsort(-counts, kind="stable")[:_LEVELS]
            yield _Trial(column, shortcut, codes[:, None] == common, Tag(column, (str(levels[common[0]]),)))


def _sources(measures: Measures, study: Study, rng: np.random.Generator) -> Iterator[_Trial]:
    rules = [Rule(group) for group in sources.groups(measures, study.units, rng)]
    flagged = [(rule, rule.read(measures) > 0) for rule in rules]
    for number, (rule, flags) in enumerate(sorted(flagged, key=lambda pair: -pair[1].sum()), 1):
        noun = sources.named(rule.conditions, measures.take(flags))
        parts = (shortcuts.known().get(each.measure, Shortcut) for each in rule.conditions)
        errors = max((part.errors for part in parts), default=Shortcut.errors)
        yield _Trial(
            f"{sources.SOURCE}_{number}",
            Shortcut(sources.SOURCE, noun, "source", "source", errors=errors),
            flags[:, None],
            rule,
        )


def _plain(shortcut: Shortcut, values: np.ndarray) -> Condition:
    """Who has it, blind to the label. Without a limit: the side of the median that holds more."""
    if shortcut.limit is not None:
        return Condition(shortcut.name, 1, shortcut.limit)
    middle = float(np.quantile(values, 0.5, method="lower"))
    return Condition(shortcut.name, 1 if np.sum(values > middle) >= np.sum(values < middle) else -1, middle)


@dataclass(frozen=True)
class _Judge:
    """Fits a detector to the labels once the test has shown a difference, and asks whether that is large."""

    measures: Measures
    tags: pa.Table | None
    study: Study
    rng: np.random.Generator

    def __call__(self, trial: _Trial, p_value: float) -> Entry:
        shortcut, differs = trial.shortcut, p_value <= ALPHA
        if trial.detector is None:
            detector, scores, large = self._view(shortcut) if differs else self._nothing(shortcut)
        else:
            fitted = self._fitted(trial.detector, shortcut) if differs else trial.detector
            detector, scores = fitted, fitted.read(self.measures, self.tags)
            large = differs and self._is_large(scores, shortcut) and self._is_legible(scores, shortcut)
        flags = scores > 0
        outcome: Outcome = "passed" if large else "slight" if differs else "not_passed"
        name = Name(
            self._text(shortcut, detector, flags),
            shortcut.kind,
            local=shortcut.drawn or shortcut.name == "padding",
            nature="artefact" if shortcut.name != sources.SOURCE or sources.is_blind(detector) else "unclear",
            cause=shortcut.cause,
            check=shortcut.name,
            place="edge" if shortcut.name == "padding" else "spread",
        )
        evidence = Evidence.of(flags, self.study, int(self._gap(flags) > 0), p_value)
        cue = Cue(trial.id, detector, name, evidence, 0.0, scores, detector.boxes(self.measures))
        return Entry(cue, outcome if differs or flags.any() or trial.detector is None else "absent")

    def _nothing(self, shortcut: Shortcut) -> tuple[Axis | Rule | Tag | Forest, np.ndarray, bool]:
        return Axis(shortcut.view, np.zeros(len(shortcut.view))), np.zeros(len(self.study)), False

    def _view(self, shortcut: Shortcut) -> tuple[Axis | Rule | Tag | Forest, np.ndarray, bool]:
        """The odd ones out carry the cue, unless missing values hide the other class's less."""
        values = self.measures.columns(shortcut.view)
        rows = np.flatnonzero(~np.isnan(values).any(axis=1))
        study, scores = self.study.take(rows), np.zeros(len(values))
        if min(map(study.patients, (0, 1))) < 2 * FEWEST_PATIENTS:
            return self._nothing(shortcut)
        trees, chances = forest.cross_fitted(values[rows], study, self.rng)
        scores[rows] = 2 * chances - 1
        sign = max(
            (1, -1), key=lambda s: (round(abs(self._gap(s * scores > 0)), 2), -np.mean(s * scores > 0))
        )
        large = auc(chances, study, self.rng, cross_fitted=True).low >= _LEAST_AUC
        return Forest(shortcut.view, trees, sign), sign * scores, large

    def _fitted(self, plain: Rule | Axis | Tag, shortcut: Shortcut) -> Rule | Axis | Tag:
        target = residuals(self.study.y.astype(float), self.study.covariates)
        if isinstance(plain, Tag) and self.tags is not None:  # the values that lean to one class, the rarer
            levels, codes = np.unique(self.tags[plain.column].fill_null("").to_numpy(), return_inverse=True)
            leans = np.bincount(codes, target) * (np.bincount(codes) >= FEWEST_PATIENTS)
            chosen = leans > 0 if (leans > 0)[codes].mean() <= 0.5 else leans < 0
            return Tag(plain.column, tuple(map(str, levels[chosen])))
        if not shortcut.step:
            return plain
        values = self.measures[shortcut.name]
        cuts, z, _ = best_cuts(np.column_stack([values, -values]), target, gap=0.1)
        above = values > (cut := float(cuts[0] if z[0] >= z[1] else -cuts[1]))
        if (
            shortcut.limit is None
        ):  # the odd ones out carry the cue; among equals, those of the positive class
            rarer = above.mean() < 0.5 if above.mean() != 0.5 else z[0] >= z[1]
            return Rule((Condition(shortcut.name, 1 if rarer else -1, cut),))
        enough = abs(self._gap(values > shortcut.limit)) >= _NEARLY * abs(self._gap(above))
        return plain if enough else Rule((Condition(shortcut.name, 1, cut),))

    def _is_large(self, scores: np.ndarray, shortcut: Shortcut) -> bool:
        """A measure's mistakes may follow the disease, so the gap's interval must lie beyond them."""
        flags = scores > 0
        if (
            flags.all()
            or not flags.any()
            or np.median(scores[flags]) - np.median(scores[~flags]) < shortcut.step
        ):
            return False
        gap = self._gap(flags)
        rarer, commoner = Evidence.of(flags, self.study, 1, 1.0).by_class[:: 1 if gap > 0 else -1]
        return abs(gap) - (commoner.share - rarer.share - difference(rarer, commoner)[0]) > shortcut.errors

    def _is_legible(self, scores: np.ndarray, shortcut: Shortcut) -> bool:
        """Coarse JPEG blocks pass for marks, and wipe out real ones. The gap must show without them."""
        if not shortcut.drawn:
            return True
        rows = np.flatnonzero(self.measures["compression"] < 100 - _COARSE_JPEG)
        others = replace(self, study=self.study.take(rows))
        has_both = min(map(others.study.patients, (0, 1))) >= FEWEST_PATIENTS
        return len(rows) == len(scores) or (has_both and others._is_large(scores[rows], shortcut))

    def _gap(self, flags: np.ndarray) -> float:
        """The share among positives less that among negatives, where the covariates are alike."""
        y = residuals(self.study.y.astype(float), self.study.covariates)
        return float(y @ flags / max(y @ y, 1e-9))

    def _text(self, shortcut: Shortcut, detector: object, flags: np.ndarray) -> str:
        if isinstance(detector, Tag):
            return f"{shortcut.noun} {some(value or 'left empty' for value in detector.values)}"
        if shortcut.detail and flags.any() and not flags.all():
            return shortcut.detail(self.measures.take(flags), self.measures.take(~flags))
        return shortcut.noun
