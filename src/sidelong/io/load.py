"""From a manifest or a folder to a `Dataset`: list, expand into samples, add lesions, then compare."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sidelong.errors import InputError
from sidelong.io import intensity, labels, slide_regions
from sidelong.io.dataset import Comparison, Dataset
from sidelong.io.frames import expand
from sidelong.io.lesions.attach import attach_masks, label_by_masks, note_missing_masks
from sidelong.io.lesions.drawn import attach_annotations
from sidelong.io.lesions.guard import check_masks
from sidelong.io.options import ReadOptions
from sidelong.io.records import Item, Listing, Log, Scale
from sidelong.io.sources import roles
from sidelong.io.sources.listing import no_labels, shaped_listing
from sidelong.io.sources.roles import patients_of
from sidelong.io.thinning import Thinning
from sidelong.wording import clipped, count, tally

SLICE_POSITION = "slice_position"


@dataclass(frozen=True)
class Preview:
    dataset: Dataset
    obstacle: str  # why an audit would stop, if it would
    files: dict[str, Item]  # a sample of each, by name; of a slide, the whole of it


def load_dataset(
    source: Any,
    options: ReadOptions,
    *,
    labelled: bool = True,
    scale: Scale | None = None,
    thinning: Thinning | None = None,
) -> Dataset:
    """Read the headers of a manifest's or folder's images, and say what is to be compared.

    Unless `labelled`, labels are optional and nothing is compared. `scale` is an earlier `Dataset.scale`.
    """
    log, is_new, scale = Log(), scale is None, dict(scale or {})
    listing = shaped_listing(source, options, log, needs_labels=labelled, thinning=thinning)
    items = _items(listing, options, scale, log, labelled=labelled, is_new=is_new)
    if labelled and log.obstacle:
        raise InputError(log.obstacle)
    items = _usable(slide_regions.cut(items, options, scale, log), listing, log)
    comparisons = _comparisons(items, listing, options, log) if labelled else []
    if thinning:
        items, comparisons = _thinned(*_compared_only(items, comparisons, log), listing, thinning, log)
    return _assembled(items, listing, comparisons, scale, log)


def preview_dataset(source: Any, options: ReadOptions) -> Preview:
    """As `load_dataset`, but where the labels give no comparison, the reason is returned and not raised."""
    log, scale = Log(), Scale()
    listing = shaped_listing(source, options, log, needs_labels=False)
    whole = _items(listing, options, scale, log, labelled=True, is_new=True)
    items = _usable(slide_regions.cut(whole, options, scale, log), listing, log)
    try:
        comparisons, obstacle = _comparisons(items, listing, options, log), ""
    except InputError as error:
        comparisons, obstacle = [], str(error)
    uncut = {item.entry.name: item for item in whole}
    return Preview(_assembled(items, listing, comparisons, scale, log), log.obstacle or obstacle, uncut)


def _items(
    listing: Listing, options: ReadOptions, scale: Scale, log: Log, *, labelled: bool, is_new: bool
) -> list[Item]:
    """Every sample that can be read, with its lesion and its label."""
    if options.window:
        scale["window"] = list(options.window)
    items = _usable(expand(listing, options, scale, log, is_new=is_new), listing, log)
    named = bool(roles.label_columns(listing, options)) or any(item.label for item in items)
    derived = labelled and not named and not options.label_from
    drawn = Path(listing.regions.table.name) if listing.regions else options.annotations
    if drawn:
        if any(item.entry.masks for item in items):
            log.note("The annotations are used in place of the masks.")
        items = attach_annotations(items, listing, drawn, options.categories, log, label=derived)
    else:
        items = attach_masks(items, listing, options.categories, log)
        derived = derived and listing.is_folder and any(item.lesion for item in items)
    items = _usable(items, listing, log)
    items = _usable(check_masks(items, log, options.categories), listing, log)
    if options.label_from == "mask" or (derived and not drawn):
        items = label_by_masks(items, listing, log)
    return items


def _assembled(
    items: list[Item], listing: Listing, comparisons: list[Comparison], scale: Scale, log: Log
) -> Dataset:
    # Measured on every sample, so that comparing other labels changes no pixel.
    if "window" in scale:
        scale |= {item.header.depth: scale["window"] for item in items if item.header.depth}
    scale = intensity.measure(items, scale)
    if comparisons:
        items, comparisons = _compared_only(items, comparisons, log)
        note_missing_masks(items, log)
    samples = intensity.windowed(items, scale, log)
    deep = any(item.header.depth for item in items)
    if deep and any(item.header.depth is None and item.header.format != "DICOM" for item in items):
        log.warn("Some images have 8 bits and others more, which may itself tell the classes apart.")
    for first in log.unused[:1]:
        log.warn(f"Not used: {count(len(log.unused), 'file')}, such as {first.image}: {first.reason}.")
    return Dataset(
        samples=list(samples),
        lesions=[item.lesion for item in items],
        labels=[item.label for item in items],
        groups=patients_of(items, log),
        splits=[item.entry.split for item in items] if any(item.entry.split for item in items) else None,
        metadata=_metadata(items, listing),
        comparisons=comparisons,
        scale=scale,
        default_adjust=(SLICE_POSITION,) if any(item.position is not None for item in items) else (),
        skipped=log.skipped + log.unused,
        notes=log.notes,
        warnings=log.warnings,
        manifest=listing.manifest,
    )


def _usable(items: list[Item], listing: Listing, log: Log) -> list[Item]:
    """The samples that are left, unless most files have been skipped."""
    skipped = log.skipped
    if items and len(skipped) <= len({item.entry.name for item in items}):
        return items
    if not skipped:
        raise InputError(f"{listing.table.name} holds no images to audit.")
    reason = Counter(file.reason for file in skipped).most_common(1)[0][0]
    example = next(file.image for file in skipped if file.reason == reason)
    advice = "" if listing.is_folder else f" Paths start from {listing.root}; --root names another folder."
    raise InputError(
        f"Most images of {listing.table.name} cannot be used ({len(skipped):,} of them). "
        f"For example {clipped(example)}: {reason}.{advice if 'missing' in reason else ''}"
    )


def _comparisons(items: list[Item], listing: Listing, options: ReadOptions, log: Log) -> list[Comparison]:
    columns = roles.label_columns(listing, options)
    if not columns and not any(item.label for item in items):
        raise no_labels(listing)
    codes = {code: word for name in columns for code, word in listing.table.words(name).items()}
    options = replace(
        options, positive=_worded(options.positive, codes), negative=_worded(options.negative, codes)
    )
    if len(columns) < 2:
        given = [item.label for item in items]
        if lost := {file.label: file for file in log.skipped if file.label}.keys() - set(given):
            file = next(file for file in log.skipped if file.label in lost)
            if len(set(given) - {""}) < 2 or not (options.positive and options.negative):
                raise InputError(
                    f"No image of {clipped(file.label)} can be used. {clipped(file.image)}: {file.reason}."
                )
        return labels.compare(given, options, listing.table.name, log)
    cells = {name: listing.cells(name, [item.entry for item in items]) for name in columns}
    cells = {name: labels.unified(labels.without_rounding(own)) for name, own in cells.items()}
    comparisons = labels.compare_columns(cells, options, log)
    for index, item in enumerate(items):
        item.label = "|".join(each.positive for each in comparisons if each.y[index] == 1) or "none"
    return comparisons


def _worded(asked: tuple[str, ...], codes: dict[str, str]) -> tuple[str, ...]:
    """A flag's values, with words in place of the codes that a file has value labels for."""
    names = labels.listed(asked, ())
    if set(names) <= codes.keys() - codes.values():
        return tuple(codes[name] for name in names)
    return asked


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


