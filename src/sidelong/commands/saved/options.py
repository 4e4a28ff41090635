"""Their common flags. Imported by `--help`, so it needs the standard library only."""

from dataclasses import dataclass

from sidelong.commands.audit.options import RunOptions, check_range
from sidelong.errors import InputError


@dataclass(frozen=True, kw_only=True)
class SavedOptions(RunOptions):
    """How to read images under a saved audit.

    Args:
        positive: The labels that stand for the audit's positive class, if they are spelled otherwise here.
        negative: The labels that stand for the audit's negative class, if they are spelled otherwise here.
        backbone: Where the audit's backbone is now, if its folder has moved.
        no_images: Leave every picture of a patient out of the report, for sharing.
    """

    backbone: str | None = None
    no_images: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.one_vs_rest or len(self.label) > 1:
            raise InputError(
                "A saved audit holds one comparison. Give one --label at most, and no --one-vs-rest; each "
                "other comparison has its own folder in the audit."
            )


@dataclass(frozen=True, kw_only=True)
class EditOptions(SavedOptions):
    """How to edit them.

    Args:
        cues: The cues to try, with commas. Default: all.
        seed: The same input and seed give the same edits.
    """

    cues: tuple[str, ...] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "cues", (self.cues,) if isinstance(self.cues, str) else tuple(self.cues))
        check_range("seed", self.seed, 0, 2**63 - 1)
