"""`sidelong.audit`. Imported by `--help`, so the steps are imported only when they run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidelong.commands.audit.options import AuditOptions
from sidelong.commands.given import command
from sidelong.progress import announce

if TYPE_CHECKING:
    from sidelong.results.audit import AuditResult


@command(AuditOptions)
def audit(source: Any, out: Path | None = None, *, options: AuditOptions) -> "AuditResult":
    """Find out whether the label can be told without the lesion, and from what.

    Args:
        source: A manifest (a file or a DataFrame), or a folder of class folders.
        out: A folder for report.html, result.json and images.csv. Without it nothing is written.
    """
    announce("Reading the dataset")
    from sidelong.commands.audit.opening import opened
    from sidelong.io.formats.decoding import keeping_pixels

    with keeping_pixels():
        dataset = opened(source, options)
        from sidelong.commands.audit.run import run_on

        return run_on(dataset, source, out, options)
