"""`sidelong.clean`. Imported by `--help`, so the steps are imported only when they run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidelong.commands.clean.options import CleanOptions
from sidelong.commands.given import Location, command

if TYPE_CHECKING:
    from sidelong.results.audit import AuditResult
    from sidelong.results.clean import CleanResult


@command(CleanOptions)
def clean(audit: "Location | AuditResult", source: Any, out: Path, *, options: CleanOptions) -> "CleanResult":
    """Write a copy of a dataset without an audit's cues, and audit the copy. It removes no patient details.

    Args:
        audit: The output folder of an audit, or its result.
        source: A manifest (a file or a DataFrame) or a folder. Labels and masks are optional.
        out: A folder for the images, manifest.csv, edits.csv, report.html and result.json.
    """
    from sidelong.commands.clean.steps import run

    return run(audit, source, out, options)
