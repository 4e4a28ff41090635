"""Their common flags. Imported by `--help`, so it needs the standard library only."""

from dataclasses import dataclass

from sidelong.commands.audit.options import RunOptions, check_range
from sidelong.errors import InputError


@dataclass(frozen=True, kw_only=True)
class SavedOptions(RunOptions):
    """How to read images under a saved audit."""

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
    """How to edit them."""

    cues: tuple[str, ...] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "cues", (self.cues,) if isinstance(self.cues, str) else tuple(self.cues))
        check_range("seed", self.seed, 0, 2**63 - 1)
