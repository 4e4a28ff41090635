"""Finding the row of column names, below any titles and comments."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median_high

from sidelong.errors import InputError
from sidelong.io.tables.missing import is_missing
from sidelong.io.tables.reading import Reading
from sidelong.wording import quoted

Row = Sequence[str]

ROW_NAMES = "row names"
_SAMPLE_ROWS, _MAX_COMMENTS = 200, 5_000
_COMMENT = ("#", "//", "!", "%", "*", "```")
_NUMBER = re.compile(r"[-+<>]?[\d.,]*\d([eE][-+]?\d+)?")
_NAMES_ROWS = re.compile(r"(?i:id$|^id|name|file|image|path|patient|subject|case|record|sample|n[or]\.?$|#)")


def first_rows(rows: Iterable[Row]) -> list[Row]:
    """Enough rows to judge a table by, however many comments come first."""
    remaining = iter(rows)
    sample = list(itertools.islice(remaining, _SAMPLE_ROWS))
    while len(sample) < _MAX_COMMENTS and any(map(_is_comment, sample[-_SAMPLE_ROWS // 2 :][:1])):
        if not (more := list(itertools.islice(remaining, _SAMPLE_ROWS))):
            break
        sample += more
    return sample


def find_header(rows: Sequence[Row]) -> int:
    """The first row that spans the table, as titles do not, and that is no comment."""
    first = next((place for place, row in enumerate(rows) if filled(row) and not _is_comment(row)), 0)
    used = [row for row in rows[first:] if filled(row)]
    if not used:
        return 0
    cells, width = median_high(map(filled, used)), median_high(map(reach, used))
    if cells == 1 and len(used) < 8:  # a very short table can be outnumbered by its titles
        cells, width = max(map(filled, used)), max(map(reach, used))

    def spans(row: Row) -> bool:
        return (reach(row) >= width or filled(row) >= max(3, cells - 1)) and filled(row) > cells / 2

    start = next((place for place in range(first, len(rows)) if spans(rows[place])), rows.index(used[0]))
    above = rows[start - 1] if start else []
    if _is_comment(above) and spans(above):  # the names themselves may follow a #
        alone = start == 1 and not above[0].startswith("# ")
        return start - (_data_votes(rows[start], rows[start + 1 :]) + alone / 2 > 0)
    if 1 < filled(above) == reach(above) == width - 1:  # two names above row names and two columns
        return start - (_data_votes(rows[start], rows[start + 1 :]) > 0)
    return start


def column_names(rows: Sequence[Row], reading: Reading) -> tuple[list[str], int]:
    """The names, with one more for a first column of row names, and the last row of the header."""
    if not any(map(filled, rows)):
        raise InputError(f"{reading.name} is empty. It needs a row of column names, then the rows.")
    first = last = find_header(rows)
    names = list(rows[first])
    while last + 1 < len(rows) and _completes(names, rows[last + 1], rows[last + 2 :]):
        last += 1
        names = _joined(names, rows[last], [True] * len(names))
    while first and filled(rows[first - 1]) > 1 and any(vague := _vague(names)):
        joined = _joined(rows[first - 1], names, vague)
        if sum(_vague(joined)) >= sum(vague) or _is_comment(rows[first - 1]):
            break
        first, names = first - 1, joined
    if titles := [" ".join(row).strip() for row in rows[:first] if filled(row)]:
        reading.notes.append(
            f"Row {first + 1} holds the column names. Above it, {quoted(titles[0])} was left out."
        )
    if last > first:
        reading.notes.append(f"Rows {first + 1} to {last + 1} were joined to give the column names.")
    if not has_row_names(names, rows[last + 1 :]):
        return names, last
    reading.notes.append(
        "The rows are one cell longer than the column names, so their first cell was taken for a row "
        "name, as R writes it. If it is the last column that lacks a name, give it one."
    )
    return [ROW_NAMES, *(names if names[-1].strip() else names[:-1])], last


def _vague(names: Row) -> list[bool]:
    """Which columns have no name, or share one."""
    uses = Counter(name.strip() for name in names)
    return [not name.strip() or uses[name.strip()] > 1 for name in names]


def _completes(names: Row, row: Row, below: Sequence[Row]) -> bool:
    """Whether a row is the lower part of a header: no data, and it tells vague `names` apart."""
    if not any(vague := _vague(names)) or reach(row) > len(names) or not below:
        return False
    told = [cell.strip() if is_vague else "" for cell, is_vague in zip(row, vague, strict=False)]
    return filled(told[1:]) > 0 and _data_votes(told, below) < 0 and not _holds_data(row, below)


def _holds_data(row: Row, below: Sequence[Row]) -> bool:
    alone = ([""] * place + [cell] for place, cell in enumerate(row) if cell.strip())
    return any(_data_votes(cell, below) > 0 for cell in alone)


def _joined(upper: Row, lower: Row, wanted: Sequence[bool]) -> list[str]:
    """Each `wanted` name below that of its group, which runs on over the empty cells to its right."""
    names, group = [], ""
    for top, own, is_wanted in itertools.zip_longest(upper[: len(wanted)], lower[: len(wanted)], wanted):
        top, own = (top or "").strip(), (own or "").strip()
        group = top or (group if own else "")
        names.append(f"{group} {own}".strip() if is_wanted and group != own else own)
        group = group if own else ""
    return names


def has_row_names(header: Row, below: Sequence[Row]) -> bool:
    """Whether the rows start with a name of their own, for which the header has no cell."""
    body, width = [row for row in below if filled(row) > 1], reach(header) + 1
    if len(body) < 2 or max(map(reach, body)) != width or min(map(len, body)) < width:
        return False
    first, second = ([row[place].strip() for row in body] for place in (0, 1))
    if not all(first) or len(set(first)) < len(body):
        return False
    serial = all(cell.isdecimal() for cell in first) and first == sorted(first, key=lambda n: (len(n), n))
    if _NAMES_ROWS.search(header[0]):  # the first name may be the first column's after all
        unique = len(set(second)) == len(body) and not any(re.fullmatch(r"-?\d*[.,]\d+", c) for c in second)
        if len(header) < width:
            return unique or (serial and first[0] == "1" and not _NUMBER.fullmatch(second[0]))
        return serial and unique and len(body) >= 100
    # A spreadsheet pads the short header with an empty cell, and it then looks like a name left out.
    return len(header) < width or (serial and len(body) >= 5)


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def reach(row: Row) -> int:
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def _is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith(_COMMENT)


def _data_votes(row: Row, below: Sequence[Row]) -> int:
    """How many more of a row's cells look like the values below them than like names for those."""
    votes = 0
    for place, cell in enumerate(cell.strip() for cell in row):
        column = [other[place].strip() for other in below[:50] if place < len(other) and other != row]
        column = [value for value in column if value and not is_missing(value)]
        if not cell or not column:
            continue
        numeric = all(_NUMBER.fullmatch(value) for value in column)
        if cell in column or is_missing(cell) or (numeric and _NUMBER.fullmatch(cell)):
            votes += 1
        elif numeric or len(set(column)) <= len(column) / 3:
            votes -= 1
    return votes
