"""From marked images to a corrected cue, or to a new one and its test."""

from dataclasses import dataclass, replace

import numpy as np

from sidelong.cues import places
from sidelong.cues.cue import ALPHA, Cue, Evidence, Name, Teaching
from sidelong.cues.descriptions import relative_boxes, spaced
from sidelong.cues.detectors import Taught
from sidelong.cues.lesson import Lesson, Ranked
from sidelong.hiding.case import Case
from sidelong.stats.permutation import column_p
from sidelong.stats.prevalence import difference
from sidelong.stats.study import FEWEST_PATIENTS

_MOST_FITTED = 2000  # marked images
_CLEAR = 0.25  # of the way between the two groups' typical scores, by which a mark clears the threshold
_DOUBT = 10  # marks, which move a threshold halfway to where they would have it
_LEAKS = 0.5  # of the share of marks that the fit gets wrong; errors may part the classes so widely


@dataclass(frozen=True)
class Marked:
    images: np.ndarray
    has: np.ndarray
    ranked: Ranked  # the columns of some images, the marked ones among them
    rows: np.ndarray  # where those stand in it

    def fit(self, target: np.ndarray, y: np.ndarray) -> tuple[Lesson, np.ndarray, np.ndarray]:
        """Also which of the marks were used, and their held-out scores."""
        used = np.random.default_rng(0).permutation(len(target))[:_MOST_FITTED]
        lesson, held_out = Lesson.fit(self.ranked, self.rows[used], target[used], y[self.images[used]])
        return lesson, used, held_out


def corrected(cue: Cue, case: Case, marked: Marked) -> Cue:
    """What is learned is how far each marked image's score falls short, so a confirmed cue stays as it is."""
    sides = [cue.scores[rows] for rows in (cue.flags, ~cue.flags) if rows.any()]
    clear = _CLEAR * (float(np.median(sides[0]) - np.median(sides[-1])) or 1.0)
    sign, margins = np.where(marked.has, 1, -1), cue.scores[marked.images] - cue.threshold
    wrong = cue.flags[marked.images] != marked.has
    short = wrong * (sign * clear - margins)
    lesson, _, _ = marked.fit(short, case.study.y)
    lesson = lesson.shifted(-short.mean() * _DOUBT / (_DOUBT + len(short)))
    scores = cue.scores + lesson.scores(case.images)[0]
    return _settled(replace(cue, scores=scores, detector=Taught(lesson, cue.detector)), case, marked, clear)


def teach(name: str, case: Case, marked: Marked, family: int, rng: np.random.Generator) -> Cue:
    """It scores about 1 with the cue and 0 without. `family` is the number of cues that are taught."""
    y, teaching = case.study.y, Teaching(False, int(marked.has.sum()), int((~marked.has).sum()))
    lesson = Lesson(marked.ranked.knots, np.zeros(marked.ranked.knots.shape[1]), 0.0)
    if any(np.ptp(own) for side in (0, 1) if len(own := marked.has[y[marked.images] == side] * 1)):
        lesson, used, held_out = marked.fit(marked.has.astype(float), y)
        has = marked.has[used]
        middle = (held_out[has].mean() + held_out[~has].mean()) / 2
        lesson = lesson.shifted(0.5 - middle)
        teaching = replace(teaching, errors=float(np.mean((held_out > middle) != has)))
    scores, boxes = lesson.scores(case.images)
    flags = scores > 0.5
    side, p_value = int(flags[y == 1].mean() >= flags[y == 0].mean()), 1.0

    # Whoever marked these patients saw their labels, so they and their copies prove nothing.
    rows = np.flatnonzero(~np.isin(case.study.units, case.study.units[marked.images]))
    study = case.study.take(rows)
    if teaching.errors is not None and min(map(study.patients, (0, 1))) >= FEWEST_PATIENTS:
        rates = Evidence.of(flags[rows], study, side, p_value).by_class
        side, (low, high) = int(rates[1].share > rates[0].share), difference(*rates)
        alone = float(column_p(flags[rows, None], study, rng, either_way=True)[0])
        p_value = min(1.0, family * case.comparisons * alone)
        passed = bool(p_value <= ALPHA and max(low, -high) > _LEAKS * teaching.errors)
        teaching = replace(teaching, passed=passed, tested=rates)
    evidence = Evidence.of(flags, case.study, side, p_value)
    cue = Cue(
        name,
        Taught(lesson),
        Name(name, "taught", True, cause="mark"),
        evidence,
        0.5,
        scores,
        boxes,
        teaching=teaching,
    )
    cue = _settled(cue, case, marked, _CLEAR)
    place, _ = places.place(relative_boxes(cue, case.images, spaced(np.flatnonzero(cue.flags))))
    return replace(cue, name=replace(cue.name, place=place))


def _settled(cue: Cue, case: Case, marked: Marked, clear: float) -> Cue:
    """A person's marks overrule the fit."""
    scores, wrong = cue.scores.copy(), cue.flags[marked.images] != marked.has
    scores[marked.images[wrong]] = cue.threshold + np.where(marked.has[wrong], clear, -clear)
    counted = Evidence.of(scores > cue.threshold, case.study, cue.evidence.side, cue.evidence.p_value)
    return replace(cue, scores=scores, evidence=replace(counted, traits=cue.evidence.traits))
