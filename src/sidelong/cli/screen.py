"""`sidelong screen`."""

from pathlib import Path
from typing import Annotated, Any

import sidelong
from sidelong.cli.flags import EVERYDAY, flags_of, given
from sidelong.cli.terminal import close, say

_Flags: Any = flags_of(sidelong.screen)


def screen(
    audit_dir: Annotated[Path, EVERYDAY],
    source: Annotated[Path, EVERYDAY],
    /,
    *,
    out: Annotated[Path, EVERYDAY],
    flags: _Flags = None,
) -> None:
    """Score new images on a saved audit, and say whether each cue is as common as it was.

    Args:
        audit_dir: The --out folder of an audit.
        source: A manifest or a folder of images. Labels and masks are optional.
        out: The folder for report.html, result.json and images.csv.
    """
    result = sidelong.screen(audit_dir, source, out, **given(flags))
    say(f"\n{result.summary}", "bold")
    for cause in result.causes:
        say(f"  {cause.description}")
    for cue in result.attributes:
        say(f"  {cue.id}, {cue.description}. {cue.summary}")
    if result.auc_interval:
        low, high = result.auc_interval
        say(f"  The background score's AUC here: {result.auc:.2f}, 95% interval {low:.2f} to {high:.2f}.")
    close(result.notes, result.skipped, out)
