"""Listing a manifest, bundle or folder, then shaping it: filters, patients, headers, joins and masks."""

import operator
import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pyarrow as pa

from sidelong.errors import InputError, UnreadableError
from sidelong.io.dataset import Manifest
from sidelong.io.formats import files
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.detect import IMAGE_SUFFIX, why_unread
from sidelong.io.formats.files import BUNDLE_SUFFIX
from sidelong.io.formats.probe import probe
from sidelong.io.labels import key, keys, listed
from sidelong.io.options import ReadOptions
from sidelong.io.records import Listing, Log
from sidelong.io.sources import region_columns, roles, unused
from sidelong.io.sources.bundles import bundle_table, bundles_in
from sidelong.io.sources.folder import list_folder
from sidelong.io.sources.join import (
    given_tables,
    image_folder_tables,
    join_all,
    table_of_regions,
    tables_of_labels,
)
from sidelong.io.sources.layout import TEXTS, Found, files_under, survey
from sidelong.io.sources.manifest import list_manifest, read_masks
from sidelong.io.sources.paths import is_template
from sidelong.io.sources.roles import (
    patient_columns,
    patients_from_column,
    patients_from_folders,
    patients_from_narrower_column,
    patients_from_paths,
)
from sidelong.io.tables.numbers import number
from sidelong.io.tables.storage import is_table
from sidelong.io.tables.table import Sheets, Table, read_table
from sidelong.io.thinning import Thinning
from sidelong.outputs import protect
from sidelong.progress import track
from sidelong.wording import clipped, count, quoted, some, tally

_TEST = re.compile(r"\s*(.+?)\s*(==?|!=|<=|>=|<|>)\s*(.*?)\s*")
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def shaped_listing(
    source: Any, options: ReadOptions, log: Log, *, needs_labels: bool, thinning: Thinning | None = None
) -> Listing:
    tests = [parse_test(text) for text in options.where]
    opened = open_source(source, options, log)
    listing, manifest = opened.listing, opened.listing.table
    protect(entry.path for entry in listing.entries)
    listing.table, *tables = (roles.with_ticks_read(table, options) for table in (manifest, *opened.tables))
    if not listing.is_folder:
        named = [(entry.row, entry.name, entry.path) for entry in listing.entries]
        listing.manifest = Manifest(manifest.data, named, frozenset(listing.roles))

    # What can be settled before any file is opened is settled first: there may be very many.
    for test in [test for test in tests if listing.table.find(test.column)]:
        apply_test(listing, test, log)
        tests.remove(test)
    if not listing.is_folder:
        rows = defaultdict(list)
        for entry in listing.entries:
            rows[entry.name].append(entry.row)
        region_columns.take(listing, manifest, rows, options, are_annotations=opened.annotations is manifest)
        may_derive = options.label_from or options.annotations or listing.regions
        if needs_labels and not (tables or may_derive or roles.label_columns(listing, options)):
            raise no_labels(listing)
    if options.group_from:
        patients_from_paths(listing, options.group_from, log)
    is_alone = not tables and (not opened.annotations or opened.annotations is manifest)
    grouped = is_alone or any(map(listing.table.find, patient_columns(options)))
    if grouped:
        patients_from_column(listing, options, log)
    if thinning and is_alone and not tests:
        _thin_early(listing, options, thinning)

    probe_all(listing, log)
    join_all(listing, tables, None if listing.regions else opened.annotations, options, log)
    if not grouped:
        patients_from_column(listing, options, log)
    if not listing.is_folder:
        patients_from_folders(listing, log)
    patients_from_narrower_column(listing, log)
    roles.read_columns(listing, options)
    others = set(listing.roles)
    if not listing.regions:
        read_masks(listing, options, log)
    if listing.manifest:
        drawn = frozenset(listing.regions.columns.columns if listing.regions else ())
        listing.manifest = replace(listing.manifest, masks=frozenset(listing.roles - others), regions=drawn)
    protect(mask for entry in listing.entries for mask in entry.masks)
    _filter_late(listing, tests, log)
    roles.merge_repeats(listing, log)
    unused.report(listing, opened.found, [manifest, *tables], options, log)
    return listing


def no_labels(listing: Listing) -> InputError:
    if not listing.is_folder or listing.joined:
        names = [
            clipped(name, 40) for name in listing.table.data.column_names if not name.startswith("file_")
        ]
        return InputError(
            f"{some(listing.joined) if listing.is_folder else listing.table.name} has no column 'label'. "
            f"Its columns are: {some(names, 30)}. Name the one with --label, or use --label-from."
        )
    if any(entry.folder for entry in listing.entries):
        found = "has a folder for each patient (if they are classes, add --label-from folder)"
    else:
        found = "has only one class or none: its images are not sorted into class folders"
    return InputError(
        f"{listing.table.name} {found}. Give labels with a manifest, --metadata TABLE or --annotations."
        + "".join(f" {hint}" for hint in listing.hints)
    )


