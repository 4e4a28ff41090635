"""`sidelong.compare`. Imported by `--help`, so the steps are imported only when they run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidelong.commands.compare.options import CompareOptions
from sidelong.commands.given import command

if TYPE_CHECKING:
    from sidelong.results.compare import CompareResult


@command(CompareOptions)
def compare(source: Any, other: Any, out: Path | None = None, *, options: CompareOptions) -> "CompareResult":
    """Say whether two datasets can be told apart and by what, and which images and patients they share.

    Args:
        source: A manifest (a file or a DataFrame) or a folder. Labels and masks are optional.
        other: The second dataset, such as an external test set.
        out: A folder for report.html, result.json, images.csv and shared.csv. Without it nothing is written.
    """
    from sidelong.commands.compare.steps import run

    return run(source, other, out, options)
