"""The flags of `sidelong challenge`. Imported by `--help`, so it needs the standard library only."""

import math
from dataclasses import dataclass
from pathlib import Path

from sidelong.commands.audit.options import check_range
from sidelong.commands.saved.options import EditOptions
from sidelong.errors import InputError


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
