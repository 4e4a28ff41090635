"""The small plots that the page draws in inline SVG, and the axes that place and word their figures."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sidelong.report.rules.paper import figure
from sidelong.results.rules_records import Interval, Rule, Sites

_HEIGHT = 50  # of a sketch, which is 100 wide


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    unit: str | None = None  # None for risks
    null: float | None = None  # the value that means no effect; with 1, the axis is logarithmic

    def share(self, value: float) -> float:
        low, high, value = map(math.log if self.null == 1 else float, (self.low, self.high, value))
        return min(max((value - low) / (high - low or 1), 0), 1)

    def along(self, value: float) -> str:
        return f"{self.share(value):.1%}"

    def shown(self, value: float) -> str:
        if self.unit is None:
            return f"{value:.{(self.high <= 0.2) + (self.high <= 0.02)}%}"
        return figure(value) if self.null is not None else f"{value:,.{self._decimals}f}"

    def gap(self, effect: float, interval: Interval | None = None) -> str:
        """A difference, in points of risk or in the target's unit."""
        times, decimals = (100, 1 + (self.high <= 0.02)) if self.unit is None else (1, self._decimals + 1)
        size, *limits = (
            f"{times * each:+,.{decimals}f}".replace("-", "−") for each in (effect, *(interval or ()))
        )
        unit = "points" if self.unit is None else self.unit
        return " ".join(filter(None, [size, unit, "({} to {})".format(*limits) if limits else ""]))

    @property
    def _decimals(self) -> int:
        return min(max(1 - math.floor(math.log10(self.high - self.low or 1)), 0), 12)


def axis(rules: Sequence[Rule], unit: str) -> Axis:
    """One that spans the rules. A rare outcome gets a short one, so that it does not draw as a flat line."""
    values = [cell.risk for rule in rules for cell in rule.risks if cell.risk is not None]
    values += [value for rule in rules if rule.profile for value in rule.profile.outcomes]
    if not rules or rules[0].mean_difference is None:
        return Axis(
            0,
            next(
                (top for top in (0.002, 0.01, 0.02, 0.1, 0.2, 0.5) if max(values, default=1) <= top * 0.85),
                1.0,
            ),
        )
    margin = (max(values) - min(values)) / 10
    return Axis(min(values) - margin, max(values) + margin, unit)


def site_axis(sites: Sites) -> Axis:
    null = float(sites.measure != "mean difference")
    ends = [null, *(end for each in sites.effects for end in each.interval or ())]
    low, high = min(ends), max(ends)
    return Axis(max(low, 0.01), min(high, 100), "", null) if null else Axis(low, high, "", null)


def gist(rule: Rule, scale: Axis) -> str:
    """A rule in a few words."""
    values = [cell.risk for cell in rule.risks if cell.risk is not None] or [0.0]
    way = {"+": "↑ rises", "-": "↓ falls"}.get(
        rule.direction or "", "turns" if rule.kind == "non_monotonic" else "differs"
    )
    first, last = (values[0], values[-1]) if rule.direction else (min(values), max(values))
    return f"{way}, {scale.shown(first)} to {scale.shown(last)} {scale.unit or ''}".strip()


@dataclass(frozen=True)
class Sketch:
    """SVG paths, and the labels of the two ends."""

    first: str
    last: str
    line: str = ""
    band: str = ""
    dots: str = ""
    whiskers: str = ""


def sketch(rule: Rule, scale: Axis) -> Sketch:
    def path(xs: Iterable[float], values: Iterable[float]) -> str:
        return "M" + "L".join(
            f"{x:.1f} {_HEIGHT * (1 - scale.share(y)):.1f}" for x, y in zip(xs, values, strict=True)
        )

    if (profile := rule.profile) and len(profile.values) > 1:
        first, last = profile.values[0], profile.values[-1]
        xs = [100 * (value - first) / (last - first) for value in profile.values]
        band = path(xs + xs[::-1], profile.low + profile.high[::-1]) + "Z" if profile.low else ""
        return Sketch(figure(first), figure(last), path(xs, profile.outcomes), band)
    cells = [cell for cell in rule.risks if cell.risk is not None]
    if rule.kind == "association":
        cells.sort(key=lambda cell: cell.risk or 0)
    if len(cells) < 2:
        return Sketch("", "")
    xs, risks = (
        [4 + 92 * at / (len(cells) - 1) for at in range(len(cells))],
        [cell.risk or 0 for cell in cells],
    )
    return Sketch(
        cells[0].levels[0],
        cells[-1].levels[0],
        line="" if rule.kind == "association" else path(xs, risks),
        dots="".join(path([x, x], [risk, risk]) for x, risk in zip(xs, risks, strict=True)),
        whiskers="".join(
            path([x, x], cell.interval) for x, cell in zip(xs, cells, strict=True) if cell.interval
        ),
    )
