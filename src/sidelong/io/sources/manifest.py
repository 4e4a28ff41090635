"""Listing the images that a manifest's rows name, and the masks that a column, template or folder gives."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from sidelong.errors import InputError, UnreadableError
from sidelong.io import limits
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.detect import IMAGE_SUFFIX, is_volume, stem
from sidelong.io.formats.files import exists, is_folder
from sidelong.io.formats.probe import probe
from sidelong.io.options import ReadOptions
from sidelong.io.records import Entry, Listing, Log
from sidelong.io.sources import companions, layout
from sidelong.io.sources.companions import sort_cases
from sidelong.io.sources.layout import Parts, name_of, survey
from sidelong.io.sources.paths import Paths, fill_template, is_template
from sidelong.io.tables.table import Table
from sidelong.wording import count, quoted

_IMAGE_COLUMN = re.compile(
    r"(image|img|scan)?(file|(file)?path|filename)|(image|img)(name|id|index)?|pathtoimage"
)
_MOST_LEGEND_ROWS = 100

_NO_MASK = {"", "na", "n/a", "nan", "none", "null", "-"}
_ANY, _VOLUME = "/any", "/volume"  # no file can have these names


def list_manifest(table: Table, root: Path, options: ReadOptions, log: Log) -> Listing:
    limits.check_count(table.data.num_rows, table.name)
    limits.check_columns(table.data.num_columns, table.name)
    log.tell(table)
    listing, paths = Listing([], table, root), Paths(root)
    template = options.image if options.image and is_template(options.image, table) else ""
    if template:
        subject, cells = f"The template {quoted(template)}", fill_template(template, table)
    else:
        column = _image_column(table, options, log)
        subject, cells = f"The column {column!r}", table.text(column).to_pylist()
        listing.roles.update([column, *table.embedded])
    if not any(cells):
        raise InputError(f"{subject} of {table.name} is empty. It should hold image paths.")
    if blank := cells.count(None):
        log.note(f"Left out for naming no image: {count(blank, 'row')}.")

    if "*" in template:
        entries = [entry for row, cell in enumerate(cells) if cell for entry in _matched(cell, row, paths)]
    else:
        found = paths.find_all(dict.fromkeys(filter(None, cells)), log)
        entries = [Entry(cell, found[cell], row, named=True) for row, cell in enumerate(cells) if cell]
    entries = _without_legend(entries, log)
    has_masks = bool(options.mask or options.annotations or table.find("mask"))
    listing.entries = _with_folders_opened(entries, listing, log, has_masks=has_masks)
    limits.check_count(len(listing.entries), table.name)
    return listing


def _image_column(table: Table, options: ReadOptions, log: Log) -> str:
    if not options.image and not table.find("image"):
        names = table.data.column_names
        usual = [name for name in names if _IMAGE_COLUMN.fullmatch(re.sub(r"[\W_]", "", name.lower()))]
        usual = list(table.embedded[:1]) or usual
        if len(usual) == 1:
            log.note(f"The column {usual[0]!r} was taken to name the images. --image names another.")
            return usual[0]
    try:
        return table.column(options.image or "image")
    except InputError as error:
        raise InputError(f"{error} Name the column of image paths with --image.") from None


def _matched(pattern: str, row: int, paths: Paths) -> list[Entry]:
    """An entry for each image or folder that a template with * gives; or one that will be found missing."""
    found = [path for path in paths.matching(pattern) if IMAGE_SUFFIX.search(path.name) or is_folder(path)]
    return [
        Entry(name_of(Path(os.path.relpath(path, paths.root)).parts), path, row, named=len(found) == 1)
        for path in found
    ] or [Entry(pattern, paths.root / pattern, row)]


def _without_legend(entries: list[Entry], log: Log) -> list[Entry]:
    """Drop last rows that name no file and are written unlike those that do, such as "0 = benign"."""

    def style(entry: Entry) -> tuple[bool, bool, set[str]]:
        marks = set(re.findall(r"[^\w./\\-]", entry.name))
        return entry.name != stem(entry.name), bool(re.search(r"\d\d", entry.name)), marks

    end = len(entries)
    while end and len(entries) - end < _MOST_LEGEND_ROWS and not exists(entries[end - 1].path):
        end -= 1
    if not end or not exists(entries[end - 1].path):
        return entries
    above = [style(entry) for entry in entries[max(0, end - _MOST_LEGEND_ROWS) : end]]
    for start in range(end, len(entries)):
        has_suffix, _, _ = own = style(entries[start])
        if not has_suffix and own not in above:
            log.note(
                f"Below the table, {count(len(entries) - start, 'row')} from {quoted(entries[start].name)} "
                "on name no file. They were taken for a legend and left out."
            )
            return entries[:start]
    return entries


def _with_folders_opened(entries: list[Entry], listing: Listing, log: Log, *, has_masks: bool) -> list[Entry]:
    """Replace an entry that names a folder, such as a case or a DICOM series, by one for each image in it."""
    folders = {entry.name.rstrip("/\\"): entry.path for entry in entries if is_folder(entry.path)}
    files: dict[Parts, Path] = {}
    for name, folder in folders.items():
        found = survey(folder)
        found.set_aside(listing, folder, (name,), log)
        files |= {(name, *parts): folder.joinpath(*parts) for parts in found.images}
    if not files:
        return entries
    pairing = Log() if has_masks else log
    inside: dict[str, dict[Parts, list[Parts]]] = {name: {} for name in folders}
    by_case = sort_cases(files, 0, log)
    for image, masks in companions.pair(files, by_case, 1, pairing).items():
        inside[image[0]][image] = [] if has_masks else masks
    opened = []
    for entry in entries:
        images = inside.get(entry.name.rstrip("/\\"), {})
        opened += [
            replace(
                entry,
                name=_name(image, files[image], listing.root),
                path=files[image],
                masks=tuple(files[mask] for mask in masks),
                folder=image[0],
                named=len(images) == 1,
            )
            for image, masks in images.items()
        ] or [entry]
    return opened


def _name(image: Parts, path: Path, root: Path) -> str:
    """The row's folder and the rest of the path; or the path from the root, if the row named a lost file."""
    is_renamed = IMAGE_SUFFIX.search(image[0]) and path.is_relative_to(root)
    return name_of(path.relative_to(root).parts if is_renamed else image)


