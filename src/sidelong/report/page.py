"""Rendering a self-contained page."""

import base64
import io
import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import matplotlib as mpl
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from matplotlib.patheffects import Normal
from matplotlib.text import Text

from sidelong.results.documents import PUBLISH
from sidelong.version import VERSION
from sidelong.wording import DECISIONS, anchor, spoken

# Blue and orange stay apart for colour-blind readers and in greyscale print.
NEGATIVE, POSITIVE, INK, MUTED = "#2f6fae", "#d9641e", "#1c2530", "#7b8794"

_STYLE: Any = {
    "font.size": 9,
    "svg.hashsalt": "sidelong",
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # TrueType, which journals ask for
    "font.family": "sans-serif",
    "text.parse_math": False,  # a label may hold dollar signs
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "legend.frameon": False,
    "figure.constrained_layout.use": False,  # or a figure whose layout engine is None is drawn twice
    "figure.autolayout": False,
}

_pages = Environment(
    loader=PackageLoader("sidelong.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_pages.filters["percent"] = lambda share: f"{share:.0%}"
_pages.filters["thousands"] = "{:,}".format
_pages.filters["p"] = lambda p: f"{p:.2g}" if p >= 1e-4 else f"{p:.0e}"
_pages.filters["jpeg"] = lambda content: data_uri("image/jpeg", content)
_pages.filters["anchor"], _pages.filters["spoken"] = anchor, spoken
_pages.globals["decisions"] = DECISIONS
_pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_pages.filters["shell"] = shlex.quote
_pages.filters["csv"] = lambda content: data_uri("text/csv;charset=utf-8", content)


@dataclass(frozen=True)
class Drawing:
    svg: bytes
    pdf: bytes


class Page(NamedTuple):
    html: str
    files: dict[str, bytes]  # that lie beside it, by their paths


def published(template: str, files: dict[str, bytes], **context: Any) -> Page:
    """The template shows a figure with `keep(name, drawing)`, which also makes files of it."""

    def keep(name: str, drawing: Drawing) -> str:
        files.update({f"{PUBLISH}/{name}.svg": drawing.svg, f"{PUBLISH}/{name}.pdf": drawing.pdf})
        return data_uri("image/svg+xml", drawing.svg)  # in an <img>, no text in it can act as markup

    return Page(render(template, keep=keep, **context), files)


def render(template: str, **context: Any) -> str:
    return _pages.get_template(template).render(version=VERSION, **context)


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    """A figure in the reports' style, sized in inches. Call `finished` before leaving the block."""
    with mpl.rc_context(_STYLE):
        yield Figure(figsize=(width, height), layout="constrained")


def finished(drawn: Figure, outlined: bool = False) -> Drawing:
    """`outlined` draws the PDF's letters as shapes, since embedding a font takes longer than all the rest."""
    svg, pdf = io.BytesIO(), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of letters that the font lacks; a browser has its own
        drawn.savefig(svg, format="svg", metadata={"Date": None, "Creator": None, "Type": None})
        drawn.set_layout_engine(None)  # it has been laid out once
        for text in drawn.findobj(Text) if outlined else ():
            text.set_path_effects([Normal()])
        drawn.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Drawing(svg.getvalue(), pdf.getvalue())


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
