"""`sidelong.challenge`. Imported by `--help`, so the work is imported only when it runs."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidelong.commands.audit.options import check_range
from sidelong.commands.given import Location, command
from sidelong.commands.saved.options import EditOptions
from sidelong.errors import InputError

if TYPE_CHECKING:
    from sidelong.results.audit import AuditResult
    from sidelong.results.challenge import ChallengeResult


@dataclass(frozen=True, kw_only=True)
class ChallengeOptions(EditOptions):
    """How to challenge a model.

    Args:
        model: FILE.py:FUNCTION, or from Python the function itself. It takes a list of arrays of (height,
            width, channels), in uint8 or in floats from 0 to 1, and returns a score for each.
        scores: The table that a run without a model wrote, with each picture's score filled in.
        threshold: The score from which the model says positive.
        sample: The most images to use. They are spread over the patients and the classes.
    """

    model: str | None = None
    scores: Path | None = None
    threshold: float = 0.5
    sample: int = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model is not None and self.scores is not None:
            raise InputError("Give either --model or --scores, not both.")
        if not math.isfinite(self.threshold):
            raise InputError(f"--threshold takes a number, not {self.threshold}.")
        check_range("sample", self.sample, 2, 2_000_000)


@command(ChallengeOptions)
def challenge(
    audit: "Location | AuditResult", source: Any, out: Path | None = None, *, options: ChallengeOptions
) -> "ChallengeResult":
    """Run a model on the same images with and without each of an audit's cues, and say which it relies on.

    With neither `model` nor `scores`, the pictures are written to `out` for a model that runs elsewhere.

    Args:
        audit: The output folder of an audit, or its result.
        source: A manifest (a file or a DataFrame) or a folder. Labels and masks are optional.
        out: A folder for report.html, result.json and pairs.csv. Without it nothing is written.
    """
    from sidelong.commands.challenge.trial import run

    return run(audit, source, out, options)
