"""The forest plot, the curves and a Bayesian network, at the size at which they print."""

from collections.abc import Sequence
from graphlib import TopologicalSorter
from statistics import mean

import numpy as np
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from sidelong.report.page import INK, MUTED, NEGATIVE, POSITIVE, Drawing, data_uri, figure, finished
from sidelong.report.rules import paper
from sidelong.results.rules import RulesResult
from sidelong.results.rules_records import Followed, Ratio, Rule
from sidelong.wording import clipped

# Okabe and Ito's colours, each with a dash of its own for print in grey.
STROKES = (
    ("#0072b2", ()),
    ("#56b4e9", (4, 1.5)),
    ("#e69f00", (1.5, 1.5)),
    ("#d55e00", (6, 1.5, 1.5, 1.5)),
    ("#009e73", (8, 3)),
    ("#cc79a7", (3, 3)),
)
MAX_TERMS = 40
_WIDEST = 50
_LINE = 0.17  # inches
Arcs = Sequence[tuple[str, str]]

_LAYER_INCHES, _NODE_INCHES, _LONGEST_NAME = 1.6, 0.45, 18


def forest(result: RulesResult) -> Drawing | None:
    """Numbers are drawn over their interquartile range, so that their units do not decide the picture."""
    ratios = result.ratios
    assert ratios
    is_ratio = ratios.kind != "mean difference"
    terms = [term for term in ratios.terms if term.crude.ratio is not None]
    clearest = sorted(terms, key=lambda term: term.crude.p_value or 0)[:MAX_TERMS]
    if not (terms := [term for term in terms if term in clearest]):
        return None
    models = [("Crude", NEGATIVE, "o"), ("Adjusted", POSITIVE, "s")][: 1 + bool(terms[0].adjusted)]
    height = 0.75 + len(terms) * _LINE * (0.4 + len(models))
    with figure(7.0, height) as drawn:
        drawn.set_layout_engine(None)
        axes = drawn.add_axes(
            (0.4, 0.45 / height, 0.38, 1 - 0.75 / height), xscale="log" if is_ratio else "linear"
        )
        beside = axes.get_yaxis_transform()
        for model, (name, colour, marker) in enumerate(models):
            found = [(at, term, (term.crude, term.adjusted)[model]) for at, term in enumerate(terms)]
            points = []
            for at, term, estimate in found:
                y = at + 0.4 * (model - (len(models) - 1) / 2)
                if estimate and (values := paper.for_rise(estimate, ratios, term.spread or 1)) is not None:
                    points.append([y, *(values.clip(1 / _WIDEST, _WIDEST) if is_ratio else values)])
                    stated = paper.with_interval(estimate, ratios, term.spread or 1)
                    axes.text(1.03, y, stated, transform=beside, va="center", size=8, color=INK)
            ys, middles, lows, highs = np.array(points).reshape(-1, 4).T
            axes.hlines(ys, lows, highs, color=colour, linewidth=1.2)
            axes.plot(middles, ys, marker, color=colour, markersize=4, label=name)
        for at, term in enumerate(terms):
            axes.text(
                -0.03, at, _name(term, result), transform=beside, ha="right", va="center", size=8, color=INK
            )
        axes.axvline(int(is_ratio), color=MUTED, linewidth=0.8)
        axes.set(
            ylim=(len(terms) - 0.4, -0.6), yticks=[], xlabel=f"{ratios.kind.capitalize()} (95% interval)"
        )
        axes.spines.left.set_visible(False)
        if is_ratio:
            low, high = axes.get_xlim()
            axes.set_xlim(min(low, 0.45), max(high, 2.2))
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 150 else (1,)))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter(NullFormatter())
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize=8, borderaxespad=0)
        return finished(drawn)


def _name(term: Ratio, result: RulesResult) -> str:
    how = paper.compared(term, result, term.spread or 1)
    return f"{clipped(result.column(term.column).title, 20)}, {clipped(how, 26)}"


