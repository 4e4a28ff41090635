"""YOLO's text files: boxes and polygons as shares of the image's sides."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from sidelong.errors import UnreadableError
from sidelong.io.annotations.shapes import Drawing, Polygon, coordinate
from sidelong.io.formats.decoding import reading

_POSES = "The YOLO lines were read as poses: each is a box, which is the lesion, and then keypoints."
_MOST_ROWS, _MOST_CORNERS = 500, 200  # looked at to tell poses from polygons
_OVERHANG = 0.5  # tools let a shape run past the edge; further than this, the numbers must be pixels


@dataclass(frozen=True)
class Classes:
    names: dict[str, str]  # by number
    has_keypoints: bool = False  # each line is a box, then points


def read_classes(text: str, path: Path) -> Classes:
    """From a dataset's YAML file, or a list with a name on each line."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return Classes({str(number): name for number, name in enumerate(text.strip().splitlines())})
    settings = yaml.safe_load(text)
    settings = settings if isinstance(settings, dict) else {}
    names = settings.get("names") or []
    pairs = names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else [])
    plain = {str(number): str(name) for number, name in pairs if not isinstance(name, list | dict)}
    return Classes(plain, "kpt_shape" in settings)


@dataclass(frozen=True)
class Sheet:
    """One file's lines, each as its number, its class and the values that follow."""

    path: Path
    classes: Classes
    rows: list[tuple[int, float, list[float]]]


def parse(text: str, path: Path, classes: Classes) -> Sheet:
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if line := line.partition("#")[0].strip():
            fields = [field.rstrip(",") for field in re.split(r"[\s;]+", line)]
            with reading(_not_yolo(number)):
                category, *values = map(coordinate, fields if len(fields) > 1 else line.split(","))
                if not category.is_integer() or category < 0:
                    raise UnreadableError("it does not begin with a class number")
            rows.append((number, category, values))
    return Sheet(path, classes, rows)


def read(sheets: list[Sheet]) -> list[Drawing]:
    """All of a dataset's files, since only together do they show whether long lines are poses or polygons."""
    unexplained = [values for sheet in sheets if not sheet.classes.has_keypoints for *_, values in sheet.rows]
    poses = are_poses([values for values in unexplained if len(values) > 5])
    drawings = [_drawing(sheet, bool(poses) or sheet.classes.has_keypoints) for sheet in sheets]
    for sheet, drawing in zip(sheets, drawings, strict=True):
        drawing.remark = _POSES if poses else ""
        drawing.as_poses = _drawing(sheet, True).shapes if poses is None else []
    return drawings


def _drawing(sheet: Sheet, poses: bool) -> Drawing:
    drawing = Drawing(sheet.path, "YOLO")
    for number, category, values in sheet.rows:
        with drawing.alone(), reading(_not_yolo(number)):
            name = sheet.classes.names.get(f"{category:.0f}") or f"{category:.0f}"
            drawing.add(name, _shape(values[:4] if poses else values))
    return drawing


def are_poses(rows: list[list[float]]) -> bool | None:
    """Whether lines are a box and its keypoints, with or without a visibility for each; None if unclear.

    Poses are all equally long, and their points lie in their box. So do those of some polygons; but read as a
    polygon, a pose has a stray second corner (its width and height), or crosses itself.
    """
    if len({len(row) for row in rows}) != 1:
        return False
    table = np.array(rows[:_MOST_ROWS])
    centres, sizes = table[:, None, :2], table[:, None, 2:4]
    for step in (3, 2):
        if (table.shape[1] - 4) % step:
            continue
        points = table[:, 4:].reshape(len(table), -1, step)
        if step == 3 and np.isin(points[..., 2], (0, 1, 2)).all() and (points[..., 2] == 2).any():
            return True
        is_held = (np.abs(points[..., :2] - centres) <= 0.75 * sizes).all(axis=2) | (
            points[..., :2] <= 0
        ).all(axis=2)
        is_box = (np.abs(centres - 0.5) + sizes / 2 <= 0.55).all(axis=(1, 2))
        if (is_held.all(axis=1) & is_box).mean() >= 0.8:
            is_stray = (np.abs(sizes - centres) > sizes / 2).any(axis=(1, 2))
            if table.shape[1] % 2 or (is_stray | [_crosses(row) for row in table]).mean() >= 0.4:
                return True
            return None
    return False


def _crosses(values: np.ndarray) -> bool:
    """Whether a side of the polygon passes through another."""
    starts = values[: 2 * _MOST_CORNERS].reshape(-1, 2) @ [1, 1j]
    ends = np.roll(starts, -1)
    sides = [((ends - starts).conj()[:, None] * (points - starts[:, None])).imag for points in (starts, ends)]
    straddles = sides[0].round(9) * sides[1].round(9)
    return bool(((straddles < 0) & (straddles.T <= 0)).any())


def _not_yolo(number: int) -> str:
    return f"line {number} is not a YOLO box or polygon"


def _shape(values: list[float]) -> Polygon:
    if len(values) < 4:
        raise UnreadableError("it has too few numbers")
    values = values[: len(values) // 2 * 2]  # an odd one out is a detector's confidence
    if not all(-_OVERHANG <= value <= 1 + _OVERHANG for value in values):
        raise UnreadableError("its numbers must run from 0 to 1, not be pixels")
    if len(values) > 4:
        return Polygon.of(values)
    x, y, across, down = values[0], values[1], max(values[2], 0) / 2, max(values[3], 0) / 2
    return Polygon.box(x - across, y - down, x + across, y + down)
