"""Lesions given as label volumes, laid over each slice in the patient's space."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from pathlib import Path

import numpy as np

from sidelong.errors import UnreadableError
from sidelong.io import limits
from sidelong.io.formats import geometry
from sidelong.io.formats.decoding import reading, remembered
from sidelong.io.formats.geometry import Plane
from sidelong.io.formats.volumes.slices import VolumeHeader, open_volume
from sidelong.io.formats.volumes.volume import Volume
from sidelong.io.labels import key
from sidelong.io.lesions.foreground import Choice, check_is_mask, pack, packed_channels
from sidelong.io.lesions.picture_masks import CHANNELS_NOTE
from sidelong.io.lesions.placing import Doubt, Placing, Union
from sidelong.io.records import Item, Log

_MOST_POINTS = 10_000

Ways = dict[str, np.ndarray]

_LEAST_OVERLAP = 0.5
_BY_HEADER, _BY_ARRAY = "by their headers", "in array order"
# An array's axes come out reversed between SimpleITK and NumPy, and two are swapped in a stack of pictures.
_ORDERS = {
    (0, 1, 2): _BY_ARRAY,
    (2, 1, 0): "in array order with the axes reversed",
    (1, 0, 2): "in array order with rows and columns swapped",
}
_NO_GEOMETRY = "Label volumes that share no stated geometry with their images"


@dataclass(frozen=True, slots=True)
class VolumeMask:
    path: Path
    plane: Plane  # of the slice
    affine: tuple[tuple[float, ...], ...]  # from the label volume's voxels to the patient
    size: tuple[int, ...]
    choice: Choice

    def raster(self, height: int, width: int) -> np.ndarray:
        packed = self._packed()
        region, (i, j, k) = self.plane.voxels(height, width, np.array(self.affine), self.size)
        region[region] = (packed[i >> 3, j, k] >> (i & 7)) & 1
        return region

    def points(self) -> np.ndarray:
        packed = self._packed()
        marked = np.flatnonzero(packed)
        i, j, k = np.unravel_index(marked[:: len(marked) // _MOST_POINTS + 1], packed.shape)
        byte, bit = np.nonzero(np.unpackbits(packed[i, j, k, None], axis=1, bitorder="little"))
        return np.array(self.affine) @ [8 * i[byte] + bit, j[byte], k[byte], np.ones(len(bit))]

    def _packed(self) -> np.ndarray:
        with reading(f"its mask {self.path.name}"):
            return _marked(self.path, self.choice)


def place(path: Path, mask: Volume, items: Sequence[Item], choice: Choice, log: Log) -> Placing:
    """For the slices of one volume, series or clip."""
    if mask.size == (1, 1, 1):  # how 3D Slicer saves a segmentation in which nothing is drawn
        return Placing(items, [[Union()] * len(items)])
    if mask.channels > limits.CHANNELS or mask.channels * np.prod(mask.size, dtype=float) > limits.VOXELS:
        raise UnreadableError(
            f"it is past the limit of {limits.CHANNELS} channels, or {limits.VOXELS:,} voxels in all"
        )
    if mask.channels > 1 and not mask.segments:
        log.note(CHANNELS_NOTE)
    affines, doubt = align(mask, items)
    planes = [item.plane or _as_plane(item) for item in items]
    rows = [tuple(map(tuple, affine.tolist())) for affine in affines]
    return Placing(
        items, [[VolumeMask(path, plane, own, mask.size, choice) for plane in planes] for own in rows], doubt
    )


def _as_plane(item: Item) -> Plane:
    return Plane((0, 0, item.sample.frame or 0), (1, 0, 0), (0, 1, 0)).stretched(
        item.header.stored, item.shape
    )


@remembered
def _marked(path: Path, choice: Choice) -> np.ndarray:
    """The lesion's voxels, eight to a byte along the first axis."""
    mask = open_volume(path)
    voxels = mask.voxels()

    def of_channel(channel: int, values: Sequence[int] | None) -> np.ndarray:
        pieces = []
        for _, slab in mask.slabs(voxels, channel):
            pieces.append(pack(slab > 0 if values is None else np.isin(np.rint(slab), values)))
            check_is_mask(slab[:, :, slab.shape[2] // 2])
        return np.concatenate(pieces, axis=2)

    if mask.segments:
        chosen = [
            each
            for each in mask.segments
            if not choice.names or key(each.name) in choice.names or each.value in choice.values
        ]
        layers = (
            [each.value for each in chosen if each.channel == channel] for channel in range(mask.channels)
        )
        return reduce(np.bitwise_or, (of_channel(channel, values) for channel, values in enumerate(layers)))
    if mask.channels > 1:
        channels = ((slab for _, slab in mask.slabs(voxels, channel)) for channel in range(mask.channels))
        return packed_channels(channels, choice.values or (-1,) * bool(choice.names))
    return of_channel(0, choice.values if choice.names else None)


def align(mask: Volume, items: Sequence[Item]) -> tuple[list[np.ndarray], Doubt | None]:
    """The ways in which a label volume may lie on one image's slices: by its header, or by its array's order.

    Each is an affine from the label volume's voxels to the patient.
    """
    if items[0].plane is None:
        ways, doubt = _on_pictures(mask, items[0])
    elif isinstance(image := items[0].header, VolumeHeader):
        ways, doubt = _on_volume(mask, image.volume, items[0])
    else:
        ways, doubt = _on_series(mask, items)
    if not ways:
        raise UnreadableError(
            f"it and the image {items[0].entry.path.name} lie in different places, to judge by their "
            "headers. Check that the two belong together, and that the mask has the image's geometry"
        )
    return list(ways.values()), doubt


def _on_volume(mask: Volume, image: Volume, item: Item) -> tuple[Ways, Doubt | None]:
    own, stated = image.affines[0], mask.affines[0]
    if mask.size == image.size and _is_same(stated, own, mask.size):
        return {_BY_HEADER: stated}, None
    by_header = _meeting({_BY_HEADER: stated}, mask, item)
    by_array = _by_array(mask.size, own, image.size)
    if len(image.affines) + len(mask.affines) > 2 and (ways := _by_forms(mask, image, item)):
        return ways, Doubt(
            "Label volumes whose qform and sform disagree, or whose images' do,", tuple(ways), "warn"
        )
    if by_array and (_is_default(mask) or _is_default(image)):
        is_reordered = by_header and mask.size != image.size and _fills(stated, mask, image)
        ways = _distinct(by_header if is_reordered else by_array | by_header, mask.size)
        return ways, None if is_reordered else Doubt(_NO_GEOMETRY, tuple(ways), "warn")
    if by_header and mask.size == image.size:
        ways = by_header | {_BY_ARRAY: own}
        subject = "Label volumes of their images' size whose headers put them elsewhere"
        return ways, Doubt(subject, tuple(ways), "accept" if _fills(stated, mask, image) else "warn")
    if _is_default(mask) and not (_is_on_grid(stated, own) or _fills(stated, mask, image)):
        return {}, None
    return by_header, None


def _by_forms(mask: Volume, image: Volume, item: Item) -> Ways:
    """A tool that goes by an image's qform saves masks in that frame. Ways on the grid come first."""
    ways = {
        f"by their {own_name} and the images' {name}": image.affines[0] @ np.linalg.solve(frame, own)
        for name, frame in zip(("sform", "qform"), image.affines, strict=False)
        for own_name, own in zip(("sform", "qform"), mask.affines, strict=False)
        if np.linalg.matrix_rank(frame) == np.linalg.matrix_rank(own) == 4
    }
    if mask.size == image.size:
        ways = {_BY_ARRAY: image.affines[0]} | ways
    ranked = sorted(ways.items(), key=lambda way: not _is_on_grid(way[1], image.affines[0]))
    return _distinct(_meeting(dict(ranked), mask, item), mask.size)


def _on_series(mask: Volume, items: Sequence[Item]) -> tuple[Ways, Doubt | None]:
    """DICOM slices have no array order, so a label volume without geometry is accepted on evidence alone."""
    by_header = _meeting({_BY_HEADER: mask.affines[0]}, mask, items[0])
    planes = [item.plane for item in items if item.plane]
    if not _is_default(mask):
        return by_header, None
    lowest, highest = items[0].ends or (planes[0], planes[0])
    by_array: Ways = {}
    for slices, (start, stop, name) in product(
        dict.fromkeys(mask.size), ((lowest, highest, "ascending"), (highest, lowest, "descending"))
    ):
        grid = start.affine(1)
        if slices > 1:
            grid[:3, 2] = np.subtract(stop.origin, start.origin) / (slices - 1)
        if (slices > 1) == (start != stop):
            found = _by_array(mask.size, grid, (*items[0].shape[::-1], slices))
            by_array |= {f"{order}, slices {name}": affine for order, affine in found.items()}
    if by_header and _is_on_grid(mask.affines[0], planes[0].affine(1), axes=2):
        ways = _distinct(by_header | by_array, mask.size)
        return ways, Doubt(_NO_GEOMETRY, tuple(ways), "accept")
    ways = _distinct(by_array, mask.size)
    return ways, Doubt(_NO_GEOMETRY, tuple(ways), "refuse" if len(ways) > 1 else "warn")


def _on_pictures(mask: Volume, item: Item) -> tuple[Ways, Doubt | None]:
    """A picture's pixels are its coordinates. 3D Slicer may have cropped the mask to its segments."""
    size = (*item.header.stored[::-1], item.header.frames)
    ways = _by_array(mask.size, np.eye(4), size)
    if mask.segments and (np.add(mask.corner, mask.size) <= size).all():
        ways = {_BY_ARRAY: np.eye(4) + np.outer((*mask.corner, 0), (0, 0, 0, 1))}
    if not ways or item.header.orientation != 1:
        raise UnreadableError(
            f"it is a volume of {' × '.join(map(str, mask.size))} voxels, and the image states no "
            "geometry and is turned or of another size, so the two cannot be aligned. Give a mask picture"
        )
    is_open = len(ways) > 1 and mask.format == "NIfTI"  # the others are written by ITK, columns first
    return ways, Doubt(_NO_GEOMETRY, tuple(ways), "warn" if is_open else "accept")


def _by_array(size: tuple[int, ...], grid: np.ndarray, grid_size: tuple[int, ...]) -> Ways:
    return {
        name: grid[:, [*order, 3]]
        for order, name in _ORDERS.items()
        if size == tuple(grid_size[axis] for axis in order)
    }


def _meeting(ways: Ways, mask: Volume, item: Item) -> Ways:
    corners = np.hstack([plane.corners(*item.shape) for plane in (item.plane, *item.ends) if plane])
    return {
        name: way for name, way in ways.items() if geometry.overlap(corners, way, mask.size) >= _LEAST_OVERLAP
    }


def _distinct(ways: Ways, size: tuple[int, ...]) -> Ways:
    kept: Ways = {}
    for name, way in ways.items():
        if not any(_is_same(way, other, size) for other in kept.values()):
            kept[name] = way
    return kept


def _is_default(volume: Volume) -> bool:
    """Whether its geometry is what a tool writes when it is told none, or the spacing alone."""
    affine = volume.affines[0]
    return not volume.placed or not (affine - np.diag(affine.diagonal())).any()


def _corners(size: tuple[int, ...], margin: float = 0) -> np.ndarray:
    return np.transpose(list(product(*((-margin, length - 1 + margin) for length in size), [1])))


def _is_same(one: np.ndarray, other: np.ndarray, size: tuple[int, ...]) -> bool:
    corners = _corners(size)
    return bool(np.abs(np.linalg.solve(other, one @ corners) - corners).max() < 0.5)


def _fills(affine: np.ndarray, mask: Volume, image: Volume) -> bool:
    """Whether the two cover the same box, as a reordered or resampled copy does."""
    found = np.linalg.solve(image.affines[0], affine @ _corners(mask.size, 0.5))[:3] + 0.5
    edges = np.abs([found.min(axis=1), found.max(axis=1) - image.size])
    return bool((edges <= np.maximum(1, 0.02 * np.array(image.size))).all())


def _is_on_grid(affine: np.ndarray, grid: np.ndarray, axes: int = 3) -> bool:
    """Whether each voxel is one of the grid's, as in a cropped or reordered copy."""
    steps = np.linalg.solve(grid, affine)[:axes]
    return bool(
        np.allclose(steps, steps.round(), atol=0.01) and (np.abs(steps[:, :3].round()).sum(axis=1) == 1).all()
    )
