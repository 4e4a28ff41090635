"""The tables that --metadata names or that lie with the images, and adding their columns to the images."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from sidelong.errors import InputError, UnreadableError
from sidelong.io import labels, limits
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.detect import stem
from sidelong.io.formats.files import is_folder, read_bytes, size
from sidelong.io.options import ReadOptions
from sidelong.io.records import Listing, Log
from sidelong.io.sources import layout, region_columns, shared_keys
from sidelong.io.sources.layout import TEXTS, Found, Parts, files_under, name_of
from sidelong.io.sources.paths import fill_template, is_template
from sidelong.io.sources.roles import patient_columns
from sidelong.io.sources.shared_keys import Key, Rows
from sidelong.io.tables.packed import TABLE_NAME
from sidelong.io.tables.storage import is_table
from sidelong.io.tables.table import Sheets, Table
from sidelong.wording import count, quoted, some

_NOT_LABELS = re.compile(r"submission|predict", re.IGNORECASE)
_MOST_TABLES, _MOST_BYTES = 20, 100_000_000  # that are opened unasked
_MOST_FIELDS = 1_000

_MOST_CLASHES = 0.1  # the share of keys whose rows may disagree before the key itself is doubted
_CLASH = "\0"  # no cell can hold this


def given_tables(options: ReadOptions, sheets: Sheets, log: Log) -> list[Table]:
    tables = []
    for source in options.metadata:
        if (
            isinstance(source, os.PathLike)
            and is_folder(folder := Path(source).expanduser())
            and not folder.is_file()
        ):
            tables.append(_sidecars(folder, [parts for parts in files_under(folder) if _is_json(parts)], log))
        else:
            tables.append(sheets.read(source))
    return _alike_as_one(tables)


def table_of_regions(path: Path, sheets: Sheets) -> Table | None:
    """What --annotations names, if that is a table, or a folder whose only annotations are such tables."""
    if is_table(path) or not is_folder(path):
        return sheets.read(path) if is_table(path) else None
    found = Found()
    for parts in files_under(path):
        if parts[-1].lower().endswith(TEXTS) and not parts[-1].lower().startswith(("readme", "licen")):
            return None
        found.tables += [parts] * is_table(parts[-1])
    tables = _alike_as_one(
        [table for _, table in lying_in(path, found, sheets) if region_columns.find(table)]
    )
    return tables[0] if len(tables) == 1 else None


def image_folder_tables(root: Path, found: Found, sheets: Sheets) -> list[Table]:
    """The tables that Hugging Face's image folders keep with their files."""
    named = Found(tables=[parts for parts in found.tables if parts[-1].startswith("metadata.")])
    return _alike_as_one([table for _, table in lying_in(root, named, sheets) if table.find("file_name")])


def _alike_as_one(tables: list[Table]) -> list[Table]:
    """Stack those with the same columns. Where they lie in different folders, a column says in which."""
    alike: dict[tuple[str, ...], list[Table]] = {}
    for table in tables:
        alike.setdefault(tuple(table.data.column_names), []).append(table)
    stacked = []
    for own in alike.values():
        table = Table.stacked(own)
        paths = [Path(each.name) for each in own]
        places = {
            "table_folder": [path.parent.name for path in paths],
            "table_split": [layout.split_among_words(path.name) for path in paths],
        }
        for column, names in places.items():
            if all(names) and len(set(names)) > 1 and not table.find(column):
                cells = [
                    name for name, each in zip(names, own, strict=True) for _ in range(each.data.num_rows)
                ]
                table = replace(table, data=table.data.append_column(column, pa.array(cells)))
        stacked.append(table)
    return stacked


def lying_in(root: Path, found: Found, sheets: Sheets) -> Iterator[tuple[Parts, Table]]:
    """The tables in a dataset's folder that are small enough to open unasked."""
    for parts in sorted(found.tables, key=len)[:_MOST_TABLES]:
        path = root.joinpath(*parts)
        try:
            if not _NOT_LABELS.search(parts[-1]) and size(path) <= _MOST_BYTES:
                yield parts, sheets.read(path)
        except (InputError, OSError):
            continue


def tables_of_labels(listing: Listing, found: Found, wanted: str, sheets: Sheets, log: Log) -> list[Table]:
    """The one table in a folder that has the column that --label names, or else the images' JSON files.

    A table may come in parts, one for each split or folder.
    """
    having: dict[Parts, Table] = {}
    texts = Found(tables=[parts for parts in found.texts if len(parts) < 3 and parts[-1].endswith(".txt")])
    for parts, table in chain(*(lying_in(listing.root, each, sheets) for each in (found, texts))):
        if having and parts in texts.tables:
            break
        if table.has_any([wanted]):  # x.csv.gz and x.xlsx are x.csv over again
            having.setdefault((*parts[:-1], TABLE_NAME.sub("", parts[-1])), table)
    splits = {parts: layout.split_among_words(parts[-1]) for parts in having}
    places = {(parts[:-1], all(splits.values()) and split) for parts, split in splits.items()}
    tables = _alike_as_one(list(having.values()))
    if len(tables) > 1 or len(places) < len(having):
        names = (Path(table.name).relative_to(listing.root).as_posix() for table in having.values())
        raise InputError(
            f"Several tables in {listing.table.name} have the column {quoted(wanted)}: {some(names)}. "
            "Name those to use with --metadata."
        )
    if tables:
        return tables
    stems = {stem(entry.path.name) for entry in listing.entries}
    if sidecars := [parts for parts in found.texts if _is_json(parts) and _image_of(parts[-1]) in stems]:
        return [_sidecars(listing.root, sidecars, log)]
    return []


