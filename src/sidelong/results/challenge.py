"""The result of `sidelong.challenge`, and its files."""

import os
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Literal, Self

import pyarrow as pa

from sidelong.io.dataset import Skipped
from sidelong.outputs import staged_folder, write_json
from sidelong.results import documents
from sidelong.results.documents import REPORT, RESULT
from sidelong.results.findings import Interval
from sidelong.results.provenance import Provenance
from sidelong.version import VERSION

FORMAT = 1
PAIRS = "pairs.csv"
PAIR_COLUMNS = pa.schema(
    dict.fromkeys(("image", "label", "group", "cue", "edit"), pa.string())
    | dict.fromkeys(("score", "edited_score", "sham_score"), pa.float64())
    | dict.fromkeys(("borne_out", "counted"), pa.int64())
)

Reliance = Literal["relies", "ignores", "unclear"]


@dataclass(frozen=True)
class ChallengedCue:
    """What one cue does to the model's score. The figures are None where it could not be edited."""

    id: str
    description: str
    verdict: Reliance
    summary: str
    edit: str | None = None  # a sentence on how it was edited
    effect: float | None = None  # the mean score with the cue less that without it, net of the sham
    effect_interval: Interval | None = None
    raw_effect: float | None = None
    raw_effect_interval: Interval | None = None
    flips: float | None = None  # the share of decisions that the edit changes
    sham_flips: float | None = None
    borne_out: float | None = None  # the share of the edits that the cue's own detector saw
    added: int = 0  # images
    removed: int = 0
    patients: int = 0
    shift: float | None = None  # the effect in ranks: the share of the other images that a score passes
    shift_interval: Interval | None = None
    also: tuple[str, ...] = ()  # further cues that come down to the same edit


@dataclass(frozen=True)
class WithoutLesions:
    """How well the model tells the classes apart with the lesions painted over."""

    summary: str
    auc: float
    auc_interval: Interval
    whole_auc: float
    whole_auc_interval: Interval


@dataclass(frozen=True)
class Challenged:
    """result.json."""

    summary: str
    model: str
    threshold: float
    images: int
    cues: tuple[ChallengedCue, ...]
    without_lesions: WithoutLesions | None  # where there are masks, and labels of both classes
    to_score: int  # pictures that were written for a model that runs elsewhere
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]
    provenance: Provenance


@dataclass(frozen=True, repr=False)
class ChallengeResult(Challenged):
    """Whether a model uses an audit's cues."""

    pairs: pa.Table = field(compare=False)  # the rows of pairs.csv; `.to_pandas()` gives a DataFrame
    _page: str = field(compare=False)

    def save(self, out: str | os.PathLike[str]) -> None:
        """Write report.html, result.json and pairs.csv into a new or empty folder."""
        with staged_folder(Path(out), "challenge", self) as scratch:
            self._write(scratch)

    def _write(self, scratch: Path) -> None:
        found = asdict(Challenged(**{each.name: getattr(self, each.name) for each in fields(Challenged)}))
        write_json(scratch / RESULT, {"format": FORMAT, "version": VERSION} | found)
        documents.write_table(scratch / PAIRS, self.pairs)
        (scratch / REPORT).write_text(self._page, encoding="utf-8", errors="replace")

    @classmethod
    def _read(cls, folder: Path) -> Self:
        return cls(
            **vars(documents.read_json(folder / RESULT, Challenged, FORMAT)),
            pairs=documents.read_table(folder / PAIRS, PAIR_COLUMNS),
            _page=documents.read_text(folder / REPORT),
        )

    def _repr_html_(self) -> str:
        return documents.framed(self._page)

    def __repr__(self) -> str:
        cues = "".join(f"\n  {cue.id}: {cue.summary}" for cue in self.cues)
        return f"<ChallengeResult: {self.summary}{cues}>"
