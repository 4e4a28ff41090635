"""The one table reader, for manifests, predictions and clinical tables."""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sidelong.errors import InputError
from sidelong.io.tables.cells import (
    NoSheetError,
    Reading,
    ValueLabels,
    as_text,
    holds_files,
    revived,
    stringified,
)
from sidelong.io.tables.header import without_blanks, without_margins
from sidelong.io.tables.storage import read_file
from sidelong.wording import clipped, listing, name_key, quoted, some

MAX_COLUMNS = 20_000
_SAMPLE_ROWS = 100
_PATH = re.compile(r"\d.*(\.(png|jpe?g|bmp|tiff?|dcm|nii|nii\.gz)|/)$", re.IGNORECASE)
_SHORTENED = r"^\d[.,]\d{2,5}E\+1[1-9]$"  # as Excel saves a number of 12 digits or more


@dataclass(frozen=True)
class Table:
    """A table with unique column names and no blank rows.

    Columns of `data` are text for CSV and workbooks, and keep their types where the source has types.
    """

    data: pa.Table
    name: str
    notes: list[str] = field(default_factory=list)  # how it was read
    warnings: list[str] = field(default_factory=list)  # what to put right, such as a flag that did nothing
    embedded: tuple[str, ...] = ()  # columns of whole files; with any, no row is dropped
    labelled: dict[str, ValueLabels] = field(default_factory=dict)  # columns whose codes became words
    labels: dict[str, str] = field(default_factory=dict)  # what the file calls its columns in full
    units: dict[str, str] = field(default_factory=dict)

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case and padding, and with `_` equal to a space."""
        matches = self._by_key.get(name_key(name), [])
        if name in matches:
            return name
        if len(matches) > 1:
            raise InputError(
                f"In {self.name}, {quoted(name)} could be {' or '.join(map(quoted, matches))}. "
                "Give the exact name, or rename one of them."
            )
        return matches[0] if matches else None

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        names, found = self.data.column_names, defaultdict(list)
        for name in names:
            found[name_key(name)].append(name)
        for first in names[:1]:  # of a header that is written as a comment
            found.setdefault(name_key(first.removeprefix("#")), [first])
        return found

    def column(self, name: str) -> str:
        """As `find`, but a column that is absent is an error."""
        if (found := self.find(name)) is not None:
            return found
        names = {name_key(column): column for column in self.data.column_names}
        longer = [key for key in names if name_key(name) in key.split()][:3]  # Image_filename, for image
        if near := longer or difflib.get_close_matches(name_key(name), names):
            advice = f"Did you mean {' or '.join(quoted(names[key]) for key in near)}?"
        else:
            advice = f"Its columns are: {some((clipped(column, 40) for column in names.values()), 30)}."
            advice = " ".join([advice, *self.notes[:3]])  # the wrong sheet or row may have been read
        raise InputError(f"{self.name} has no column {quoted(name)}. {advice}")

    def named(self, asked: Sequence[str]) -> list[str]:
        """The columns in a flag's values. Commas part them, unless the whole text names one."""
        names = [name for text in asked for name in ([text] if self.find(text) else text.split(","))]
        return list(dict.fromkeys(self.column(name.strip()) for name in names))

    def has_any(self, asked: Sequence[str]) -> list[str]:
        """As `named`, but a column that is absent is passed over."""
        names = (name.strip() for text in asked for name in ([text] if self.find(text) else text.split(",")))
        return list(filter(None, map(self.find, names)))

    @classmethod
    def stacked(cls, tables: Sequence["Table"]) -> "Table":
        """The rows of all, as text. A column that one lacks is empty there."""
        if len(tables) == 1:
            return tables[0]
        texts = [pa.table({name: each.text(name) for name in each.data.column_names}) for each in tables]
        return cls(
            pa.concat_tables(texts, promote_options="default"),
            some(each.name for each in tables),
            [note for each in tables for note in each.notes],
            [warning for each in tables for warning in each.warnings],
            tables[0].embedded,
            tables[0].labelled,
        )

    def words(self, column: str) -> dict[str, str]:
        """A column's value labels, by their codes."""
        return self.labelled[column].by_code if column in self.labelled else {}

    def text(self, column: str) -> pa.StringArray:
        """A column as trimmed text, null where the cell is empty. Whole numbers have no decimals."""
        return as_text(self.data[self.column(column)])


