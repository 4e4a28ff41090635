"""`sidelong.clean`. Imported by `--help`, so the work is imported only when it runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidelong.commands.given import Location, command
from sidelong.commands.saved.options import EditOptions
from sidelong.io import limits

if TYPE_CHECKING:
    from sidelong.results.audit import AuditResult
    from sidelong.results.clean import CleanResult


@dataclass(frozen=True, kw_only=True)
class CleanOptions(EditOptions):
    """How to clean a dataset.

    Args:
        cues: The cues to treat, with commas. Default: those that the audit calls artefacts.
        seed: The same image and seed give the same copy.
        force: Make an edit even where it blurs or cuts off more of the anatomy than the limits allow.
        slices: The most slices or frames to take from a volume, series or clip. Default: all.
    """

    force: bool = False
    slices: int = limits.FRAMES


@command(CleanOptions)
def clean(audit: "Location | AuditResult", source: Any, out: Path, *, options: CleanOptions) -> "CleanResult":
    """Write a copy of a dataset without an audit's cues, and audit the copy. It removes no patient details.

    Args:
        audit: The output folder of an audit, or its result.
        source: A manifest (a file or a DataFrame) or a folder. Labels and masks are optional.
        out: A folder for the images, manifest.csv, edits.csv, report.html and result.json.
    """
    from sidelong.commands.clean.outcome import run

    return run(audit, source, out, options)
