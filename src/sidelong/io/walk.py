"""Finding the files under a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from sidelong.errors import InputError, UnreadableError
from sidelong.io import limits
from sidelong.io.formats.detect import IMAGE_SUFFIX, kind_of
from sidelong.outputs import LEDGER

Parts = tuple[str, ...]  # a relative path


def files_under(root: Path) -> Iterator[Parts]:
    """Every file in sorted order, less hidden ones, system clutter and sidelong's own results."""
    for found, parts in enumerate(_walk(root, (), ()), 1):
        limits.check_count(found, root)
        yield parts


def images_under(root: Path) -> list[Parts]:
    return [parts for parts in files_under(root) if IMAGE_SUFFIX.search(parts[-1]) or _is_dicom(root, parts)]


def _walk(folder: Path, parts: Parts, above: tuple[Path, ...]) -> Iterator[Parts]:
    if len(parts) > limits.NESTING:
        raise InputError(f"{folder} is past the limit of {limits.NESTING} folders within folders.")
    real = folder.resolve()
    if real in above:  # a link back up the tree
        return
    try:
        children = sorted(os.scandir(folder), key=lambda child: child.name)
    except OSError as error:
        raise InputError(f"The folder {folder} cannot be read: {error.strerror}.") from error
    if parts and any(child.name == LEDGER for child in children):
        return
    for child in children:
        if child.name.startswith(".") or child.name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN"):
            continue
        if child.is_dir():
            yield from _walk(folder / child.name, (*parts, child.name), (*above, real))
        else:
            yield (*parts, child.name)


def _is_dicom(root: Path, parts: Parts) -> bool:
    """Scanners name files IM0001 or 1.2.840.7, so a file without a real extension is looked into."""
    _, dot, suffix = parts[-1].rpartition(".")
    if (dot and suffix.isalpha()) or parts[-1].upper() == "DICOMDIR":
        return False
    try:
        return kind_of(root.joinpath(*parts)) == "dicom"
    except (OSError, UnreadableError):
        return False
