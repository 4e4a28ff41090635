"""Telling a table's data from what people write around it: titles, the header, units, notes and totals."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median_high

import pyarrow as pa
import pyarrow.compute as pc

from sidelong.errors import InputError
from sidelong.io.tables.cells import Reading, as_text
from sidelong.io.tables.missing import is_missing, may_be_missing
from sidelong.wording import count, listing, quoted

Row = Sequence[str]

ROW_NAMES = "row names"
_SAMPLE_ROWS, _MAX_COMMENTS = 200, 5_000
_COMMENT = ("#", "//", "!", "%", "*", "```")
_NUMBER = re.compile(r"[-+<>]?[\d.,]*\d([eE][-+]?\d+)?")
_NAMES_ROWS = re.compile(r"(?i:id$|^id|name|file|image|path|patient|subject|case|record|sample|n[or]\.?$|#)")
_LONGEST_UNIT = 7
_TOTALS = {"total", "totals", "grand total", "sum", "average", "mean"}
_EDGE_ROWS, _MAX_SUBHEADERS, _MAX_FOOTNOTES = 100, 3, 20
_ABSENT = re.compile(r"(?i)\W*$|#|(none|not .*)$")
_UNIT = re.compile(r"[-–%$€£]|°\w?|\(.*\)|\[.*\]")
_LEGEND = re.compile(r"(?i)legends?:?,?|(key|notes?|codes?|coding|abbreviations?)(:,?)?")  # , if cells follow
_WORDS = re.compile(r"(\w ?[-=:] ?)?[^\W\d]{3}\D*")
_REMARK = r"(?!.*\.\w{2,5}$)(```|[*†#©(!]|[^\W\d]{2,}: |\S+( \S+){2,}$)"  # words, but not a file's name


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


def without_blanks(data: pa.Table, notes: list[str]) -> pa.Table:
    """Drop blank rows and repeats of the header."""
    if not data.num_rows:
        return data
    blank = repeat = pa.repeat(True, data.num_rows)
    for name, cells in zip(data.column_names, data.columns, strict=True):
        text = as_text(cells)
        blank = pc.and_(blank, text.is_null())
        repeat = pc.and_(repeat, pc.equal(text, name).fill_null(False))
        if not blank.true_count and not repeat.true_count:
            break
    else:
        data = data.filter(pc.invert(pc.or_(blank, repeat)))
        if repeat.true_count:
            notes.append(f"Rows that repeat the column names were left out: {repeat.true_count}.")
    return data


def without_margins(data: pa.Table, reading: Reading) -> pa.Table:
    """Drop what people write around the data in a file."""
    data = _without_comments(data, reading.notes) if data.num_rows else data
    data = _without_subheaders(data, reading) if data.num_rows else data
    for step in (_without_legend, _without_footnotes, _without_totals):
        data = step(data, reading.notes) if data.num_rows else data
    return data


def _without_comments(data: pa.Table, notes: list[str]) -> pa.Table:
    """Drop rows that hold nothing but a comment."""
    first = as_text(data.column(0))
    comment = pc.starts_with(first, "# ").fill_null(False)
    for cells in data.columns[1:]:
        if comment.true_count:
            comment = pc.and_(comment, as_text(cells).is_null())
    if not comment.true_count:
        return data
    notes.append(
        f"Comments among the rows, such as {quoted(first.filter(comment)[0].as_py())}, were left out."
    )
    return data.filter(pc.invert(comment))


def _without_subheaders(data: pa.Table, reading: Reading) -> pa.Table:
    """Drop first rows of units, descriptions or codes: words above every column of numbers, and no data."""
    columns = [as_text(cells).to_pylist() for cells in data.slice(0, _EDGE_ROWS).columns]
    depth = next(
        (
            depth
            for depth in range(1, _MAX_SUBHEADERS + 1)
            if data.num_rows > 4 + depth and all(_is_subheader(row, columns, depth) for row in range(depth))
        ),
        0,
    )
    for row in range(depth):
        cells = listing((column[row] for column in columns if column[row]), 3)
        reading.notes.append(f"A row under the column names ({cells}) was taken for units or names.")
    if depth == 1:
        said = {name: cell for name, (cell, *_) in zip(data.column_names, columns, strict=True) if cell}
        if median_high(map(len, said.values())) > _LONGEST_UNIT:
            reading.labels = said
        else:
            reading.units = {name: cell.strip("()[]") for name, cell in said.items() if cell not in "-–"}
    return data.slice(depth)


def _is_subheader(row: int, columns: list[list[str | None]], data_start: int) -> bool:
    heads = [(head, column[data_start:]) for column in columns if (head := column[row])]
    if any(_NUMBER.fullmatch(head) and _are_numbers(below) for head, below in heads):
        return False
    if not (numeric := [head for head, below in heads if _are_numbers(below)]):
        return False
    # A row of data with missing numbers says that they are missing, or has a label that comes up again.
    words = {
        head for head in numeric if not (_ABSENT.match(head) or is_missing(head) or may_be_missing(head))
    }
    if any(head in below for head, below in heads):
        return all(_UNIT.fullmatch(head) for head, _ in heads) and not all(map(is_missing, numeric))
    alone = len(words) == len(numeric) == 1 and len(heads) == len(columns) > 2
    return len(words) > 1 or (alone and data_start > 1) or all(_UNIT.fullmatch(head) for head, _ in heads)


def _are_numbers(cells: list[str | None]) -> bool:
    words = [cell for cell in cells if cell and not _NUMBER.fullmatch(cell)]
    return len(words) < sum(map(bool, cells)) and all(map(is_missing, words))


def _without_legend(data: pa.Table, notes: list[str]) -> pa.Table:
    """Drop a last block that explains the codes. Its 0 and 1 could otherwise pass for cases' numbers."""
    columns = [as_text(cells[-_EDGE_ROWS:]).to_pylist() for cells in data.columns]
    rows = [[cell for cell in row if cell] for row in zip(*columns, strict=True)]
    titles = [at for at, row in enumerate(rows) if row and _LEGEND.fullmatch(row[0] + "," * (len(row) > 1))]
    titles = [at for at in titles if at > 1 and all(len(row) <= 3 for row in rows[at:])]
    if titles and sum(row[:1] == rows[titles[0]][:1] for row in rows) == 1:
        start = titles[0]
    else:
        first = max(len(rows) - _MAX_FOOTNOTES, 4)
        start = next((at for at in range(first, len(rows) - 1) if _explains_codes(at, columns, rows)), 0)
    if not start:
        return data
    notes.append(
        f"Below the table, {count(len(rows) - start, 'row')} from {quoted(rows[start][0])} on were taken "
        "for a legend and left out."
    )
    return data.slice(0, data.num_rows - len(rows) + start)


