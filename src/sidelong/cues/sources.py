"""Hidden sources: groups of images that were acquired or stored alike, found without the labels."""

import numpy as np
from scipy import special

from sidelong.cues.detectors import Rule
from sidelong.features.measures import Measures
from sidelong.results.saved import Condition
from sidelong.shortcuts.properties import quality, sizes

SOURCE, MOST = "source", 6
_FEWEST, _LEAST_SHARE = 9, 0.04  # of the patients, in a group
_PATIENTS = 5000

# The measures that tell devices apart, each with the least difference that means anything.
_NARROWEST = {
    "log_width": 0.02,
    "log_height": 0.02,
    "compression": 4.0,
    "colour": 0.4,
    "noise": 0.15,
    "noise_slope": 0.1,
    "noise_direction": 0.1,
    "comb": 0.06,
}

# These are read at the picture's rim, where there may be tissue. Each has words for less of it, and for more.
_GRAIN = {
    "noise": ("less noise", "more noise"),
    "noise_slope": ("a coarser grain", "a finer grain"),
    "noise_direction": ("a horizontal grain", "a more upright grain"),
}
_WORDS = _GRAIN | {
    "comb": ("all grey levels in use", "stretched grey levels"),
    "colour": ("grey", "in colour"),
}

Group = tuple[Condition, ...]


def is_blind(detector: object) -> bool:
    """Whether a group is told by nothing that a disease could change."""
    return isinstance(detector, Rule) and not any(each.measure in _GRAIN for each in detector.conditions)


def named(group: Group, members: Measures) -> str:
    exact = {"log_width": sizes, "log_height": sizes, "compression": quality}
    facts = [
        exact[c.measure](members) if c.measure in exact else _WORDS[c.measure][c.sign > 0] for c in group
    ]
    return f"the traces of one device or source ({', '.join(dict.fromkeys(facts))})"


def groups(measures: Measures, units: np.ndarray, rng: np.random.Generator) -> list[Group]:
    """Split the images at the clearest valley, again and again. One source gives an empty list.

    Each patient lends one image, or a patient with many would pass for a device.
    """
    order = rng.permutation(len(units))
    chosen = measures.take(order[np.sort(np.unique(units[order], return_index=True)[1])[:_PATIENTS]])
    fewest = max(_FEWEST, round(_LEAST_SHARE * len(chosen.values)))
    found: list[Group] = [()]
    while len(found) < MOST:
        splits = [
            (split[1], at, name, split[0])
            for at, group in enumerate(found)
            for inside in [Rule(group).read(chosen) > 0 if group else slice(None)]
            for name, narrowest in _NARROWEST.items()
            if (split := valley(chosen[name][inside], narrowest, fewest))
        ]
        if not splits:
            break
        _, at, name, cut = max(splits, key=lambda split: split[0])
        below, above = (Condition(name, sign, cut, _NARROWEST[name]) for sign in (-1, 1))
        found[at : at + 1] = [(*found[at], below), (*found[at], above)]
    return found if len(found) > 1 else []


_DEPTH = 0.4  # the valley holds at most this share of what the lower peak does
_CHANCE = 2e-6  # of so few values in one valley; thousands are looked at
_PLACES = 256
_WIDTHS = 2.0 ** np.arange(7)
_WIDER = (1, 2, 4)  # a valley may be this much wider than the peaks, as between two exact image sizes


def valley(values: np.ndarray, narrowest: float, fewest: int) -> tuple[float, float] | None:
    """The cut in the clearest valley, and how clear it is. One heap, however skewed, has none.

    Values closer than `narrowest` count as alike, and each side must hold `fewest` of them.
    """
    ordered = np.sort(values.astype(float))
    gaps = np.diff(ordered)
    after = np.flatnonzero(gaps > 0)
    after = after[(after + 1 >= fewest) & (len(ordered) - after - 1 >= fewest)]
    after = after[np.argsort(-gaps[after], kind="stable")[:_PLACES]]  # the widest first, so it wins a tie
    cuts, best = ordered[after] + gaps[after] / 2, None

    def near(places: np.ndarray, reach: float) -> np.ndarray:
        return np.searchsorted(ordered, places + reach, "right") - np.searchsorted(ordered, places - reach)

    for reach in narrowest / 2 * _WIDTHS if len(cuts) else ():
        around = near(ordered, reach)
        peak = np.minimum(
            np.maximum.accumulate(around)[after], np.maximum.accumulate(around[::-1])[::-1][after + 1]
        )
        for wider in _WIDER:
            low = near(cuts, wider * reach)
            inside = (cuts - wider * reach > ordered[0]) & (cuts + wider * reach < ordered[-1])
            chance = special.bdtr(low, low + peak, wider / (wider + 1))
            clear = inside & (low <= _DEPTH * peak) & (chance <= _CHANCE)
            depth = np.where(clear, (wider * peak - low) / np.sqrt(wider * (peak + low)), 0)
            if depth.max() > (best[1] if best else 0):
                best = float(cuts[depth.argmax()]), float(depth.max())
    return best
