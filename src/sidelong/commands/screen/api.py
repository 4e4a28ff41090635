"""`sidelong.screen`. Imported by `--help`, so the steps are imported only when they run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidelong.commands.given import Location, command
from sidelong.commands.saved.options import SavedOptions

if TYPE_CHECKING:
    from sidelong.results.audit import AuditResult
    from sidelong.results.screen import ScreenResult


@command(SavedOptions)
def screen(
    audit: "Location | AuditResult", source: Any, out: Path | None = None, *, options: SavedOptions
) -> "ScreenResult":
    """Score new images on an audit's cues, and say whether each is as common as it was.

    Args:
        audit: The output folder of an audit, or its result.
        source: A manifest (a file or a DataFrame) or a folder. Labels and masks are optional.
        out: A folder for report.html, result.json and images.csv. Without it nothing is written.
    """
    from sidelong.commands.screen.steps import run

    return run(audit, source, out, options)
