"""The result of `sidelong.compare`, and its files."""

import os
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Self

import pyarrow as pa

from sidelong.io.dataset import Skipped
from sidelong.outputs import staged_folder, write_csv, write_json
from sidelong.results import documents
from sidelong.results.documents import REPORT, RESULT
from sidelong.results.findings import Cause, Checked, Interval, Kind, ReportedCue
from sidelong.results.provenance import Provenance
from sidelong.version import VERSION

FORMAT = 1


@dataclass(frozen=True)
class Overlap:
    images: int  # of the second dataset, that have a copy in the first
    patients: int


@dataclass(frozen=True)
class LabelCue:
    """A cue that goes with the label in one dataset, and how it does in the other."""

    description: str
    points_to: str
    survives: bool  # it goes with the same class in both
    flagged: dict[str, dict[str, float]]  # by dataset, its share of each class


@dataclass(frozen=True)
class Compared:
    """result.json."""

    datasets: tuple[str, str]
    verdict: Kind
    summary: str
    auc: float
    auc_interval: Interval
    p_value: float
    attributes: tuple[ReportedCue, ...]
    checklist: tuple[Checked, ...]
    overlap: Overlap
    sharing: str  # a sentence on the overlap
    shared_images: tuple[tuple[str, str], ...]  # each as the first dataset names it, and as the second does
    shared_patients: tuple[tuple[str, str], ...]
    label_cues: tuple[LabelCue, ...] | None  # None without labels of the same two classes in both
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]
    provenance: Provenance
    causes: tuple[Cause, ...] = field(default=(), kw_only=True)  # of the difference between the datasets


@dataclass(frozen=True, repr=False)
class CompareResult(Compared):
    """How two datasets differ, and what they share."""

    images: pa.Table = field(compare=False)  # the rows of images.csv; the label is the dataset
    _page: str = field(compare=False)
    _files: dict[str, bytes] = field(compare=False)

    def save(self, out: str | os.PathLike[str]) -> None:
        """Write report.html, result.json, images.csv and shared.csv into a new or empty folder."""
        found = asdict(Compared(**{each.name: getattr(self, each.name) for each in fields(Compared)}))
        shared = [("image", *pair) for pair in self.shared_images] + [
            ("patient", *pair) for pair in self.shared_patients
        ]
        with staged_folder(Path(out), "compare", self) as scratch:
            write_json(scratch / RESULT, {"format": FORMAT, "version": VERSION} | found)
            write_csv(scratch / "shared.csv", ("shared", "first", "second"), shared)
            documents.write_images(scratch, self.images)
            documents.write_files(scratch, self._files)
            (scratch / REPORT).write_text(self._page, encoding="utf-8", errors="replace")

    @classmethod
    def _read(cls, folder: Path) -> Self:
        return cls(
            **vars(documents.read_json(folder / RESULT, Compared, FORMAT)),
            images=documents.read_images(folder),
            _page=documents.read_text(folder / REPORT),
            _files=documents.read_files(folder),
        )

    def _repr_html_(self) -> str:
        return documents.framed(self._page)

    def __repr__(self) -> str:
        cues = "".join(f"\n  {each.id}: {each.description}" for each in self.attributes)
        return f"<CompareResult: {self.summary} {self.sharing}{cues}>"
