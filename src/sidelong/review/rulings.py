"""Applying a review to one comparison. The verdict has been reached by now, and is never changed."""

import hashlib
from dataclasses import dataclass, field, replace

import numpy as np

from sidelong.cues import lesson
from sidelong.cues.acceptance import accept
from sidelong.cues.cue import Cue
from sidelong.errors import InputError
from sidelong.explain.sentences import of_teaching
from sidelong.hiding.case import Case
from sidelong.progress import announce
from sidelong.review.examples import Marked, corrected, teach
from sidelong.review.opinions import Opinion, Review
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
    opinions: dict[str, Opinion] = field(default_factory=dict)  # those that were applied
    changes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Examples:
    """Implements `Finder`."""

    names: list[str]
    marks: dict[str, Marked]
    case: Case
    rng: np.random.Generator

    def propose(self) -> list[Cue]:
        return [teach(name, self.case, self.marks[name], len(self.names), self.rng) for name in self.names]


def audit_id(digest: str, case: Case, cues: list[Cue]) -> str:
    """The same for the same images, classes and cues. It is text, so no spreadsheet rounds it."""
    words = (f"{cue.name.text} " if cue.name.kind == "pattern" else cue.name.what for cue in cues)
    # Stored reviews name their audits by this, so it must not change. Figures in brackets are left out.
    own = [(text.partition("(")[0], cue.evidence.side) for text, cue in zip(words, cues, strict=True)]
    return "audit-" + hashlib.sha256(repr((digest, case.classes, own)).encode()).hexdigest()[:12]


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


def apply(review: Review, own_id: str, case: Case, found: list[Cue], seed: int) -> Reviewed:
    opinions = (review.found if review.audit in (None, own_id) else {}) | review.taught
    cues = {cue.id: cue for cue in found}
    for name in review.found.keys() & opinions.keys() - cues.keys():
        known = f"its cues are {some(cues, 20)}" if cues else "it found none"
        raise InputError(f"{opinions[name].row} names a cue that this audit does not have: {known}.")
    announce("Applying the review")
    rng, done = np.random.default_rng([seed, 3]), Reviewed([], opinions)
    marks = _marked(case, opinions, rng)
    cues |= {
        cue.id: cue
        for cue in accept([_Examples(list(review.taught), marks, case, rng)], case.study, case.masked)
    }
    for name, opinion in opinions.items():
        cue, marked = cues[name], marks[name]
        if cue.teaching:
            finding = of_teaching(cue, case.names)
            done.changes.append(
                f"{quoted(name)} was taught from {count(len(marked.has), 'image')}. {finding}"
            )
        elif len(marked.has):
            before, cue = cue.flags, corrected(cue, case, marked)
            changed, wrong = (before != cue.flags).sum(), int((before[marked.images] != marked.has).sum())
            done.changes.append(
                f"For {name}, {count(len(marked.has), 'image')} had a mark, which corrected "
                f"{count(wrong, 'flag')}. Refitting the cue changed {changed - wrong:,} more."
            )
        cues[name] = _ruled(cue, opinion, done.changes)
    done.cues.extend(cues.values())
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
    ranked = lesson.Ranked.of(lesson.columns(case.images.take(rows)))
    return {
        name: Marked(
            np.array(list(own), int),
            np.array(list(own.values()), bool),
            ranked,
            np.searchsorted(rows, list(own)),
        )
        for name, own in marks.items()
    }


def _ruled(cue: Cue, opinion: Opinion, changes: list[str]) -> Cue:
    name = cue.name
    if opinion.name:
        changes.append(f"{cue.id} was renamed from {quoted(name.text, 200)} to {quoted(opinion.name, 200)}.")
        name = replace(name, text=opinion.name, kind="taught" if name.kind == "pattern" else name.kind)
    if opinion.ruling:
        changes.append(f"{cue.id} ({name.text}) {_RULINGS[opinion.ruling]}.")
        name = replace(name, nature="artefact" if opinion.ruling == "artefact" else "unclear")
    return replace(cue, name=name, ruling=opinion.ruling)
