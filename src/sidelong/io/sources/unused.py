"""Naming the annotations, tables and flags that play no part, and saying how to use them."""

import re
from pathlib import Path

from sidelong.io.formats import files
from sidelong.io.formats.detect import IMAGE_SUFFIX, stem
from sidelong.io.options import ReadOptions
from sidelong.io.records import Listing, Log
from sidelong.io.sources import layout, region_columns
from sidelong.io.sources.join import lying_in
from sidelong.io.sources.layout import TEXTS, Found, Parts, name_of
from sidelong.io.tables.table import Sheets, Table
from sidelong.wording import count, quoted, some

_ANNOTATED = re.compile(
    rb"<(\w+_)?annotations?\b|\"(annotations|shapes|bbox|segmentation|regions|FeatureCollection|file_name)\"",
    re.IGNORECASE,
)
_FOR_MASKS = re.compile(r"mask|(?<![a-z])(seg|gt(?![a-z])|roi(?![a-z]))|ground.?truth", re.IGNORECASE)
_GLANCE, _MOST_GLANCES, _MOST_FOLDERS = 8192, 50, 20


def report(
    listing: Listing, found: Found | None, tables: list[Table], options: ReadOptions, log: Log
) -> None:
    """`found` is what the dataset's folder holds, and `tables` are those that were read."""
    has_lesions = options.annotations or listing.regions or any(entry.masks for entry in listing.entries)
    if found and not listing.joined:
        _tell_of_tables(listing, found, log)
        tables = [] if has_lesions else [table for _, table in lying_in(listing.root, found, Sheets(None))]
    for table in [] if has_lesions else tables:
        _warn_of_regions(listing, table, log)
    if found and not options.annotations:
        as_labels = any(name.endswith("*.json") for name in listing.joined)
        _warn_of_annotations(
            listing, [p for p in found.texts if not (as_labels and p[-1].endswith(".json"))], log
        )
    elif not has_lesions:
        _warn_of_annotations(listing, _texts_near(listing), log)
    if not has_lesions:
        _warn_of_masks(listing, log)
    _warn_of_flags(listing, options, log)


def _warn_of_annotations(listing: Listing, texts: list[Parts], log: Log) -> None:
    """Files that are named after an image, or whose first bytes are those of an annotation format."""
    stems = {stem(entry.path.name) for entry in listing.entries}
    own = [parts for parts in texts if stem(parts[-1].rpartition(".")[0]) in stems]
    others = sorted(set(texts) - set(own))
    if own:
        folder = "/".join(own[0][: layout.shared_depth([parts[:-1] for parts in own])])
        advice = " If they hold labels, name the field with --label." if own[0][-1].endswith(".json") else ""
        _hint(
            listing,
            log,
            f"Not used: {count(len(own), 'file')} named after the images, such as {name_of(own[0])}. If they "
            f"mark lesions, give --annotations {_shown(listing.root / folder)}.{advice}",
        )
    whole = [
        parts
        for parts in sorted(others, key=len)[:_MOST_GLANCES]
        if _annotates(listing.root.joinpath(*parts))
    ]
    if whole:
        _hint(
            listing,
            log,
            f"Not used: what look like annotations, in {some(map(name_of, whole))}. If they mark lesions, "
            f"give --annotations {_shown(listing.root.joinpath(*whole[0]))}.",
        )


def _texts_near(listing: Listing) -> list[Parts]:
    """For a manifest, which may lie among anything: the texts beside it, its images or their folders."""
    root = listing.root
    folders = list(dict.fromkeys(entry.path.parent for entry in listing.entries))[:_MOST_FOLDERS]
    folders = [root, *(folder for folder in folders if folder.is_relative_to(root) and folder != root)]
    for parent in {root, *(folder.parent for folder in folders[1:])}:
        folders += [parent / name for name in files.names_in(parent) if layout.in_mask_folder((name,))]
    return [
        (*folder.relative_to(root).parts, name)
        for folder in dict.fromkeys(folders)
        for name in files.names_in(folder)
        if name.lower().endswith(TEXTS) and not name.startswith(".")
    ]


