"""`sidelong.inspect` and its options. Imported by `--help`, so the census is imported only when it runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidelong.commands.audit.options import AuditOptions, check_range
from sidelong.commands.given import command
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


if TYPE_CHECKING:
    from sidelong.results.inspection import Inspection


@command(InspectOptions, within_dataset=True)
def inspect(source: Any, out: Path | None = None, *, options: InspectOptions) -> "Inspection":
    """Show what an audit would make of a dataset, from its headers and a few of its pictures.

    Args:
        source: A manifest (a file or a DataFrame), or a folder of class folders.
        out: A folder for report.html and inspection.json. Without it nothing is written.
    """
    from sidelong.commands.inspect.census import run

    return run(source, out, options)
