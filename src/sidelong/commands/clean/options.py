"""The flags of `sidelong clean`. Imported by `--help`, so it needs the standard library only."""

from dataclasses import dataclass

from sidelong.commands.saved.options import EditOptions
from sidelong.io import limits


@dataclass(frozen=True, kw_only=True)
class CleanOptions(EditOptions):
    """How to clean a dataset."""

    slices: int = limits.FRAMES
