"""What every annotation format is read into: drawings made of polygons and run-length masks.

Coordinates are continuous: (0, 0) is the outer corner of the first pixel, and a pixel belongs to a polygon
if its centre does. So one box covers the same pixels in every annotation format.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sidelong.errors import InputError, UnreadableError
from sidelong.io import limits
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.pixels import resized, upright
from sidelong.io.sample import Box
from sidelong.io.tables.numbers import number
from sidelong.wording import quoted

View = tuple[float, ...]  # x0, y0, x1, y1

_CROSSINGS = 1_000_000  # of edges and rows, worked out at a time

UNNAMED = "lesion"  # the category of a shape that has none


@dataclass(frozen=True, slots=True, eq=False)
class Polygon:
    rings: tuple[np.ndarray, ...]  # each (n, 2) as x, y: the outline, then its holes
    bounds: tuple[float, ...]  # x0, y0, x1, y1

    @classmethod
    def of(cls, *rings: Any) -> "Polygon":
        numbers = [np.array(ring, float) for ring in rings]
        if any(ring.size % 2 or ring.shape[1:] not in ((), (2,)) for ring in numbers):
            raise UnreadableError("a polygon's coordinates are not pairs of x and y")
        points = tuple(ring.reshape(-1, 2) for ring in numbers)
        if not all((np.abs(ring) < 1e9).all() for ring in points):
            raise UnreadableError("a coordinate is missing or not a usable number")
        outline = points[0] if points and len(points[0]) else np.zeros((1, 2))
        return cls((outline, *points[1:]), (*outline.min(axis=0).tolist(), *outline.max(axis=0).tolist()))

    @classmethod
    def box(cls, x0: float, y0: float, x1: float, y1: float) -> "Polygon":
        return cls.of([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])

    @classmethod
    def ellipse(cls, x0: float, y0: float, x1: float, y1: float) -> "Polygon":
        angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)
        return cls.of(
            (np.column_stack([np.cos(angles), np.sin(angles)]) + 1) / 2 * (x1 - x0, y1 - y0) + (x0, y0)
        )

    @classmethod
    def line(cls, points: Any) -> "Polygon":
        """An open stroke encloses nothing. One that returns to its start is an outline."""
        drawn = cls.of(points)
        ring = drawn.rings[0]
        is_closed = np.linalg.norm(ring[-1] - ring[0]) <= 0.05 * np.ptp(ring, axis=0).min()
        return drawn if is_closed else cls.of(ring[:1])

    def rotated(self, degrees: float) -> "Polygon":
        """Clockwise on the screen, about the centre of its box."""
        if not degrees:
            return self
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        centre = np.reshape(self.bounds, (2, 2)).mean(axis=0)
        return Polygon.of(*((ring - centre) @ [[cos, sin], [-sin, cos]] + centre for ring in self.rings))

    def share_within(self, x0: float, y0: float, x1: float, y1: float) -> float:
        """Of its box."""
        left, top, right, bottom = self.bounds
        shared = max(0, min(right, x1) - max(left, x0)) * max(0, min(bottom, y1) - max(top, y0))
        return shared / ((right - left) * (bottom - top))

    def area(self) -> float:
        """Of the triangles that fan out from the first corner: 0 for a point or a straight line alone."""
        x, y = (self.rings[0] - self.rings[0][0]).T
        return float(np.abs(x[:-1] * y[1:] - x[1:] * y[:-1]).sum() / 2)

    def meets(self, x0: float, y0: float, x1: float, y1: float) -> bool:
        left, top, right, bottom = self.bounds
        return left < x1 and right > x0 and top < y1 and bottom > y0

    def paint(self, region: np.ndarray, view: View) -> None:
        """Set its pixels in `region`, which shows the box `view`."""
        height, width = region.shape
        scale = width / (view[2] - view[0]), height / (view[3] - view[1])
        rings = [(ring - view[:2]) * scale for ring in self.rings]
        x0, y0 = np.floor(rings[0].min(axis=0)).clip(0, (width, height)).astype(int)
        x1, y1 = np.ceil(rings[0].max(axis=0)).clip(0, (width, height)).astype(int)
        inside = _filled([ring - (x0, y0) for ring in rings], y1 - y0, x1 - x0)
        is_speck = np.ptp(rings[0], axis=0).max() < 2 and not inside.any()  # it must not vanish
        region[y0:y1, x0:x1] |= inside | is_speck


@dataclass(frozen=True, slots=True, eq=False)
class Runs:
    """A mask of the whole image, as COCO has it: runs of background and lesion in turn, down the columns."""

    lengths: np.ndarray
    height: int
    width: int

    @classmethod
    def of(cls, region: np.ndarray) -> "Runs":
        changes = np.flatnonzero(np.diff(region.ravel("F"), prepend=False))
        return cls(np.diff(changes, prepend=0, append=region.size), *region.shape)

    @classmethod
    def of_patch(cls, patch: np.ndarray, left: int, top: int, width: int, height: int) -> "Runs":
        """From a mask of a shape's own box, which may overhang the image."""
        limits.check_size(width, height)
        patch = patch[max(-top, 0) :, max(-left, 0) :]
        region = np.zeros((height, width), bool)
        place = region[max(top, 0) :, max(left, 0) :][: patch.shape[0], : patch.shape[1]]
        place |= patch[: place.shape[0], : place.shape[1]]
        return cls.of(region)

    def area(self) -> float:
        return float(self.lengths[1::2].sum())

    def meets(self, x0: float, y0: float, x1: float, y1: float) -> bool:
        return True

    def paint(self, region: np.ndarray, view: View) -> None:
        x0, y0, x1, y1 = map(round, view)
        region |= resized(self._whole()[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)], *region.shape)

    def scaled(self, height: int, width: int) -> "Runs":
        is_same = (height, width) == (self.height, self.width)
        return self if is_same else Runs.of(resized(self._whole(), height, width))

    def _whole(self) -> np.ndarray:
        return (
            np.repeat(np.arange(len(self.lengths)) % 2 == 1, self.lengths).reshape(self.width, self.height).T
        )


