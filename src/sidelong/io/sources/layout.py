"""The files under a folder, and what their names say: image or mask, split, class or patient."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sidelong.errors import InputError, UnreadableError
from sidelong.io import limits
from sidelong.io.dataset import Skipped
from sidelong.io.formats.detect import IMAGE_SUFFIX, kind_of, why_unread
from sidelong.io.formats.dicom import datasets
from sidelong.io.formats.files import ARCHIVE_SUFFIX, BUNDLE_SUFFIX, Parts, children
from sidelong.io.records import Listing, Log
from sidelong.io.tables.storage import is_table
from sidelong.outputs import LEDGER, protect
from sidelong.wording import legible

_FIGURES = 3  # pictures that a folder of archives or bundles may hold for its README
TEXTS = (".json", ".geojson", ".xml", ".txt")


_IMAGES = r"images?|imgs?|scans?|jpegimages|images(?:tr|ts|va)|dicoms?|slides|volumes"
_MASKS = r"masks?|gts?|ground[ _-]?truths?|segs?|segm|segmentations?|msk"
_TAIL = r"(?:[ _-](?:dir|folder|v\d+))?"
_IMAGE_FOLDER = re.compile(rf"(?:(.+)[ _-])?(?:{_IMAGES}){_TAIL}|rawdata|derivatives", re.IGNORECASE)
_MASK_FOLDER = re.compile(
    rf"(?:(.+)[ _-])?(?:{_MASKS}|labels?(?:tr|ts|va)?|annotations?){_TAIL}"
    r"|segmentation(?:class|object)|ann_dir",
    re.IGNORECASE,
)
_BOTH = re.compile(rf"(?:.*[ _-])?(?:{_IMAGES})[ _-]*(?:and|with|&|\+)[ _-]*\w+", re.IGNORECASE)
_SPLIT = re.compile(
    r"(train|training|trainval|val|valid|validation|dev|development|tune|tuning|test|testing|holdout)"
    r"(?:[ _-]?(?:set|data|dataset)|20\d\d)?",
    re.IGNORECASE,
)
_PATIENT = re.compile(
    r"(?:patient|pat|pt|p|case|subject|subj|sub|id)[ _-]?\d+|sub-[a-z]+\d[a-z\d]*", re.IGNORECASE
)
# One of the pieces in which a large download comes.
_PIECE = re.compile(
    rf"images_\d{{3}}|(?:.*[ _-])?(?:{_IMAGES}|volume)[ _-](?:part|pt)[ _-]?\d+", re.IGNORECASE
)
_SERIAL = re.compile(r"^0\d\d$|\d{4}")
_MASK_NAME = re.compile(rf"(?:(.*?)[ _.-]+)?(?:{_MASKS})(?:[ _-]?\d{{1,2}})?", re.IGNORECASE)
_SLICER_NAME = re.compile(r"segmentation(?:_\d+)?(?:\.seg|(?:-\w+)*-label(?:_\d+)?)", re.IGNORECASE)
_MASK_PREFIX = re.compile(rf"(?:{_MASKS})[ _-](.+)", re.IGNORECASE)
# These words also name images, as in no_tumor.png, so they mark a mask only if its image exists.
_MAYBE_MASK_NAME = re.compile(
    r"(.+?)[ _.-]+(?:tumou?r|lesion|other|roi|labels?|anno|annotation)(?:[ _-]?\d{1,2})?", re.IGNORECASE
)
_MOST_NUMBERED_CLASSES, _MOST_CLASSES = 10, 20


@dataclass
class Found:
    """The files under a folder, by what they hold."""

    images: list[Parts] = field(default_factory=list)  # mask pictures among them
    segmentations: list[Parts] = field(default_factory=list)  # DICOM SEG
    texts: list[Parts] = field(default_factory=list)  # may be annotations
    tables: list[Parts] = field(default_factory=list)
    bundles: list[Parts] = field(default_factory=list)  # files that may hold many pictures
    unused: dict[Parts, str] = field(default_factory=dict)  # with the reason
    archives: list[Parts] = field(default_factory=list)  # that were not opened

    @property
    def has_images(self) -> bool:
        return len(self.images) > _FIGURES

    def set_aside(self, listing: Listing, folder: Path, prefix: Parts, log: Log) -> None:
        """Keep the files that are not images."""
        listing.segmentations |= {
            folder.joinpath(*each): name_of(prefix + each) for each in self.segmentations
        }
        log.unused += [Skipped(name_of(prefix + parts), reason) for parts, reason in self.unused.items()]


def name_of(parts: Parts) -> str:
    return legible("/".join(parts))


def files_under(root: Path, *, archives: bool = False) -> Iterator[Parts]:
    """Every file in sorted order, less hidden ones, system clutter and sidelong's own results.

    With `archives`, those are opened as folders.
    """
    for found, parts in enumerate(_walk(root, (), (), archives), 1):
        limits.check_count(found, root)
        yield parts


def survey(root: Path) -> Found:
    """Archives are opened only where no images lie loose, or those that were unpacked would count twice."""
    found = _sorted(root, files_under(root))
    return (
        _sorted(root, files_under(root, archives=True)) if found.archives and not found.has_images else found
    )


def _sorted(root: Path, files: Iterator[Parts]) -> Found:
    found = Found()
    for parts in files:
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
    elif ARCHIVE_SUFFIX.search(parts[-1]):
        found.archives.append(parts)
    elif why := why_unread(parts[-1]):
        found.unused[parts] = why


def _walk(folder: Path, parts: Parts, above: tuple[Path, ...], archives: bool) -> Iterator[Parts]:
    if len(parts) > limits.NESTING:
        raise InputError(f"{folder} is past the limit of {limits.NESTING} folders within folders.")
    real = folder.resolve()
    if real in above:  # a link back up the tree
        return
    try:
        names = children(folder)
    except OSError as error:
        raise InputError(f"The folder {folder} cannot be read: {error.strerror}.") from error
    if parts and LEDGER in names:
        return
    for name, is_folder in names.items():
        if name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN"):
            continue
        is_opened = (
            archives and ARCHIVE_SUFFIX.search(name) and not is_table(name) and (folder / name).is_file()
        )
        if is_folder or is_opened:
            yield from _walk(folder / name, (*parts, name), (*above, real), archives)
        else:
            protect([f"{folder}{os.sep}{name}"])
            yield (*parts, name)


def _is_bare_dicom(root: Path, parts: Parts) -> bool:
    """Scanners name files IM0001 or 1.2.840.7, so a file without a real extension is looked into."""
    _, dot, suffix = parts[-1].rpartition(".")
    if (dot and suffix.isalpha() and suffix.lower() not in ("dic", "img")) or parts[-1].upper() == "DICOMDIR":
        return False
    try:
        return kind_of(root.joinpath(*parts)) == "dicom"
    except (OSError, UnreadableError):
        return False


def in_mask_folder(folders: Parts) -> bool:
    return any(_MASK_FOLDER.fullmatch(name) and not _BOTH.fullmatch(name) for name in _unpacked(folders))


def _unpacked(folders: Parts) -> Parts:
    """As they would be named with each archive unpacked: benign.zip and benign.zip/benign are benign."""
    names = [ARCHIVE_SUFFIX.sub("", name) for name in folders]
    return tuple(
        name for at, name in enumerate(names) if name == folders[at] or folders[at + 1 : at + 2] != (name,)
    )


def masked_stem(stem: str) -> str | None:
    """The stem of the image that a name such as x_mask_1 belongs to; None if it is no mask's name."""
    if _SLICER_NAME.fullmatch(stem):
        return ""
    match = _MASK_NAME.fullmatch(stem)
    if not (match and match[1]):  # mask_1 is the mask of 1
        match = _MASK_PREFIX.fullmatch(stem) or match
    return match[1] or "" if match else None


