"""Finding the key that a table shares with the images: a file, a study, a case folder or a patient."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from sidelong.errors import InputError
from sidelong.io.formats.detect import stem
from sidelong.io.records import Entry, Listing
from sidelong.io.tables.table import Table
from sidelong.wording import quoted

_NUMBERED = re.compile(r"[^\d/]*?0*(\d+)(?:\.0|\))?")
_TAGGED = re.compile(r"(.+)_(?:image|img|study|series|scan)")
_SEPARATOR = re.compile(r"([_ -]+)")
_LEVELS, _WORDS = 5, 4  # folders above a file, and words of its name, that are tried

_ID_NAME = re.compile(r"id\b|uid|accession|study|exam|case|patient|subject|series|name|file|image|key|number")
_SAMPLE, _RUN = 10_000, 200  # images by which the key is chosen, in runs that keep patients whole
_EXACT, _BY_NUMBER, _PART_OF_NAME = range(3)  # how much is assumed

Rows = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Handle:
    name: str
    of: Callable[[Entry], str]
    column: str = ""  # of the dataset's own table, if it is one
    is_part: bool = False  # of the file's name


def handles(listing: Listing) -> list[Handle]:
    """The most specific first, which settles a tie."""
    found = [
        Handle("path", lambda entry: entry.path.as_posix()),
        Handle("name", lambda entry: entry.name),
        Handle("file name", lambda entry: entry.path.name),
        *(Handle(f"DICOM {level}", partial(_uid, level)) for level in ("instance", "series", "study")),
        Handle("patient", lambda entry: entry.group or (entry.header.patient if entry.header else "")),
        Handle("folder", lambda entry: entry.folder),
        Handle("split", lambda entry: entry.split),
        *(Handle("folder", partial(_folder, level)) for level in range(1, _LEVELS + 1)),
    ]
    for column in listing.table.data.column_names:
        if not column.startswith("file_"):
            cells = listing.table.text(column).fill_null("").to_pylist()
            found.append(Handle(repr(column), partial(_cell, cells), column))
    spans = [(0, stop) for stop in range(1, _WORDS + 1)] + [(at, at + 1) for at in range(1, _WORDS)]
    return found + [Handle("name in part", partial(_words, *span), is_part=True) for span in spans]


def plain(name: str) -> str:
    """A name whatever its slashes, extension and letter case."""
    return stem(name.replace("\\", "/").removeprefix("./").rstrip("/")).casefold()


def tail(name: str, parts: int) -> str:
    return "/".join(plain(name).split("/")[-parts:])


def untagged(name: str) -> str:
    """A name less a last word that says what it names, as in 00086460a852_study; nothing for other names."""
    return match[1] if (match := _TAGGED.fullmatch(plain(name))) else ""


def numbered(name: str) -> str:
    """The number of a name such as p10000032 or case_007; nothing for other names."""
    return match[1] if (match := _NUMBERED.fullmatch(plain(name))) else ""


def _uid(level: str, entry: Entry) -> str:
    return getattr(entry.header, level, "")


def _folder(level: int, entry: Entry) -> str:
    parts = entry.path.parts
    return parts[-level - 1] if level < max(len(entry.parts), 2) and level < len(parts) else ""


def _cell(cells: list[str], entry: Entry) -> str:
    return cells[entry.row]


def _words(start: int, stop: int, entry: Entry) -> str:
    pieces = _SEPARATOR.split(stem(entry.path.name))
    return "".join(pieces[2 * start : 2 * stop - 1]) if len(pieces) >= max(2, 2 * stop - 1) else ""


@dataclass(frozen=True)
class Key:
    """A column of the table and a handle of the images, with the form in which they are compared."""

    column: str
    handle: Handle
    form: Callable[[str], str]
    doubt: int
    shared: int  # values that both have
    share: float  # of the side that has fewer
    fineness: int  # values that the images have

    @property
    def rank(self) -> tuple[int, int]:
        return self.shared, self.fineness


def choose(table: Table, listing: Listing, asked: Sequence[str]) -> list[Key]:
    """The key; or several, where it takes them all to tell the rows apart. `asked` limits the columns."""
    step = -(-len(listing.entries) // _SAMPLE)
    entries = [entry for at, entry in enumerate(listing.entries) if at // _RUN % step == 0]
    found = list(_candidates(table, listing, entries, asked or table.data.column_names))
    first = next((name for name in table.data.column_names if not name.startswith("column ")), "")
    best = None
    for doubt in (_EXACT, _BY_NUMBER, _PART_OF_NAME):
        tier = [key for key in found if key.doubt == doubt]
        if doubt != _EXACT:  # numbers match by chance, as ages do with the numbers of cases
            tier = [
                key
                for key in tier
                if key.share >= 0.8 and (asked or key.column == first or _is_id(key.column))
            ]
        key = max(tier, key=lambda key: key.rank, default=None)
        if key and (best is None or (_replaces(key, best, table, entries))):
            best = key
    if best is None:
        subject = f"The column {asked[0]!r}" if asked else "No column"
        raise InputError(
            f"{subject} of {table.name} {'names none of' if asked else 'names'} the images, their folders or "
            f"their patients, such as {quoted(entries[0].path.name)}. Check the table, or take patients from "
            "names with --group-from."
        )
    chosen = _refined([best], found, table, listing.entries)
    if len(chosen) == 1:
        _check_rivals(best, found, table, entries)
    return chosen


def rows_of(keys: Sequence[Key], table: Table, entries: Sequence[Entry]) -> list[Rows]:
    """The rows that belong to each entry."""
    rows = defaultdict(list)
    for row, cells in enumerate(zip(*(_cells(key, table) for key in keys), strict=True)):
        if all(cells):
            rows[cells].append(row)
    fixed = {cells: tuple(own) for cells, own in rows.items()}
    return [
        fixed.get(tuple(_of_images(key.form)(key.handle.of(entry)) for key in keys), ()) for entry in entries
    ]


def _candidates(
    table: Table, listing: Listing, entries: list[Entry], columns: Sequence[str]
) -> Iterator[Key]:
    known = handles(listing)

    @cache
    def held(handle: Handle, form: Callable[[str], str]) -> set[str]:
        return _distinct({handle.of(entry) for entry in entries}, form)

    for column in columns:
        cells = set(table.text(column).unique().to_pylist()) - {None}
        exact = untagged if cells and all(map(untagged, cells)) else plain
        forms = {form: _distinct(cells, form) for form in (plain, exact, numbered)}
        depth = plain(min(cells, default="")).count("/") + 1
        for handle in known:
            tried: list[Callable[[str], str]] = list(forms)
            if handle.name == "split" and column != "table_split":
                continue
            if handle.name == "path":  # the table's paths may start higher or lower than the images' names
                fewest = min(depth, len(entries[0].parts))
                tried = [partial(tail, parts=parts) for parts in range(depth, fewest - 1, -1) if depth > 1]
            is_other = bool(handle.column) and listing.table.find(column) != handle.column
            if is_other and not (_is_id(handle.column) and (_is_id(column) or len(columns) == 1)):
                continue
            for form in tried:
                own, theirs = (
                    forms[form] if form in forms else _distinct(cells, form),
                    held(handle, _of_images(form)),
                )
                if shared := len(own & theirs):
                    doubt = _PART_OF_NAME if handle.is_part else int(form is numbered or is_other)
                    yield Key(
                        column, handle, form, doubt, shared, shared / min(len(own), len(theirs)), len(theirs)
                    )


def _of_images(form: Callable[[str], str]) -> Callable[[str], str]:
    """Only the table's side has a tag to drop."""
    return plain if form is untagged else form


