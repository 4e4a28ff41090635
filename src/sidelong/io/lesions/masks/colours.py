"""The colours that a dataset's masks are painted in."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import numpy as np

from sidelong.errors import InputError, UnreadableError
from sidelong.io.formats import raster, tiff
from sidelong.io.formats.bundles.contents import picture_bytes
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.detect import kind_of
from sidelong.io.formats.pixels import without_alpha
from sidelong.io.formats.volumes.slices import open_volume
from sidelong.io.lesions.masks.label_maps import Colour
from sidelong.wording import some

BLACK = (0, 0, 0)
_COLOUR = re.compile(r"#([0-9a-f]{6})|\(?\s*(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})\s*\)?", re.IGNORECASE)
_MARKED, _MOST_MASKS = 8, 100  # masks are looked at until this many show a mark, or this many in all
_COMMONEST = 64  # colours of each
_NEARLY_ALL = 0.85


@dataclass
class Paints:
    seen: set[Colour] = field(default_factory=set)
    edges: Counter[Colour] = field(default_factory=Counter)  # along the edges of those that are in RGB colour
    # For each mask, the shade that holds most of its edge; if others lie within, with its share of the edge.
    grounds: list[tuple[Colour, float | None]] = field(default_factory=list)

    @property
    def surround(self) -> Colour | None:
        """A shade other than black that encloses the marks in nearly every mask. Black is then a mark too."""
        for shade, masks in Counter(shade for shade, _ in self.grounds).most_common(1):
            shares = [share for own, share in self.grounds if own == shade and share is not None]
            if (
                shade != BLACK
                and shares
                and min(sum(shares) / len(shares), masks / len(self.grounds)) >= _NEARLY_ALL
            ):
                return shade
        return None

    @property
    def background(self) -> Colour | None:
        """The surround; or where no mask has any black, the commonest colour of their edges."""
        is_painted = self.edges and BLACK not in self.seen
        return self.surround or (self.edges.most_common(1)[0][0] if is_painted else None)

    def with_brightest(self, number: int) -> list[Colour]:
        """A lone number stands for the colour that has it as its brightest part."""
        found = sorted(colour for colour in self.seen if max(colour) == number)
        if len(found) > 1:
            raise InputError(
                f"--categories {number} could be any of the colours {' or '.join(map(spelt, found[:6]))}. "
                "Give one of them whole."
            )
        return found


def survey(masks: Sequence[Path]) -> Paints:
    paints, marked = Paints(), 0
    for index in np.random.default_rng(0).permutation(len(masks))[:_MOST_MASKS]:
        with suppress(UnreadableError), reading():  # it is listed when it is used
            pixels, is_indexed, is_lossy = _decoded(masks[index])
            step = max(pixels.shape) // 256 + 1
            pixels = pixels[::step, ::step]
            marked += bool((pixels != pixels[0, 0]).any())
            paints.grounds.append(_ground(np.rint(pixels / 127.5) * 127.5 if is_lossy else pixels))
            if pixels.dtype == np.uint8 and pixels.shape[2] >= 3:
                rgb = pixels[..., :3] * (pixels[..., 3:] > 0).all(axis=2, keepdims=True)
                codes, counts = np.unique(rgb @ np.array([65_536, 256, 1]), return_counts=True)
                own = [tuple(int(code).to_bytes(3)) for code in codes[np.argsort(-counts)[:_COMMONEST]]]
                paints.seen.update(own)
                if not is_indexed and any(len(set(colour)) > 1 for colour in own):
                    paints.edges.update(
                        map(tuple, np.vstack([*rgb[[0, -1]], rgb[:, 0], rgb[:, -1]]).tolist())
                    )
        if marked == _MARKED:
            break
    return paints


def _ground(pixels: np.ndarray) -> tuple[Colour, float | None]:
    is_opaque = pixels[..., -1:] > 0 if pixels.shape[2] in (2, 4) else True
    rgb = np.broadcast_to(without_alpha(pixels) * is_opaque, (*pixels.shape[:2], 3))
    edge = np.vstack([*rgb[[0, -1]], rgb[:, 0], rgb[:, -1]])
    shades, counts = np.unique(edge, axis=0, return_counts=True)
    shade, share = shades[counts.argmax()], counts.max() / len(edge)
    # A lesion that fills most of a patch leaves gaps at the edge as much as anywhere.
    within = (rgb == shade).all(axis=2).mean()
    return tuple(map(round, shade.tolist())), None if within == 1 else share * (1 - share < (1 - within) / 2)


def held(masks: Sequence[Path]) -> str:
    """The values or colours in a few of these masks, for a message."""
    found: set[Colour] = set()
    marked = 0
    for index in np.random.default_rng(0).permutation(len(masks))[:_MOST_MASKS]:
        with suppress(UnreadableError), reading():
            own = _values(masks[index])
            found, marked = found | own, marked + (len(own) > 1)
        if marked == _MARKED:
            break
    return some((f"({spelt(each)})" if each[1:] else f"{each[0]:g}" for each in sorted(found)), 12)


def _values(path: Path) -> set[Colour]:
    if kind_of(path) == "volume":
        volume = open_volume(path)
        slabs = volume.slabs(volume.voxels(), 0)
        return {(value,) for _, slab in slabs for value in np.unique(slab)[:_COMMONEST].tolist()}
    pixels = without_alpha(_decoded(path, indices=True)[0])
    pixels = pixels.reshape(-1, pixels.shape[2])
    changes = pixels[np.append(True, (pixels[1:] != pixels[:-1]).any(axis=1))]
    return {tuple(each[:1] if len(set(each)) == 1 else each) for each in np.unique(changes, axis=0).tolist()}


def parse(text: str) -> Colour | None:
    """From 255,96,55 or #ff6037."""
    if not (match := _COLOUR.fullmatch(text.strip())):
        return None
    colour = tuple(bytes.fromhex(match[1])) if match[1] else tuple(map(int, match.groups()[1:]))
    return colour if max(colour) <= 255 else None


def spelt(colour: Colour) -> str:
    return ",".join(map(str, colour))


def _decoded(path: Path, *, indices: bool = False) -> tuple[np.ndarray, bool, bool]:
    """A mask's colours or `indices`, whether it has a palette, and whether it was compressed with loss."""
    if kind_of(path) == "tiff":
        stored, _ = tiff.decode(path, None, indices=True)
        is_indexed = stored.shape[2] == 1
        return tiff.decode(path, None)[0] if is_indexed and not indices else stored, is_indexed, False
    content = picture_bytes(path)
    image = raster.open_image(BytesIO(content))
    pixels = np.asarray(image)[..., None] if indices and image.mode == "P" else raster.decode(image, content)
    return pixels, image.mode == "P", image.format in ("JPEG", "MPO")
