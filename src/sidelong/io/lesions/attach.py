"""Giving each sample the lesion that its mask files describe, and the label that may follow from it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from pydicom import uid

from sidelong.errors import InputError, UnreadableError
from sidelong.io import limits
from sidelong.io.annotations.read import SUFFIXES
from sidelong.io.dataset import Skipped
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.detect import kind_of
from sidelong.io.formats.dicom import datasets
from sidelong.io.formats.dicom.images import DicomHeader
from sidelong.io.formats.file_sample import Header
from sidelong.io.formats.probe import probe
from sidelong.io.formats.volumes.slices import VolumeHeader
from sidelong.io.labels import LESION, NO_LESION
from sidelong.io.lesions import drawn, picture_masks, volume_masks
from sidelong.io.lesions.categories import by_file_name, choices
from sidelong.io.lesions.dicom_masks import Outlines, owners, read_segmentation, read_structure_set
from sidelong.io.lesions.foreground import Choice
from sidelong.io.lesions.picture_masks import place_on_slide
from sidelong.io.lesions.placing import Placing, settle
from sidelong.io.records import Item, Listing, Log
from sidelong.progress import track
from sidelong.wording import some

Users = dict[Path, list[Item]]  # the samples of each mask file

_SLIDE_GLANCE = 4096


def attach_masks(items: list[Item], listing: Listing, categories: Sequence[str], log: Log) -> list[Item]:
    """Check each mask's header against its image's. Returns the samples whose masks can all be used."""
    categories = by_file_name(items, categories, log)
    users, annotated = _users(items)
    unreadable = set()
    if annotated:
        matched = drawn.named_as_masks(annotated)
        unreadable = matched.keys() - drawn.place(items, matched, categories, log).keys()
    broken: dict[str, str] = {}  # the reason, by the image's name
    masks: dict[Path, Header | Outlines] = {}
    for path, own in track(users.items(), "Reading mask headers", len(users)) if users else ():
        try:
            with reading(f"its mask {path.name}"):
                masks[path] = _open(path, is_slide=bool(own[0].sample.region))
        except UnreadableError as error:
            broken |= {item.entry.name: str(error) for item in own}
    beside = {path: name for path, name in listing.segmentations.items() if path not in users}
    for outlines, own in _found_beside(beside, items, log):
        masks[outlines.path], users[outlines.path] = outlines, own
    if categories and not (users or annotated):
        raise InputError(
            f"--categories chooses among annotations or masks, and {listing.table.name} has none."
        )

    placings = []
    chosen = _choices(masks, users, listing, categories, log) if masks else {}
    for path, mask in masks.items():
        for own in _by_image(users[path], in_space=isinstance(mask, VolumeHeader | Outlines)):
            try:
                with reading(f"its mask {path.name}"):
                    placings.append(_place(path, mask, own, chosen[path.parent], log))
            except UnreadableError as error:
                broken |= {item.entry.name: str(error) for item in own}
    broken = settle(placings, log) | broken
    for name, entry in {item.entry.name: item.entry for item in items}.items():
        if name in broken and name not in unreadable:
            log.skip(entry, broken[name])
    return [item for item in items if item.entry.name not in broken and item.entry.name not in unreadable]


def _users(items: list[Item]) -> tuple[Users, Users]:
    """Of mask files, and of annotation files that are named as masks."""
    users: Users = defaultdict(list)
    annotated: Users = defaultdict(list)
    for item in items:
        # A VOC export has each mask twice: coloured by class, and by object in colours that name nothing.
        by_class = any(path.parent.name == "SegmentationClass" for path in item.entry.masks)
        for path in item.entry.masks:
            if not (by_class and path.parent.name == "SegmentationObject"):
                (annotated if path.suffix.lower() in SUFFIXES else users)[path].append(item)
    return users, annotated


def _open(path: Path, *, is_slide: bool) -> Header | Outlines:
    if kind_of(path) == "dicom" and datasets.role(path) == "segmentation":
        return _outlines(path)
    header = probe(path)
    if not is_slide:
        limits.check_size(header.width, header.height, header.frames)
    return header


def _outlines(path: Path) -> Outlines:
    dataset = datasets.open_dataset(path)
    is_contours = dataset.get("SOPClassUID") == uid.RTStructureSetStorage
    return (read_structure_set if is_contours else read_segmentation)(path, dataset)


def _found_beside(paths: dict[Path, str], items: list[Item], log: Log) -> list[tuple[Outlines, list[Item]]]:
    found = []
    for path, name in paths.items():
        try:
            with reading():
                found.append(_outlines(path))
        except UnreadableError as error:
            log.unused.append(Skipped(name, f"it is a segmentation, and {error}"))
    pairs = list(zip(found, owners(found, items), strict=True))
    log.unused += [
        Skipped(paths[each.path], "it is a segmentation of none of the images")
        for each, own in pairs
        if not own
    ]
    return [(each, own) for each, own in pairs if own]


def _choices(
    masks: dict[Path, Header | Outlines], users: Users, listing: Listing, categories: Sequence[str], log: Log
) -> dict[Path, Choice]:
    segments: set[str] = set()
    surroundings: set[str] = set()
    pictures = []
    for path, mask in masks.items():
        if isinstance(mask, Outlines):
            segments.update(mask.segments.values())
            surroundings.update(mask.segments[number] for number in mask.surroundings)
        elif isinstance(mask, VolumeHeader):
            segments.update(segment.name for segment in mask.volume.segments)
        elif (
            not isinstance(mask, DicomHeader)
            and not users[path][0].sample.region
            and getattr(mask, "channels", 1) == 1
            and mask.format not in ("Array", "Video")
        ):
            pictures.append(path)
    if not categories and len(segments) > 1:
        but = f", but not {some(sorted(surroundings))}" if surroundings else ""
        log.note(
            f"Counted as the lesion: {some(sorted(segments - surroundings), 12)}{but}. See --categories."
        )
    return choices(categories, masks.keys(), pictures, listing.category_values, segments, log)


def _by_image(items: list[Item], *, in_space: bool) -> list[list[Item]]:
    """To a mask that lies in space, the slices of a DICOM series are one image."""
    images = defaultdict(list)
    for item in items:
        series = (
            item.header.series if in_space and isinstance(item.header, DicomHeader) and item.ends else None
        )
        images[item.entry.name if series is None else (series, item.ends)].append(item)
    return list(images.values())


def _place(path: Path, mask: Header | Outlines, items: list[Item], choice: Choice, log: Log) -> Placing:
    is_slide = bool(items[0].sample.region)
    if is_slide and isinstance(mask, Outlines | VolumeHeader):
        raise UnreadableError("it is a volume, and the image is a slide. Give a mask picture, or annotations")
    if isinstance(mask, Outlines):
        return Placing(items, [mask.place(items, mask.chosen(choice))])
    if isinstance(mask, VolumeHeader):
        return volume_masks.place(path, mask.volume, items, choice, log)
    if is_slide:
        return place_on_slide(path, mask, items[0], choice)
    return picture_masks.place_picture(path, mask, items, choice, log)


def label_by_masks(items: Sequence[Item], listing: Listing, log: Log) -> list[Item]:
    """Label each sample by whether its mask is empty. Those with an unreadable mask are skipped."""
    if all(item.lesion is None for item in items):
        raise InputError(f"--label-from mask needs masks, and {listing.table.name} has none.")
    kept, failed = [], set()
    for item in track(items, "Reading masks", len(items)):
        item.label = ""
        try:
            if item.lesion is not None:
                item.label = LESION if item.lesion.raster(*_glance(item)).any() else NO_LESION
        except UnreadableError as error:
            if item.entry.name not in failed:
                log.skip(item.entry, error)
            failed.add(item.entry.name)
        else:
            kept.append(item)
    log.note(f"Labels follow from the masks: {NO_LESION} where the mask is empty, otherwise {LESION}.")
    if NO_LESION not in {item.label for item in kept} and any(item.lesion is None for item in kept):
        log.note(f"No mask is empty, so images without a mask are labelled {NO_LESION}.")
        for item in kept:
            item.label = item.label or NO_LESION
    return kept


def _glance(item: Item) -> tuple[int, int]:
    """A size at which to look for a lesion. A whole slide is far too large."""
    height, width = item.shape
    step = -(-max(height, width) // _SLIDE_GLANCE) if item.sample.region else 1
    return -(-height // step), -(-width // step)


def note_missing_masks(items: Sequence[Item], log: Log) -> None:
    """Warn of a class that has masks on only some images: the other lesions stay in view."""
    masked = Counter(item.label for item in items if item.lesion is not None)
    for label in sorted(masked)[:20]:
        if bare := sorted({item.entry.name for item in items if item.lesion is None and item.label == label}):
            log.warn(
                f"In {label}, {masked[label]:,} images have a mask and {len(bare):,} have none "
                f"({some(bare, 2)}). Any lesion in those stays in view."
            )
