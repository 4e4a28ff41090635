"""Applying a review to one comparison. The verdict has been reached by now, and is never changed."""

import hashlib
from dataclasses import dataclass, field, replace

import numpy as np

from sidelong.errors import InputError
from sidelong.explain.descriptions import Description, how_common
from sidelong.hiding.case import Case
from sidelong.known import taught
from sidelong.known.taught import Lesson
from sidelong.methods.protocol import Cue, cue_id
from sidelong.progress import announce
from sidelong.review.reading import Opinion, Review
from sidelong.review.teaching import Marked, Taught, corrected, teach
from sidelong.wording import count, quoted, some

_RANKED_AMONG = 2000  # images, besides the marked ones
_RULINGS = {
    "artefact": "was called an artefact, so sidelong clean treats it",
    "anatomy": "was called anatomy, so no weights, sets or edits act on it",
    "dismissed": "was dismissed, so no weights, sets or edits act on it",
}


@dataclass(frozen=True)
class Reviewed:
    """The cues of a comparison as they now stand: the audit's, then the taught ones."""

    cues: list[Cue]
    descriptions: list[Description]
    opinions: dict[str, Opinion] = field(default_factory=dict)  # those that were applied
    lessons: dict[int, Lesson] = field(default_factory=dict)  # by the cue's place
    taught: dict[int, Taught] = field(default_factory=dict)
    changes: list[str] = field(default_factory=list)


def audit_id(digest: str, case: Case, descriptions: list[Description]) -> str:
    """The same for the same images, classes and cues. It is text, so no spreadsheet rounds it."""
    cues = [(each.what.partition("(")[0], round(each.shares[1] > each.shares[0])) for each in descriptions]
    return "audit-" + hashlib.sha256(repr((digest, case.classes, cues)).encode()).hexdigest()[:12]


def check_origin(review: Review, ids: list[str]) -> None:
    """`ids` are those of the audit's comparisons."""
    if not (first := next(iter(review.found.values()), None)):
        return
    if review.audit and review.audit not in ids:
        raise InputError(
            f"{first.row} was saved from another audit, whose cues may not be this one's. Give the same "
            "images and flags as then; the report has the command. Or delete the rows about "
            f"{some(review.found)}: taught cues apply to any audit."
        )
    if not review.audit and len(ids) > 1:
        raise InputError(
            f"{first.row} names a cue by its id, and each of this audit's {len(ids)} comparisons has its "
            "own. Choose one with --positive and --negative, or save the review from its report."
        )


def apply(review: Review, own_id: str, case: Case, plain: Reviewed, seed: int) -> Reviewed:
    opinions = (review.found if review.audit in (None, own_id) else {}) | review.taught
    ids = [cue_id(at) for at in range(len(plain.cues))]
    for name in review.found.keys() & opinions.keys() - set(ids):
        known = f"its cues are {some(ids, 20)}" if ids else "it found none"
        raise InputError(f"{opinions[name].row} names a cue that this audit does not have: {known}.")
    announce("Applying the review")
    rng, done = (
        np.random.default_rng([seed, 3]),
        Reviewed(list(plain.cues), list(plain.descriptions), opinions),
    )
    marks = _marked(case, opinions, rng)
    for name, opinion in opinions.items():
        at, marked = ids.index(name) if name in ids else len(done.cues), marks[name]
        if name not in ids:
            done.taught[at] = own = teach(name, case, marked, len(review.taught), rng)
            done.lessons[at] = own.lesson
            done.cues.append(own.cue)
            done.descriptions.append(own.description)
            done.changes.append(
                f"{quoted(name)} was taught from {count(len(marked.has), 'image')}. {own.finding}"
            )
        elif len(marked.has):
            before = done.cues[at].flags
            done.cues[at], done.lessons[at] = corrected(done.cues[at], case, marked)
            changed, wrong = (
                (before != done.cues[at].flags).sum(),
                (before[marked.images] != marked.has).sum(),
            )
            done.changes.append(
                f"For {name}, {count(len(marked.has), 'image')} had a mark, which corrected "
                f"{count(int(wrong), 'flag')}. Refitting the cue changed {changed - wrong:,} more."
            )
        _rule(done, at, name, opinion, case)
    if review.found.keys() & opinions.keys() and not review.audit:
        done.changes.append(f"{review.source} does not name its audit, so its ids were taken for this one's.")
    return done


def _marked(case: Case, opinions: dict[str, Opinion], rng: np.random.Generator) -> dict[str, Marked]:
    place = {int(row): image for image, row in enumerate(case.rows)}
    marks = {
        name: {place[row]: has for row, has in sorted(opinion.marks.items()) if row in place}
        for name, opinion in opinions.items()
    }
    marked = np.array([image for own in marks.values() for image in own], int)
    rows = np.union1d(rng.permutation(len(case))[:_RANKED_AMONG], marked)
    ranked = taught.Ranked.of(taught.columns(case.images.take(rows)))
    return {
        name: Marked(
            np.array(list(own), int),
            np.array(list(own.values()), bool),
            ranked,
            np.searchsorted(rows, list(own)),
        )
        for name, own in marks.items()
    }


def _rule(done: Reviewed, at: int, name: str, opinion: Opinion, case: Case) -> None:
    shares, phrase = how_common(done.cues[at], case.study.y, case.names)
    told = replace(done.descriptions[at], shares=shares, how_common=phrase)
    if opinion.name:
        done.changes.append(
            f"{name} was renamed from {quoted(told.name, 200)} to {quoted(opinion.name, 200)}."
        )
        told = replace(told, name=opinion.name, kind="taught" if told.kind == "pattern" else told.kind)
    if opinion.ruling:
        done.changes.append(f"{name} {_RULINGS[opinion.ruling]}.")
        told = replace(told, nature="artefact" if opinion.ruling == "artefact" else "unclear")
        done.cues[at] = replace(done.cues[at], counts=done.cues[at].counts and opinion.ruling == "artefact")
    done.descriptions[at] = told
