"""What the cues cost a model, and the debiased sets, as they stand in result.json."""

from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from sidelong.results.exhibits import Activation
from sidelong.stats.auc import Estimate

BACKGROUND = "background"  # the held-out score, which stands in for the cues where none passed
SubgroupKind = Literal["all", "source", "cause", "metadata"]


@dataclass(frozen=True)
class Figure:
    """A value with its 95% interval. In a file, an undefined one is null."""

    value: float | None
    interval: tuple[float | None, float | None]

    @classmethod
    def of(cls, estimate: Estimate) -> Self:
        return cls(estimate.value, (estimate.low, estimate.high))


@dataclass(frozen=True)
class Metrics:
    accuracy: Figure
    roc_auc: Figure
    precision_positive: Figure
    recall_positive: Figure
    precision_negative: Figure
    recall_negative: Figure


@dataclass(frozen=True)
class Drop(Metrics):
    """The metrics on the rest minus those on a biased set of this many images."""

    images: int


@dataclass(frozen=True)
class Group:
    """The images of one class with, or without, one cue."""

    label: str
    cue: str
    present: bool
    images: int
    accuracy: Figure


@dataclass(frozen=True)
class Subgroup:
    """How the user's model does on some of the images."""

    kind: SubgroupKind
    name: str  # of the hidden source, the cause or the column
    level: str
    images: int
    patients: int
    positives: int  # images
    auc: Figure
    sensitivity: Figure
    specificity: Figure


@dataclass(frozen=True)
class AtTheta:
    theta: float
    accuracy: Figure  # its drop
    random_directions: float | None  # the same drop for those
    auc_on_rest: float | None = None  # on the paper's debiased set


@dataclass(frozen=True)
class Price:
    model: str
    images: int
    metrics: Metrics  # on all the images as they are
    balanced_auc: Figure | None  # None where the cues cannot be balanced
    auc_owed_to_cues: Figure | None  # the AUC minus the balanced AUC
    worst_group: Group | None
    theta: float
    overall: Drop  # for all cues together
    by_attribute: dict[str, Drop]
    random_directions: Drop
    excess_over_random: Metrics
    label_blind: dict[str, Drop]  # the paper's literal rule, by the directions that it is given
    baselines: dict[str, Drop]
    by_theta: list[AtTheta]
    notes: list[str]
    summary: str = ""


@dataclass(frozen=True)
class BalancedSet:
    file: str
    effective_images: int  # how many equally weighted images would be as informative
    cue_auc: dict[str, float]  # what is left of each cue's AUC for the label


@dataclass(frozen=True)
class PaperSet:
    """A test set without the images whose cue contradicts their label."""

    file: str
    theta: float
    images: int
    flatters_model: bool | None


@dataclass(frozen=True)
class Debiased:
    """The first three are filled only in an audit that was stored before `fix` took over the weights."""

    cue_auc: dict[str, float]
    weighted: BalancedSet | None
    balanced: BalancedSet | None
    lists: list[PaperSet]


@dataclass(frozen=True)
class Model:
    """Held-out probabilities of the positive class, one for each image; NaN where there is none."""

    name: str
    scores: np.ndarray
    corrupted: dict[str, np.ndarray] = field(default_factory=dict)  # the scores under each corruption
    notes: list[str] = field(default_factory=list)

    def take(self, rows: np.ndarray) -> "Model":
        corrupted = {name: scores[rows] for name, scores in self.corrupted.items()}
        return Model(self.name, self.scores[rows], corrupted, self.notes)


@dataclass(frozen=True)
class Assessment:
    """The paper's figures and test sets, where an audit was given a model or trained one."""

    price: Price | None = None
    errors: np.ndarray | None = None  # for each audited image: 1 wrong, 0 right, -1 no prediction
    unpriced: str | None = None  # why a model that was asked for was not evaluated
    lists: list[PaperSet] = field(default_factory=list)
    kept: dict[str, np.ndarray] = field(default_factory=dict)  # whether each image is in a list, by its file
    activations: list[Activation] = field(default_factory=list)
