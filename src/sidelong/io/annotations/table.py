"""Boxes and run lengths in the rows of a table."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sidelong.errors import InputError, UnreadableError
from sidelong.io import limits
from sidelong.io.annotations.shapes import Drawing, Polygon, Runs, coordinate, stated_size
from sidelong.io.formats.file_sample import Header
from sidelong.io.records import Listing, Log, Regions
from sidelong.io.sources import region_columns
from sidelong.wording import some

_EVIDENCE = 50  # masks by which the direction is judged

_NOTHING = re.compile(r"|-1(\.0)?|\[\s*\]|na|n/a|nan|none|null|-", re.IGNORECASE)
_NUMBER = re.compile(r"[^\s,;()\[\]]+")
_FIELD = re.compile(r"""['"](\w+)['"]: *([^\s,]+)""")  # of a box written as {'x': 7, ...}
_SLACK = 1.02  # by which a box may overshoot its picture

Row = tuple[str, int]  # an image's name, and one of its rows


@dataclass(frozen=True)
class RunCode:
    """What the pairs of one table mean. The second of each is the run's length."""

    is_relative: bool  # the first is the gap since the last run; otherwise its start, counted from 1
    by_rows: bool
    is_assumed: bool = False  # nothing showed the direction

    @classmethod
    def of(cls, masks: Sequence[tuple[np.ndarray, Header]], order: str | None) -> "RunCode":
        """Starts always rise, as gaps do not. And a mask holds together only in the right direction."""
        rising = [(np.diff(each[::2]) >= each[1:-1:2]).all() for each, _ in masks if len(each) > 2]
        is_relative = 2 * sum(map(int, rising)) < len(rising)
        if order:
            return cls(is_relative, order == "rows")
        down, along = cls(is_relative, False), cls(is_relative, True)
        oblong = [(each, header) for each, header in masks if header.width != header.height][:_EVIDENCE]
        joined_down = sum(down._joined(each, header.height) for each, header in oblong)
        joined_along = sum(along._joined(each, header.width) for each, header in oblong)
        if joined_down == joined_along:
            return cls(is_relative, False, is_assumed=True)
        return down if joined_down > joined_along else along

    def __str__(self) -> str:
        pairs = "a gap and a length" if self.is_relative else "a start and a length"
        advice = ", as is usual. If the masks lie mirrored, give --run-order rows" if self.is_assumed else ""
        return f"as pairs of {pairs}, {'along the rows' if self.by_rows else 'down the columns'}{advice}"

    def shape(self, numbers: np.ndarray, image: Header) -> Runs:
        limits.check_size(image.width, image.height)
        edges, size = self.edges(numbers), image.width * image.height
        if edges[-1] > size:
            raise UnreadableError(f"the runs go past the image's {image.width} × {image.height} pixels")
        lengths = np.diff(edges, prepend=0, append=size)
        if (lengths < 0).any():
            raise UnreadableError("the runs overlap or are out of order")
        if not self.by_rows:
            return Runs(lengths, image.height, image.width)
        return Runs.of(
            np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(image.height, image.width)
        )

    def edges(self, numbers: np.ndarray) -> np.ndarray:
        """Where each run starts and stops, counted from 0."""
        if self.is_relative:
            return np.cumsum(numbers)
        starts = np.maximum(numbers[::2] - 1, 0)
        return np.column_stack([starts, starts + numbers[1::2]]).ravel()

    def _joined(self, numbers: np.ndarray, line: int) -> int:
        """How many runs have their middle beside another run, one line further on."""
        edges = self.edges(numbers)
        return int((np.searchsorted(edges, (edges[::2] + edges[1::2]) // 2 + line, "right") % 2).sum())


def read(regions: Regions, listing: Listing, log: Log) -> list[Drawing]:
    """A drawing for each image that has rows. Rows with no region say that it has no lesion."""
    table, columns, entries = regions.table, regions.columns, listing.entries
    cells = list(zip(*(table.text(name).fill_null("").to_pylist() for name in columns.columns), strict=True))
    names = table.text(columns.category).to_pylist() if columns.category else [None] * len(cells)
    headers = {entry.name: entry.header for entry in entries if entry.header and entry.name in regions.rows}
    drawings = {name: Drawing(Path(table.name), "Table", name) for name in headers}
    marked = [
        (name, row)
        for name in headers
        for row in regions.rows[name]
        if not all(map(_NOTHING.fullmatch, cells[row]))
    ]
    numbers = {}
    for name, row in marked:
        try:
            numbers[name, row] = _numbers(cells[row], columns.form)
        except UnreadableError as error:
            drawings[name].problem = f"in row {row + 1}, {error}"

    stated, frame = _stated_sizes(list(numbers), regions, listing)
    if columns.form == "runs":
        drawn_on = _canvases(numbers, headers, stated, regions)
        code = RunCode.of([(each, drawn_on[at]) for at, each in numbers.items()], regions.run_order)
        log.note(f"The run lengths in {table.name} were read {code}.")
        for (name, row), each in numbers.items():
            try:
                runs = code.shape(each, drawn_on[name, row]).scaled(headers[name].height, headers[name].width)
                drawings[name].add(names[row], runs)
            except UnreadableError as error:
                drawings[name].problem = f"in row {row + 1}, {error}"
    elif numbers:
        owners = [owner for owner, each in numbers.items() for _ in range(len(each) // 4)]
        boxes = np.concatenate(list(numbers.values())).reshape(-1, 4)
        sizes = np.array([(headers[name].width, headers[name].height) * 2 for name, _ in owners], float)
        frames = np.array([stated.get(at, tuple(own[:2])) * 2 for at, own in zip(owners, sizes, strict=True)])
        corners = _corners(boxes, sizes, frames, frame, regions, log)
        for (name, row), box in zip(owners, corners.tolist(), strict=True):
            drawings[name].add(names[row], Polygon.box(*box))
    return list(drawings.values())


def _numbers(cells: Sequence[str], form: str) -> np.ndarray:
    if form == "runs":
        if not re.fullmatch(r"(\d{1,10} +\d{1,10} +)+", f"{cells[0]} "):
            raise UnreadableError("the run lengths are not pairs of whole numbers")
        return np.array(cells[0].split(), np.int64)
    if form == "cell" and "{" in cells[0]:
        records = (dict(_FIELD.findall(record)) for record in cells[0].split("}")[:-1])
        cells = [record.get(name, "") for record in records for name in ("x", "y", "width", "height")]
    elif form == "cell":
        cells = _NUMBER.findall(cells[0])
    numbers = np.array([coordinate(each) for each in cells])
    if len(numbers) % 4 or not (np.abs(numbers) < 1e8).all():
        raise UnreadableError("a box is not four usable numbers")
    return numbers


def _corners(
    boxes: np.ndarray, sizes: np.ndarray, frames: np.ndarray, frame: Sequence[str], regions: Regions, log: Log
) -> np.ndarray:
    """Each box as x0, y0, x1, y1 in its image's pixels. One reading holds for the whole table.

    `sizes` are the images' and `frames` the stated ones, from the columns `frame`; each twice in a row.
    """
    columns, name = regions.columns, regions.table.name
    are_shares = bool(boxes.max() <= 1)
    frames = np.ones_like(sizes) if are_shares else frames
    form = _form_of_cells(boxes, frames, regions) if columns.form == "cell" else columns.form
    start, rest = boxes[:, :2], boxes[:, 2:]
    start = start - rest / 2 if form == "centre" else start
    corners = np.hstack([start, rest if form == "corners" else start + rest])

    if not are_shares and (frames != sizes).any():
        # Copies are often made smaller, and the table may then give the size of the original.
        fit_images = _outside(corners, sizes) == 0 and (frames >= sizes).all()
        frames = sizes if fit_images else frames
        reading = (
            "fit the images as they are, so the larger sizes" if fit_images else "were scaled from the sizes"
        )
        verb = " were ignored" if fit_images else ""
        log.note(f"The boxes in {name} {reading} in {some(map(repr, frame))}{verb}.")
    if (outside := _outside(corners, frames)) > max(2, len(boxes) / 5):
        raise InputError(
            f"{outside:,} of the {len(boxes):,} boxes in {name} reach beyond their images. If they were "
            "drawn on larger pictures, give their size in the columns image_width and image_height, of that "
            "table or of one given to --metadata."
        )
    return corners * sizes / frames


def _stated_sizes(
    marked: list[Row], regions: Regions, listing: Listing
) -> tuple[dict[Row, tuple[int, int]], tuple[str, ...]]:
    """The width and height that regions were drawn on, and their columns: in any of the dataset's tables."""
    if frame := regions.columns.frame:
        table, rows = regions.table, [row for _, row in marked]
    else:
        table, own = listing.table, {entry.name: entry.row for entry in listing.entries}
        frame, rows = region_columns.frame_in(table, listing.roles), [own[name] for name, _ in marked]
    sizes, cells = {}, list(zip(*(table.text(name).to_pylist() for name in frame), strict=True))
    for at, row in zip(marked, rows, strict=True) if frame else ():
        with suppress(UnreadableError):
            if size := stated_size(*cells[row]):
                sizes[at] = size
    return sizes, frame


def _canvases(
    numbers: dict[Row, np.ndarray],
    headers: dict[str, Header],
    stated: dict[Row, tuple[int, int]],
    regions: Regions,
) -> dict[Row, Header]:
    """What run lengths were counted over: the stated sizes, unless they are larger and no run needs that."""
    own = {at: headers[at[0]] for at in numbers}
    code = RunCode.of([(each, own[at]) for at, each in numbers.items()], regions.run_order)
    pixels = {at: own[at].width * own[at].height for at in stated}
    if all(code.edges(numbers[at])[-1] <= pixels[at] <= w * h for at, (w, h) in stated.items()):
        return own
    return own | {at: replace(own[at], width=w, height=h) for at, (w, h) in stated.items()}


def _form_of_cells(boxes: np.ndarray, frames: np.ndarray, regions: Regions) -> str:
    """Whether four numbers in a cell end in a size or in the far corner."""
    [column] = regions.columns.columns
    if said := re.search("xywh|xyxy", column.lower()):
        return "size" if said[0] == "xywh" else "corners"
    if any("{" in cell for cell in regions.table.text(column).drop_null().unique()[:9].to_pylist()):
        return "size"
    few = len(boxes) / 20
    may_be_corners = (boxes[:, 2:] <= boxes[:, :2]).any(axis=1).sum() <= few
    may_be_sizes = _outside(np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]), frames) <= few
    if may_be_corners and may_be_sizes:
        raise InputError(
            f"The boxes in {column!r} of {regions.table.name} could be x, y, width, height or two corners. "
            "Rename the column bbox_xywh or bbox_xyxy."
        )
    return "corners" if may_be_corners else "size"


def _outside(corners: np.ndarray, frames: np.ndarray) -> int:
    return int((corners > _SLACK * frames).any(axis=1).sum())
