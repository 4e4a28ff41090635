"""What every annotation format is read into."""

from dataclasses import dataclass, field
from pathlib import Path

from sidelong.io.lesions.shapes import Polygon, Runs

UNNAMED = "lesion"  # the category of a shape that has none


@dataclass
class Drawing:
    """All that one file says of one image."""

    source: Path
    names: tuple[str, ...]  # what the image may be called, likeliest first
    size: tuple[int, int] | None = None  # the width and height that it was drawn on, if stated
    relative: bool = False  # coordinates run from 0 to 1
    shapes: list[tuple[str, Polygon | Runs]] = field(default_factory=list)  # each with its category
    problem: str = ""  # why the file cannot be read

    def add(self, category: object, shape: Polygon | Runs) -> None:
        self.shapes.append((UNNAMED if category in (None, "") else str(category).strip(), shape))


def stated_size(width: object, height: object) -> tuple[int, int] | None:
    """Tools write 0 or nothing where they do not know."""
    size = round(coordinate(width or 0)), round(coordinate(height or 0))
    return size if min(size) > 0 else None


def coordinate(value: object) -> float:
    """A number, perhaps written as text with a decimal comma."""
    if value is None or not str(value).strip():
        raise ValueError("a coordinate is missing")
    return float(str(value).replace(",", "."))