def _tell_of_tables(listing: Listing, found: Found, log: Log) -> None:
    used = listing.regions.table.name if listing.regions else ""
    if ("manifest.csv",) in found.tables:
        manifest = _shown(listing.root / "manifest.csv")
        _hint(listing, log, f"The folder was read, and not its manifest. To use that, give {manifest}.")
    elif tables := [name_of(parts) for parts in found.tables if parts[-1] not in used]:
        listing.hints.append(
            f"Not used: {some(tables)}. If a table holds the labels, name their column with --label."
        )
        log.note(f"Not used: {some(tables)}. --metadata joins a table to the images.")


def _warn_of_regions(listing: Listing, table: Table, log: Log) -> None:
    """Boxes are never used unasked, since x, y, width and height may as well place a tile on its slide."""
    if columns := region_columns.find(table):
        path = Path(table.name) if files.is_file(Path(table.name)) else listing.root
        _hint(
            listing,
            log,
            f"Not used: the regions in {some(map(repr, columns.columns), 4)} of {path.name}. "
            f"If they mark lesions, give --annotations {_shown(path)}.",
        )


def _warn_of_masks(listing: Listing, log: Log) -> None:
    """A column, or beside a manifest a folder, that is named for masks."""
    table = listing.table
    columns = [
        name
        for name in table.data.column_names
        if name not in listing.roles
        and _FOR_MASKS.search(name)
        and any(map(IMAGE_SUFFIX.search, table.text(name).drop_null()[:9].to_pylist()))
    ]
    if columns:
        _hint(
            listing,
            log,
            f"Not used: the files in {some(map(quoted, columns))}. If they are masks, give that to --mask.",
        )
    elif not listing.is_folder:
        folders = [listing.root / name for name in files.names_in(listing.root) if _FOR_MASKS.search(name)]
        for folder in [each for each in folders if any(map(IMAGE_SUFFIX.search, files.names_in(each)))][:1]:
            if not listing.entries[0].path.is_relative_to(folder):
                log.note(
                    f"The folder {folder.name} was not used. If it holds masks, give --mask {_shown(folder)}."
                )


def _warn_of_flags(listing: Listing, options: ReadOptions, log: Log) -> None:
    """Flags that match nothing in this dataset."""
    headers = [entry.header for entry in listing.entries if entry.header]
    is_deep = any(each.depth or getattr(each, "deep_grey", False) for each in headers)
    has_stacks = any(each.frames > 1 or getattr(each, "planes", ()) for each in headers)
    has_tiffs = any(hasattr(each, "is_slide") for each in headers)
    idle = {
        "--root": (options.root and listing.is_folder, "the dataset is a folder, not a manifest"),
        "--image": (options.image and listing.is_folder and not listing.joined, "the dataset has no table"),
        "--window": (options.window and not is_deep, "no image is deeper than 8 bits"),
        "--slices": (
            options.slices != type(options).slices and not has_stacks,
            "no file is a volume or a clip",
        ),
        "--regions": (options.regions and not has_tiffs, "no file is a slide or a TIFF"),
        "--resolution": (options.resolution and not has_tiffs, "no file is a slide or a TIFF"),
        "--run-order": (
            options.run_order and not (listing.regions and listing.regions.columns.form == "runs"),
            "no table gives run lengths",
        ),
    }
    for flag, (is_idle, why) in idle.items():
        if is_idle and headers:
            log.warn(f"{flag} changes nothing, since {why}.")


def _hint(listing: Listing, log: Log, sentence: str) -> None:
    log.warn(sentence)
    listing.hints.append(sentence)


def _annotates(path: Path) -> bool:
    try:
        if not files.is_file(path):
            return False
        with files.open_binary(path) as file:
            return bool(_ANNOTATED.search(file.read(_GLANCE).replace(b"\0", b"")))
    except OSError:
        return False


def _shown(path: Path) -> str:
    """As it would be typed from here."""
    text = (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()
    return f'"{text}"' if " " in text else text
