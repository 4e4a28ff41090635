"""Excel and OpenDocument workbooks."""

import datetime
import io
import zipfile
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, PasswordError, SheetVisibleEnum

from sidelong.errors import InputError
from sidelong.io.tables import packed
from sidelong.io.tables.cells import NoSheetError, Reading, from_rows
from sidelong.io.tables.header import column_names, first_rows
from sidelong.wording import listing, name_key, quoted

MAX_CELLS = 25_000_000
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def is_workbook(raw: bytes) -> bool:
    return raw.startswith(_OLD_EXCEL) or any(part.filename.lower() in _PARTS for part in _parts(raw))


def read_workbook(raw: bytes, reading: Reading) -> pa.Table:
    packed.check_size(sum(part.file_size for part in _parts(raw)), len(raw), reading)
    try:
        sheet = _sheet(CalamineWorkbook.from_filelike(io.BytesIO(raw)), reading)
        if sheet.height * sheet.width > MAX_CELLS:
            raise _too_large(reading)
        rows = [[_cell_text(cell) for cell in row] for row in sheet.to_python()]
    except PasswordError as error:
        raise InputError(f"{reading.name} has a password. Save a copy without one.") from error
    except CalamineError as error:
        if "limit exceeded" in str(error):
            raise _too_large(reading) from error
        raise InputError(
            f"{reading.name} cannot be read as a workbook: it is damaged, or another kind of document. "
            "Save the table again as xlsx or CSV."
        ) from error
    names, start = column_names(first_rows(rows), reading)
    _fill_merged(sheet, rows, start)
    return from_rows(names, rows[start + 1 :])


def _parts(raw: bytes) -> list[zipfile.ZipInfo]:
    try:
        return zipfile.ZipFile(io.BytesIO(raw)).infolist() if raw.startswith(packed.ZIP) else []
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError):
        return []


def _too_large(reading: Reading) -> InputError:
    return InputError(
        f"A sheet of {reading.name} is over the limit of {MAX_CELLS:,} cells. Delete any stray cell far from "
        "the table, or save the sheet as CSV."
    )


def _sheet(book: CalamineWorkbook, reading: Reading) -> CalamineSheet:
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if (asked := reading.sheet) is not None:
        reading.sheet = None
        by_place = {str(place): name for place, name in enumerate(visible, 1)}
        by_key = by_place | {name_key(name): name for name in book.sheet_names}
        if (name := asked if asked in book.sheet_names else by_key.get(name_key(asked))) is None:
            raise NoSheetError(
                f"{reading.name} has no sheet {quoted(asked)}. It has {listing(book.sheet_names)}."
            )
        return book.get_sheet_by_name(name)
    if not (sheets := [book.get_sheet_by_name(name) for name in visible or book.sheet_names]):
        raise CalamineError("no sheets")
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if others := [other.name for other in sheets if other is not sheet and other.height]:
        reading.notes.append(
            f"The largest sheet, {sheet.name!r}, was read, and not {listing(others)}. See --sheet."
        )
    return sheet


def _fill_merged(sheet: CalamineSheet, rows: list[list[str]], start: int) -> None:
    """A cell that is merged down the table, such as a patient's ID, belongs to each of its rows."""
    first_row, first_column = sheet.start or (0, 0)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        top, bottom, left = top - first_row, bottom - first_row, left - first_column
        if start < top < len(rows) and 0 <= left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]


def _cell_text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"  # the digits that Excel shows
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)
