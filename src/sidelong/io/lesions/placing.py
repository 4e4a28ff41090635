"""How a mask or a set of shapes lies on its image. Where headers leave that open, the pixels decide."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy

from sidelong.errors import UnreadableError
from sidelong.io.formats.slide import SlideSample
from sidelong.io.records import Item, Log
from sidelong.io.sample import Lesion
from sidelong.progress import track
from sidelong.wording import count, some

_SIDE, _SLIDE_SIDE = 256, 1024
_BLANK = 0.06  # of a picture's range of shades, within which air or glass lies
_AIR = -1024  # in CT; anything lower is padding
_STRONGEST = 3.0

_MOST_PICTURES, _MOST_VOLUMES = 32, 8
_LEAST_SPREAD = 0.5  # assumed of the difference in support, however alike a few files are
_LEAST_LEAD = 0.1
_REFUSAL = "its mask states no geometry, and the pixels do not show how it lies. Save it with the image's"


@dataclass(frozen=True, slots=True)
class Union:
    """With no parts, it says that the picture is known to have none."""

    parts: tuple[Lesion, ...] = ()

    def raster(self, height: int, width: int) -> np.ndarray:
        region = np.zeros((height, width), bool)
        for part in self.parts:
            region |= part.raster(height, width)
        return region


def join(items: Sequence[Item], lesions: Sequence[Lesion]) -> None:
    """Add to each sample its own of the lesions."""
    for item, lesion in zip(items, lesions, strict=True):
        item.lesion = Union((*item.lesion.parts, lesion) if isinstance(item.lesion, Union) else (lesion,))


@dataclass(frozen=True)
class Doubt:
    """Something that headers leave open. The files that share a doubt are judged together."""

    subject: str  # a plural, which begins a sentence
    ways: tuple[str, ...]  # how they may be laid over their images, the likeliest first
    unsettled: Literal["accept", "warn", "refuse"]  # what becomes of the first way if the pixels do not tell


@dataclass(slots=True)
class Placing:
    items: Sequence[Item]
    ways: Sequence[Sequence[Lesion]]  # for each way of the doubt, a lesion for each sample
    doubt: Doubt | None = None
    chosen: int = 0


def fits(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Whether one picture is a scaled copy of the other. Each side may have been rounded by a pixel."""
    return abs(shape[0] * other[1] - shape[1] * other[0]) < max(sum(shape), sum(other))


def turns(subject: str, shape: tuple[int, int], item: Item) -> list[int]:
    """The EXIF codes that lay a picture of this shape over the image: 1 as shown, or the image's own."""
    image = item.header
    shown = fits(shape, (image.height, image.width)) or (image.grid is not None and fits(shape, image.grid))
    stored = image.orientation != 1 and fits(shape, image.stored)
    if not (shown or stored):
        raise UnreadableError(
            f"{subject} is {shape[1]} × {shape[0]} pixels, but the image {item.entry.path.name} is "
            f"{image.width} × {image.height}: another shape, not a scaled copy. "
            "Check that the two belong together"
        )
    return [1] * shown + [image.orientation] * stored


def exif_doubt(noun: str, order: Sequence[int], *, is_stated: bool = False) -> Doubt | None:
    """Some tools draw on a picture as its EXIF tag turns it, and others on its stored pixels."""
    ways = tuple("as a viewer shows them" if turn == 1 else "as they are stored, unturned" for turn in order)
    subject = f"The {noun} of images that an EXIF tag turns"
    return Doubt(subject, ways, "accept" if is_stated else "warn") if len(order) > 1 else None


def bounds_doubt(noun: str, *, is_cropped: bool) -> Doubt:
    """QuPath counts from the corner of a slide's scanned part, and other tools from that of the whole."""
    ways = ("from the corner of the scanned part, as QuPath counts", "from the corner of the whole slide")
    return Doubt(f"The {noun} of partly scanned slides", ways if is_cropped else ways[::-1], "warn")


def shape_of(item: Item) -> tuple[int, int]:
    """The size at which to draw a sample's lesion. A whole slide is far too large."""
    return _small(item.sample).shape if isinstance(item.sample, SlideSample) else item.shape


