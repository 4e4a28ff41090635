"""The files that a command writes. Each is read back against the type that it was written from."""

import csv
import html
import io
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
import pyarrow as pa

from sidelong.errors import InputError
from sidelong.outputs import plain, revived, write_csv

T = TypeVar("T")

REPORT, RESULT, IMAGES = "report.html", "result.json", "images.csv"
PICTURES, PUBLISH = "pictures", "publish"  # folders


class _Head(msgspec.Struct):
    format: int
    version: str = ""


def as_stored(record: T) -> T:
    """A record as it will read back from its file: of plain types, with None for NaN."""
    return msgspec.convert(plain(asdict(cast(Any, record))), type(record))


def read_json(path: Path, kind: type[T], latest: int) -> T:
    """Keys that a later release adds are ignored, but a format later than `latest` is refused."""
    text = read_text(path)
    try:
        head = msgspec.json.decode(text, type=_Head)
        if head.format <= latest:
            return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise damaged(path, str(error)) from error
    raise InputError(f"{path} was saved by a later sidelong {head.version[:20]}. Upgrade to read it.")


def read_csv(path: Path, needed: Iterable[str]) -> list[list[str]]:
    """The header and rows that `write_csv` wrote."""
    try:
        rows = [list(map(revived, row)) for row in csv.reader(io.StringIO(read_text(path), newline=""))]
    except csv.Error as error:
        raise damaged(path, str(error)) from error
    if not rows or len(set(map(len, rows))) > 1 or not set(needed) <= set(rows[0]):
        raise damaged(path, "columns are missing")
    return rows


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


def read_files(folder: Path) -> dict[str, bytes]:
    """What `write_files` wrote. A folder may have been passed on without them."""
    paths = (path for name in (PICTURES, PUBLISH) for path in sorted(folder.glob(f"{name}/*.*")))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def write_table(path: Path, table: pa.Table) -> None:
    write_csv(path, table.column_names, zip(*table.to_pydict().values(), strict=True))


def read_table(path: Path, columns: pa.Schema) -> pa.Table:
    header, *rows = read_csv(path, columns.names)
    cells = {name: pa.array([row[header.index(name)] for row in rows], pa.string()) for name in columns.names}
    try:
        return pa.table(cells).cast(columns)
    except pa.ArrowInvalid as error:
        raise damaged(path, "a column of numbers holds text") from error


def write_images(folder: Path, images: pa.Table) -> None:
    write_table(folder / IMAGES, images)


def read_images(folder: Path) -> pa.Table:
    header, *rows = read_csv(folder / IMAGES, ("image", "label", "group", "score"))
    columns = {}
    for at, name in enumerate(header):
        cells = [row[at] or (None if name in ("frame", "region") else "") for row in rows]
        try:
            columns[name] = pa.array(cells, pa.string()).cast(column_type(name))
        except pa.ArrowInvalid as error:
            raise damaged(folder / IMAGES, f"the column {name} does not hold numbers") from error
    return pa.table(columns)


def column_type(name: str) -> pa.DataType:
    """Of a column of images.csv."""
    if name in ("image", "region", "label", "group") or name.endswith("_box"):
        return pa.string()
    return pa.int64() if name == "frame" or name.endswith("_flag") else pa.float64()


def read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise damaged(path, error.strerror or "it cannot be read") from error
    except UnicodeError as error:
        raise damaged(path, "it is not UTF-8 text") from error


def damaged(path: Path, why: str) -> InputError:
    return InputError(
        f"{path} is damaged or was edited: {why[:200]}. Copy it again, or run the command again."
    )


def framed(page: str) -> str:
    """A report as a notebook shows it: in a frame, so that its style and its scripts stay its own."""
    # Without a base, a link to a section would load the notebook's own address into the frame.
    page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
    return (
        f'<iframe srcdoc="{html.escape(page)}" sandbox="allow-scripts allow-downloads" '
        'style="width:100%;height:720px;border:0"></iframe>'
    )
