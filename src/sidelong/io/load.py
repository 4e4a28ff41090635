"""From a manifest or a folder to a `Dataset`: list, probe, shape, expand into samples, then compare."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sidelong.errors import InputError
from sidelong.io import filters, intensity, labels, roles, slides
from sidelong.io.dataset import Comparison, Dataset, Skipped
from sidelong.io.expand import expand
from sidelong.io.folders import list_folder
from sidelong.io.join import join_metadata
from sidelong.io.lesions.attach import attach_masks
from sidelong.io.lesions.labelling import label_by_masks, note_missing_masks
from sidelong.io.manifest import list_manifest
from sidelong.io.options import ReadOptions
from sidelong.io.probe import probe_all
from sidelong.io.records import Item, Listing, Log
from sidelong.io.wording import count, some, tally

SLICE_POSITION = "slice_position"


def load_dataset(
    source: Any,
    options: ReadOptions,
    *,
    labelled: bool = True,
    scale: dict[str, list[float]] | None = None,
) -> Dataset:
    """Read the headers of a manifest's or folder's images, and say what is to be compared.

    Unless `labelled`, labels are optional and nothing is compared. `scale` is an earlier `Dataset.scale`.
    """
    log = Log()
    scale = dict(scale or {})
    listing = _shaped_listing(source, options, log, labelled=labelled)
    columns = roles.label_columns(listing, options)
    if options.window:
        scale["window"] = list(options.window)
    items = expand(listing, options, scale, log)
    items = attach_masks(items, listing, options.categories, log)
    _check_readable(listing, items, log.skipped)

    unlabelled = not columns and not any(item.label for item in items)
    has_masks = any(item.lesion is not None for item in items)
    if options.label_from == "mask" or (labelled and unlabelled and has_masks and listing.is_folder):
        items = label_by_masks(items, listing, log)
    elif labelled and unlabelled:
        raise _no_labels(listing)
    items = slides.cut(items, options, scale, log)
    _check_readable(listing, items, log.skipped)
    comparisons = _comparisons(items, listing, columns, options, log) if labelled else []

    # Measured on every sample, so that comparing other labels changes no pixel.
    if "window" in scale:
        scale |= {item.header.depth: scale["window"] for item in items if item.header.depth}
    scale = intensity.measure(items, scale)
    if comparisons:
        items, comparisons = _compared_only(items, comparisons, log)
        note_missing_masks(items, log)
    depths = sorted({item.header.depth for item in items if item.header.depth})
    for depth in depths:
        black, white = scale[depth]
        log.note(f"Deep {depth} values are shown from {black:g} (black) to {white:g} (white).")
    windows = {depth: (scale[depth][0], scale[depth][1]) for depth in depths}
    return Dataset(
        samples=[
            replace(item.sample, window=windows[item.header.depth]) if item.header.depth else item.sample
            for item in items
        ],
        lesions=[item.lesion for item in items],
        labels=[item.label for item in items],
        groups=roles.patients(items, log),
        splits=[item.entry.split for item in items] if any(item.entry.split for item in items) else None,
        metadata=_metadata(items, listing),
        comparisons=comparisons,
        scale=scale,
        default_adjust=(SLICE_POSITION,) if any(item.position is not None for item in items) else (),
        skipped=log.skipped,
        notes=log.notes,
    )


def _shaped_listing(source: Any, options: ReadOptions, log: Log, *, labelled: bool) -> Listing:
    tests = [filters.parse(text) for text in options.where]
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path and not os.path.lexists(path):
        raise InputError(f"{source} does not exist. Give a manifest, or a folder of class folders.")
    if path and path.is_dir():
        listing = list_folder(path.absolute(), options, log)
        listing.table = replace(listing.table, name=str(source))
    else:
        listing = list_manifest(path or source, options, log)

    # What can be settled before any file is opened is settled first: there may be very many.
    for test in [test for test in tests if listing.table.find(test.column)]:
        filters.apply(listing, test, log)
        tests.remove(test)
    if not listing.is_folder and not options.metadata:
        has_labels = roles.label_columns(listing, options) or options.label_from or options.annotations
        if labelled and not has_labels:
            raise _no_labels(listing)
    if options.group_from:
        roles.groups_from_paths(listing, options.group_from, log)
    grouped = not options.metadata or any(map(listing.table.find, roles.group_names(options)))
    if grouped:
        roles.read_groups(listing, options, log)

    probe_all(listing, log)
    if options.metadata:
        join_metadata(listing, options, log)
    if not grouped:
        roles.read_groups(listing, options, log)
    roles.read_columns(listing, options)
    if tests and listing.is_folder:
        named = {role: [getattr(entry, role) for entry in listing.entries] for role in ("label", "split")}
        added = {role: pa.array(cells) for role, cells in named.items() if any(cells)}
        listing.add_columns(added)
        listing.roles.update(added)
    for test in tests:
        filters.apply(listing, test, log)
    roles.merge_repeats(listing, log)
    return listing


def _no_labels(listing: Listing) -> InputError:
    if not listing.is_folder:
        return InputError(
            f"{listing.table.name} has no column 'label'. Its columns are: "
            f"{some(listing.table.data.column_names, 30)}. Name the one with --label, or use --label-from."
        )
    if any(entry.folder for entry in listing.entries):
        found = "has a folder for each patient (if they are classes, add --label-from folder)"
    else:
        found = "has only one class or none: its images are not sorted into class folders"
    return InputError(
        f"{listing.table.name} {found}. Give labels with a manifest, --metadata TABLE or --annotations."
    )


def _check_readable(listing: Listing, items: list[Item], skipped: list[Skipped]) -> None:
    if items and len(skipped) <= len({item.entry.name for item in items}):
        return
    if not skipped:
        raise InputError(f"{listing.table.name} holds no images to audit.")
    reason = Counter(file.reason for file in skipped).most_common(1)[0][0]
    example = next(file.image for file in skipped if file.reason == reason)
    advice = "" if listing.is_folder else f" Paths start from {listing.root}; --root names another folder."
    raise InputError(
        f"Most images of {listing.table.name} cannot be used ({len(skipped):,} of them). "
        f"For example {example}: {reason}.{advice if 'missing' in reason else ''}"
    )


def _comparisons(
    items: list[Item], listing: Listing, columns: list[str], options: ReadOptions, log: Log
) -> list[Comparison]:
    if len(columns) < 2:
        given = [item.label for item in items]
        if lost := {file.label: file for file in log.skipped if file.label}.keys() - set(given):
            file = next(file for file in log.skipped if file.label in lost)
            if len(set(given) - {""}) < 2 or not (options.positive and options.negative):
                raise InputError(f"No image of {file.label} can be used. {file.image}: {file.reason}.")
        return labels.compare(given, options, listing.table.name, log)
    rows = pa.array([item.entry.row for item in items])
    cells = {name: listing.table.text(name).take(rows).fill_null("").to_pylist() for name in columns}
    comparisons = labels.compare_columns({name: labels.unified(c) for name, c in cells.items()}, options, log)
    for index, item in enumerate(items):
        item.label = "|".join(each.positive for each in comparisons if each.y[index] == 1) or "none"
    return comparisons


def _compared_only(
    items: list[Item], comparisons: list[Comparison], log: Log
) -> tuple[list[Item], list[Comparison]]:
    used = np.any([comparison.y >= 0 for comparison in comparisons], axis=0)
    kept = [item for item, use in zip(items, used, strict=True) if use]
    if others := [item.label for item, use in zip(items, used, strict=True) if not use]:
        log.note(f"In no comparison, and left out: {count(len(others), 'image')}, {tally(others)}.")
        unused = set(others) - {item.label for item in kept} - {""}
        log.skipped = [file for file in log.skipped if file.label not in unused]
    return kept, [replace(comparison, y=comparison.y[used]) for comparison in comparisons]


def _metadata(items: list[Item], listing: Listing) -> pa.Table:
    table = listing.table
    rows = pa.array([item.entry.row for item in items])
    names = [name for name in table.data.column_names if name not in listing.roles]
    columns = {name: table.text(name).take(rows) for name in names}
    if any(item.position is not None for item in items):
        positions = [None if item.position is None else f"{item.position:.4f}" for item in items]
        columns[SLICE_POSITION] = pa.array(positions, pa.string())
    return pa.table(columns)
