"""`sidelong.inspect`. Imported by `--help`, so the steps are imported only when they run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidelong.commands.given import command
from sidelong.commands.inspect.options import InspectOptions

if TYPE_CHECKING:
    from sidelong.results.inspection import Inspection


@command(InspectOptions, within_dataset=True)
def inspect(source: Any, out: Path | None = None, *, options: InspectOptions) -> "Inspection":
    """Show what an audit would make of a dataset, from its headers and a few of its pictures.

    Args:
        source: A manifest (a file or a DataFrame), or a folder of class folders.
        out: A folder for report.html and inspection.json. Without it nothing is written.
    """
    from sidelong.commands.inspect.steps import run

    return run(source, out, options)
