"""Masks written as pairs of numbers, in the several ways that challenges use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sidelong.errors import UnreadableError
from sidelong.io import limits
from sidelong.io.annotations.shapes import Runs
from sidelong.io.formats.file_sample import Header

_EVIDENCE = 50  # masks by which the direction is judged


@dataclass(frozen=True)
class Code:
    """What the pairs of one table mean. The second of each is the run's length."""

    is_relative: bool  # the first is the gap since the last run; otherwise its start, counted from 1
    by_rows: bool
    is_assumed: bool = False  # nothing showed the direction

    @classmethod
    def of(cls, masks: Sequence[tuple[np.ndarray, Header]], order: str | None) -> "Code":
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