def _sidecars(folder: Path, files: list[Parts], log: Log) -> Table:
    """A row for each JSON file, as the ISIC archive and BIDS keep one beside each image."""
    rows, broken = [], []
    for parts in files:
        path = folder.joinpath(*parts)
        try:
            with reading():
                if size(path) > limits.SIDECAR_BYTES:
                    raise UnreadableError(f"it is past the limit of {limits.SIDECAR_BYTES // 10**6} MB")
                fields = dict(_fields(json.loads(read_bytes(path)), ()))
            rows.append({("json_file",): _image_of(name_of(parts))} | fields)
        except UnreadableError as error:
            broken.append(f"{name_of(parts)}: {error}")
    paths = list(dict.fromkeys(path for row in rows for path in row))
    if len(paths) < 2 or len(paths) > _MOST_FIELDS:
        raise InputError(
            f"{folder} holds no JSON files that share up to {_MOST_FIELDS:,} named values. "
            "Give --metadata a table."
        )
    if broken:
        log.warn(f"Not used: {count(len(broken), 'JSON file')}, such as {broken[0]}.")
    ends = [path[-1] for path in paths]
    columns = {
        path[-1] if ends.count(path[-1]) == 1 else ".".join(path): [row.get(path) for row in rows]
        for path in paths
    }
    data = pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})
    return Table(data, f"{folder.name}/*.json")


def _fields(document: Any, above: Parts) -> Iterator[tuple[Parts, str]]:
    for name, value in document.items() if isinstance(document, dict) else ():
        if isinstance(value, dict):
            yield from _fields(value, (*above, name))
        elif isinstance(value, str | int | float):
            yield (*above, name), value if isinstance(value, str) else json.dumps(value)


def _is_json(parts: Parts) -> bool:
    return parts[-1].lower().endswith(".json")


def _image_of(name: str) -> str:
    return stem(name[: -len(".json")])


def join_all(
    listing: Listing, tables: list[Table], annotations: Table | None, options: ReadOptions, log: Log
) -> None:
    """Add each table's columns in turn, so that one may be joined by a column of those before it."""
    asked = options.metadata_key or (options.image if listing.is_folder else None)
    if options.metadata_key and not tables and not annotations:
        log.warn("--metadata-key changes nothing, since no table is given to --metadata.")
    keyed = [table for table in (*tables, annotations) if table and asked and _has_key(table, asked)]
    for table in tables:
        keys, rows = _matched(
            listing, table, asked if any(table is each for each in keyed or tables) else None, log
        )
        _take_regions(
            listing,
            table,
            rows,
            options,
            are_annotations=bool(annotations and annotations.name == table.name),
        )
        _add_columns(listing, table, keys, rows, options, log)
    if annotations and not listing.regions:
        _, rows = _matched(
            listing, annotations, asked if asked and _has_key(annotations, asked) else None, log
        )
        _take_regions(listing, annotations, rows, options, are_annotations=True)
        about = annotations.has_any([*patient_columns(options), options.split or "split"])
        cells = {name: _cells(annotations, name, rows, merge=True) for name in about}
        listing.add_columns({name: pa.array(own, pa.string()) for name, own in cells.items()})


def _has_key(table: Table, asked: str) -> bool:
    return bool(table.has_any(re.findall(r"\{([^{}:]*)", asked) or [asked]))


def _take_regions(
    listing: Listing, table: Table, rows: list[Rows], options: ReadOptions, *, are_annotations: bool
) -> None:
    by_name = {entry.name: list(own) for entry, own in zip(listing.entries, rows, strict=True) if own}
    region_columns.take(listing, table, by_name, options, are_annotations=are_annotations)


def _matched(listing: Listing, table: Table, asked: str | None, log: Log) -> tuple[list[Key], list[Rows]]:
    """The keys that the table shares with the images, and each entry's rows."""
    limits.check_columns(table.data.num_columns, table.name)
    log.tell(table)
    if asked and is_template(asked, table):
        filled = pa.array(fill_template(asked, table), pa.string())
        table = replace(table, data=table.data.append_column(asked, filled))
    keys = shared_keys.choose(table, listing, table.named([asked] if asked else []))
    ways = (f"its column {key.column!r}, which holds each image's {key.handle.name}" for key in keys)
    log.note(f"{table.name} was joined by {', and '.join(ways)}.")
    rows = shared_keys.rows_of(keys, table, listing.entries)
    if [key.handle.name for key in keys] == ["file name"]:
        _check_namesakes(listing, table, rows, log)
    return keys, rows


