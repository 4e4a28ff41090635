"""`sidelong.challenge`. Imported by `--help`, so the steps are imported only when they run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidelong.commands.challenge.options import ChallengeOptions
from sidelong.commands.given import Location, command

if TYPE_CHECKING:
    from sidelong.results.audit import AuditResult
    from sidelong.results.challenge import ChallengeResult


@command(ChallengeOptions)
def challenge(
    audit: "Location | AuditResult", source: Any, out: Path | None = None, *, options: ChallengeOptions
) -> "ChallengeResult":
    """Run a model on the same images with and without each of an audit's cues, and say which it relies on.

    With neither `model` nor `scores`, the pictures are written to `out` for a model that runs elsewhere.

    Args:
        audit: The output folder of an audit, or its result.
        source: A manifest (a file or a DataFrame) or a folder. Labels and masks are optional.
        out: A folder for report.html, result.json and pairs.csv. Without it nothing is written.
    """
    from sidelong.commands.challenge.steps import run

    return run(audit, source, out, options)
