"""The flags of `sidelong clean`. Imported by `--help`, so it needs the standard library only."""

from dataclasses import dataclass

from sidelong.commands.saved.options import EditOptions
from sidelong.io import limits


@dataclass(frozen=True, kw_only=True)
class CleanOptions(EditOptions):
    """How to clean a dataset.

    Args:
        cues: The cues to treat, with commas. Default: those that the audit calls artefacts.
        seed: The same image and seed give the same copy.
        slices: The most slices or frames to take from a volume, series or clip. Default: all.
    """

    slices: int = limits.FRAMES
