"""Cues into a saved audit, and out of it again. Those of format 1 are rebuilt from their arrays' names."""

from typing import Any

import msgspec
import numpy as np

from sidelong import shortcuts
from sidelong.cues.cue import Cue, Evidence, Name, Teaching
from sidelong.cues.detectors import Detector, Embedded, Rule, Searched, Taught
from sidelong.cues.direction import Direction
from sidelong.cues.lesson import Lesson
from sidelong.cues.sources import SOURCE
from sidelong.errors import InputError
from sidelong.features.measures import names
from sidelong.results.saved import SavedAudit, SavedCue
from sidelong.stats.ridge import Linear


def packed(cues: list[Cue]) -> tuple[list[SavedCue], dict[str, np.ndarray]]:
    """The records, in which each array has given way to its name, and the arrays."""
    arrays: dict[str, np.ndarray] = {}

    def kept(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value.item()
        arrays[name := f"cues.{len(arrays)}"] = value
        return name

    records = [
        SavedCue(
            id=cue.id,
            side=1 if cue.evidence.side else 0,
            local=cue.name.local,
            threshold=float(cue.threshold),
            description=cue.name.what,
            rate=cue.evidence.rate,
            rate_by_class=cue.evidence.by_class,
            detector=msgspec.to_builtins(cue.detector, enc_hook=kept),
            kind=cue.name.kind,
            check=cue.name.check,
            cause=cue.name.cause,
            nature=cue.name.nature,
            taught=cue.teaching is not None,
            ruled_out=cue.ruling in ("anatomy", "dismissed"),
        )
        for cue in cues
    ]
    return records, arrays


def cues_of(saved: SavedAudit) -> list[Cue]:
    """They have no scores until they are shown a `Scene`."""
    try:
        return [_cue(record, _detector(saved, at)) for at, record in enumerate(saved.cues)]
    except (LookupError, msgspec.ValidationError) as error:
        raise InputError(
            f"The saved audit is damaged: its cues do not fit their arrays or measures ({error}). "
            "Audit again."
        ) from error


def _cue(record: SavedCue, detector: Detector) -> Cue:
    measured = [each.measure for each in record.conditions]
    check = (
        record.check
        or (measured and (measured[0] if measured[0] in shortcuts.known() and not measured[1:] else SOURCE))
        or None
    )
    known = shortcuts.known().get(check or "")
    name = Name(
        record.description,
        record.kind or (known.kind if known else "pattern"),
        record.local,
        record.nature or "unclear",
        record.cause or (known.cause if known else "mark" if record.local else "processing"),
        check,
    )
    return Cue(
        record.id,
        detector,
        name,
        Evidence(record.side, np.nan, record.rate, record.rate_by_class),
        record.threshold,
        ruling="dismissed" if record.ruled_out else None,
        teaching=Teaching(passed=True) if record.taught else None,
    )


def _detector(saved: SavedAudit, at: int) -> Detector:
    if (record := saved.cues[at].detector) is None:
        detector = _of_format_one(saved, at)
    else:
        detector = msgspec.convert(record, Detector, dec_hook=lambda _, name: saved.fitted[name])
    own = detector.corrected if isinstance(detector, Taught) else detector
    for measure in (
        [c.measure for c in own.conditions] if isinstance(own, Rule) else getattr(own, "measures", ())
    ):
        if measure not in names() or saved.features.recipe == 1:
            raise KeyError(f"measure {measure}")
    return detector


def _of_format_one(saved: SavedAudit, at: int) -> Detector:
    cue, arrays = saved.cues[at], saved.fitted

    def direction(name: str) -> Direction:
        pooled = Linear.load(arrays, name) if f"{name}.weights" in arrays else None
        return Direction(arrays[f"{name}.tile"], float(arrays[f"{name}.tile_offset"][0]), pooled)

    found: Detector | None = Rule(cue.conditions) if cue.conditions else None
    if not (cue.conditions or cue.taught):
        place = at if cue.fitted_as is None else cue.fitted_as
        number = 1 + sum(not (each.conditions or each.taught) for each in saved.cues[:at])
        twin = None if saved.lesions == "border" else direction(f"unmasked.a{number}")
        if saved.method == "fast":
            found = Searched(direction(f"a{place + 1}"), twin)
        else:
            found = Embedded(
                arrays["attributes/weights"][place], float(arrays["attributes/offsets"][place]), twin
            )
    if found is not None and not cue.refitted:
        return found
    knots, weights, offset = (arrays[f"review.{at + 1}.{part}"] for part in ("knots", "weights", "offset"))
    return Taught(Lesson(knots, weights, float(offset[0])), found)
