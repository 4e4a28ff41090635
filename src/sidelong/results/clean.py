"""The result of `sidelong.clean`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from sidelong.io.dataset import Skipped
from sidelong.results import documents
from sidelong.results.documents import REPORT, RESULT
from sidelong.results.findings import Decision, Interval, Kind
from sidelong.results.provenance import Provenance

FORMAT = 1
MANIFEST, EDITS, WEIGHTED, CHECK = "manifest.csv", "edits.csv", "weighted.csv", "audit"


@dataclass(frozen=True)
class CleanedCue:
    id: str
    description: str
    treated: bool
    edit: str  # a sentence on what was done, or why nothing was
    before: dict[str, float]  # the share of each class, or of all images, that its own detector flags
    after: dict[str, float]
    declined: int = 0  # images that were left as they are, since the edit would have harmed them


@dataclass(frozen=True)
class Audited:
    verdict: Kind
    auc: float
    auc_interval: Interval
    summary: str
    decision: Decision | None = None


@dataclass(frozen=True)
class Touched:
    """The share of a lesion that was painted over or cut off."""

    mean: float
    most: float
    worst: dict[str, float]  # by image


@dataclass(frozen=True)
class Fidelity:
    """What the edits did to the anatomy, over all the images."""

    detail: float  # the mean correlation of fine detail with the original's
    least_detail: float
    lost: float  # the mean share of the tissue that was painted over or cut off
    most_lost: float


@dataclass(frozen=True)
class Cleaned:
    """result.json."""

    summary: str
    images: int
    cues: tuple[CleanedCue, ...]
    before: Audited | None  # None where only the saved audit was at hand
    after: Audited | None  # None where the copy has too few labels to be audited
    remaining: tuple[str, ...]  # sentences on what still goes with the label
    weights: str | None  # the manifest whose weights cover that
    lesions: Touched | None  # None without masks
    warnings: tuple[str, ...]
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]
    provenance: Provenance
    fidelity: Fidelity | None = None  # None where no cue was treated

    @property
    def to_train_on(self) -> str | None:
        """None where the copy is no better than the originals, or a model could still use what remains."""
        if self.after and self.after.decision == "unusable":
            return None
        return self.weights or (
            MANIFEST if any(cue.treated for cue in self.cues) and not self.remaining else None
        )


@dataclass(frozen=True, repr=False, kw_only=True)
class CleanResult(Cleaned):
    """A copy of a dataset without its cues."""

    manifest: Path = field(compare=False)
    _page: str = field(compare=False)

    @classmethod
    def _read(cls, folder: Path) -> Self:
        found = documents.read_json(folder / RESULT, Cleaned, FORMAT)
        return cls(**vars(found), manifest=folder / MANIFEST, _page=documents.read_text(folder / REPORT))

    def _repr_html_(self) -> str:
        return documents.framed(self._page)

    def __repr__(self) -> str:
        return f"<CleanResult: {self.summary}>"
