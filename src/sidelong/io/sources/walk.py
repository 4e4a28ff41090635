"""Finding the files under a folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sidelong.errors import InputError, UnreadableError
from sidelong.io import limits
from sidelong.io.dataset import Skipped
from sidelong.io.formats import unread
from sidelong.io.formats.bundles.members import BUNDLE_SUFFIX
from sidelong.io.formats.detect import IMAGE_SUFFIX, kind_of
from sidelong.io.formats.dicom import datasets
from sidelong.io.records import Listing, Log
from sidelong.io.tables.storage import is_table
from sidelong.outputs import LEDGER, protect
from sidelong.wording import legible

Parts = tuple[str, ...]  # a relative path
TEXTS = (".json", ".geojson", ".xml", ".txt")


@dataclass
class Found:
    """The files under a folder, by what they hold."""

    images: list[Parts] = field(default_factory=list)  # mask pictures among them
    segmentations: list[Parts] = field(default_factory=list)  # DICOM SEG
    texts: list[Parts] = field(default_factory=list)  # may be annotations
    tables: list[Parts] = field(default_factory=list)
    bundles: list[Parts] = field(default_factory=list)  # files that may hold many pictures
    unused: dict[Parts, str] = field(default_factory=dict)  # with the reason

    def set_aside(self, listing: Listing, folder: Path, prefix: Parts, log: Log) -> None:
        """Keep the files that are not images."""
        listing.segmentations |= {
            folder.joinpath(*each): name_of(prefix + each) for each in self.segmentations
        }
        log.unused += [Skipped(name_of(prefix + parts), reason) for parts, reason in self.unused.items()]


def name_of(parts: Parts) -> str:
    return legible("/".join(parts))


def files_under(root: Path) -> Iterator[Parts]:
    """Every file in sorted order, less hidden ones, system clutter and sidelong's own results."""
    for found, parts in enumerate(_walk(root, (), ()), 1):
        limits.check_count(found, root)
        yield parts


def survey(root: Path) -> Found:
    found = Found()
    for parts in files_under(root):
        name = parts[-1].lower()
        if name.endswith((".dcm", ".dicom", ".ima")) or _is_bare_dicom(root, parts):
            role = datasets.role(root.joinpath(*parts))
            if role in ("image", "segmentation"):
                (found.images if role == "image" else found.segmentations).append(parts)
            else:
                found.unused[parts] = f"it is a DICOM {role}, not an image or a segmentation"
        elif IMAGE_SUFFIX.search(name):
            found.images.append(parts)
        elif name.endswith(TEXTS):
            found.texts.append(parts)
        else:
            _sort_other(parts, found)
    return found


def _sort_other(parts: Parts, found: Found) -> None:
    if BUNDLE_SUFFIX.search(parts[-1]):
        found.bundles.append(parts)
    if is_table(Path(parts[-1])):
        found.tables.append(parts)
    elif why := unread.reason(parts[-1]):
        found.unused[parts] = why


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
            protect([child.path])
            yield (*parts, child.name)


def _is_bare_dicom(root: Path, parts: Parts) -> bool:
    """Scanners name files IM0001 or 1.2.840.7, so a file without a real extension is looked into."""
    _, dot, suffix = parts[-1].rpartition(".")
    if (dot and suffix.isalpha() and suffix.lower() not in ("dic", "img")) or parts[-1].upper() == "DICOMDIR":
        return False
    try:
        return kind_of(root.joinpath(*parts)) == "dicom"
    except (OSError, UnreadableError):
        return False
