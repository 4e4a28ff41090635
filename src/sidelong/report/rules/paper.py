"""Table 1, the ratios and the methods paragraph as text, for the page and for their files alike."""

from collections.abc import Iterator

from sidelong.outputs import as_csv
from sidelong.results.rules import RulesResult
from sidelong.results.rules_records import Estimate, Ratio, Ratios, Spread, TableOne
from sidelong.wording import some

_PARTS = ("ratio", "low", "high", "p_value", "rows", "events", "missing_values", "note")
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


def table_one_rows(table: TableOne) -> list[list[str]]:
    """The header first."""
    groups = (f"{name} (n = {rows:,})" for name, rows in zip(table.groups, table.rows, strict=True))
    rows = [["Column", "Shown as", *groups, "Standardised difference"]]
    for column in table.columns:
        own = [
            [f"{level}, n (%)", *_shares(counts, table.rows, column.missing)]
            for level, counts in column.counts.items()
        ]
        own += list(_spreads(column.spreads))
        own += [["missing, n", *(f"{gaps:,}" for gaps in column.missing)]] * bool(column.missing[0])
        difference = "" if column.standardised_difference is None else f"{column.standardised_difference:.2f}"
        rows += [[column.column * (not at), *row, difference * (not at)] for at, row in enumerate(own)]
    return rows


def _shares(counts: tuple[int, ...], rows: tuple[int, ...], missing: tuple[int, ...]) -> Iterator[str]:
    for count, total, gaps in zip(counts, rows, missing, strict=True):
        yield f"{count:,} ({100 * count / (total - gaps):.1f})" if total > gaps else ""


def _spreads(spreads: tuple[Spread | None, ...]) -> Iterator[list[str]]:
    if spreads:
        yield ["mean (SD)", *(f"{figure(s.mean)} ({figure(s.sd)})" if s else "" for s in spreads)]
        quartiles = ("{1} ({0} to {2})".format(*map(figure, s.quartiles)) if s else "" for s in spreads)
        yield ["median (quartiles)", *quartiles]


def figure(value: float | None) -> str:
    """To three digits, but with no exponent for an everyday number."""
    return "–" if value is None else f"{value:,.0f}" if 999 < abs(value) < 1e12 else f"{value:.3g}"


def compared(term: Ratio) -> str:
    return "for each 1 more" if term.level is None else f"{term.level} against {term.reference}"


def with_interval(estimate: Estimate, power: float = 1) -> str:
    """With as many decimals as it takes to tell the limits apart."""
    if estimate.ratio is None or estimate.interval is None:
        return "–"
    ratio, low, high = (value**power for value in (estimate.ratio, *estimate.interval))
    decimals = next((digits for digits in range(2, 8) if high - low >= 10 ** (1 - digits)), 8)
    return "{} ({} to {})".format(
        *(f"{value:.{decimals}f}" if 0.01 <= value < 100 else figure(value) for value in (ratio, low, high))
    )


def ratios_csv(ratios: Ratios) -> bytes:
    header = ["column", "compared", "measure", "rise_in_plot"]
    header += [f"{model}_{part}" for model in ("crude", "adjusted") for part in _PARTS]
    rows = (
        [term.column, compared(term), ratios.kind, term.spread, *_cells(term.crude), *_cells(term.adjusted)]
        for term in ratios.terms
    )
    return as_csv(header, rows)


def _cells(found: Estimate | None) -> list[object]:
    if found is None:
        return [None] * len(_PARTS)
    low, high = found.interval or (None, None)
    return [found.ratio, low, high, found.p_value, found.rows, found.events, found.missing, found.note]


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
