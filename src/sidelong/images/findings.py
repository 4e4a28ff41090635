"""All that an audit found out about one comparison. The report and the output files read this."""

from dataclasses import dataclass, field

from sidelong.images.analysis import Analysis
from sidelong.images.case import Case
from sidelong.images.cost import Cost
from sidelong.images.effect import Estimate
from sidelong.images.explain import Explanation
from sidelong.images.options import AuditOptions
from sidelong.images.verdict import Verdict


@dataclass(frozen=True)
class Findings:
    options: AuditOptions
    source: str  # the dataset's name, without its folders
    case: Case
    analysis: Analysis
    verdict: Verdict
    by_margin: list[tuple[float, Estimate]]  # the AUC as the margin, a share of the image's side, grows
    explanation: Explanation
    weakest: str  # the weakest cue that this many patients would have shown, as a sentence
    settings: dict[str, str]  # for a reader, in order
    cost: Cost = field(default_factory=Cost)
