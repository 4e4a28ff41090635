"""Giving each sample the lesion, and perhaps the label, that its annotations describe."""

from collections.abc import Sequence
from pathlib import Path

from sidelong.errors import InputError, UnreadableError
from sidelong.io.annotations import table
from sidelong.io.annotations.read import FORMATS, match, read_all, read_files
from sidelong.io.annotations.shapes import Drawing, Polygon, Shape, Shapes, View
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.tiff import TiffHeader
from sidelong.io.formats.volumes.slices import VolumeHeader
from sidelong.io.labels import NO_LESION, key, listed, unified
from sidelong.io.lesions.placing import Doubt, Placing, Union, bounds_doubt, exif_doubt, settle, turns
from sidelong.io.records import Entry, Item, Listing, Log
from sidelong.wording import clipped, count, some, tally

Matched = dict[str, list[Drawing]]  # by the image's name

_POSE_DOUBT = Doubt("The images' long YOLO lines", ("as polygons", "as the boxes of poses"), "accept")


def attach_annotations(
    items: list[Item], listing: Listing, path: Path, categories: Sequence[str], log: Log, *, label: bool
) -> list[Item]:
    """Returns the samples whose annotations can be read. With `label`, each is labelled by its categories."""
    if listing.regions:
        drawings, strays = table.read(listing.regions, listing, log), list[Drawing]()
        matched = {drawing.stated: [drawing] for drawing in drawings}
    else:
        drawings = read_all(path.expanduser())
        matched, strays = match(drawings, listing.entries)
    if not any(not drawing.problem for own in matched.values() for drawing in own):
        raise _nothing_matches(path, drawings, listing)
    # A folder may hold any other text file; one that does not parse and has no image is not YOLO's.
    broken = [each for each in strays if each.problem and each.format != "YOLO"]
    strays = [each for each in strays if not each.problem]
    if broken:
        log.warn(f"Not used: {some(each.source for each in broken)}. Of the first, {broken[0].problem}.")
    if strays:
        names = [each.source.name if each.is_sidecar else each.stated for each in strays]
        log.warn(f"No image matches the annotations for {some(names)}.")
    if twice := [name for name, own in matched.items() if len(own) > 1]:
        log.note(f"Annotated more than once, and given all the shapes: {some(twice)}.")
    formats = sorted({drawing.format for own in matched.values() for drawing in own if not drawing.problem})
    empty = sum(not any(each.shapes or each.problem for each in own) for own in matched.values())
    log.note(
        f"{some(formats)} annotations match {count(len(matched), 'image')}; {empty:,} of them have no shape."
    )

    labels = place(items, matched, categories, log)
    items = [item for item in items if item.entry.name in labels or item.entry.name not in matched]
    unmatched = {item.entry.name: item.entry for item in items if item.entry.name not in matched}
    # Most tools write nothing for an image without a lesion. Where this one does, or some annotations
    # have lost their image, silence cannot be taken to mean that.
    silence_is_none = not (empty or strays or broken) and (
        formats == ["YOLO"] or len(set(labels.values())) == 1
    )
    if unmatched and not (label and silence_is_none):
        log.warn(f"No annotation matches {count(len(unmatched), 'image')}: {some(unmatched)}.")
    if not label:
        return items
    log.note(f"Labels follow from the annotations: each image's categories, or {NO_LESION}.")
    if unmatched and silence_is_none:
        log.note(f"Taken to have no lesion, since nothing annotates them: {count(len(unmatched), 'image')}.")
    elif unmatched:
        for entry in unmatched.values():
            log.skip(entry, "no annotation matches it, so its label is unknown")
        items = [item for item in items if item.entry.name in labels]
    for item in items:
        item.label, item.lesion = labels.get(item.entry.name, NO_LESION), item.lesion or Union()
    return items


def named_as_masks(users: dict[Path, list[Item]]) -> Matched:
    """The drawings in annotation files that a manifest gives in its mask column."""
    by_file: dict[Path, list[Drawing]] = {}
    for drawing in read_files(list(users)):
        by_file.setdefault(drawing.source, []).append(drawing)
    matched: Matched = {}
    for path, drawings in by_file.items():
        entries = {item.entry.name: item.entry for item in users[path]}
        own = (
            dict.fromkeys(entries, drawings)
            if drawings[0].is_sidecar
            else match(drawings, entries.values())[0]
        )
        for name, found in own.items():
            matched.setdefault(name, []).extend(found)
    return matched


def place(items: Sequence[Item], matched: Matched, categories: Sequence[str], log: Log) -> dict[str, str]:
    """Add the chosen shapes to each sample's lesion. Returns a label for each image that could be read."""
    found = [category for own in matched.values() for drawing in own for category, _ in drawing.shapes]
    spelling = dict(zip(map(key, found), unified(found), strict=True))
    asked = listed(categories, spelling)
    if unknown := [name for name in asked if key(name) not in spelling]:
        raise InputError(
            f"--categories {unknown[0]} is not among the annotations, which have {tally(found)}."
        )
    wanted = set(map(key, asked)) or set(spelling)
    if len(spelling) > 1:
        counted = some(sorted(spelling[name] for name in wanted), 12) if asked else "all; see --categories"
        log.note(f"The shapes' categories are {tally(unified(found))}. Counted as the lesion: {counted}.")

    labels: dict[str, str] = {}
    failed: dict[str, tuple[Entry, str]] = {}
    placed: list[tuple[Drawing, Placing]] = []
    for item in items:
        name, own = item.entry.name, matched.get(item.entry.name, [])
        try:
            placed += [(drawing, _placing(drawing, wanted, item)) for drawing in own]
        except UnreadableError as error:
            failed[name] = item.entry, str(error)
            continue
        if own:
            present = {key(category) for drawing in own for category, _ in drawing.shapes} & wanted
            labels[name] = (
                "|".join(sorted(spelling[category] or category for category in present)) or NO_LESION
            )
    for entry, reason in failed.values():
        log.skip(entry, reason)
    settle([placing for _, placing in placed], log)
    _report(placed, log)
    return labels