class Glance:
    """A sample's pixels, thinned. Its methods take a region of the size that `shape_of` gives."""

    def __init__(self, item: Item) -> None:
        is_slide = isinstance(item.sample, SlideSample)
        values = (_small(item.sample) if isinstance(item.sample, SlideSample) else item.sample).values()
        self._step = 1 if is_slide else max(1, round(max(values.shape) / _SIDE))
        self._is_colour = values.shape[2] == 3 and values.dtype == np.uint8
        pixels = np.ascontiguousarray(np.moveaxis(values[:: self._step, :: self._step], 2, 0), np.float32)
        finite = np.isfinite(pixels)
        self._planes = np.where(finite, pixels, pixels[finite].min() if finite.any() else 0).clip(min=_AIR)

    def is_blank(self, region: np.ndarray) -> bool:
        """Whether the region and its surroundings are one dark or white expanse that reaches the edge.

        A cyst may be as black as air, but tissue surrounds it.
        """
        inside, around = self._parts(region)
        if not inside.any():
            return False
        shade = scipy.ndimage.uniform_filter(np.mean(self._planes, axis=0), 3)
        low, high = np.quantile(shade, [0.005, 0.995])
        high = high if high > low else shade.max()
        expanses = [shade < low + _BLANK * (high - low)]
        if self._is_colour and np.ptp(self._planes, axis=0).max() > 20:
            expanses.append(shade > max(200, high - 25))
        for expanse in expanses:
            if (
                expanse.mean() > 0.05
                and expanse[inside].mean() > 0.95
                and expanse[inside | around].mean() > 0.85
            ):
                parts, _ = scipy.ndimage.label(expanse)
                at_edge = np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]])
                return bool(np.isin(parts[inside], at_edge[at_edge > 0]).mean() > 0.9)
        return False

    def support(self, region: np.ndarray) -> float:
        """How much the region looks like something drawn on this picture.

        It is the difference between its shade and that around it, in standard deviations; or -2 where it is
        on nothing.
        """
        inside, around = self._parts(region)
        if not region.any() or self.is_blank(region):
            return -2
        if min(inside.sum(), around.sum()) < 8:
            return 0
        within, without = self._planes[:, inside].T, self._planes[:, around].T
        spread = np.sqrt((within.var(axis=0) + without.var(axis=0)) / 2) + 0.01 * np.ptp(self._planes) + 1e-9
        return min(float((np.abs(within.mean(axis=0) - without.mean(axis=0)) / spread).max()), _STRONGEST)

    def _parts(self, region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inside = region[:: self._step, :: self._step]
        reach = max(2, round(np.sqrt(inside.sum()) / 6))
        return inside, scipy.ndimage.maximum_filter(inside, 2 * reach + 1) & ~inside


def _small(slide: SlideSample) -> SlideSample:
    return replace(slide, zoom=max(1, max(slide.region[2:]) / _SLIDE_SIDE))


def settle(placings: Sequence[Placing], log: Log) -> dict[str, str]:
    """Add to each sample its lesion, laid the best way. Returns why some images, by name, cannot be used."""
    doubted = defaultdict(list)
    for placing in placings:
        if placing.doubt:
            doubted[placing.doubt].append(placing)
    refused: dict[str, str] = {}
    for doubt, own in doubted.items():
        unsettled = _judge(doubt, own, log) if len(doubt.ways) > 1 else own
        names = list(dict.fromkeys(item.entry.name for placing in unsettled for item in placing.items))
        taken = f"{doubt.subject} were laid over them {doubt.ways[0]}"
        if doubt.unsettled == "refuse":
            refused |= dict.fromkeys(names, _REFUSAL)
        elif names and doubt.unsettled == "warn" and len(doubt.ways) > 1:
            log.warn(
                f"{taken}, and not {' or '.join(doubt.ways[1:])}. The pixels do not tell which is right, "
                f"so check the outlines that sidelong inspect draws: {some(names, 2)}."
            )
        elif names and doubt.unsettled == "warn":
            log.note(f"{taken}.")
    for placing in placings:
        join(placing.items, placing.ways[placing.chosen])
    return refused


def _judge(doubt: Doubt, placings: list[Placing], log: Log) -> list[Placing]:
    """Choose for all by a few; or for each by itself, if those disagree. Returns those left unsettled."""
    is_flat = all(len(each.items) == 1 and not each.items[0].sample.region for each in placings)
    most = _MOST_PICTURES if is_flat else _MOST_VOLUMES
    supports: list[np.ndarray] = []
    order = np.random.default_rng(0).permutation(len(placings))[: 8 * most]
    for index in track(order, "Checking how the masks lie", len(order)):
        if len(supports) < most and (own := _support(placings[index])) is not None:
            supports.append(own)
    if not supports:  # nothing is marked, so nothing can be misplaced
        return placings if len(order) < len(placings) else []
    alone = [winner([own]) for own in supports]
    best = winner(supports)
    against = [way for way in alone if way not in (None, best)]
    is_mixed = len(set(alone) - {None}) > 1 and len(against) >= max(2, len(supports) / 6)
    unsettled: list[Placing] = []
    settled: dict[int, list[Placing]] = defaultdict(list)
    for placing in track(placings, "Checking each mask", len(placings)) if is_mixed else placings:
        if is_mixed:
            own = _support(placing)
            best = 0 if own is None else winner([own])
        placing.chosen = best or 0
        (unsettled if best is None else settled[best]).append(placing)
    for way, own_placings in sorted(settled.items()):
        if way or doubt.unsettled != "accept":
            files = count(len({item.entry.name for each in own_placings for item in each.items}), "file")
            taken = f"{doubt.subject} were laid over them {doubt.ways[way]}"
            log.note(f"{taken}, which fits the pixels best ({files}).")
    return unsettled


def winner(supports: Sequence[np.ndarray]) -> int | None:
    """The way that leads each other one by over two standard errors, given each file's support for each."""
    table = np.array(supports)
    best = int(table.mean(axis=0).argmax())
    leads = np.delete(table[:, [best]] - table, best, axis=1)
    error = np.maximum(leads.std(axis=0), _LEAST_SPREAD) / np.sqrt(len(table))
    return best if (leads.mean(axis=0) - 2 * error > _LEAST_LEAD).all() else None


def _support(placing: Placing) -> np.ndarray | None:
    """For each way, on the slice where it marks most. None if no way marks anything."""
    shape = shape_of(placing.items[0])
    with suppress(UnreadableError):  # it is listed when it is used
        glances: dict[int, Glance] = {}
        found, is_marked = [], False
        for lesions in placing.ways:
            regions = [lesion.raster(*shape) for lesion in lesions]
            fullest = int(np.argmax([region.sum() for region in regions]))
            if not regions[fullest].any():  # in a volume, it may lie between the slices that were taken
                found.append(0.0 if len(regions) > 1 else -2.0)
                continue
            if fullest not in glances:
                glances[fullest] = Glance(placing.items[fullest])
            found.append(glances[fullest].support(regions[fullest]))
            is_marked = True
        return np.array(found) if is_marked else None
    return None