def mask_folder(options: ReadOptions, root: Path) -> Path | None:
    """The folder that --mask names, from here or from the dataset's root."""
    given = Path(options.mask or "").expanduser()
    return next((path.absolute() for path in (given, root / given) if options.mask and is_folder(path)), None)


def read_masks(listing: Listing, options: ReadOptions, log: Log) -> None:
    table, asked = listing.table, options.mask or ""
    if is_template(asked, table):
        _from_template(listing, asked, log)
    elif not table.find(asked) and (folder := mask_folder(options, listing.root)):
        _from_folder(listing, folder)
    elif columns := table.named([asked]) if asked else list(filter(None, [table.find("mask")])):
        _from_columns(listing, columns, log)
    if own := next((entry for entry in listing.entries if entry.path in entry.masks), None):
        raise InputError(f"{quoted(asked or 'mask')} gives {own.name} as its own mask. Check its paths.")


def _from_columns(listing: Listing, columns: list[str], log: Log) -> None:
    """A cell names one file, several joined by & ; or |, or a folder."""
    paths, index = Paths(listing.root), cache(_by_image)
    listing.roles.update(columns)
    for entry in listing.entries:
        entry.masks = ()
    for column in columns:
        cells = listing.cells(column)
        names = {
            cell: [cell] if exists(paths.find(cell)) else [name.strip() for name in re.split("[&;|]", cell)]
            for cell in dict.fromkeys(cells)
            if cell.casefold() not in _NO_MASK
        }
        found = paths.find_all(dict.fromkeys(n for own in names.values() for n in own if n), log, masks=True)
        for entry, cell in zip(listing.entries, cells, strict=True):
            for path in (found[name] for name in names.get(cell, []) if name):
                entry.masks += _in_folder(index(path), path, entry) if is_folder(path) else (path,)


def _from_template(listing: Listing, template: str, log: Log) -> None:
    """A template gives a path for every image, so one whose file is absent has no mask."""
    paths, index = Paths(listing.root), cache(_by_image)
    filled = fill_template(template, listing.table)
    for entry in listing.entries:
        cell = filled[entry.row] or ""
        found = paths.matching(cell) if "*" in cell else [paths.find(cell)] if cell else []
        entry.masks = tuple(
            mask
            for path in filter(exists, found)
            for mask in (_in_folder(index(path), path, entry) if is_folder(path) else (path,))
        )
    bare = [entry for entry in listing.entries if not entry.masks]
    example = quoted(filled[bare[0].row], 100) if bare else ""
    if len(bare) == len(listing.entries):
        raise InputError(f"--mask names no file, such as {example}. Paths start from {listing.root}.")
    if bare:
        log.note(f"--mask names no file for {count(len(bare), 'image')}, such as {example}.")


def _from_folder(listing: Listing, folder: Path) -> None:
    by_image = _by_image(folder)
    listing.entries = [entry for entry in listing.entries if not entry.path.is_relative_to(folder)]
    owners = defaultdict(list)
    for entry in listing.entries:
        owners[stem(entry.path.name).casefold()].append(entry)
    for name, entries in owners.items():
        for entry in entries:
            masks = by_image.get(name, [])
            if len(entries) > 1:  # benign/1.png and malignant/1.png
                masks = [mask for mask in masks if mask.parent.name == entry.path.parent.name]
            entry.masks = tuple(masks)
    if not any(entry.masks for entry in listing.entries):
        raise InputError(f"No file in --mask {folder} is named after an image, as x.png or x_mask.png is.")


def _by_image(folder: Path) -> dict[str, list[Path]]:
    """A folder's masks, under the stem of each image that they could be for."""
    found, by_image = survey(folder), defaultdict(list)
    stacks = set(found.segmentations)
    for parts in found.segmentations + found.images:
        name = stem(parts[-1]).casefold()
        owners = {name, layout.masked_stem(name) or layout.maybe_masked_stem(name) or name, _ANY}
        for owner in owners | ({_VOLUME} if parts in stacks or is_volume(parts[-1]) else set()):
            by_image[owner].append(folder.joinpath(*parts))
    return by_image


def _in_folder(by_image: dict[str, list[Path]], folder: Path, image: Entry) -> tuple[Path, ...]:
    """Those named after the image. Failing that, all; or for a slice of a series, the volumes."""
    everything = by_image.get(_ANY, [])
    if image.named and len(everything) == 2 and (mask := _beside_its_crop(everything)):
        return (mask,)
    own = by_image.get(stem(image.path.name).casefold()) or by_image.get(_ANY if image.named else _VOLUME)
    return tuple(own or [folder / image.path.name])


def _beside_its_crop(pair: list[Path]) -> Path | None:
    """The larger of two files that differ in shape and size, as a mask and a crop of its lesion do."""
    with suppress(UnreadableError), reading():
        headers = {path: probe(path) for path in pair}
        crop, mask = sorted(pair, key=lambda path: headers[path].width)
        small, large = headers[crop], headers[mask]
        if small.width < large.width and small.height < large.height and large.frames == 1:
            return mask if small.width * large.height != small.height * large.width or small.depth else None
    return None