def is_numbered_mask(stem: str) -> bool:
    return bool((match := _MASK_NAME.fullmatch(stem)) and not match[1])


def maybe_masked_stem(stem: str) -> str | None:
    match = _MAYBE_MASK_NAME.fullmatch(stem)
    return match[1] if match else None


def context(folders: Parts) -> Parts:
    """Folders without those that only say image or mask. Of train_images, train remains."""
    kept = []
    for name in _unpacked(folders):
        role = _IMAGE_FOLDER.fullmatch(name) or _MASK_FOLDER.fullmatch(name)
        if not role or role[1]:
            kept.append(role[1] if role else name)
    return tuple(kept)


def levels(folders: Parts) -> Parts:
    """The folders that may name a split, a class or a patient."""
    return tuple(name for name in context(folders) if not _PIECE.fullmatch(name))


def split_and_levels(folders: Parts) -> tuple[str, Parts]:
    """The split that a path names, and the folders left to name a class or a patient."""
    names = levels(folders)
    split = next((match[1].lower() for name in names if (match := _SPLIT.fullmatch(name))), "")
    return split, tuple(name for name in names if not _SPLIT.fullmatch(name))


def split_among_words(name: str) -> str:
    """The split that one of a name's words gives. MNIST calls its test set t10k."""
    words = re.split(r"[\W_]+", name.lower().replace("t10k", "test"))
    return next((match[1] for word in words if (match := _SPLIT.fullmatch(word))), "")


