"""The result of `sidelong.fix`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from sidelong.io.dataset import Skipped
from sidelong.results import documents
from sidelong.results.documents import REPORT, RESULT
from sidelong.results.findings import Interval
from sidelong.results.provenance import Provenance

FORMAT = 1
MANIFEST, WEIGHT, LAST_LAYER = "manifest.csv", "sample_weight", "last_layer"

# balanced: held-out patients, weighted so that the causes do not go with the label.
# edited: held-out patients, whose images are shown with the causes and without.
Exam = Literal["balanced", "edited", "external"]


@dataclass(frozen=True)
class Remedy:
    """One way to prepare the data, and what it did for the plain model."""

    name: str
    description: str
    gain: float  # in AUC, over doing nothing
    gain_interval: Interval  # 90%
    images_kept: int
    effective_images: int  # how many equally weighted images would be as informative
    blind_auc: float | None  # how well what no disease makes still tells the label
    detail_kept: float  # the mean correlation of fine detail with the original's
    tissue_lost: float  # the mean share that was painted over or cut off
    new_shortcut: bool  # it raised the blind AUC, and no external set vouches for its gain


@dataclass(frozen=True)
class Untreated:
    """The plain model when nothing is done."""

    exam: Exam
    tested: int  # images
    auc: float
    images: int  # that there are to train on
    blind_auc: float | None


@dataclass(frozen=True, kw_only=True)
class Fixed:
    """result.json."""

    recommended: str | None
    summary: str
    next_step: str
    causes: tuple[str, ...] = ()  # sentences on what was to be remedied
    remedies: tuple[Remedy, ...] = ()  # the greatest gain first
    untreated: Untreated | None = None  # None where nothing was tried
    treatment: str | None = None  # the remedy whose edit new images need too
    lists: dict[str, int] = field(default_factory=dict)  # balanced manifests, with their effective sizes
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]
    provenance: Provenance


@dataclass(frozen=True, repr=False, kw_only=True)
class FixResult(Fixed):
    """The remedies that were tried, and the data to train on if one of them helped."""

    manifest: Path | None = field(compare=False)
    _folder: Path = field(compare=False)
    _page: str = field(compare=False)

    @classmethod
    def _read(cls, folder: Path) -> Self:
        found = documents.read_json(folder / RESULT, Fixed, FORMAT)
        manifest = folder / MANIFEST if found.recommended else None
        page = documents.read_text(folder / REPORT)
        return cls(**vars(found), manifest=manifest, _folder=folder.absolute(), _page=page)

    def _repr_html_(self) -> str:
        return documents.framed(self._page)

    def __repr__(self) -> str:
        return f"<FixResult: {self.summary}>"
