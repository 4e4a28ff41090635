"""SAS, SPSS and Stata files, through pyreadstat, which leaves their declared missing values empty."""

import io
import re
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sidelong.errors import InputError, require
from sidelong.io.tables.cells import Reading, ValueLabels, as_text
from sidelong.io.tables.missing import missing_among
from sidelong.io.tables.numbers import number, shown
from sidelong.wording import listing, some

MAX_CELLS = 25_000_000  # pyreadstat makes a Python object of each
_MOST_UNLABELLED = 2
# By pyreadstat's name for each format: its program, and its first bytes.
_FORMS = {
    "dta": ("Stata", rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"),
    "sav": ("SPSS", rb"\$FL[23]"),
    "por": ("SPSS", rb".{40}ASCII SPSS PORT FILE|ASCII SPSS PORT FILE"),
    "sas7bdat": ("SAS", rb"\0{12}\xc2\xea\x81\x60"),
    "xport": ("SAS", rb"HEADER RECORD\*{7}LIB"),
}


def form_of(head: bytes) -> str | None:
    return next((form for form, (_, magic) in _FORMS.items() if re.match(magic, head, re.DOTALL)), None)


def read_statistical(raw: bytes, form: str, path: Path, reading: Reading) -> pa.Table:
    program = _FORMS[form][0]
    library = require("pyreadstat", "'sidelong[statistics]'", f"{reading.name}, a {program} file,")
    damaged = InputError(
        f"{reading.name} is a {program} file that cannot be read: it is damaged, cut short, or in an "
        f"encoding that it does not state. Copy it again, or export it from {program} as CSV in UTF-8."
    )
    if form == "xport" and len(raw) % 80:  # it states no number of rows, but is made of whole records
        raise damaged
    if form == "xport" and raw.count(b"HEADER RECORD*******MEMB") > 1:
        raise InputError(f"{reading.name} holds several SAS data sets. Export the one you need on its own.")

    def read(**options: Any) -> tuple[dict[str, list], Any]:
        return getattr(library, f"read_{form}")(io.BytesIO(raw), output_format="dict", **options)

    try:
        about = read(metadataonly=True)[1]
        most_rows = MAX_CELLS // max(about.number_columns, 1)
        _check_rows(about.number_rows or 0, most_rows, reading)
        values, about = read(row_limit=most_rows + 1)
        _check_rows(about.number_rows, most_rows, reading)
        labels = about.variable_value_labels
        if form == "sas7bdat" and (catalog := _catalog(path)):
            formats = library.read_sas7bcat(catalog, output_format="dict")[1].value_labels
            by_name = {_format_name(name): words for name, words in formats.items()}
            labels = {c: by_name.get(_format_name(name), {}) for c, name in about.variable_to_label.items()}
            reading.notes.append(f"Value labels were taken from {catalog.name}.")
    except InputError:
        raise
    except (library.ReadstatError, library.PyreadstatError, ValueError, OverflowError) as error:
        raise damaged from error

    reading.labels = {name: label for name, label in about.column_names_to_labels.items() if label}
    columns = {}
    for name, cells in values.items():
        single = about.readstat_variable_types[name] == "float"
        columns[name] = pa.array(cells, pa.float32() if single else None, from_pandas=True)
        if labels.get(name):
            ordinal = about.variable_measure.get(name) == "ordinal"
            columns[name] = _labelled(name, columns[name], labels[name], ordinal, reading)
    if reading.labelled:
        reading.notes.append(f"Codes were replaced by their value labels in {some(reading.labelled, 8)}.")
    return pa.table(columns)


def _check_rows(rows: int, most: int, reading: Reading) -> None:
    if rows > most:
        raise InputError(
            f"{reading.name} is over the limit of {MAX_CELLS:,} cells. Keep only the columns you need, or "
            "export it as CSV."
        )


def _catalog(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    beside = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next(filter(Path.is_file, beside), None)


def _format_name(name: str) -> str:
    return re.sub(r"\d*\.\d*$", "", name).upper()  # without its width


def _labelled(name: str, cells: pa.Array, labels: dict, ordinal: bool, reading: Reading) -> pa.Array:
    """A column in the words of its labels, or as it is where those name only a few of its numbers."""
    codes = as_text(cells)
    words = {_code(code): str(label).strip() for code, label in labels.items() if str(label).strip()}
    used = sorted(codes.drop_null().unique().to_pylist(), key=lambda code: (number(code) or 0, code))
    spelled = missing_among([words[code] for code in used if code in words])
    if absent := [code for code in used if words.get(code) in spelled]:
        meanings = listing((f"{code} {words[code]}" for code in absent), 4)
        reading.notes.append(f"In {name}, the codes {meanings} were read as missing.")
        cells = pc.if_else(pc.is_in(codes, pa.array(absent)), None, cells)
        used = [code for code in used if code not in absent]
    places = [place for place, code in enumerate(used) if code in words]
    # Labels on the ends of a scale, or on the top of a measure ("90 or over"), leave it one of numbers.
    if len(places) < max(2, len(used) - _MOST_UNLABELLED) or places[-1] - places[0] >= len(places):
        return cells
    reading.labelled[name] = ValueLabels({code: words.get(code, code) for code in used}, ordinal)
    return pa.array([words.get(code, code) for code in used]).take(pc.index_in(codes, pa.array(used)))


def _code(value: float | str) -> str:
    return value.strip() if isinstance(value, str) else shown(value, 15)
