"""How an image was cropped, sized and stored. The feature recipe measures these."""

import numpy as np

from sidelong.features.properties import LIMITS
from sidelong.shortcuts.shortcut import Shortcut, Values


def sizes(images: Values) -> str:
    sides = np.exp(np.column_stack([images["log_width"], images["log_height"]])).round().astype(int)
    shapes, counts = np.unique(sides, axis=0, return_counts=True)
    usual = counts.max() >= 0.8 * counts.sum()
    width, height = shapes[counts.argmax()] if usual else np.median(sides, axis=0).astype(int)
    return f"{'' if len(counts) == 1 else 'mostly ' if usual else 'about '}{width} × {height} px"


def quality(images: Values) -> str:
    loss = float(np.median(images["compression"]))
    return f"JPEG quality about {100 - loss:.0f}" if loss > 0 else "no trace of JPEG"


def _more(name: str, carriers: Values, others: Values) -> bool:
    return bool(np.median(carriers[name]) > np.median(others[name]))


def _size(carriers: Values, others: Values) -> str:
    return f"{'larger' if _more('size', carriers, others) else 'smaller'} image sizes ({sizes(carriers)})"


def _aspect(carriers: Values, others: Values) -> str:
    shape = "wider" if _more("aspect", carriers, others) else "narrower"
    return f"{shape} aspect ratios (about {np.median(carriers['aspect']):.2f} times as wide as high)"


def _compression(carriers: Values, others: Values) -> str:
    return (
        f"traces of {'heavier ' * bool(np.median(others['compression']))}JPEG compression "
        f"({quality(carriers)})"
    )


def _padding(_: Values, others: Values) -> str:
    return f"{'wider ' * bool(np.median(others['padding']))}bands of padding at the border"


_EDGES = ("dark_corners", "frame", "air", "window")

SHORTCUTS = (
    Shortcut(
        "padding",
        "bands of padding at the border",
        "border",
        "framing",
        limit=LIMITS["padding"],
        step=0.004,
        errors=0.02,
        removable=True,
        brings=("size", "aspect", "glass", *_EDGES),
        detail=_padding,
    ),
    Shortcut(
        "inversion",
        "inverted grey levels",
        "contrast",
        "processing",
        limit=LIMITS["inversion"],
        removable=True,
        brings=_EDGES,
    ),
    Shortcut(
        "dark_corners",
        "dark corners or a round field of view",
        "border",
        "framing",
        limit=LIMITS["dark_corners"],
        brings=("frame", "air"),
    ),
    Shortcut(
        "compression",
        "traces of JPEG compression",
        "blockiness",
        "processing",
        limit=LIMITS["compression"],
        step=3,
        errors=0.2,  # the trace is read less surely where there is much detail, which a disease can add
        brings=("air", "file_format"),
        detail=_compression,
    ),
    Shortcut(
        "colour",
        "colours instead of plain grey",
        "colour",
        "processing",
        limit=LIMITS["colour"],
        brings=("air", "glass"),
    ),
    Shortcut("size", "another image size", "size", "processing", step=0.5, brings=("aspect",), detail=_size),
    Shortcut("aspect", "another aspect ratio", "size", "framing", step=0.005, detail=_aspect),
)
