"""The checklist as it is reported."""

import numpy as np

from sidelong.known.checklist import Checklist, Entry
from sidelong.known.items import SOURCES
from sidelong.known.merging import likeness
from sidelong.methods.protocol import Cue, cue_id
from sidelong.results.findings import Checked


def records(
    checklist: Checklist, cues: list[Cue], y: np.ndarray, classes: tuple[str, str]
) -> tuple[list[Checked], list[Checked]]:
    """The items, and the hidden sources."""
    by_id = {cue_id(at): cue for at, cue in enumerate(cues) if not cue.name}

    def record(name: str, entry: Entry) -> Checked:
        flags, attribute = entry.cue.flags, None
        if entry.outcome == "passed":  # it is a cue itself, or marks the same images as one
            attribute = max(
                by_id, key=lambda id: (by_id[id] is entry.cue, abs(likeness(by_id[id].flags, flags)))
            )
        shares = {
            label: float(flags[y == side].mean()) if side in y else 0.0 for side, label in enumerate(classes)
        }
        return Checked(name, entry.known.what, shares, entry.cue.p_value, entry.outcome, attribute)

    named = checklist.by_name().items()
    items = [record(name, entry) for name, entry in named if entry.item is not SOURCES]
    return items, [record(name, entry) for name, entry in named if entry.item is SOURCES]


def sources_sentence(sources: list[Checked], names: tuple[str, str]) -> str | None:
    """None unless the sources differ by class."""
    passed = [source for source in sources if source.outcome == "passed"]
    if not passed:
        return None
    starkest = max(
        passed,
        key=lambda source: (
            round(np.ptp(list(source.flagged.values())), 2),
            list(source.flagged.values())[1],
        ),
    )
    most, least = (
        f"{share:.0%} of the {name}"
        for name, share in sorted(
            zip(names, starkest.flagged.values(), strict=True), key=lambda pair: -pair[1]
        )
    )
    facts = starkest.description.partition("(")[2].removesuffix(")")
    return (
        f"These images look as if they came from {len(sources)} devices or sources, and one of them "
        f"({facts}) gave {most} images and {least} ones."
    )