Shape = Polygon | Runs


@dataclass(frozen=True, slots=True)
class Shapes:
    shapes: tuple[Shape, ...]
    view: View  # the box that the sample shows, in the shapes' coordinates
    turn: int = 1  # the EXIF code that lays them over the upright image

    def within(self, region: Box, width: int, height: int) -> "Shapes":
        """For a region of an image of this size."""
        x0, y0, x1, y1 = self.view
        view = tuple(
            (np.multiply(region, ((x1 - x0) / width, (y1 - y0) / height) * 2) + (x0, y0) * 2).tolist()
        )
        return Shapes(tuple(shape for shape in self.shapes if shape.meets(*view)), view)

    def raster(self, height: int, width: int) -> np.ndarray:
        region = np.zeros((width, height) if self.turn > 4 else (height, width), bool)
        for shape in self.shapes:
            shape.paint(region, self.view)
        return np.ascontiguousarray(upright(region, self.turn))


def _filled(rings: list[np.ndarray], height: int, width: int) -> np.ndarray:
    """The outline by the non-zero rule, so that a loop in a freehand stroke is no hole, less the holes."""
    outline, *holes = (_winding(ring, height, width) != 0 for ring in rings)
    for hole in holes:
        outline &= ~hole
    return outline


def _winding(ring: np.ndarray, height: int, width: int) -> np.ndarray:
    """How often the ring goes round each pixel's centre. Pillow's polygons would add a pixel on two sides."""
    edges = np.hstack([ring, np.roll(ring, -1, axis=0)])
    steps = np.zeros((height, width + 1), np.int16)
    centres = np.arange(height) + 0.5
    batch = max(1, _CROSSINGS // max(height, 1))
    for start in range(0, len(edges), batch):
        xa, ya, xb, yb = edges[start : start + batch].T
        edge, row = np.nonzero((ya[:, None] <= centres) != (yb[:, None] <= centres))
        x = xa[edge] + (centres[row] - ya[edge]) / (yb - ya)[edge] * (xb - xa)[edge]
        np.add.at(steps, (row, np.ceil(x - 0.5).clip(0, width).astype(int)), np.where(yb > ya, 1, -1)[edge])
    return steps.cumsum(axis=1, dtype=np.int16)[:, :width]


@dataclass
class Drawing:
    """All that one file says of one image."""

    source: Path
    format: str
    stated: str = ""  # the image's name, as written in the file
    size: tuple[int, int] | None = None  # the width and height that it was drawn on, if stated
    shapes: list[tuple[str, Shape]] = field(default_factory=list)  # each with its category
    as_poses: list[tuple[str, Shape]] = field(default_factory=list)  # the boxes, if its lines may be poses
    problem: str = ""  # why it cannot be read
    remark: str = ""  # a choice that was made in reading it, as a sentence for the user

    @property
    def is_sidecar(self) -> bool:
        """Whether its file is for this image alone, and so is usually named after it."""
        return self.format not in ("COCO", "CVAT")

    @property
    def is_relative(self) -> bool:
        """Whether its coordinates run from 0 to 1."""
        return self.format == "YOLO"

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep a fault in one image's shapes from spoiling the other images of its file."""
        try:
            with reading(), fields():
                yield
        except UnreadableError as error:
            self.problem = self.problem or str(error)

    def add(self, category: object, shape: Shape) -> None:
        self.shapes.append((UNNAMED if category in (None, "") else " ".join(str(category).split()), shape))


@contextmanager
def fields() -> Iterator[None]:
    """Give the reason where a document's entries are not what its format prescribes."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise UnreadableError(f"an entry in it lacks the field {quoted(error.args[0])}") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError):
        raise UnreadableError("an entry in it is malformed; export the annotations again") from None


def stated_size(width: object, height: object) -> tuple[int, int] | None:
    """Tools write 0 or nothing where they do not know."""
    across, down = (round(coordinate(str(side or "").strip() or 0)) for side in (width, height))
    return (across, down) if min(across, down) > 0 else None


def coordinate(value: object) -> float:
    """A number, perhaps written as text with a decimal comma."""
    if value is None or not str(value).strip():
        raise UnreadableError("a coordinate is missing")
    if (found := number(str(value))) is None:
        raise UnreadableError(f"{quoted(value, 40)} is not a number")
    return found