def splits_in_longer_names(names: Collection[str]) -> dict[str, str]:
    """The split of each folder, where names such as ISIC_Training_Data differ in nothing else."""
    splits = {name: split_among_words(name) for name in names}
    rests = {frozenset(re.findall(r"[a-z]{2,}", name.lower())) - {split} for name, split in splits.items()}
    return (
        splits if all(splits.values()) and len(set(splits.values())) == len(names) > 1 == len(rests) else {}
    )


def shared_depth(paths: Collection[Parts]) -> int:
    """How many leading folders all the paths have in common."""
    return len(os.path.commonprefix(list(paths)))  # noqa: RUF071 (on tuples it compares whole names)


def names_at(paths: Collection[Parts], depth: int) -> set[str]:
    return {path[depth] for path in paths if len(path) > depth}


def are_patients(names: Collection[str]) -> bool:
    """Whether sibling folders are too many, or too much like identifiers, to be classes."""
    if len(names) > _MOST_CLASSES:
        return True
    if len(names) > _MOST_NUMBERED_CLASSES and all(re.search(r"\d", name) for name in names):
        return True
    is_one_series = len({re.sub(r"\d{3}$", "", name) for name in names}) == 1  # IMD002, IMD105
    return len(names) > 2 and (
        is_one_series or all(_PATIENT.fullmatch(n) or _SERIAL.search(n) for n in names)
    )


def are_shelves(paths: Collection[Parts]) -> bool:
    """Whether the top folders only gather patients by their first digits, as in p10/p10000032."""
    return all(
        len(path) > 1 and path[1].startswith(path[0]) and _PATIENT.fullmatch(path[1]) for path in paths
    )


def named_patient(folders: Sequence[str]) -> str:
    """The innermost folder that says it is a patient's."""
    return next((name for name in reversed(folders) if _PATIENT.fullmatch(name)), "")


def patient_depth(paths: Collection[Parts]) -> int | None:
    """Where the patients' folders are, under the class folders that `paths` begin with."""
    for depth in range(1, max(map(len, paths))):
        names = names_at(paths, depth)
        in_one_class = len({(path[0], path[depth]) for path in paths if len(path) > depth}) == len(names)
        if are_patients(names) or (in_one_class and len(names) >= _MOST_NUMBERED_CLASSES):
            return depth
    return None


def patient_folders(paths: Sequence[Parts]) -> list[str]:
    """For each path, its folder at the first depth that looks like patients, or else the most varied one."""
    distinct = set(paths)
    if are_shelves(distinct):
        return [path[1] for path in paths]
    names = [names_at(distinct, depth) for depth in range(max(map(len, distinct)))]
    varied = max(range(len(names)), key=lambda depth: (len(names[depth]), depth), default=0)
    depth = next((depth for depth, level in enumerate(names) if are_patients(level)), varied)
    return [path[depth] if len(path) > depth else "" for path in paths]
