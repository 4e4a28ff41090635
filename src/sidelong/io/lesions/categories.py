"""What masks are painted in, and what --categories means there: values, colours, channels or names."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sidelong.errors import InputError, UnreadableError
from sidelong.io.annotations.read import text_of
from sidelong.io.formats import files, raster, tiff
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.detect import kind_of, stem
from sidelong.io.formats.pixels import without_alpha
from sidelong.io.formats.volumes.slices import open_volume
from sidelong.io.labels import key, listed
from sidelong.io.lesions.foreground import Choice, Colour
from sidelong.io.lesions.placing import Union
from sidelong.io.records import Item, Log
from sidelong.wording import quoted, some

_NAME = re.compile(
    r"label_?(?:map|colou?rs)\.txt|.*class_dict.*\.csv|.*_colortable\.txt|.*\.(?:ctbl|label)", re.I
)
_RGB = r"(?P<r>\d{1,3})[\s,;]+(?P<g>\d{1,3})[\s,;]+(?P<b>\d{1,3})"
_LINES = (
    re.compile(rf"(?P<name>[^:]+):\s*{_RGB}\s*(?::.*)?"),  # CVAT
    re.compile(rf'(?P<value>\d{{1,9}})\s+{_RGB}(?:\s+[\d.]+){{3}}\s+"(?P<name>.*)"'),  # ITK-SNAP
    re.compile(rf"(?P<value>\d{{1,9}})\s+(?P<name>[^\s\d]\S*)\s+{_RGB}\s+\d+"),  # 3D Slicer
    re.compile(rf"{_RGB}\s+(?P<name>.+)"),  # CamVid
    re.compile(rf"(?P<name>[^,;]+)[,;]\s*{_RGB}"),  # a table of name, r, g, b
)
_LONGEST_LINE = 500

BLACK = (0, 0, 0)
_COLOUR = re.compile(r"#([0-9a-f]{6})|\(?\s*(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})\s*\)?", re.IGNORECASE)
_MARKED, _MOST_MASKS = 8, 100  # masks are looked at until this many show a mark, or this many in all
_COMMONEST = 64  # colours of each
_NEARLY_ALL = 0.85

_BACKGROUNDS = ("background", "_background_", "__background__", "bg", "void", "unlabeled", "unlabelled")


class Label(NamedTuple):
    name: str
    value: int  # in a grey or palette mask; where the file states none, its place in the list
    colour: Colour


def parse_label_map(text: str) -> list[Label]:
    lines = (line.strip() for line in text.splitlines() if len(line) < _LONGEST_LINE)
    found = (
        next(filter(None, (form.fullmatch(line) for form in _LINES)), None)
        for line in lines
        if line[:1] != "#"
    )
    return [
        Label(
            match["name"].strip(' "'),
            int(match.groupdict().get("value", place)),
            tuple(int(match[c]) for c in "rgb"),
        )
        for place, match in enumerate(filter(None, found))
    ]


def label_map_in(folder: Path) -> list[Label]:
    with suppress(UnreadableError), reading():
        for path in (folder / name for name in files.names_in(folder) if _NAME.fullmatch(name)):
            if labels := parse_label_map(text_of(path)):
                return labels
    return []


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


def survey_paints(masks: Sequence[Path]) -> Paints:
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


def held_values(masks: Sequence[Path]) -> str:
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


def parse_colour(text: str) -> Colour | None:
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
    content = files.read_bytes(path)
    image = raster.open_image(BytesIO(content))
    pixels = np.asarray(image)[..., None] if indices and image.mode == "P" else raster.decode(image, content)
    return pixels, image.mode == "P", image.format in ("JPEG", "MPO")


def choices(
    asked: Sequence[str],
    paths: Collection[Path],
    pictures: Sequence[Path],
    named: dict[str, list[int]],
    segments: Collection[str],
    log: Log,
) -> dict[Path, Choice]:
    """A choice for each mask's folder, since each may have a label map of its own.

    `pictures` are the masks that are plain pictures, `named` the values that the dataset names, and
    `segments` the names that mask files hold themselves.
    """
    maps, paints = _label_maps({path.parent for path in paths}), survey_paints(pictures)
    labels = list(dict.fromkeys(label for own in maps.values() for label in own))
    in_rgb = bool(paints.edges)

    # Three numbers are three values in a grey or palette mask, unless they are one of its colours.
    in_use = paints.seen | {label.colour for label in labels}
    painted = {
        text: colour
        for text in asked
        if (colour := parse_colour(text)) and (in_rgb or colour in in_use or "#" in text)
    }
    names = _names(
        [text for text in asked if text not in painted], [*named, *(each.name for each in labels)], segments
    )
    numbers = [name for name in names if isinstance(name, int)]
    values = [*numbers, *(value for name in names if isinstance(name, str) for value in named.get(name, []))]
    given = list(painted.values())
    if in_rgb and not labels:
        given += [colour for number in numbers for colour in paints.with_brightest(number)]

    def choice(own: list[Label]) -> Choice:
        chosen = [label for label in own if key(label.name) in names or (in_rgb and label.value in numbers)]
        background = next((each.colour for each in own if key(each.name) in _BACKGROUNDS), paints.background)
        background = None if background == BLACK else background
        if background and (paints.seen or paints.surround) and not asked:
            shade = background[0] if len(set(background)) == 1 else spelt(background)
            log.note(
                f"In the masks, {shade} is taken for the background. --categories names the lesion's values."
            )
        return Choice(
            names=(*map(str, names), *painted),
            values=(*values, *(label.value for label in chosen)),
            colours=(*given, *(label.colour for label in chosen)),
            background=background,
            black_marks=background is not None and background == paints.surround,
        )

    return {folder: choice(own) for folder, own in maps.items()}


def by_file_name(items: Sequence[Item], asked: Sequence[str], log: Log) -> Sequence[str]:
    """Where each structure has a file of its own, keep those asked for. Returns what is left to choose."""
    own = [{key(stem(path.name)) for path in item.entry.masks} for item in items if len(item.entry.masks) > 1]
    known = set().union(*own)
    if not known or len(known) > 2 * max(map(len, own)):
        return asked
    wanted = set(map(key, listed(asked, known)))
    if not wanted or not wanted <= known or any(text[:1].isdigit() for text in asked):
        if not asked and not any(re.search(r"\d", name) for name in known):
            log.note(f"Counted as the lesion: the masks {some(sorted(known), 12)}. See --categories.")
        return asked
    for item in [item for item in items if item.entry.masks]:
        item.entry.masks = tuple(path for path in item.entry.masks if key(stem(path.name)) in wanted)
        item.lesion = None if item.entry.masks else Union()
    return ()


def _label_maps(folders: set[Path]) -> dict[Path, list[Label]]:
    """For each folder, the nearest one: in it, or up to two folders above."""
    in_folder = cache(label_map_in)
    return {
        folder: next(filter(None, map(in_folder, (folder, *folder.parents[:2]))), [])
        for folder in sorted(folders)
    }


def _names(asked: Sequence[str], labels: Sequence[str], segments: Collection[str]) -> list[str | int]:
    """Each as the `key` of a known name, or else as a number."""
    known = set(map(key, (*labels, *segments)))
    names = listed(asked, known)
    if not (unknown := [quoted(name) for name in names if key(name) not in known and not name.isdecimal()]):
        return [key(name) if key(name) in known else int(name) for name in names]
    if segments:
        raise InputError(
            f"--categories {unknown[0]} is not a segment. The segments are: {some(sorted(segments), 20)}."
        )
    by_name = f", or the names {some(dict.fromkeys(labels), 12)}" if labels else ""
    raise InputError(
        f"--categories {unknown[0]} is not a mask value. Give whole numbers or a colour{by_name}."
    )
