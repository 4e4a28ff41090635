"""A paragraph for the methods section of a paper, filled in from the run."""

from sidelong.results.rules import RulesResult
from sidelong.wording import some

_QUAKE = (
    "Karanam A, Hayes AL, Kokel H, Haas DM, Radivojac P, Natarajan S. A probabilistic approach to extract "
    "qualitative knowledge for early prediction of gestational diabetes. AIME 2021, LNCS 12721."
)
_FALSE_DISCOVERIES = (
    "Benjamini Y, Hochberg Y. Controlling the false discovery rate. J R Stat Soc B 1995;57:289-300."
)
_KAPLAN = (
    "Kaplan EL, Meier P. Nonparametric estimation from incomplete observations. "
    "J Am Stat Assoc 1958;53:457-81."
)
_AALEN = (
    "Aalen OO, Johansen S. An empirical transition matrix for non-homogeneous Markov chains based on "
    "censored observations. Scand J Stat 1978;5:141-50."
)
_COX = "Cox DR. Regression models and life-tables. J R Stat Soc B 1972;34:187-220."
_FIRTH = "Firth D. Bias reduction of maximum likelihood estimates. Biometrika 1993;80:27-38."


def methods(result: RulesResult, source: str) -> str:
    assert result.provenance
    made, followed, cited = result.provenance, result.follow_up, []

    def cite(work: str) -> str:
        cited.append(work)
        return f"[{len(cited)}]"

    of = f" of {result.patients:,} patients" if result.patients else ""
    sentences = [
        "We sought monotonic and synergistic associations with "
        f"{result.target.name}{f' in {result.rows:,} records{of}' if result.rows else ''}, using sidelong "
        f"{made.versions['sidelong']} (seed {made.seed}; dataset digest {made.digest[:12]}), which builds "
        f"on the method of Karanam and others {cite(_QUAKE)}."
    ]
    if followed:
        competing = f", {followed.competing_events:,} competing events" * bool(followed.competing_events)
        sentences.append(
            f"There were {followed.events:,} events{competing} and {followed.censored:,} censored records. "
            f"Risks by {followed.column} = {followed.horizon:g} are {followed.estimator} estimates "
            f"{cite(_AALEN if competing else _KAPLAN)}, with 95% intervals on the log-log scale."
        )
    if result.q:
        sentences.append(
            "Numeric variables were grouped into levels, and each association was tested on the records "
            "that had its "
            f"variables{', weighting each group by its effective size under censoring' * bool(followed)}"
            f"{', with equal weight for each patient' * bool(of)}. The false discovery rate was held to "
            f"{100 * result.q:g}% {cite(_FALSE_DISCOVERIES)}."
        )
    else:
        sentences.append(f"Associations were read from {source}, with no statistical test.")
    if ratios := result.ratios:
        model = (
            f"Cox regression {cite(_COX)} with Efron's method for ties" if followed else "logistic regression"
        )
        sentences.append(
            f"{ratios.kind.capitalize()}s come from {model} (statsmodels {made.versions['statsmodels']}), "
            f"with Wald 95% intervals{' that are robust to clustering by patient' * bool(of)}. Each model "
            "used its complete cases, and no value was imputed."
        )
        if result.adjusted_for:
            sentences.append(f"Adjusted ratios hold fixed {some(result.adjusted_for, 30)}.")
        if any("Firth" in each.note for term in ratios.terms for each in (term.crude, term.adjusted) if each):
            sentences.append(f"Models with separation or an empty cell used Firth's penalty {cite(_FIRTH)}.")
        sentences += ratios.notes
    if result.table_one:
        sentences.append("Groups were compared by standardised differences.")
    return "\n".join([" ".join(sentences), "", *(f"[{at}] {work}" for at, work in enumerate(cited, 1)), ""])
