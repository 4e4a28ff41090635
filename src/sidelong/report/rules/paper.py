"""Table 1, the ratios and the methods paragraph as text, for the page and for their files alike."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from sidelong.outputs import as_csv
from sidelong.results.rules import RulesResult
from sidelong.results.rules_records import Estimate, Ratio, Ratios, Rule, Spread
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
_GRAMBSCH = (
    "Grambsch PM, Therneau TM. Proportional hazards tests and diagnostics based on weighted residuals. "
    "Biometrika 1994;81:515-26."
)
_GREENLAND = (
    "Greenland S, Mansournia MA. Penalization, bias reduction, and default priors in logistic and related "
    "categorical and survival regressions. Stat Med 2015;34:3133-43."
)


def table_one_rows(result: RulesResult) -> list[list[str]]:
    """The header first."""
    table = result.table_one
    assert table
    groups = (f"{name} (n = {rows:,})" for name, rows in zip(table.groups, table.rows, strict=True))
    rows = [["Column", "Shown as", *groups, "Standardised difference"]]
    titles = {each.name: f"{each.title}, {each.unit}".removesuffix(", ") for each in result.columns}
    for column in table.columns:
        own = [
            [f"{level}, n (%)", *map(_share, counts, column.shares[level])]
            for level, counts in column.counts.items()
        ]
        own += list(_spreads(column.spreads))
        own += [["missing, n", *(f"{gaps:,}" for gaps in column.missing)]] * bool(column.missing[0])
        difference = "" if column.standardised_difference is None else f"{column.standardised_difference:.2f}"
        title = titles.get(column.column, column.column)
        rows += [[title * (not at), *row, difference * (not at)] for at, row in enumerate(own)]
    return rows


def _share(count: int, share: float | None) -> str:
    return "" if share is None else f"{count:,} ({100 * share:.1f})"


def _spreads(spreads: tuple[Spread | None, ...]) -> Iterator[list[str]]:
    if spreads:
        yield ["mean (SD)", *(f"{figure(s.mean)} ({figure(s.sd)})" if s else "" for s in spreads)]
        quartiles = ("{1} ({0} to {2})".format(*map(figure, s.quartiles)) if s else "" for s in spreads)
        yield ["median (quartiles)", *quartiles]


def figure(value: float | None) -> str:
    """To three digits, but with no exponent for an everyday number."""
    return "–" if value is None else f"{value:,.0f}" if 999 < abs(value) < 1e12 else f"{value:.3g}"


def compared(term: Ratio, result: RulesResult, rise: float = 1) -> str:
    if term.level is None:
        return " ".join(filter(None, ["for each", figure(rise), result.column(term.column).unit, "more"]))
    return f"{term.level} against {term.reference}"


def for_rise(estimate: Estimate, ratios: Ratios, rise: float) -> np.ndarray | None:
    """An estimate and its limits for a larger rise than 1."""
    if estimate.ratio is None or estimate.interval is None:
        return None
    values = np.array([estimate.ratio, *estimate.interval])
    return (
        values * rise if ratios.kind == "mean difference" else np.exp((np.log(values) * rise).clip(-700, 700))
    )


def with_interval(estimate: Estimate, ratios: Ratios, rise: float = 1) -> str:
    """With as many decimals as it takes to tell the limits apart."""
    if (values := for_rise(estimate, ratios, rise)) is None:
        return "–"
    decimals = next((digits for digits in range(2, 8) if values[2] - values[1] >= 10 ** (1 - digits)), 8)
    shown = (f"{value:.{decimals}f}" if 0.01 <= abs(value) < 100 else figure(value) for value in values)
    return "{} ({} to {})".format(*shown)


def ratios_csv(result: RulesResult) -> bytes:
    assert result.ratios
    header = ["column", "compared", "measure", "rise_in_plot"]
    header += [f"{model}_{part}" for model in ("crude", "adjusted", "early", "late") for part in _PARTS]
    rows = (
        [
            *(term.column, compared(term, result), result.ratios.kind, term.spread),
            *(
                cell
                for each in (term.crude, term.adjusted, *(term.periods or (None, None)))
                for cell in _cells(each)
            ),
            term.proportional,
        ]
        for term in result.ratios.terms
    )
    return as_csv([*header, "proportional_p_value"], rows)


def sites_csv(rules: Sequence[Rule]) -> bytes:
    header = ("variables", "site", "rows", "measure", "effect", "low", "high", "contradicts", "heterogeneity")
    rows = (
        [
            *(" & ".join(rule.variables), each.site, each.rows, rule.sites.measure, each.effect),
            *(
                *(each.interval or (None, None)),
                each.site in rule.sites.contradicted_by,
                rule.sites.heterogeneity,
            ),
        ]
        for rule in rules
        if rule.sites
        for each in rule.sites.effects
    )
    return as_csv(header, rows)


def _cells(found: Estimate | None) -> list[object]:
    if found is None:
        return [None] * len(_PARTS)
    low, high = found.interval or (None, None)
    return [found.ratio, low, high, found.p_value, found.rows, found.events, found.missing, found.note]


def _about_ratios(result: RulesResult, ratios: Ratios, cite: Callable[[str], str]) -> Iterator[str]:
    model = "proportional-odds regression" if ratios.ordinal else "logistic regression"
    model = "linear regression" if ratios.kind == "mean difference" else model
    model = f"Cox regression {cite(_COX)} with Efron's method for ties" if result.follow_up else model
    robust = " that are robust to unequal variances" * (ratios.kind == "mean difference")
    robust = (
        " that are robust to clustering by patient"
        if 0 < (result.patients or 0) < (result.rows or 0)
        else robust
    )
    if survey := result.survey:
        parts = {"weights": survey.weights, "strata": survey.strata, "sampling units": survey.units}
        design = ", ".join(f"{part} {name}" for part, name in parts.items() if name)
        robust = (
            f" by linearisation over the survey's design ({design}; {survey.freedom:,} degrees of freedom)"
        )
    yield f"{ratios.kind.capitalize()}s come from {model}, with Wald 95% intervals{robust}."
    yield "Each model used its complete cases, and no value was imputed."
    if result.adjusted_for:
        yield f"Adjusted figures hold fixed {some(result.adjusted_for, 60)}."
    if result.follow_up:
        yield f"Proportional hazards were checked by a score test {cite(_GRAMBSCH)}."
    if any(each.penalised for term in ratios.terms for each in (term.crude, term.adjusted) if each):
        yield f"A coefficient with no finite estimate was given a log-F(1, 1) prior {cite(_GREENLAND)}."
    yield from ratios.notes


def methods(result: RulesResult, source: str) -> str:
    assert result.provenance
    made, followed, cited = result.provenance, result.follow_up, []

    def cite(work: str) -> str:
        cited.append(work)
        return f"[{len(cited)}]"

    of = f" of {result.patients:,} patients" if result.patients and result.patients != result.rows else ""
    sentences = [
        "We sought monotonic and synergistic associations with "
        f"{result.target.title}{f' in {result.rows:,} records{of}' if result.rows else ''}, using sidelong "
        f"{made.versions['sidelong']} (seed {made.seed}; dataset digest {made.digest[:12]}), which builds "
        f"on the method of Karanam and others {cite(_QUAKE)}."
    ]
    if followed:
        competing = f", {followed.competing_events:,} competing events" * bool(followed.competing_events)
        sentences.append(
            f"There were {followed.events:,} events{competing} and {followed.censored:,} censored."
        )
        sentences += [f"Records were intervals of follow-up, starting at {followed.start}."] * bool(
            followed.start
        )
        if followed.landmark:
            sentences.append(
                f"Only patients still followed at the landmark of {followed.landmark:g} were used."
            )
        if result.regression:
            sentences.append(
                f"Curves are {followed.estimator} estimates {cite(_AALEN if competing else _KAPLAN)}, "
                f"and risks are by {followed.column} = {followed.horizon:g}."
            )
            sentences += ["Those give everyone the average hazard of the competing event."] * bool(competing)
        else:
            sentences.append(
                f"Risks by {followed.column} = {followed.horizon:g} are {followed.estimator} estimates "
                f"{cite(_AALEN if competing else _KAPLAN)}, with 95% intervals on the log-log scale."
            )
    if result.regression:
        sentences.append(
            "Each association was tested in a regression model, with natural cubic splines for numeric "
            "variables as far as the sample allowed. Predictions were averaged over the records."
        )
    elif result.q:
        sentences.append(
            "Numeric variables were grouped into levels, and each association was tested on the records "
            "that had its "
            f"variables{', weighting each group by its effective size under censoring' * bool(followed)}"
            f"{', with equal weight for each patient' * bool(of)}."
        )
    else:
        sentences.append(f"Associations were read from {source}, with no statistical test.")
    if result.q:
        apart = f", apart from the exposure {result.exposure}, which was tested alone" * bool(result.exposure)
        sentences.append(
            f"The false discovery rate was held to {100 * result.q:g}% {cite(_FALSE_DISCOVERIES)}{apart}."
        )
    if result.ratios:
        sentences += _about_ratios(result, result.ratios, cite)
    if result.by:
        sentences.append(f"Heterogeneity by {result.by} was tested by Wald's test of the interaction.")
    if result.table_one:
        sentences.append("Groups were compared by standardised differences.")
    return "\n".join([" ".join(sentences), "", *(f"[{at}] {work}" for at, work in enumerate(cited, 1)), ""])
