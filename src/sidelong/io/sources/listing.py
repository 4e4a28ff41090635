"""Listing a manifest or folder, then shaping it: filters, patients, headers, joined columns and masks."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import pyarrow as pa

from sidelong.errors import InputError
from sidelong.io.dataset import Manifest
from sidelong.io.options import ReadOptions
from sidelong.io.records import Listing, Log
from sidelong.io.sources import filters, patients, region_columns, roles, unused
from sidelong.io.sources.headers import probe_all
from sidelong.io.sources.joining.join import join_all
from sidelong.io.sources.manifests.mask_cells import read_masks
from sidelong.io.sources.opening import open_source
from sidelong.io.thinning import Thinning
from sidelong.outputs import protect
from sidelong.wording import clipped, some


def shaped_listing(
    source: Any, options: ReadOptions, log: Log, *, needs_labels: bool, thinning: Thinning | None = None
) -> Listing:
    tests = [filters.parse(text) for text in options.where]
    opened = open_source(source, options, log)
    listing, manifest = opened.listing, opened.listing.table
    protect(entry.path for entry in listing.entries)
    listing.table, *tables = (roles.with_ticks_read(table, options) for table in (manifest, *opened.tables))
    if not listing.is_folder:
        files = [(entry.row, entry.name, entry.path) for entry in listing.entries]
        listing.manifest = Manifest(manifest.data, files, frozenset(listing.roles))

    # What can be settled before any file is opened is settled first: there may be very many.
    for test in [test for test in tests if listing.table.find(test.column)]:
        filters.apply(listing, test, log)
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
        patients.from_paths(listing, options.group_from, log)
    is_alone = not tables and (not opened.annotations or opened.annotations is manifest)
    grouped = is_alone or any(map(listing.table.find, patients.column_names(options)))
    if grouped:
        patients.from_column(listing, options, log)
    if thinning and is_alone and not tests:
        _thin_early(listing, options, thinning)

    probe_all(listing, log)
    join_all(listing, tables, None if listing.regions else opened.annotations, options, log)
    if not grouped:
        patients.from_column(listing, options, log)
    if not listing.is_folder:
        patients.from_folders(listing, log)
    patients.from_narrower_column(listing, log)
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


def _filter_late(listing: Listing, tests: list[filters.RowTest], log: Log) -> None:
    """The tests of joined columns and DICOM tags, and of the labels and splits that folders give."""
    if tests and listing.is_folder:
        named = {role: [getattr(entry, role) for entry in listing.entries] for role in ("label", "split")}
        added = {role: pa.array(cells) for role, cells in named.items() if any(cells)}
        listing.add_columns(added)
        listing.roles.update(added)
    for test in tests:
        filters.apply(listing, test, log)
