"""The flags of `sidelong inspect`. Imported by `--help`, so it needs the standard library only."""

from dataclasses import dataclass

from sidelong.commands.audit.options import AuditOptions, check_range
from sidelong.io.options import ReadOptions


@dataclass(frozen=True, kw_only=True)
class InspectOptions(ReadOptions):
    """How to read a dataset, and how to draw it.

    Args:
        margin: How much to hide around each lesion, as a share of the image's side.
        tiles: About how many tiles to cut from each image.
        no_images: Leave the contact sheet out of the report, for sharing.
    """

    margin: float = AuditOptions.margin
    tiles: int = AuditOptions.tiles
    no_images: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("margin", self.margin, 0, 0.5)
        check_range("tiles", self.tiles, 4, 400)