def _thin_early(listing: Listing, options: ReadOptions, thinning: Thinning) -> None:
    """Where the listing itself gives patients and labels, most files of an archive need never be opened."""
    entries, columns = listing.entries, roles.label_columns(listing, options)
    labels = list(map(str, zip(*map(listing.cells, columns), strict=True))) or [
        entry.label for entry in entries
    ]
    is_plain = not (options.positive or options.negative) and len({e.name for e in entries}) == len(entries)
    if is_plain and any(labels) and all(entry.group for entry in entries):
        kept = thinning.kept([entry.group.casefold() for entry in entries], labels)
        listing.entries, listing.passed_over = [entries[at] for at in kept], len(entries) - len(kept)


def _filter_late(listing: Listing, tests: list["RowTest"], log: Log) -> None:
    """The tests of joined columns and DICOM tags, and of the labels and splits that folders give."""
    if tests and listing.is_folder:
        named = {role: [getattr(entry, role) for entry in listing.entries] for role in ("label", "split")}
        added = {role: pa.array(cells) for role, cells in named.items() if any(cells)}
        listing.add_columns(added)
        listing.roles.update(added)
    for test in tests:
        apply_test(listing, test, log)


@dataclass
class Opened:
    listing: Listing
    tables: list[Table]  # whose columns are to be joined
    annotations: Table | None  # of --annotations, if that is a table; it may be the listing's own
    found: Found | None = None  # all that a folder holds


def open_source(source: Any, options: ReadOptions, log: Log) -> Opened:
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path and not files.exists(path):
        raise InputError(f"{source} does not exist. Give a manifest, or a folder of class folders.")
    sheets = Sheets(options.sheet)
    tables = given_tables(options, sheets, log)
    drawn = options.annotations and options.annotations.expanduser()
    is_own = bool(drawn and path and files.is_file(path) and drawn.resolve() == path.resolve())
    annotations = table_of_regions(drawn, sheets) if drawn and not is_own else None
    if path and (files.is_folder(path) if not path.is_file() else _holds_images(path)):
        opened = _folder(path.absolute(), str(source), tables, annotations, sheets, options, log)
        for warning in sheets.complaints():
            log.warn(warning)
        return opened
    root = (options.root or (path.parent if path else Path())).expanduser().absolute()
    if not files.is_folder(root):
        raise InputError(f"--root {options.root} is not a folder.")
    manifest = _manifest(path or source, root, sheets)
    for warning in sheets.complaints():
        log.warn(warning)
    return Opened(list_manifest(manifest, root, options, log), tables, manifest if is_own else annotations)


def _holds_images(path: Path) -> bool:
    """Whether a file is an archive of images, and not a table that was zipped."""
    if not files.ARCHIVE_SUFFIX.search(path.name) or is_table(path):
        return False
    names = [parts[-1] for parts in files_under(path)]
    if any(map(files.BUNDLE_SUFFIX.search, names)):
        return bundles_in(path, survey(path)) is not None
    return path.suffix.lower() != ".zip" or not all(is_table(name) or name.endswith(TEXTS) for name in names)


def _manifest(source: Any, root: Path, sheets: Sheets) -> Table:
    if not isinstance(source, Path):
        if (table := read_table(source)).embedded:
            raise InputError("The table holds its pictures as bytes. Save it as Parquet, and give that file.")
        return table
    if BUNDLE_SUFFIX.search(source.name):
        return bundle_table(source, root)
    if IMAGE_SUFFIX.search(source.name):
        raise InputError(f"{source} is one image. Give the folder that holds the dataset, or a manifest.")
    if source.suffix.lower() in (".json", ".geojson", ".xml", ".yaml", ".yml"):
        raise InputError(
            f"{source} is not a table. Give the folder of images, and this file to --annotations."
        )
    if why := why_unread(source.name):
        raise InputError(f"{source} cannot be used: {why}.")
    return sheets.read(source)


def _own_manifest(root: Path, found: Found, options: ReadOptions) -> Table | None:
    """A folder's manifest.csv, if that gives the labels which its sub-folders do not."""
    named = [parts for parts in found.tables if parts[-1] == "manifest.csv"]
    if len(named) != 1 or any(parts[: len(named[0]) - 1] != named[0][:-1] for parts in found.images):
        return None
    with suppress(InputError):
        table = read_table(root.joinpath(*named[0]))
        if table.find("image") and table.find("label"):
            return (
                None
                if any(each.label for each in list_folder(root, found, options, Log()).entries)
                else table
            )
    return None


