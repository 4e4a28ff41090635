"""The drawn marks, which the feature recipe's own network finds."""

from functools import partial

import numpy as np

from sidelong.features.marks import FALSE_FLAGS, THRESHOLDS
from sidelong.shortcuts.shortcut import Shortcut, Values

_NOUNS = {
    "caliper": "measurement calipers",
    "text": "letters or digits of burned-in text",
    "ruler": "rulers or scale marks",
    "ink": "ink marks",
    "doppler": "Doppler colour overlays",
    "other": "drawn marks such as arrows, outlines or boxes",
}


def _detail(kind: str, _: Values, others: Values) -> str:
    """A score is log-odds, so above 0 even an image that is not flagged most likely has the mark."""
    return _NOUNS[kind] + " that stand out clearly" * bool(np.median(others[kind]) > 0)


SHORTCUTS = tuple(
    Shortcut(
        kind,
        noun,
        "mark",
        "mark",
        limit=THRESHOLDS[kind],
        errors=FALSE_FLAGS[kind][1],
        drawn=True,
        removable=True,
        brings=("colour",),
        detail=partial(_detail, kind),
    )
    for kind, noun in _NOUNS.items()
)
