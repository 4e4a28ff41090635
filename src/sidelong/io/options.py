"""The flags that say how to read a dataset. Imported by `--help`, so it needs the standard library only."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

from sidelong.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to turn files into a dataset. Every command that reads images has these keywords and flags.

    Args:
        positive: The label of the positive class, or several with commas. Default: the diseased one.
        negative: The label of the negative class, or several with commas. Default: all the others.
        label: The column of labels, if it is not called label. Several columns give one comparison each.
        group: The column that names the patient, if it is not called group.
        mask: The column of mask paths or run lengths, if it is not called mask; a template; or a folder of
            masks.
        image: The column of image paths, if it is not called image; or a template such as 'files/{id}.jpg'.
        split: The column that says train or test, if it is not called split.
        one_vs_rest: Compare each class with all the others. Default: only with three to ten classes.
        annotations: A file or folder of COCO, VOC, YOLO, LabelMe, CVAT, GeoJSON or ASAP regions, or a table
            of boxes or run lengths, in place of masks.
        run_order: Whether run lengths in a table go down the columns or along the rows. Default: from the
            masks.
        categories: The annotation categories, segments, or mask values or colours that count as the lesion.
            Default: all.
        label_from: Take labels from whether the mask is empty (mask), the top folder (folder), or a regular
            expression on the path, such as '_(benign|malignant)'.
        group_from: Take patients from the path: the word folder, or a regular expression such as
            '(P[0-9]+)_'.
        metadata: A table of labels or further columns, or a folder of JSON files, joined on any shared key.
            May be repeated.
        metadata_key: The column of that table to join on. Default: the one that matches.
        sheet: The sheet of a workbook, by its name or its place from 1. Default: the largest.
        root: The folder that a manifest's paths start from. Default: the manifest's own.
        where: Keep only the rows that pass a test, such as view=PA or 'age>=18'. May be repeated.
        window: The values shown as black and white in images deeper than 8 bits. Default: from the data.
        slices: The most slices or frames to take from a volume, series or clip, evenly spaced.
        regions: Read TIFF files by region, this many from each. Default: 32, for slides and very large
            images.
        resolution: Micrometres per pixel at which slides are read. Default: the coarsest slide's, at least
            0.5.
    """

    image: str | None = None
    label: tuple[str, ...] = ()
    mask: str | None = None
    group: str | None = None
    split: str | None = None
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    one_vs_rest: bool = False
    annotations: Path | None = None
    run_order: Literal["columns", "rows"] | None = None
    categories: tuple[str, ...] = ()
    label_from: str | None = None
    group_from: str | None = None
    metadata: tuple[Path, ...] = ()
    metadata_key: str | None = None
    sheet: str | None = None
    root: Path | None = None
    where: tuple[str, ...] = ()
    window: tuple[float, float] | None = None
    slices: int = 16
    regions: int | None = None
    resolution: float | None = None

    def __post_init__(self) -> None:
        for name in ("label", "positive", "negative", "categories", "where"):
            object.__setattr__(self, name, _texts(getattr(self, name)))
        for name in ("annotations", "root"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, Path(value))
        several = self.metadata if isinstance(self.metadata, list | tuple) else [self.metadata]
        tables = (Path(each) if isinstance(each, str) else each for each in several if each is not None)
        object.__setattr__(self, "metadata", tuple(tables))
        for name in ("slices", "regions", "resolution"):
            if (value := getattr(self, name)) is not None and not 0 < value < float("inf"):
                raise InputError(f"--{name} must be above 0, not {value}.")
            if value is not None and name != "resolution" and not isinstance(value, Integral):
                raise InputError(f"--{name} must be a whole number, not {value}.")
        if self.label_from not in (None, "mask", "folder") and "(" not in str(self.label_from):
            raise InputError(
                "--label-from takes mask or folder, or a regular expression with the label in brackets; "
                f"not {self.label_from!r}."
            )
        if self.run_order not in (None, "columns", "rows"):
            raise InputError(f"--run-order takes columns or rows, not {self.run_order!r}.")
        if self.window is not None:
            object.__setattr__(self, "window", _window(self.window))
        for one, other in (("label", "label_from"), ("group", "group_from"), ("mask", "annotations")):
            if getattr(self, one) and getattr(self, other):
                raise InputError(f"Give either --{one} or --{other.replace('_', '-')}, not both.")


def _window(value: Any) -> tuple[float, float]:
    with suppress(TypeError, ValueError):
        black, white = map(float, value)
        if float("-inf") < black < white < float("inf"):
            return black, white
    raise InputError("--window takes the value for black, then a higher one for white.")


def _texts(value: Any) -> tuple[str, ...]:
    if value is None:
        return ()
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(str(item) for item in (value if several else [value]))
