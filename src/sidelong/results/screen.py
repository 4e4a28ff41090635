"""The result of `sidelong.screen`, and its files."""

import os
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Self

import pyarrow as pa

from sidelong.io.dataset import Skipped
from sidelong.outputs import staged_folder, write_json
from sidelong.results import documents
from sidelong.results.documents import REPORT, RESULT
from sidelong.results.findings import Cause
from sidelong.results.provenance import Provenance
from sidelong.stats.prevalence import Change
from sidelong.version import VERSION

FORMAT = 1


@dataclass(frozen=True)
class ScreenedCue:
    """How common one of the audit's cues is among the new images."""

    id: str
    description: str
    points_to: str
    change: Change
    share: float  # of the new images that carry it
    audit_share: float
    difference_interval: tuple[float, float]  # 95%, for share minus audit_share
    share_by_class: dict[str, float]  # of the audit's classes that the new images' labels name
    audit_share_by_class: dict[str, float]
    goes_with: str | None  # the class that clearly carries it more often here, if either does
    summary: str


@dataclass(frozen=True)
class Seen:
    """What the new images share with those that the audit was fitted on."""

    images: int | None = None  # None where the audit is too old to tell


@dataclass(frozen=True)
class Screened:
    """result.json, but for the number of images."""

    method: str
    summary: str
    auc: float | None  # of the audit's background score, where the new images have both of its classes
    auc_interval: tuple[float, float] | None
    attributes: tuple[ScreenedCue, ...]
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]
    overlap: Seen = field(default=Seen(), kw_only=True)
    audited: tuple[str, ...] = field(default=(), kw_only=True)  # the new images that it counts
    unlike: bool = field(default=False, kw_only=True)  # they come from another source than the audited images
    causes: tuple[Cause, ...] = field(default=(), kw_only=True)  # of the difference between the two
    provenance: Provenance | None = field(default=None, kw_only=True)


@dataclass(frozen=True, repr=False)
class ScreenResult(Screened):
    """Whether an audit's cues are as common in new images as they were."""

    images: pa.Table = field(compare=False)  # the rows of images.csv; `.to_pandas()` gives a DataFrame
    _page: str = field(compare=False)

    def save(self, out: str | os.PathLike[str]) -> None:
        """Write report.html, result.json and images.csv into a new or empty folder."""
        found = asdict(Screened(**{each.name: getattr(self, each.name) for each in fields(Screened)}))
        head = {"format": FORMAT, "version": VERSION, "images": len(self.images)}
        with staged_folder(Path(out), "screen", self) as scratch:
            documents.write_images(scratch, self.images)
            write_json(scratch / RESULT, head | found)
            (scratch / REPORT).write_text(self._page, encoding="utf-8", errors="replace")

    @classmethod
    def _read(cls, folder: Path) -> Self:
        found = documents.read_json(folder / RESULT, Screened, FORMAT)
        return cls(
            **vars(found), images=documents.read_images(folder), _page=documents.read_text(folder / REPORT)
        )

    def _repr_html_(self) -> str:
        return documents.framed(self._page)

    def __repr__(self) -> str:
        cues = "".join(f"\n  {cue.summary}" for cue in self.attributes)
        return f"<ScreenResult: {self.summary}{cues}>"
