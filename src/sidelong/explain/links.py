"""A rule about the metadata, in words for the reader of an audit."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidelong.io.tables.cells import as_text
from sidelong.io.tables.missing import without_missing
from sidelong.tabular.candidates import Candidate
from sidelong.wording import clipped

_SPAN = re.compile(r"from ([\d.]+%) \((.+)\) to ([\d.]+%) \((.+)\)\.$")
_NAMED, _ODD = 3, 1.5  # values at each end; and the standard errors by which a second one must stand out


def link_sentence(candidate: Candidate, sentence: str, old: str, outcome: str, metadata: pa.Table) -> str:
    """`sentence` is the rule's own, in which `old` gives way to `outcome`."""
    name, variable = candidate.names[0], candidate.variables[0]
    if candidate.kind == "association" and not variable.ordered and variable.size > 2:
        sentence = f"{outcome} differs by {name}. {_extremes(name, metadata[name], candidate.target.codes)}"
    else:
        sentence = re.sub(re.escape(old), lambda _: outcome, sentence, count=1, flags=re.IGNORECASE)
        sentence = _SPAN.sub(
            lambda at: f"from {at[1]} where {name} is {at[2]} to {at[3]} where it is {at[4]}.", sentence
        )
    return sentence[0].upper() + sentence[1:]


def _extremes(name: str, cells: pa.ChunkedArray, target: np.ndarray) -> str:
    """The values that stand out most. The test pools rare ones, but a reader needs them by name."""
    text = without_missing(as_text(cells))[0]
    used = (target >= 0) & text.is_valid().to_numpy(False)
    _, first, value = np.unique(pc.utf8_lower(text).filter(used).to_numpy(False), True, True)
    spelled = text.filter(used).take(first).to_pylist()
    events, images, share = np.bincount(value, target[used]), np.bincount(value), target[used].mean()
    z = (events - share * images) / np.sqrt(images * share * (1 - share) + 1e-9)

    def listed(sign: int) -> str:
        order = np.argsort(-sign * z, kind="stable")[:_NAMED]
        chosen = [at for at in order if at == order[0] or sign * z[at] >= max(_ODD, sign * z[order[0]] / 2)]
        return " or ".join(
            f"{clipped(spelled[at], 60)} ({events[at]:,.0f} of {images[at]:,})" for at in chosen
        )

    return f"It is lowest where {name} is {listed(-1)}, and highest where it is {listed(1)}."
