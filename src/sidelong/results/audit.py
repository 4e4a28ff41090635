"""The result of `sidelong.audit`, and its files."""

import html
import math
import os
import re
import shlex
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Self

import pyarrow as pa

from sidelong.io.dataset import Skipped
from sidelong.outputs import staged_folder, write_json
from sidelong.results import documents, saved
from sidelong.results.documents import REPORT, RESULT
from sidelong.results.file_lists import FileList
from sidelong.results.findings import (
    Cause,
    Checked,
    Decision,
    Findings,
    Kind,
    Question,
    ReportedCue,
    TaughtCue,
)
from sidelong.results.forecast import Forecast
from sidelong.version import VERSION
from sidelong.wording import legible

FORMAT = 1
SPLIT, TRAINING = "split.csv", "training.csv"
_OWN_FOLDER = re.compile(r'(?<=<span class="here">)[^<]*')  # in the commands that a report suggests
_OTHER_COMPARISONS = re.compile(r"<h2>The other comparisons</h2>.*?</table></div>", re.DOTALL)


@dataclass(frozen=True)
class ModelCost:
    """What the cues cost the model given by `predictions`, or the MIL. result.json has the rest."""

    summary: str
    auc: float
    balanced_auc: float | None  # None where the cues cannot be balanced
    drop: dict[str, float]  # by metric; NaN where it is undefined


@dataclass(frozen=True)
class Contents:
    """All that goes into the folder of one comparison."""

    findings: Findings
    images: pa.Table
    saved: saved.SavedAudit
    lists: dict[str, FileList]  # by their paths in the folder
    page: str
    files: dict[str, bytes]  # the pictures, and what is fit to publish

    def write(self, scratch: Path, out: Path, lists_from: Path | None = None) -> None:
        """Write into `scratch` what will move to `out`. If the images move too, give it as `lists_from`."""
        optional = {each.name for each in fields(Findings) if each.default is None}
        found = {key: value for key, value in asdict(self.findings).items() if value or key not in optional}
        scratch.mkdir(exist_ok=True)
        write_json(scratch / RESULT, {"format": FORMAT, "version": VERSION, **found})
        documents.write_images(scratch, self.images)
        saved.save(scratch, self.saved)
        for name, listed in self.lists.items():
            listed.write(scratch / name, ((lists_from or out) / name).parent)
        documents.write_files(scratch, self.files)
        here = html.escape(legible(shlex.quote(out.as_posix())))
        page = _OWN_FOLDER.sub(lambda _: here, self.page)
        (scratch / REPORT).write_text(page, encoding="utf-8", errors="replace")

    @classmethod
    def read(cls, folder: Path) -> Self:
        lists = [*folder.glob(SPLIT), *folder.glob(TRAINING), *sorted(folder.glob("debiased/*.csv"))]
        return cls(
            documents.read_json(folder / RESULT, Findings, FORMAT),
            documents.read_images(folder),
            saved.load(folder),
            {path.relative_to(folder).as_posix(): FileList.read(path) for path in lists},
            _OWN_FOLDER.sub("audit", documents.read_text(folder / REPORT)),
            documents.read_files(folder),
        )

    def alone(self) -> Self:
        """Without the links to the other comparisons' folders."""
        page = _OTHER_COMPARISONS.sub("", self.page, count=1)
        return replace(self, findings=replace(self.findings, comparisons=None), page=page)


@dataclass(frozen=True, repr=False)
class AuditResult:
    """What the backgrounds say of the label. With several comparisons, the one that matters most."""

    verdict: Kind
    summary: str
    positive: str
    negative: str
    auc: float
    auc_interval: tuple[float, float]
    p_value: float
    attributes: tuple[ReportedCue, ...]
    skipped: tuple[Skipped, ...]
    duplicates: tuple[tuple[str, ...], ...]
    notes: tuple[str, ...]
    _contents: Contents = field(compare=False)
    decision: Decision | None = None  # None in a result from before there was one
    causes: tuple[Cause, ...] = ()
    forecast: Forecast | None = None
    first_step: str | None = None
    questions: tuple[Question, ...] = ()
    others: tuple["AuditResult", ...] = ()  # the remaining comparisons
    cost: ModelCost | None = None  # where a model was evaluated
    design: str | None = None  # a sentence, where the study's design alone tells the label
    source: str | None = None  # a sentence, where hidden sources differ by class
    route: str | None = None  # a sentence, where a column goes with the label and shows in the images

    @property
    def images(self) -> pa.Table:
        """The rows of images.csv. `.to_pandas()` gives a DataFrame."""
        return self._contents.images

    @property
    def taught(self) -> tuple[TaughtCue, ...]:
        """The cues that a review taught, each with its own finding."""
        return self._contents.findings.taught or ()

    @property
    def checklist(self) -> tuple[Checked, ...]:
        """Each known shortcut, with its share of each class and whether it goes with the label."""
        return tuple(self._contents.findings.checklist or ())

    def save(self, out: str | os.PathLike[str]) -> None:
        """Write report.html, result.json, images.csv and the rest into a new or empty folder."""
        with staged_folder(Path(out), "audit", self) as scratch:
            self._write(scratch, Path(out))

    def _write(self, scratch: Path, out: Path) -> None:
        if not self.others:
            return self._contents.alone().write(scratch, out)
        for each, listed in zip((self, *self.others), self._contents.findings.comparisons or (), strict=True):
            # The split is of the whole dataset, so only the first folder has it.
            lists = {
                name: rows for name, rows in each._contents.lists.items() if each is self or name != SPLIT
            }
            replace(each._contents, lists=lists).write(scratch / listed.folder, out / listed.folder)

    @classmethod
    def _read(cls, folder: Path) -> Self:
        first = Contents.read(folder)
        others = [Contents.read(folder / each.folder) for each in (first.findings.comparisons or [])[1:]]
        return cls._of(first, *others)

    @classmethod
    def _of(cls, contents: Contents, *others: Contents) -> Self:
        found = contents.findings
        shared = {each.name for each in fields(cls)} & vars(found).keys() - {"notes", "cost"}
        return cls(
            **{name: getattr(found, name) for name in shared},
            notes=tuple(filter(None, [*found.notes, found.unpriced])),
            cost=_model_cost(found),
            others=tuple(map(cls._of, others)),
            _contents=contents,
        )

    def _repr_html_(self) -> str:
        return documents.framed(self._contents.alone().page)

    def __repr__(self) -> str:
        cues = "".join(f"\n  {each.id}: {each.description}" for each in self.causes or self.attributes)
        return f"<AuditResult: {self.decision or self.verdict}. {self.summary}{cues}>"


def _model_cost(findings: Findings) -> ModelCost | None:
    def number(value: float | None) -> float:
        return math.nan if value is None else value

    if (price := findings.cost) is None:
        return None
    return ModelCost(
        summary=price.summary,
        auc=number(price.metrics.roc_auc.value),
        balanced_auc=price.balanced_auc.value if price.balanced_auc else None,
        drop={name: number(value) for name, value in (findings.drop or {}).items()},
    )