def _thinned(
    items: list[Item], comparisons: list[Comparison], listing: Listing, thinning: Thinning, log: Log
) -> tuple[list[Item], list[Comparison]]:
    groups = patients_of(items, Log())
    if listing.passed_over and len(items) <= len(
        listing.entries
    ):  # thinned already, and no file held several
        kept = np.arange(len(items))
    else:
        kept = thinning.kept(groups, [item.label for item in items])
    if left := len(items) - len(kept) + listing.passed_over:
        log.note(
            f"This is a sample of {count(len(kept), 'image')} from "
            f"{count(len({groups[at] for at in kept}), 'patient')}; {left:,} more were left out. A rare "
            "cue, or a copy, may show only in the whole dataset."
        )
    return [items[at] for at in kept], [replace(each, y=each.y[kept]) for each in comparisons]


def _metadata(items: list[Item], listing: Listing) -> pa.Table:
    table = listing.table
    rows = pa.array([item.entry.row for item in items])
    names = [name for name in table.data.column_names if name not in listing.roles]
    columns = {name: table.text(name).take(rows) for name in names}
    if any(item.position is not None for item in items):
        positions = [None if item.position is None else f"{item.position:.4f}" for item in items]
        columns[SLICE_POSITION] = pa.array(positions, pa.string())
    return pa.table(columns)
