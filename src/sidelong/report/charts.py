"""The charts of an audit's report, at the size at which they print."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from sidelong.report.page import INK, MUTED, NEGATIVE, POSITIVE, Drawing, figure, finished
from sidelong.results.cost import Price
from sidelong.results.exhibits import Histogram, Map
from sidelong.results.findings import AucAtMargin, Column

_NUMBERED = 15


def roc(points: np.ndarray, of: str = "background") -> Drawing:
    false, true = points
    with figure(3.3, 3.0) as drawn:
        axes = _axes(drawn)
        axes.fill_between(false, true, false, color=POSITIVE, alpha=0.12, linewidth=0)
        axes.plot([0, 1], [0, 1], color=MUTED, linestyle="--", linewidth=1, label="chance")
        axes.plot(false, true, color=POSITIVE, linewidth=2, label=of, clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="1 − specificity", ylabel="Sensitivity")
        axes.legend(loc="lower right", reverse=True)
        return finished(drawn, outlined=True)


def by_margin(estimates: list[AucAtMargin]) -> Drawing:
    margins = [each.margin for each in estimates]
    values, lows, highs = zip(*((each.auc, *each.auc_interval) for each in estimates), strict=True)
    with figure(3.6, 3.0) as drawn:
        axes = _axes(drawn)
        axes.axhline(0.5, color=MUTED, linestyle="--", linewidth=1)
        axes.fill_between(margins, lows, highs, color=POSITIVE, alpha=0.12, linewidth=0)
        axes.plot(margins, values, "o-", color=POSITIVE, linewidth=2, clip_on=False)
        axes.set(ylim=(min(0.4, *lows), 1), xlabel="Margin hidden around the lesion", ylabel="AUC")
        axes.set_xticks(margins, [f"{margin:.0%}" for margin in margins])
        return finished(drawn, outlined=True)


def image_map(shown: Map, classes: tuple[str, str]) -> Drawing:
    """Colour is the class, and a cross marks the images of the cause or source."""
    marked = np.zeros(len(shown.y), bool) if shown.marked is None else shown.marked
    with figure(4.6, 3.0) as drawn:
        drawn.set_layout_engine(None)
        axes = drawn.add_axes((0.01, 0.1, 0.98, 0.89))
        for side, colour in enumerate((NEGATIVE, POSITIVE)):
            for rows, marker in ((~marked, "o"), (marked, "x")):
                label = _legible(classes, side) if marker == "o" else None
                points = shown.points[rows & (shown.y == side)].T
                axes.plot(*points, marker, color=colour, markersize=3.5, alpha=0.6, label=label)
        axes.set_axis_off()
        drawn.legend(loc="lower center", ncols=2)
        return finished(drawn, outlined=True)


def routes(columns: list[Column]) -> Drawing:
    """Each point bears its row's number, since a name may be in any script."""
    with figure(4.0, 3.2) as drawn:
        axes = _axes(drawn)
        for number, column in reversed(list(enumerate(columns, 1))):
            if column.image_auc is not None:
                at, colour = (
                    (max(column.image_auc, 0.5), column.label_auc),
                    POSITIVE if column.route else MUTED,
                )
                axes.plot(*at, "o", color=colour, clip_on=False)
                if number <= _NUMBERED:
                    axes.annotate(str(number), at, (4, 3), textcoords="offset points", color=INK)
        axes.set(
            xlim=(0.48, 1), ylim=(0.48, 1), xlabel="Seen in the images (AUC)", ylabel="Tells the label (AUC)"
        )
        return finished(drawn, outlined=True)


def histogram(scores: Histogram, classes: tuple[str, str]) -> Drawing:
    """Each class's scores, with the threshold above which an image is flagged."""
    edges, threshold = scores.edges, scores.threshold
    with figure(4.2, 2.0) as drawn:
        axes = _axes(drawn)
        for side, colour in enumerate((NEGATIVE, POSITIVE)):
            axes.stairs(scores.shares[side], edges, fill=True, color=colour, alpha=0.25)
            axes.stairs(
                scores.shares[side],
                edges,
                color=colour,
                linewidth=1.2 + 0.6 * side,
                label=_legible(classes, side),
            )
        axes.axvline(threshold, color=INK, linestyle="--", linewidth=1)
        axes.annotate(
            "flagged →", (threshold, 1), (-2, 3), ("data", "axes fraction"), "offset points", color=INK
        )
        axes.legend(fontsize=8)
        axes.set(xlabel="Score", ylabel="Share of the class")
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        return finished(drawn, outlined=True)


def drop_against_theta(price: Price) -> Drawing:
    thetas = [point.theta for point in price.by_theta]
    value, low, high = np.array(
        [(p.accuracy.value, *p.accuracy.interval) for p in price.by_theta], dtype=float
    ).T
    random = np.array([point.random_directions for point in price.by_theta], dtype=float)
    with figure(4.4, 2.8) as drawn:
        axes = drawn.subplots()
        axes.axhline(0, color=MUTED, linewidth=0.6)
        axes.fill_between(thetas, low, high, color=POSITIVE, alpha=0.15, linewidth=0)
        axes.plot(thetas, value, "o-", color=POSITIVE, label="the cues")
        axes.plot(
            thetas,
            random,
            "s--",
            color=MUTED,
            label="random directions",
        )
        axes.set(xlabel="θ, the share of images in the biased set", ylabel="drop in accuracy")
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.legend()
        return finished(drawn, outlined=True)


def ratios(by_side: list[np.ndarray], classes: tuple[str, str]) -> Drawing:
    with figure(4.4, 2.8) as drawn:
        axes = drawn.subplots()
        for side, colour in enumerate((NEGATIVE, POSITIVE)):
            values = np.maximum(by_side[side], 1e-2)
            label = f"points to {_legible(classes, side)}"
            axes.semilogy(np.arange(1, len(values) + 1), values, ".-", color=colour, label=label)
        axes.axhline(1, color=MUTED, linewidth=0.6)
        axes.set(xlabel="k, the direction's rank", ylabel="L")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
        return finished(drawn, outlined=True)


def losses(by_fold: list[np.ndarray]) -> Drawing:
    with figure(4.4, 2.8) as drawn:
        axes = drawn.subplots()
        for curve in by_fold:
            axes.plot(curve, color=MUTED)
            axes.plot(curve.argmin(), curve.min(), "o", color=INK)
        axes.set(xlabel="epoch", ylabel="validation loss")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return finished(drawn, outlined=True)


def _legible(classes: tuple[str, str], side: int) -> str:
    """A class's name, if it is short and the figures' font has its letters."""
    name = classes[side]
    fits = (
        len(name) <= 24 and all(0x20 <= ord(letter) < 0x500 for letter in name) and not name.startswith("_")
    )
    return name if fits else ("negative class", "positive class")[side]


def _axes(drawn: Figure) -> Axes:
    """Fixed margins, in inches: a layout engine would draw each chart twice."""
    drawn.set_layout_engine(None)
    width, height = drawn.get_size_inches()
    return drawn.add_axes((0.6 / width, 0.45 / height, 1 - 0.75 / width, 1 - 0.65 / height))