def _placing(drawing: Drawing, wanted: set[str], item: Item) -> Placing:
    with reading(f"its annotations {drawing.source.name}"):
        if drawing.problem:
            raise UnreadableError(drawing.problem)
        if isinstance(item.header, VolumeHeader) and item.header.frames > 1:
            raise UnreadableError("they are flat shapes, but the image is a volume. Give it a label volume")
        shapes = [shape for category, shape in drawing.shapes if key(category) in wanted]
        views, doubt = _views(drawing, item, is_empty=not shapes)
    ways = [
        [Shapes(tuple(shape for shape in shapes if _shows(shape, view)), view, turn)] for view, turn in views
    ]
    if not doubt and (boxes := [shape for category, shape in drawing.as_poses if key(category) in wanted]):
        [(view, turn)], doubt = views, _POSE_DOUBT
        ways.append([Shapes(tuple(box for box in boxes if _shows(box, view)), view, turn)])
    return Placing([item], ways, doubt if shapes else None)


def _views(drawing: Drawing, item: Item, *, is_empty: bool) -> tuple[list[tuple[View, int]], Doubt | None]:
    """What the shapes may have been drawn on: the image's box in their coordinates, and its EXIF turn."""
    image = item.header
    if drawing.size and not is_empty:
        width, height = drawing.size
        order = turns("the annotated picture", (height, width), item)
        views = [((0, 0, width, height), turn) for turn in order]
        # Some tools state the size of the stored pixels, yet draw on the turned ones, or the reverse.
        is_stated = len(order) == 1
        if (
            is_stated
            and image.orientation != 1
            and all(isinstance(shape, Polygon) for _, shape in drawing.shapes)
        ):
            views.append(((0, 0, height, width), image.orientation if order == [1] else 1))
        return list(views), exif_doubt("shapes", [turn for _, turn in views], is_stated=is_stated)
    if isinstance(image, TiffHeader) and image.bounds and any(image.bounds[:2]) and not drawing.is_relative:
        x, y, *_ = image.bounds
        corners = [(x, y), (0, 0)] if drawing.format == "GeoJSON" else [(0, 0), (x, y)]
        doubt = bounds_doubt("shapes", is_cropped=drawing.format == "GeoJSON")
        return [((-x, -y, image.width - x, image.height - y), 1) for x, y in corners], doubt
    shapes = {1: image.grid or (image.height, image.width), image.orientation: image.stored}
    views = [
        ((0, 0, *((1, 1) if drawing.is_relative else shape[::-1])), turn) for turn, shape in shapes.items()
    ]
    return list(views), exif_doubt("shapes", list(shapes))


def _shows(shape: Shape, view: View) -> bool:
    return bool(shape.area()) and shape.meets(*view)


def _report(placed: list[tuple[Drawing, Placing]], log: Log) -> None:
    flat, outside, scaled = set(), set(), set()
    for drawing, placing in placed:
        [item], [lesion] = placing.items, placing.ways[placing.chosen]
        assert isinstance(lesion, Shapes)
        if not all(_shows(shape, lesion.view) for _, shape in drawing.shapes):
            flat.add(item.entry.name)
        if any(
            isinstance(shape, Polygon) and shape.share_within(*lesion.view) < 0.5 for shape in lesion.shapes
        ):
            outside.add(item.entry.name)
        if drawing.size and sorted(drawing.size) != sorted(item.header.stored):
            scaled.add(item.entry.name)
        if drawing.remark:
            log.note(drawing.remark)
    if flat:
        log.warn(
            f"Degenerate shapes (points, lines, or off the picture) hide nothing in {some(sorted(flat), 5)}."
        )
    if outside:
        log.warn(
            f"Shapes lie mostly outside their image in {some(sorted(outside), 5)}. "
            "Check that they were drawn on these pictures, at this size."
        )
    if scaled:
        log.note(f"Annotations drawn at another size were scaled to fit {some(sorted(scaled))}.")


def _nothing_matches(path: Path, drawings: list[Drawing], listing: Listing) -> InputError:
    if readable := next((drawing for drawing in drawings if not drawing.problem), None):
        return InputError(
            f"The annotations in {path} match no image by name. They are for images such as "
            f"{clipped(readable.stated or readable.source.stem)}, "
            f"and {listing.table.name} has {clipped(listing.entries[0].name)}."
        )
    example = f" For example {drawings[0].source}: {drawings[0].problem}." if drawings else ""
    return InputError(f"--annotations {path} holds no readable {FORMATS}.{example}")
