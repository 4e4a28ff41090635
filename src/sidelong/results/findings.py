"""What an audit found in one comparison. These records are result.json, key for key.

A key with a default was added after format 1 was first written, or is left out where it does not apply.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

from sidelong.io.dataset import Skipped
from sidelong.results.cost import Debiased, Price, Subgroup
from sidelong.results.forecast import Forecast
from sidelong.results.provenance import Provenance
from sidelong.results.saved import CauseKind, Mode, Nature

Kind = Literal["found", "not_found", "inconclusive"]
# slight: the classes differ, but by no more than the measure's own errors could make them.
Outcome = Literal["passed", "slight", "not_passed", "absent"]
Decision = Literal["usable", "fixable", "unusable", "undecided"]
Interval = tuple[float, float]


@dataclass(frozen=True)
class ReportedCue:
    """A cue that passed its test."""

    id: str  # its columns in images.csv
    points_to: str  # the class that carries it more often
    p_value: float
    description: str
    kind: str
    place: str
    sources: tuple[str, ...]  # the metadata columns that go with it
    local: bool
    threshold: float
    flagged: dict[str, float] = field(hash=False)  # its share of each class
    nature: Nature = "unclear"
    check: str | None = None  # the item of the checklist that names it, or "source"; otherwise None
    ruled_out: Literal["anatomy", "dismissed"] | None = None  # by a review


@dataclass(frozen=True, kw_only=True)
class TaughtCue(ReportedCue):
    """A cue that a person taught, whether or not it passed. Its id is its name."""

    passed: bool
    finding: str
    examples: int
    counter_examples: int
    tested: int  # images: those of the patients whom the review did not mark


@dataclass(frozen=True)
class Cause:
    """Why the classes differ in something that cannot be the disease."""

    id: str
    kind: CauseKind
    description: str
    attributes: tuple[str, ...]  # the cues that are its evidence
    auc: float | None = None  # how well it alone tells the label; None for copies


@dataclass(frozen=True)
class Question:
    """What only a person can answer."""

    attribute: str
    sentence: str


@dataclass(frozen=True)
class OwnView:
    """What the user's embeddings hold, as AUCs on held-out patients. They may see the disease."""

    label_auc: float
    cue_auc: dict[str, float | None]  # within the classes; None where the cue hardly varies there


@dataclass(frozen=True)
class Checked:
    """A known shortcut, or a group of images that look as if they had one source."""

    name: str
    description: str
    flagged: dict[str, float]  # its share of each class
    p_value: float
    outcome: Outcome
    attribute: str | None  # the cue that stands for it, if it passed


@dataclass(frozen=True)
class Column:
    """How a column of metadata stands to the label and to the pixels."""

    name: str
    label_auc: float
    goes_with_label: bool
    image_auc: float | None  # within the classes, on held-out patients; None if it hardly varies there
    seen_in_images: bool
    route: bool  # both


@dataclass(frozen=True)
class Auc:
    auc: float
    auc_interval: Interval


@dataclass(frozen=True)
class AucAtMargin(Auc):
    margin: float  # a share of the image's side


@dataclass(frozen=True)
class Step:
    about: str  # a cue's id, or a section of the report
    finding: str
    action: str


@dataclass(frozen=True)
class Link:
    """An accepted rule from one or two columns to a target."""

    target: str  # "label", "errors" or a cue's id
    columns: tuple[str, ...]
    sentence: str
    q_value: float
    indirect: bool  # the column may go with the target only through the label, or follow from the pixels


@dataclass(frozen=True)
class NamedLeaks:
    conflicting_labels: list[list[str]]
    copies_across_splits: list[list[str]]
    groups_across_splits: list[str]


@dataclass(frozen=True, kw_only=True)
class Headline:
    positive: str
    negative: str
    verdict: Kind
    auc: float
    auc_interval: Interval
    p_value: float
    decision: Decision | None = None


@dataclass(frozen=True, kw_only=True)
class Comparison(Headline):
    folder: Annotated[str, Meta(pattern=r"^(\.|\d+-[a-z0-9-]+)$")]  # never outside the audit's own


@dataclass(frozen=True, kw_only=True)
class Findings(Headline):
    method: str
    summary: str
    causes: tuple[Cause, ...] = ()
    forecast: Forecast | None = None
    first_step: str | None = None
    questions: tuple[Question, ...] = ()
    grouped: bool = True  # whether the dataset named its patients
    images: dict[str, int]  # in each class
    patients: dict[str, int]
    lesions: Mode
    adjusted_for: tuple[str, ...]
    split: Auc | None  # from the user's training images to their test images
    by_margin: list[AucAtMargin]
    weakest_cue: str
    design: str | None = None  # a sentence, where the study's design alone tells the label
    source: str | None = None  # a sentence, where hidden sources differ by class
    route: str | None = None  # a sentence, where a column goes with the label and shows in the images
    attributes: tuple[ReportedCue, ...]
    taught: tuple[TaughtCue, ...] | None = None
    review: tuple[str, ...] | None = None  # sentences on what a person changed
    audit_id: str | None = None  # by which a review names this audit
    checklist: list[Checked] | None = None
    hidden_sources: list[Checked] | None = None  # where the images fall into several
    columns: list[Column] | None = None
    embeddings: OwnView | None = None
    drop: dict[str, float | None] | None = None  # where a model was evaluated
    cost: Price | None = None
    subgroups: list[Subgroup] | None = None  # where the user gave a model's scores
    unpriced: str | None = None  # why a model that was asked for was not evaluated
    debiased: Debiased | None = None  # where a model was evaluated
    skipped: tuple[Skipped, ...]
    duplicates: tuple[tuple[str, ...], ...]
    next_steps: list[Step]
    reach: Literal["near", "far", "both"] | None
    trace: list[Link]
    leaks: NamedLeaks
    notes: tuple[str, ...]
    settings: dict[str, str]  # for a reader, in order
    provenance: Provenance | None = None
    comparisons: list[Comparison] | None = None  # in the first of several

    @property
    def classes(self) -> tuple[str, str]:
        return self.negative, self.positive

    @property
    def gist(self) -> str:
        """The summary, for a reader who is about to see the causes."""
        if self.verdict == "found" and any(cause.attributes for cause in self.causes):
            return "Bias found: the label can be told by something that no disease makes."
        return self.summary

    @property
    def cues(self) -> tuple[ReportedCue, ...]:
        return (*self.attributes, *(self.taught or ()))

    def links(self, target: str) -> list[Link]:
        return [link for link in self.trace if link.target == target]
