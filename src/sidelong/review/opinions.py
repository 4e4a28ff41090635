"""Reading a review: the table that the report saves, or one typed by hand. The manual states the format."""

import re
from dataclasses import dataclass, field
from typing import Any

from sidelong.cues.cue import Ruling
from sidelong.errors import InputError
from sidelong.io.dataset import Dataset
from sidelong.io.lookup import Index, parts
from sidelong.io.tables.numbers import number
from sidelong.io.tables.table import read_table
from sidelong.wording import count, folded, quoted, some

FORMAT = 1
MOST_MARKS, MOST_TAUGHT, LONGEST_NAME = 200_000, 50, 200
FOUND = re.compile(r"a\d+")

_RULINGS: dict[str, Ruling] = {
    **dict.fromkeys(("artefact", "artifact"), "artefact"),
    "anatomy": "anatomy",
    **dict.fromkeys(("dismissed", "dismiss"), "dismissed"),
}
_ANSWERS = {**dict.fromkeys(("yes", "y", "true", "t"), 1.0), **dict.fromkeys(("no", "n", "false", "f"), 0.0)}
_TAKEN = re.compile(
    r"image|frame|region|label|group|score|mask|split|sample_weight|errors|background|.*_(flag|box)"
)


@dataclass
class Opinion:
    """All that a review says of one cue."""

    row: str  # where it is first named
    marks: dict[int, bool] = field(default_factory=dict)  # whether a sample of the dataset has it
    name: str | None = None
    ruling: Ruling | None = None


@dataclass(frozen=True)
class Review:
    source: str
    audit: str | None  # the id of the audit that it came from
    cues: dict[str, Opinion]  # by an attribute's id, or a new name
    notes: list[str]

    @property
    def found(self) -> dict[str, Opinion]:
        return {cue: opinion for cue, opinion in self.cues.items() if FOUND.fullmatch(cue)}

    @property
    def taught(self) -> dict[str, Opinion]:
        return {cue: opinion for cue, opinion in self.cues.items() if not FOUND.fullmatch(cue)}


def read_review(dataset: Dataset, source: Any) -> Review:
    table = read_table(source)
    if not 0 < (rows := table.data.num_rows) <= MOST_MARKS:
        raise InputError(f"The review {table.name} has {count(rows, 'row')}. It takes 1 to {MOST_MARKS:,}.")
    columns = [table.text(name).to_pylist() for name in ("image", "cue", "has")]
    columns += [
        table.text(name).to_pylist() if table.find(name) else [None] * rows
        for name in ("name", "nature", "audit", "format")
    ]
    index, cues, spellings, audits, absent = Index(dataset), dict[str, Opinion](), dict[str, str](), set(), []
    for line, (cells, part) in enumerate(zip(zip(*columns, strict=True), parts(table), strict=True), 2):
        image, cue, has, name, nature, audit, version = cells
        row = f"Row {line} of {table.name} ({', '.join(quoted(cell or '', 40) for cell in cells[:3])})"
        _check_format(row, version)
        audits |= {audit} if audit else set()
        if len(audits) > 1:
            raise InputError(f"{row} comes from another audit than the rows above it. Keep one audit's rows.")
        opinion = cues.setdefault(_cue(row, cue, spellings), Opinion(row))
        _rule(row, opinion, name, nature)
        if not image and (has or not (name or nature)):
            raise InputError(f"{row} names no image. Fill it in, or delete the row.")
        if image and (has or not (name or nature)):
            answer, samples = _answer(row, has), _samples(row, index, image, part)
            absent += [] if samples else [image]
            if any(opinion.marks.setdefault(sample, answer) != answer for sample in samples):
                raise InputError(f"{row} contradicts an earlier row about that image. Keep one of them.")
    notes = (
        [f"Marked in the review, but not among these images: {some(dict.fromkeys(absent))}."]
        if absent
        else []
    )
    review = Review(table.name, next(iter(audits), None), cues, notes)
    if len(review.taught) > MOST_TAUGHT:
        raise InputError(f"{table.name} teaches {len(review.taught):,} cues, and the limit is {MOST_TAUGHT}.")
    return review


def _check_format(row: str, version: str | None) -> None:
    if version and number(version) != FORMAT:
        later = (number(version) or 0) > FORMAT
        advice = "It was saved by a later sidelong, so upgrade." if later else f"It should be {FORMAT}."
        raise InputError(f"{row} has the format {quoted(version)}. {advice}")


def _cue(row: str, cell: str | None, spellings: dict[str, str]) -> str:
    """The first spelling of a name stands for the others."""
    if not cell or len(cell) > LONGEST_NAME:
        raise InputError(f"{row} needs a cue: an id such as a1, or a name of up to {LONGEST_NAME} letters.")
    key = folded(cell)
    if _TAKEN.fullmatch(key):
        raise InputError(
            f"{row} calls a cue {quoted(cell)}, a name that images.csv or the report uses already. "
            "Choose another."
        )
    return key if FOUND.fullmatch(key) else spellings.setdefault(key, " ".join(cell.split()))


def _rule(row: str, opinion: Opinion, name: str | None, nature: str | None) -> None:
    if nature and folded(nature) not in _RULINGS:
        raise InputError(f"{row} has the nature {quoted(nature)}. Write artefact, anatomy or dismissed.")
    if name and len(name) > LONGEST_NAME:
        raise InputError(f"{row} has a name of over {LONGEST_NAME} letters. Shorten it.")
    ruling = _RULINGS[folded(nature)] if nature else None
    if any(new and old and new != old for new, old in ((name, opinion.name), (ruling, opinion.ruling))):
        raise InputError(f"{row} gives its cue another name or nature than an earlier row. Keep one of them.")
    opinion.name, opinion.ruling = name or opinion.name, ruling or opinion.ruling


def _answer(row: str, cell: str | None) -> bool:
    if (value := _ANSWERS.get(folded(cell or ""), number(cell or ""))) not in (0, 1):
        raise InputError(f"{row} needs 1 or 0 in the column has: 1 if the image has the cue, and 0 if not.")
    return bool(value)


def _samples(row: str, index: Index, image: str, part: tuple[str | None, str | None]) -> list[int]:
    """None for an image that was skipped, filtered out or is in no comparison."""
    files = index.files(image)
    if len(files) > 1:
        raise InputError(f"{row} could mean {some(files)}. Give the path as images.csv does.")
    if not files and not index.left_out(image):
        raise InputError(
            f"{row} names an image that is not in the dataset. Give the path as images.csv does."
        )
    return index.samples(files[0], *part) if files else []
