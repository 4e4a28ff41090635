"""Which of a mask's pixels are the lesion."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from sidelong.errors import UnreadableError
from sidelong.io.formats.pixels import without_alpha

Colour = tuple[int, ...]  # red, green and blue, from 0 to 255

_JPEG_DRIFT = 48  # how far compression may move each part of a colour


@dataclass(frozen=True, slots=True)
class Choice:
    """What counts as the lesion. Where nothing is asked for, it is all but the background."""

    names: tuple[str, ...] = ()  # the `key` of all that was asked for
    values: tuple[int, ...] = ()
    colours: tuple[Colour, ...] = ()
    background: Colour | None = None  # besides black
    black_marks: bool = False  # the background surrounds all else, so black is a mark


def foreground(pixels: np.ndarray, choice: Choice, *, lossy: bool = False) -> np.ndarray:
    """The marked region of a (height, width, channels) mask, which is grey or RGB, then perhaps alpha."""
    is_colour = pixels.shape[2] >= 3
    if choice.black_marks and choice.background and not choice.names:
        apart = np.abs(without_alpha(pixels) - np.array(choice.background, np.float32)).max(axis=2)
        if apart.min() <= _JPEG_DRIFT * lossy:  # a mask without that background is read as any other
            is_soft = lossy or _has_soft_edges(apart.clip(0, 255).astype(np.uint8))
            return apart > (min(apart.max() / 2, 64) if is_soft else 0)
    level = (
        np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
        if is_colour
        else pixels[..., 0]
    )
    if pixels.shape[2] in (2, 4):
        alpha = pixels[..., -1]
        if alpha.min() != alpha.max():  # drawn on a clear layer, perhaps in black
            if _is_a_class(alpha, level):
                return in_channels(pixels, choice)
            level = np.where(alpha > 0, level, 0)
            level = level if level.any() else alpha
        elif not alpha.any() and level.min() == level.max():
            return np.zeros(level.shape, bool)
    if choice.names and is_colour and choice.colours:
        is_grey = (pixels[..., 0] == pixels[..., 1]) & (pixels[..., 1] == pixels[..., 2])
        by_value = is_grey & np.isin(level, () if lossy else choice.values)
        return (by_value | _painted(pixels, choice.colours, lossy)) & (level == pixels[..., :3].max(axis=2))
    if choice.names:
        return np.isin(level, [*choice.values, *(red for red, *rest in choice.colours if rest == [red, red])])
    if is_colour and choice.background:
        level = np.where(_painted(pixels, [choice.background], lossy), 0, level)
    if lossy and is_colour and (np.ptp(pixels[::4, ::4, :3], axis=2) > _JPEG_DRIFT).any():
        return level > min(level.max() / 2, 64)  # a dark colour may lie beside a bright one
    return level > level.max() / 2 if lossy or _has_soft_edges(level) else level > 0


def in_channels(stack: np.ndarray, choice: Choice) -> np.ndarray:
    """The marked region of a (height, width, channels) mask with a channel for each class."""
    packed = packed_channels(([stack[..., number, None]] for number in range(stack.shape[2])), choice.values)
    return np.unpackbits(packed, axis=0, count=len(stack), bitorder="little")[..., 0].astype(bool)


def packed_channels(channels: Iterable[Iterable[np.ndarray]], values: tuple[int, ...]) -> np.ndarray:
    """The union of channels that come in slabs along their third axis, as `pack` gives it.

    A channel that fills most of the edge is the background. The others are numbered from 1, and `values`
    chooses among those numbers, or among the voxels' own values where those are not all alike.
    """
    by_number = by_value = np.zeros((), np.uint8)
    number, is_binary = 0, True
    for slabs in channels:
        marked, valued, edges = [], [], []
        for slab in slabs:
            region = slab >= 0.5
            marked.append(pack(region))
            valued.append(pack(np.isin(slab, values) if values else region))
            edges += [region[[0, -1]].ravel(), region[:, [0, -1]].ravel()]
            is_binary &= bool(((slab[region] <= 1) | (slab[region] == 255)).all())
        is_class = bool(np.concatenate(edges).mean() <= 0.5)
        number += is_class
        is_chosen = is_class and (not values or number in values)
        by_number = by_number | np.concatenate(marked, axis=2) * np.uint8(is_chosen)
        by_value = by_value | np.concatenate(valued, axis=2) * np.uint8(is_class)
    return by_number if is_binary else by_value


def pack(region: np.ndarray) -> np.ndarray:
    """Eight voxels to a byte along the first axis."""
    return np.packbits(region, axis=0, bitorder="little")


def check_is_mask(level: np.ndarray) -> None:
    """Refuse a scan given as a mask: it has many middle shades, and neighbours seldom share one."""
    rows = np.nan_to_num(level[:: max(1, len(level) // 64)].astype(np.float32))
    shades = (rows - rows.min()) / (np.ptp(rows) or 1)
    middle = ((shades > 0.1) & (shades < 0.9))[:, 1:]
    if (
        middle.size
        and middle.mean() > 0.1
        and (np.diff(rows) != 0)[middle].mean() > 0.5
        and len(np.unique(rows)) > 64
    ):
        raise UnreadableError("it looks like a scan, not a mask. Check that the paths are not swapped")


def _painted(pixels: np.ndarray, colours: Iterable[Colour], lossy: bool) -> np.ndarray:
    region = np.zeros(pixels.shape[:2], bool)
    drift = _JPEG_DRIFT * lossy
    for colour in colours:
        near = [np.abs(pixels[..., part] - np.float32(own)) <= drift for part, own in enumerate(colour)]
        region |= np.logical_and.reduce(near)
    return region


def _is_a_class(alpha: np.ndarray, level: np.ndarray) -> bool:
    """Whether alpha is one more class: the other channels mark places of their own where it is 0."""
    under = level[alpha == 0]
    if not under.any() or under.all() or level[alpha > 0].all():
        return False
    return bool(np.isin(under, (0, alpha.max())).all())


def _has_soft_edges(level: np.ndarray) -> bool:
    """Whether a black and white mask was once compressed or smoothed, as against one of many labels."""
    if level.dtype != np.uint8 or level.max() < 240:
        return False
    counts = np.array([0, *Image.fromarray(level).histogram()[1:]])
    return bool(np.count_nonzero(counts) > 16 and counts[224:].sum() > counts[96:160].sum())
