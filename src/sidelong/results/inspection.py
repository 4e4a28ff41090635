"""The result of `sidelong.inspect`."""

import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from sidelong.io.dataset import Skipped
from sidelong.outputs import staged_folder, write_json
from sidelong.results.documents import REPORT, framed, read_json, read_text
from sidelong.results.provenance import Provenance
from sidelong.wording import count, some

FORMAT = 1
FILE = "inspection.json"


@dataclass(frozen=True)
class ClassCount:
    label: str  # "" for images without one
    images: int  # slices and regions count one each
    files: int
    patients: int
    masked: int  # images with a mask or annotations, even empty ones
    skipped: int  # files
    splits: dict[str, int]  # images in each


@dataclass(frozen=True)
class FormatCount:
    format: str
    files: int
    smallest: tuple[int, int]  # width and height, of the file with the fewest pixels
    largest: tuple[int, int]
    widths: tuple[int, int] | None = None  # the least and the greatest
    heights: tuple[int, int] | None = None

    def __str__(self) -> str:
        files = count(self.files, f"{self.format} file")
        widths, heights = (
            self.widths or (self.smallest[0], self.largest[0]),
            self.heights or (self.smallest[1], self.largest[1]),
        )
        across, down = (
            " to ".join(f"{side:,}" for side in dict.fromkeys(ends)) for ends in (widths, heights)
        )
        if " " in across + down:
            return f"{files}, {across} pixels wide and {down} high"
        return f"{files} of {across} × {down} pixels"


@dataclass(frozen=True)
class Picture:
    name: str
    label: str
    group: str
    caption: str
    jpeg: bytes
    is_flat: bool = False


@dataclass(frozen=True, repr=False)
class Inspection:
    """What was understood of a dataset."""

    source: str
    classes: tuple[ClassCount, ...]
    comparisons: tuple[tuple[str, str], ...]  # each as positive, negative
    formats: tuple[FormatCount, ...]
    metadata: tuple[str, ...]  # the columns that --adjust and --where can name
    problems: tuple[str, ...]
    notes: tuple[str, ...]  # the decisions taken in reading
    skipped: tuple[Skipped, ...]
    _page: str = field(default="", compare=False)
    provenance: Provenance | None = None

    @property
    def summary(self) -> str:
        images = sum(each.images for each in self.classes)
        asked = some((f"{positive} against {negative}" for positive, negative in self.comparisons), 3)
        outcome = f"An audit would compare {asked}." if asked else "The labels give nothing to compare yet."
        return f"{count(images, 'image')} can be read. {outcome}"

    def save(self, out: str | os.PathLike[str]) -> None:
        """Write report.html and inspection.json into a new or empty folder."""
        facts = {key: value for key, value in asdict(self).items() if key != "_page"}
        with staged_folder(Path(out), "inspect", self) as scratch:
            (scratch / REPORT).write_text(self._page, encoding="utf-8")
            write_json(scratch / FILE, {"format": FORMAT, **facts})

    @classmethod
    def _read(cls, folder: Path) -> "Inspection":
        return replace(read_json(folder / FILE, cls, FORMAT), _page=read_text(folder / REPORT))

    def _repr_html_(self) -> str:
        return framed(self._page)

    def __repr__(self) -> str:
        problems = "".join(f"\n  {problem}" for problem in self.problems)
        return f"<Inspection: {self.summary}{problems}>"