def _distinct(values: set[str], form: Callable[[str], str]) -> set[str]:
    """The values in a form; none if their numbers alone would make one of benign_1 and malignant_1."""
    formed = {each: form(each) for each in values if each}
    kept = set(formed.values()) - {""}
    merges = form is numbered and len(kept) < len({plain(each) for each in formed if formed[each]})
    return set() if merges else kept


def _replaces(finer: Key, surer: Key, table: Table, entries: list[Entry]) -> bool:
    """A finer key must agree with a surer one, as a study does with its patient, unless that is by chance."""
    is_measure = not _is_id(surer.column) and all(cell.isdecimal() for cell in _cells(surer, table) if cell)
    if is_measure and _is_id(finer.column) and finer.shared >= surer.shared:
        return True
    if finer.rank <= surer.rank:
        return False
    if surer.shared < finer.shared and surer.shared <= max(2, finer.shared / 10):
        return True
    return _reach([surer, finer], table, entries)[0] >= 0.99 * _reach([finer], table, entries)[0]


def _refined(keys: list[Key], found: list[Key], table: Table, entries: list[Entry]) -> list[Key]:
    """Add keys while images that differ share several rows, as a patient's left and right eyes do."""
    matched, crowded = _reach(keys, table, entries)
    if len({tuple(key.handle.of(entry) for key in keys) for entry in entries}) == len(entries):
        return keys
    for key in sorted(found, key=lambda key: (key.doubt, -key.shared)) if crowded else ():
        if key.share >= 0.8 and all(key.column != each.column and key.handle != each.handle for each in keys):
            still_matched, still_crowded = _reach([*keys, key], table, entries)
            if still_matched >= 0.9 * matched and still_crowded < 0.9 * crowded:
                return _refined([*keys, key], found, table, entries)
    return keys


def _reach(keys: list[Key], table: Table, entries: list[Entry]) -> tuple[int, int]:
    """How many entries have a row, and how many more rows than one they have in all."""
    sizes = [len(rows) for rows in rows_of(keys, table, entries) if rows]
    return len(sizes), sum(sizes) - len(sizes)


def _check_rivals(best: Key, found: list[Key], table: Table, entries: list[Entry]) -> None:
    for key in found:
        if key.doubt != best.doubt or key.shared < 0.9 * best.shared or key is best:
            continue
        if (
            key.column != best.column
            and key.handle == best.handle
            and _cells(key, table) != _cells(best, table)
        ):
            raise InputError(
                f"Both {best.column!r} and {key.column!r} of {table.name} could name each image's "
                f"{best.handle.name}. Choose with --metadata-key."
            )
        is_rival = key.column == best.column and key.handle.is_part
        if is_rival and rows_of([key], table, entries) != rows_of([best], table, entries):
            raise InputError(
                f"The column {best.column!r} of {table.name} could hold either of two parts of names such as "
                f"{quoted(entries[0].path.name)}. Say which is the patient with --group-from."
            )


def _cells(key: Key, table: Table) -> list[str]:
    form = cache(key.form)
    return [form(cell or "") for cell in table.text(key.column).to_pylist()]


def _is_id(column: str) -> bool:
    return bool(_ID_NAME.search(column.casefold().replace("_", " ")))