def _explains_codes(start: int, columns: list[list[str | None]], rows: list[list[str]]) -> bool:
    """Whether each row from here on is short, and has words of its own under a column of numbers."""
    if any(len(row) > 2 for row in rows[start:]):
        return False
    return any(
        len(set(column[start:])) == len(column[start:])
        and all(cell and _WORDS.fullmatch(cell) and not is_missing(cell) for cell in column[start:])
        and _are_numbers(column[:start])
        for column in columns
    )


def _without_footnotes(data: pa.Table, notes: list[str]) -> pa.Table:
    """Drop last rows that hold nothing but a remark, such as a source or the end of a code fence."""
    rows = zip(*(as_text(cells[-_MAX_FOOTNOTES:]).to_pylist()[::-1] for cells in data.columns), strict=True)
    remarks = []
    for first, *others in rows:
        if not others or any(others) or not re.match(_REMARK, first or ""):
            break
        remarks.append(first)
    if remarks and len(remarks) < data.num_rows:
        notes.append(f"Below the table, {quoted(remarks[-1])} was taken for a remark and left out.")
        return data.slice(0, data.num_rows - len(remarks))
    return data


def _without_totals(data: pa.Table, notes: list[str]) -> pa.Table:
    first = as_text(data.column(0))
    last = first[-1].as_py()
    if last and last.casefold().rstrip(":") in _TOTALS and pc.equal(first, last).true_count == 1:
        notes.append(f"The last row, {last!r}, was taken for a summary and left out.")
        return data.slice(0, data.num_rows - 1)
    return data
