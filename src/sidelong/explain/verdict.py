"""From the tests' numbers to a verdict in words."""

import math
import re
from dataclasses import dataclass

from sidelong.explain import power
from sidelong.hiding.case import Case
from sidelong.methods.protocol import ALPHA, METHOD_SHARE, Analysis
from sidelong.results.findings import Kind
from sidelong.stats.permutation import residuals
from sidelong.stats.study import FEWEST_PATIENTS

DOUBT = 0.05  # an overall p-value this low is too weak for `found`, and too strong for `not_found`
_BEYOND = 0.1  # by which the AUC of the cue that is ruled out may pass `most_auc`
_HEAVY_LOSS = 0.3  # of either class
_ONE_SIDED_LOSS = 0.15  # between the classes
_LEAST_OVERLAP = 2.0  # squared label residuals; what four images of each class in one stratum give
_NEGLIGIBLE = 0.6  # an AUC whose whole interval lies under this gives a model little to gain
_PLAINLY = 0.55  # an AUC whose whole interval lies over this needs explaining if no test passed
_FIGURES = re.compile(r" \(AUC [\d.]+, 95% interval [\d.]+ to [\d.]+\)")


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    sentence: str
    detail: str  # how to read it; for `inconclusive`, what would settle it
    evidence: str = ""  # the figures, where `sentence` does not have them in brackets

    @property
    def summary(self) -> str:
        return " ".join(filter(None, [self.sentence, self.detail, self.evidence]))

    @property
    def plainly(self) -> str:
        """The sentence without its figures."""
        return _FIGURES.sub("", self.sentence)


def obstacle(case: Case) -> str | None:
    """Why no test could answer the question, if that is so, and what would settle it."""
    study = case.study
    for side, name in enumerate(case.names):
        if study.patients(side) < FEWEST_PATIENTS:
            return _loss(case) or (
                f"Only {study.patients(side)} {name} patients are left once skipped files are set aside and "
                f"copies are counted once. A test needs {FEWEST_PATIENTS}; "
                "about 50 in each class would settle it."
            )
    left = residuals(study.y.astype(float), study.covariates)
    if left @ left < _LEAST_OVERLAP:
        return (
            f"The label follows almost wholly from {', '.join(case.adjusted)}, which is a bias in itself. To "
            "settle what lies beyond it, add patients of both classes at the same values."
        )
    return None


def kind_of(analysis: Analysis, ruled_out: float | None, most_auc: float) -> Kind:
    """`ruled_out` is the weakest cue that the audit had the power to see, from `power.weakest_share`."""
    if analysis.p_value <= ALPHA:
        return "found"
    powerful = ruled_out is not None and ruled_out <= _strongest_claim(most_auc)
    return (
        "not_found"
        if powerful and analysis.doubt > DOUBT and analysis.auc.high < most_auc
        else "inconclusive"
    )


def decide(case: Case, analysis: Analysis, most_auc: float, blocked: str | None = None) -> Verdict:
    negative, positive = case.names
    auc, ruled_out = analysis.auc, power.weakest_share(case.study)
    where = "the outer border alone" if case.background.mode == "border" else "outside the lesion"
    question = f"told from {negative} from {where}"
    if case.adjusted:
        question += f", beyond {', '.join(case.adjusted)}"
    figures = f"AUC {auc.value:.2f}, 95% interval {auc.low:.2f} to {auc.high:.2f}"

    if blocked := blocked or _loss(case):
        return Verdict("inconclusive", f"It is unclear whether {positive} can be {question}.", blocked)
    kind = kind_of(analysis, ruled_out, most_auc)
    if kind == "found":
        known = [cue.known for cue in analysis.cues if cue.known]
        detail = (
            "The effect is real but too small to matter for most models."
            if auc.high < _NEGLIGIBLE and not known
            else "A model trained on these images can use this as a shortcut."
        )
        return Verdict(kind, f"Bias found: {positive} can be {question} ({figures}).", detail)
    if kind == "not_found" and ruled_out:
        return Verdict(
            kind,
            f"No bias found: {positive} cannot be {question} ({figures}).",
            f"This rules out {power.cue_in_words(ruled_out)}. A rarer or fainter one may remain.",
        )
    sentence = f"It is unclear whether {positive} can be {question} ({figures})."
    return Verdict(kind, sentence, _unsettled(case, analysis, most_auc))


def _strongest_claim(most_auc: float) -> float:
    """Ruling out only cues in more of a class than this is no comfort. It is 60% at the default."""
    return min(1.0, round(power.BASE_RATE + 2 * (most_auc + _BEYOND - 0.5), 2))


def _unsettled(case: Case, analysis: Analysis, most_auc: float) -> str:
    """Why there is no verdict, and how many patients would give one."""
    auc, claim = analysis.auc, _strongest_claim(most_auc)
    short = power.needed_information(claim) / max(power.information(case.study), 1e-9)
    if case.background.checks and auc.low > _PLAINLY and analysis.doubt > DOUBT:
        return (
            "The masks differ in size between the classes, and what can be seen beside them changes with how "
            "much is hidden, so the masks may be the cause. To settle it, mask both classes by the same rule."
        )
    if analysis.doubt * case.comparisons <= ALPHA * METHOD_SHARE:
        return "KlotskiNet's tests did not pass, but that of the default method did. Run --method fast."
    if analysis.doubt <= DOUBT:
        why = "There are signs of a cue, but too weak to pass the test."
    elif short > 1:
        why = f"No test passed, but with so few patients {power.cue_in_words(claim)} could be missed."
    else:
        why = f"No test passed, but an AUC of {most_auc:g} cannot be ruled out."
    # An interval narrows with the root of the sample size, until it clears either chance or `most_auc`.
    room = max(most_auc - max(auc.value, 0.5), auc.value - 0.5)
    factor = max(1.5, short, (1.3 * (auc.high - auc.low) / 2 / room) ** 2)
    counts = (math.ceil(case.study.patients(side) * factor / 10) * 10 for side in (0, 1))
    wanted = " and ".join(f"{count:,} {name}" for count, name in zip(counts, case.names, strict=True))
    return f"{why} About {wanted} patients would settle it."


def _loss(case: Case) -> str | None:
    if max(case.lost) <= _HEAVY_LOSS and abs(case.lost[0] - case.lost[1]) <= _ONE_SIDED_LOSS:
        return None
    shares = " and ".join(f"{share:.0%} of {name}" for share, name in zip(case.lost, case.names, strict=True))
    return (
        f"{shares} images were left out, so those that remain may not stand for the dataset. To settle it, "
        "repair the skipped files, or leave more background with tighter masks or a smaller --margin."
    )
