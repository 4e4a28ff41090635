"""Table 1 and the ratios as rows of text, for the page and for their files alike."""

from collections.abc import Iterator

from sidelong.outputs import as_csv
from sidelong.results.rules_paper import Estimate, Ratio, Ratios, Spread, TableOne

_PARTS = ("ratio", "low", "high", "p_value", "rows", "events", "missing_values", "note")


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
