"""Drawing a Bayesian network in layers, with parents to the left of their children."""

from collections.abc import Sequence
from graphlib import TopologicalSorter
from statistics import mean

from matplotlib.patches import FancyArrowPatch

from sidelong.report.page import INK, MUTED, POSITIVE, data_uri, figure, finished

Arcs = Sequence[tuple[str, str]]

_LAYER_INCHES, _NODE_INCHES, _LONGEST_NAME = 1.6, 0.45, 18


def network_picture(arcs: Arcs, target: str) -> str:
    places = _layout(arcs, target)
    xs, ys = zip(*places.values(), strict=True)
    skipped = max(places[child][0] - places[parent][0] - 1 for parent, child in arcs)
    margin = 1 + min(skipped, 4) / 2  # room for the arcs that bend around a layer
    height = max(ys) - min(ys) + 2 * margin
    with figure(_LAYER_INCHES * (max(xs) + 1), _NODE_INCHES * height) as drawn:
        drawn.set_layout_engine("none")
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