def curves(rule: Rule, followed: Followed) -> Drawing:
    below = 0.75 + _LINE * len(rule.curves)
    height = 2.8 + below
    with figure(5.2, height) as drawn:
        drawn.set_layout_engine(None)
        axes = drawn.add_axes((0.27, below / height, 0.68, 2.5 / height))
        under, lines = axes.get_xaxis_transform(), []
        axes.text(-0.08, -0.6 / 2.5, "At risk", transform=axes.transAxes, ha="right", size=8, weight="bold")
        for at, (curve, (colour, dashes)) in enumerate(zip(rule.curves, STROKES, strict=False)):
            lines += axes.step(curve.times, curve.risks, where="post", color=colour, dashes=dashes)
            y = -(0.6 + _LINE * (at + 1)) / 2.5
            axes.text(-0.08, y, clipped(curve.label, 18), transform=axes.transAxes, ha="right", size=8)
            for mark, left in zip(followed.marks, curve.at_risk, strict=True):
                axes.text(mark, y, f"{left:,}", transform=under, ha="center", size=8)
        axes.axvline(followed.horizon, color=MUTED, linewidth=0.8)
        axes.set(xlim=(0, followed.longest), ylim=(0, None), xticks=followed.marks)
        axes.set(xlabel=clipped(followed.column, 40), ylabel=f"Risk ({followed.estimator})")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(lines, [clipped(curve.label, 30) for curve in rule.curves], fontsize=8, loc="upper left")
        axes.set_title(clipped(" & ".join(rule.variables), 50), size=9)
        return finished(drawn, outlined=True)


def network_picture(arcs: Arcs, target: str) -> str:
    places = _layout(arcs, target)
    xs, ys = zip(*places.values(), strict=True)
    skipped = max(places[child][0] - places[parent][0] - 1 for parent, child in arcs)
    margin = 1 + min(skipped, 4) / 2  # room for the arcs that bend around a layer
    height = max(ys) - min(ys) + 2 * margin
    with figure(_LAYER_INCHES * (max(xs) + 1), _NODE_INCHES * height) as drawn:
        drawn.set_layout_engine(None)
        axes = drawn.add_axes(
            (0, 0, 1, 1), xlim=(-0.5, max(xs) + 0.5), ylim=(min(ys) - margin, max(ys) + margin)
        )
        axes.set_axis_off()
        boxes = {}
        for name, place in places.items():
            label = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
            box = {"boxstyle": "round,pad=0.35", "fc": "white", "ec": POSITIVE if name == target else MUTED}
            weight = "bold" if name == target else "normal"
            text = axes.text(*place, label, ha="center", va="center", color=INK, weight=weight, bbox=box)
            boxes[name] = text.get_bbox_patch()
        drawn.draw_without_rendering()  # an arrow stops at a box only once the box has its size
        for parent, child in arcs:
            skips = places[child][0] - places[parent][0] - 1
            side = 1 if places[parent][1] + places[child][1] < 0 else -1  # away from the middle
            arrow = FancyArrowPatch(
                places[parent],
                places[child],
                patchA=boxes[parent],
                patchB=boxes[child],
                arrowstyle="-|>",
                mutation_scale=10,
                connectionstyle=f"arc3,rad={side * 0.3 / skips**0.5 if skips else 0}",
                color=POSITIVE if target in (parent, child) else MUTED,
            )
            axes.add_patch(arrow)
        return data_uri("image/svg+xml", finished(drawn).svg)


def _layout(arcs: Arcs, target: str) -> dict[str, tuple[float, float]]:
    """Each node one layer past its deepest parent, and near its parents within the layer."""
    parents: dict[str, list[str]] = {target: []}
    for parent, child in arcs:
        parents.setdefault(parent, [])
        parents.setdefault(child, []).append(parent)
    depths: dict[str, int] = {}
    for name in TopologicalSorter(parents).static_order():
        depths[name] = max((depths[parent] + 1 for parent in parents[name]), default=0)
    places: dict[str, tuple[float, float]] = {}
    for depth in range(max(depths.values()) + 1):
        layer = [name for name in depths if depths[name] == depth]
        layer.sort(key=lambda name: mean([places[parent][1] for parent in parents[name]] or [0]))
        places |= {name: (depth, row - (len(layer) - 1) / 2) for row, name in enumerate(layer)}
    return places
