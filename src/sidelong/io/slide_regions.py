"""Choosing the regions of a slide: on its tissue, and clear of its lesions."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from sidelong.errors import InputError, UnreadableError
from sidelong.io import limits
from sidelong.io.annotations.shapes import Shapes
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.slide import Pyramid, SlideSample, open_pyramid, read_region
from sidelong.io.formats.tiff import TiffHeader
from sidelong.io.lesions.picture_masks import SlideMask
from sidelong.io.lesions.placing import Union
from sidelong.io.options import ReadOptions
from sidelong.io.records import Item, Log, Scale
from sidelong.io.sample import Box, Lesion
from sidelong.progress import track
from sidelong.wording import count, some

REGIONS = 32
_FINEST = 0.5  # µm per pixel: a 20× objective
_MARGIN = 0.125  # of a region's side, kept between it and the lesion
_GLANCE = 64  # pixels along a region, where only the presence of a lesion matters

SIDE = 512  # of a region, in pixels at the chosen resolution
_OVERVIEW_PIXELS = 25_000_000
_LOOKS = 40  # places tried for each region wanted, where there is no overview
_GLASS, _BLACK = 210, 15
# Regions full of tissue come first. A lesion takes the middle of a section, so with edges admitted
# freely, the slides that have one would show more glass.
_TISSUE_SHARES = (0.9, 0.5, 0.1)


def cut(items: list[Item], options: ReadOptions, scale: Scale, log: Log) -> list[Item]:
    """Replace each slide by its regions. The resolution is kept in `scale`, for later datasets."""
    slides = {
        item.entry.name: item.header.microns
        for item in items
        if isinstance(item.sample, SlideSample) and isinstance(item.header, TiffHeader)
    }
    if not slides:
        return items
    microns = _resolution(slides, options, scale, log)
    if whole := {item.entry.name for item in items} - slides.keys():
        log.warn(f"Read whole, beside slides that are read by region: {count(len(whole), 'file')}.")
    most, samples = options.regions or REGIONS, []
    for item in track(items, "Finding tissue", len(items)):
        if item.entry.name not in slides:
            samples.append(item)
            continue
        own = slides[item.entry.name]
        try:
            with reading():
                samples += _regions(item, microns / own if microns and own else 1, most)
        except UnreadableError as error:
            log.skip(item.entry, error)
    at = f"{microns:g} µm per pixel" if microns else "full resolution"
    log.note(f"Slides are read at {at}, in up to {most} regions of {SIDE} × {SIDE} pixels each.")
    return samples


def _resolution(slides: dict[str, float | None], options: ReadOptions, scale: Scale, log: Log) -> float:
    """Micrometres per pixel, or 0 where no slide states its own."""
    known = [microns for microns in slides.values() if microns]
    if options.resolution and not known:
        raise InputError("--resolution cannot be applied, since no slide states the size of its pixels.")
    if options.resolution or "microns" not in scale:
        scale["microns"] = [options.resolution or (round(max(_FINEST, *known), 4) if known else 0.0)]
    [target] = scale["microns"]
    if target and (unknown := [name for name, microns in slides.items() if not microns]):
        log.warn(f"Read at full resolution, since they state no pixel size: {some(unknown)}.")
    if target and (coarse := [name for name, microns in slides.items() if (microns or 0) > 1.1 * target]):
        log.warn(f"Enlarged, and so blurred, to reach {target:g} µm per pixel: {some(coarse)}.")
    return target


def _regions(item: Item, zoom: float, most: int) -> list[Item]:
    width, height = item.header.width, item.header.height

    def is_clear(box: Box) -> bool:
        margin = round(_MARGIN * (box[2] - box[0]))
        around = (
            max(box[0] - margin, 0),
            max(box[1] - margin, 0),
            min(box[2] + margin, width),
            min(box[3] + margin, height),
        )
        return item.lesion is None or not _within(item.lesion, around, item).raster(_GLANCE, _GLANCE).any()

    zoom, boxes = choose_regions(item.entry.path, zoom, most, is_clear)
    if not boxes:
        raise UnreadableError("no tissue was found on it")
    assert isinstance(item.sample, SlideSample)
    return [
        replace(
            item,
            sample=replace(item.sample, region=box, zoom=zoom),
            lesion=item.lesion and _within(item.lesion, box, item),
        )
        for box in boxes
    ]


def _within(lesion: Lesion, box: Box, slide: Item) -> Lesion:
    if isinstance(lesion, Union):
        return Union(tuple(_within(part, box, slide) for part in lesion.parts))
    if isinstance(lesion, Shapes):
        return lesion.within(box, slide.header.width, slide.header.height)
    assert isinstance(lesion, SlideMask)
    return replace(lesion, region=box)


def choose_regions(
    path: Path, zoom: float, most: int, is_clear: Callable[[Box], bool]
) -> tuple[float, list[Box]]:
    """Up to `most` regions of tissue, drawn evenly, and clear of the lesion if any is.

    Also returns the zoom, moved onto a stored level that is within 3% of it, to spare resampling.
    """
    with open_pyramid(path) as pyramid:
        width, height = pyramid.sizes[0]
        limits.check_slide(width, height)
        stored = [round(width / level_width, 2) for level_width, _ in pyramid.sizes]
        zoom = next((own for own in stored if abs(own / zoom - 1) < 0.03), zoom)
        wide, tall = (min(length, max(1, round(SIDE * zoom))) for length in (width, height))
        across, down = width // wide, height // tall
        left, top = (round(spare // 2 // zoom * zoom) for spare in (width % wide, height % tall))
        share, looks = _tissue_gauge(pyramid, zoom, most)
        clear: dict[float, list[Box]] = {least: [] for least in _TISSUE_SHARES}
        covered: list[Box] = []
        cells = np.random.default_rng(0).choice(across * down, min(across * down, looks), replace=False)
        for row, column in (divmod(cell, across) for cell in cells.tolist()):
            x, y = left + column * wide, top + row * tall
            box = (x, y, x + wide, y + tall)
            tissue = share(box)
            tier = next((least for least in _TISSUE_SHARES if tissue >= least), None)
            if tier is not None and len(clear[tier]) < most:
                (clear[tier] if is_clear(box) else covered).append(box)
            if len(clear[_TISSUE_SHARES[0]]) == most or len(covered) > _LOOKS * most:
                break
    chosen = [box for boxes in clear.values() for box in boxes] or covered
    return zoom, sorted(chosen[:most], key=lambda box: box[::-1])


def _tissue_gauge(pyramid: Pyramid, zoom: float, most: int) -> tuple[Callable[[Box], float], int]:
    """A function for a box's share of tissue, and how many boxes it is quick enough to try."""
    width, height = pyramid.sizes[0]
    small = [size for size in pyramid.sizes if math.prod(size) <= _OVERVIEW_PIXELS]
    if not small:
        return lambda box: float(_tissue(read_region(pyramid, box, 32 * zoom)).mean()), _LOOKS * most
    detailed = [size for size in small if width / size[0] <= SIDE * zoom / 8]  # 8 pixels along a region
    overview = detailed[-1] if detailed else small[0]
    tissue = _tissue(pyramid.read(pyramid.sizes.index(overview), (0, 0, *overview)))

    def share(box: Box) -> float:
        x0, y0, x1, y1 = (
            edge * size // full
            for edge, size, full in zip(box, overview * 2, (width, height) * 2, strict=True)
        )
        return float(tissue[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)].mean())

    return share, 100_000


def _tissue(pixels: np.ndarray) -> np.ndarray:
    """Neither glass nor black padding. Deep values have no known white, so there it is all but zero."""
    if pixels.dtype != np.uint8:
        return np.nan_to_num(pixels).any(axis=2)
    planes = list(np.moveaxis(pixels, 2, 0))
    return (np.minimum.reduce(planes) < _GLASS) & (np.maximum.reduce(planes) > _BLACK)