def _check_namesakes(listing: Listing, table: Table, rows: list[Rows], log: Log) -> None:
    """Files of one name may be a picture in two formats, or unrelated ones that are numbered alike."""
    sharing: dict[Rows, dict[object, str]] = defaultdict(dict)
    for entry, own in zip(listing.entries, rows, strict=True):
        sharing[own][entry.path] = entry.name
    if alike := [list(names.values()) for own, names in sharing.items() if own and len(names) > 1]:
        log.warn(
            f"{count(len(alike), 'row')} of {table.name} each fit several files of one name, such as "
            f"{some(alike[0])}. If the table is for only one of them, keep those with --where image=FOLDER/*."
        )


def _add_columns(
    listing: Listing, table: Table, keys: list[Key], rows: list[Rows], options: ReadOptions, log: Log
) -> None:
    entries, key_columns = listing.entries, {key.column for key in keys}
    if lacking := [entry.name for entry, own in zip(entries, rows, strict=True) if not own]:
        log.warn(f"{table.name} has no row for {count(len(lacking), 'image')}: {some(lacking)}.")
    regions = region_columns.find(table)
    names = [name for name in table.data.column_names if not (regions and name in regions.columns)]
    if both := [name for name in names if name not in key_columns and listing.table.find(name)]:
        log.note(f"Its columns {some(both)} were not used, since the dataset has them already.")
    names = [name for name in names if not listing.table.find(name)]
    roles = [*(options.label or ["label"]), options.group or "group", options.split or "split"]
    vital = set(table.has_any(roles))
    masks = set(table.has_any([options.mask or "mask"]))

    # A table with a row for each lesion lists an image's findings and masks, and does not contradict itself.
    merged = names if regions else masks | (vital if masks else set())
    cells = {name: _cells(table, name, rows, merge=name in merged) for name in names}
    clashing = {name: [at for at, cell in enumerate(own) if cell is _CLASH] for name, own in cells.items()}
    clashing = {name: at for name, at in clashing.items() if at}
    _check_clashes(clashing, len(set(names) - key_columns), vital, rows, keys[0], table)
    for name, positions in clashing.items():
        for at in positions:
            cells[name][at] = None
            if name in vital:
                entries[at].header, entries[at].problem = (
                    None,
                    f"its rows of {table.name} disagree on {name!r}",
                )
    if blanked := [name for name in clashing if name not in vital]:
        log.note(f"Left blank where an image's rows of {table.name} disagree: {some(blanked)}.")

    if keys[0].handle.name in ("patient", "folder"):
        for entry in entries:
            entry.folder = entry.folder or keys[0].handle.of(entry)
    listing.roles.update(key_columns & set(names))
    listing.joined.append(table.name)
    listing.table = replace(listing.table, labelled=table.labelled | listing.table.labelled)
    listing.add_columns({name: pa.array(own, pa.string()) for name, own in cells.items()})
    if vital & set(names) and labels.BLANK in labels.keys(options.positive + options.negative):
        # To have no row is not to have a blank label.
        listing.entries = [entry for entry, own in zip(entries, rows, strict=True) if own]


def _cells(table: Table, column: str, rows: list[Rows], *, merge: bool) -> list[str | None]:
    """Each entry's cell. Where its rows differ, they are all listed if `merge`, and otherwise clash."""
    cells = table.text(column).to_pylist()

    @cache
    def of_several(own: Rows) -> str | None:
        values = sorted({labels.key(cell): cell for row in own if (cell := cells[row])}.values())
        return _CLASH if len(values) > 1 and not merge else "|".join(values) or None

    return [cells[own[0]] if len(own) == 1 else of_several(own) for own in rows]


def _check_clashes(
    clashing: dict[str, list[int]],
    columns: int,
    vital: Container[str],
    rows: list[Rows],
    key: Key,
    table: Table,
) -> None:
    """A few rows that disagree are slips. Many mean that the key is too coarse."""
    matched = len({own[0] for own in rows if own})
    often = [name for name, at in clashing.items() if len({rows[i][0] for i in at}) > _MOST_CLASHES * matched]
    if grave := [name for name in often if name in vital or 2 * len(often) > columns]:
        row = rows[clashing[grave[0]][0]][0]
        value = table.text(key.column)[row].as_py() if table.find(key.column) else f"row {row + 1}"
        raise InputError(
            f"{table.name} has rows that disagree on {grave[0]!r} for {key.column} {quoted(value)}. Keep one "
            f"row for each {key.handle.name}, or name a finer key with --metadata-key."
        )