def read_table(source: Any, sheet: str | int | None = None) -> Table:
    """Read a file, a DataFrame, an Arrow table or a dict of columns.

    `sheet` is a workbook's sheet, by name or by place from 1, or the name of a file in a zip.
    """
    if isinstance(source, Table):
        return source
    is_file = isinstance(source, str | os.PathLike)
    reading = Reading(str(source) if is_file else "the table", None if sheet is None else str(sheet))
    data = read_file(Path(source).expanduser(), reading) if is_file else _from_memory(source)
    if data.num_columns > MAX_COLUMNS:
        raise InputError(
            f"{reading.name} is over the limit of {MAX_COLUMNS:,} columns. Keep only those you need."
        )
    embedded = [
        field.name for field, cells in zip(data.schema, data.columns, strict=True) if holds_files(cells)
    ]
    embedded = list(dict.fromkeys(reading.embedded + embedded))
    data = _with_names(_with_first_row(data, reading.notes) if is_file else data, reading.notes)
    if not embedded:
        data = without_blanks(data, reading.notes)
        data = without_margins(data, reading) if is_file else data
    if not data.num_rows:
        raise InputError(
            f"{reading.name} has no rows of data. It needs a row of column names, then the rows."
        )
    known = (tuple(embedded), reading.labelled, reading.labels, reading.units)
    return Table(data, reading.name, reading.notes, _warnings(data, reading), *known)


class Sheets:
    """Reads several tables with one --sheet, which applies to those that have such a sheet."""

    def __init__(self, sheet: str | None) -> None:
        self._sheet, self._is_found = sheet, sheet is None
        self._lack: NoSheetError | None = None

    def read(self, source: Any) -> Table:
        try:
            table = read_table(source, self._sheet)
        except NoSheetError as error:
            self._lack = error
            return read_table(source)
        idle = _no_sheets(str(self._sheet), table.name)
        self._is_found |= idle not in table.warnings
        return replace(table, warnings=[each for each in table.warnings if each != idle])

    def complaints(self) -> list[str]:
        """Once all are read, a warning if no table has sheets; or an error if none has this one."""
        if self._lack and not self._is_found:
            raise self._lack
        return [] if self._is_found else [_no_sheets(str(self._sheet), "the dataset")]


def _no_sheets(sheet: str, name: str) -> str:
    return f"--sheet {quoted(sheet)} matches nothing, as {name} has no sheets."


def _warnings(data: pa.Table, reading: Reading) -> list[str]:
    warnings = []
    if reading.sheet is not None:
        warnings.append(_no_sheets(reading.sheet, reading.name))
    first = data.slice(0, _SAMPLE_ROWS)
    if shortened := [
        name
        for name, cells in zip(first.column_names, first.columns, strict=True)
        if pa.types.is_string(cells.type)
        and pc.all(pc.match_substring_regex(as_text(cells), _SHORTENED)).as_py()
    ]:
        warnings.append(
            f"In {reading.name}, a spreadsheet seems to have cut the long numbers in {some(shortened)} to a "
            "few digits. If they are IDs, different ones now look alike: export them again as text."
        )
    return warnings


def _from_memory(source: Any) -> pa.Table:
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        if any(name is not None and name not in source.columns for name in source.index.names):
            source = source.reset_index(allow_duplicates=True)
        columns = []
        for _, series in source.items():
            if series.dtype == "category" and series.cat.categories.dtype.kind == "O":  # pandas.cut's ranges
                series = series.cat.rename_categories(str)
            try:
                columns.append(pa.array(series, from_pandas=True))
            except (pa.ArrowException, OverflowError):  # mixed types, or objects such as paths
                columns.append(stringified(series.astype(object).where(series.notna(), None)))
        return pa.table(columns, names=[str(name) for name in source.columns])
    try:
        return pa.table(source)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(
            f"This {type(source).__name__} cannot be read as a table. Give a path, a DataFrame, or a dict of "
            "equally long columns, each of one type."
        ) from error


def _with_first_row(data: pa.Table, notes: list[str]) -> pa.Table:
    """A list of files may have no column names, so that its first row has been taken for them."""
    first = data.column_names
    if not (data.num_rows and first and all(pa.types.is_string(kind) for kind in data.schema.types)):
        return data
    if not all(_PATH.search(cell or "") for cell in (first[0], data.column(0)[0].as_py())):
        return data
    names = (
        ["image", "label"]
        if len(first) == 2
        else ["image", *(f"column {n + 1}" for n in range(1, len(first)))]
    )
    notes.append(f"The table has no column names, so they were taken to be {listing(names, 4)}.")
    return pa.concat_tables([pa.table([[cell] for cell in first], names), data.rename_columns(names)])


def _with_names(data: pa.Table, notes: list[str]) -> pa.Table:
    columns: dict[str, pa.ChunkedArray] = {}
    copies: dict[str, int] = {}
    for position, (given, cells) in enumerate(zip(data.column_names, data.columns, strict=True), 1):
        name = base = " ".join(revived(given).replace("\ufeff", "").split())
        if not name:
            if as_text(cells).null_count == len(cells):
                continue
            name = base = f"column {position}"
            notes.append(f"Column {position} has no name, and is called {name!r}.")
        copy = copies.get(base, 1)
        while name in columns:
            copies[base] = copy = copy + 1
            name = f"{base} ({copy})"
        if copy > 1:
            notes.append(f"Column {position} repeats a name, and is called {quoted(name)}.")
        columns[name] = cells
    return pa.table(columns)
