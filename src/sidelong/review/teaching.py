"""From marked images to a corrected cue, or to a new one and its test."""

from dataclasses import dataclass, replace

import numpy as np

from sidelong.explain import places
from sidelong.explain.descriptions import Description, how_common, relative_boxes, spaced
from sidelong.hiding.case import Case
from sidelong.known.taught import Lesson, Ranked
from sidelong.methods.protocol import ALPHA, Cue
from sidelong.stats.permutation import column_p
from sidelong.stats.prevalence import Rate, difference
from sidelong.stats.study import FEWEST_PATIENTS

_MOST_FITTED = 2000  # marked images
_CLEAR = (
    0.25  # of the way from one group's typical score to the other's, by which a mark clears the threshold
)
_DOUBT = 10  # marks, which move a threshold halfway to where they would have it
_LEAKS = (
    0.5  # of the share of marks that the fit gets wrong; errors may make a gap between the classes so wide
)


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


@dataclass(frozen=True)
class Taught:
    cue: Cue
    description: Description
    lesson: Lesson
    passed: bool
    finding: str
    marked: Marked
    tested: int  # images


def corrected(cue: Cue, case: Case, marked: Marked) -> tuple[Cue, Lesson]:
    """What is learned is how far each marked image's score falls short, so a confirmed cue stays as it is."""
    sides = [cue.scores[rows] for rows in (cue.flags, ~cue.flags) if rows.any()]
    clear = _CLEAR * (float(np.median(sides[0]) - np.median(sides[-1])) or 1.0)
    sign, margins = np.where(marked.has, 1, -1), cue.scores[marked.images] - cue.threshold
    wrong = cue.flags[marked.images] != marked.has
    short = wrong * (sign * clear - margins)
    lesson, _, _ = marked.fit(short, case.study.y)
    lesson = lesson.shifted(-short.mean() * _DOUBT / (_DOUBT + len(short)))
    scores = cue.scores + lesson.scores(case.images)[0]
    return _overridden(replace(cue, scores=scores), marked, clear), lesson


def teach(name: str, case: Case, marked: Marked, family: int, rng: np.random.Generator) -> Taught:
    """It scores about 1 with the cue and 0 without. `family` is the number of cues that are taught."""
    y = case.study.y
    if not any(np.ptp(own) for side in (0, 1) if len(own := marked.has[y[marked.images] == side] * 1)):
        return _untaught(name, case, marked)
    lesson, used, held_out = marked.fit(marked.has.astype(float), y)
    has = marked.has[used]
    middle = (held_out[has].mean() + held_out[~has].mean()) / 2
    lesson = lesson.shifted(0.5 - middle)
    scores, boxes = lesson.scores(case.images)
    flags = scores > 0.5

    # Whoever marked these patients saw their labels, so they and their copies prove nothing.
    rows = np.flatnonzero(~np.isin(case.study.units, case.study.units[marked.images]))
    study, p_value, passed, side = (
        case.study.take(rows),
        1.0,
        False,
        int(flags[y == 1].mean() > flags[y == 0].mean()),
    )
    finding = "Too few patients are left unmarked to test it against the label."
    if min(map(study.patients, (0, 1))) >= FEWEST_PATIENTS:
        rates = [Rate.of(flags[rows][study.y == each], study.units[study.y == each]) for each in (0, 1)]
        side, (low, high) = int(rates[1].share > rates[0].share), difference(rates[0], rates[1])
        p_value = min(
            1.0,
            family * case.comparisons * float(column_p(flags[rows, None], study, rng, either_way=True)[0]),
        )
        errors = np.mean((held_out > middle) != has)
        passed = bool(p_value <= ALPHA and max(low, -high) > _LEAKS * errors)
        shares = " and ".join(f"{rates[each].share:.0%} of {case.names[each]}" for each in (side, 1 - side))
        finding = (
            f"It {'goes' if passed else 'was not shown to go'} with the label: among the patients who "
            "were not "
            f"marked, it is in {shares} images. The fit gets {errors:.0%} of the marks wrong when "
            "they are held out."
        )
    cue = _overridden(Cue(side, p_value, True, scores, 0.5, boxes, name=name, counts=passed), marked, _CLEAR)
    return Taught(cue, _described(cue, case), lesson, passed, finding, marked, len(rows))


def _untaught(name: str, case: Case, marked: Marked) -> Taught:
    lesson = Lesson(marked.ranked.knots, np.zeros(marked.ranked.knots.shape[1]), 0.0)
    scores, boxes = lesson.scores(case.images)
    cue = _overridden(Cue(1, 1.0, True, scores, 0.5, boxes, name=name, counts=False), marked, 0.5)
    finding = (
        "Nothing could be learned, since no class has both an example and a counter-example, so the cue "
        "cannot be told from the label. Mark some of each within one class."
    )
    return Taught(cue, _described(cue, case), lesson, False, finding, marked, 0)


def _overridden(cue: Cue, marked: Marked, clear: float) -> Cue:
    scores, wrong = cue.scores.copy(), cue.flags[marked.images] != marked.has
    scores[marked.images[wrong]] = cue.threshold + np.where(marked.has[wrong], clear, -clear)
    return replace(cue, scores=scores)


def _described(cue: Cue, case: Case) -> Description:
    boxes = relative_boxes(cue, case.images, spaced(np.flatnonzero(cue.flags)))
    shares, phrase = how_common(cue, case.study.y, case.names)
    return Description(
        "taught", cue.name, places.place(boxes)[0], "", None, shares, phrase, [], places.occurrence(boxes)
    )