def _folder(
    root: Path,
    name: str,
    tables: list[Table],
    annotations: Table | None,
    sheets: Sheets,
    options: ReadOptions,
    log: Log,
) -> Opened:
    if options.image and is_template(options.image):
        if not tables:
            raise InputError(f"--image {quoted(options.image)} needs a table. Give that in place of {name}.")
        return Opened(list_manifest(tables[0], root, options, log), tables[1:], annotations)
    found = survey(root)
    if bundled := bundles_in(root, found):
        return Opened(list_manifest(replace(bundled, name=name), root, options, log), tables, annotations)
    is_left_to_us = not (tables or options.label or options.label_from or options.annotations)
    if is_left_to_us and (manifest := _own_manifest(root, found, options)):
        log.note("The folders name no classes, so the manifest.csv among them was read.")
        return Opened(list_manifest(manifest, Path(manifest.name).parent, options, log), [], None)
    listing = list_folder(root, found, options, log)
    listing.table = replace(listing.table, name=name)
    if options.label and not tables:
        if annotations and annotations.has_any(options.label):
            tables = [annotations]
        else:
            tables = tables_of_labels(listing, found, options.label[0], sheets, log)
    elif not (tables or options.label_from):
        tables = image_folder_tables(root, found, sheets)
    return Opened(listing, tables, annotations, found)


@dataclass(frozen=True)
class RowTest:
    text: str
    column: str
    sign: str
    value: str

    def passes(self, cell: str) -> bool:
        if self.sign in _ORDER:
            found, bound = number(cell), number(self.value)
            return found is not None and bound is not None and _ORDER[self.sign](found, bound)
        return any(_fits(cell, wanted) for wanted in keys([self.value])) != (self.sign == "!=")


def _fits(cell: str, wanted: str) -> bool:
    """A * stands for any text."""
    return key(cell) == wanted or (
        "*" in wanted and fnmatchcase(key(cell), re.sub(r"([?[])", r"[\1]", wanted))
    )


def parse_test(text: str) -> RowTest:
    match = _TEST.fullmatch(text)
    if not match:
        raise InputError(f"--where {text!r} is not a test. Write it as view=PA, site!=a,b or 'age>=18'.")
    test = RowTest(text, match[1], match[2], match[3].strip("'\""))
    if test.sign in _ORDER and number(test.value) is None:
        raise InputError(f"--where {text!r} needs a number after {test.sign}.")
    return test


def apply_test(listing: Listing, test: RowTest, log: Log) -> None:
    cells = listing.cells(test.column)
    verdicts = {cell: test.passes(cell) for cell in set(cells)}
    kept = [entry for entry, cell in zip(listing.entries, cells, strict=True) if verdicts[cell]]
    if not kept:
        values = tally(cell or "blank" for cell in cells)
        raise InputError(f"No row of {listing.table.name} passes --where {test.text}. It has: {values}.")
    names = [] if test.sign in _ORDER else listed([test.value], set(map(key, verdicts)))
    if unmatched := [name for name in names if not any(_fits(cell, key(name)) for cell in verdicts)]:
        values = tally(cell or "blank" for cell in cells)
        log.warn(f"In --where {test.text}, {some(unmatched)} matches no row. The column has: {values}.")
    log.note(f"--where {test.text} left out {count(len(cells) - len(kept), 'image')}.")
    if test.sign in _ORDER and (words := sorted(c or "blank" for c in verdicts if number(c) is None)):
        log.note(f"They include those whose {test.column} is not a number: {some(words)}.")
    listing.entries = kept


def probe_all(listing: Listing, log: Log) -> None:
    """Give each entry its header or its problem, and add what the headers say to the table."""
    entries = listing.entries
    columns: dict[str, list[str | None]] = defaultdict(lambda: [None] * len(entries))
    for index, entry in enumerate(track(entries, "Reading file headers", len(entries))):
        try:
            with reading():
                entry.header = header = probe(entry.path)
                kilobytes = None if header.format == "Array" else files.size(entry.path) / 1000
        except UnreadableError as error:
            entry.problem = str(error)
            continue
        facts = header.tags | {
            "file_format": header.format,
            "file_width": str(header.width),
            "file_height": str(header.height),
        }
        if kilobytes is not None:
            facts["file_kilobytes"] = f"{kilobytes:.1f}"
        for name, value in facts.items():
            columns[name][index] = value
    if named := columns.pop("InstitutionName", None):
        numbers = {name: f"institution {at}" for at, name in enumerate(dict.fromkeys(filter(None, named)), 1)}
        columns["Institution"] = [name and numbers[name] for name in named]
    listing.add_columns({name: pa.array(cells, pa.string()) for name, cells in columns.items()})
