"""`sidelong compare`."""

from pathlib import Path
from typing import Annotated, Any

import sidelong
from sidelong.cli.flags import EVERYDAY, flags_of, given
from sidelong.cli.terminal import close, say

_Flags: Any = flags_of(sidelong.compare)


def compare(
    source: Annotated[Path, EVERYDAY],
    other: Annotated[Path, EVERYDAY],
    /,
    *,
    out: Annotated[Path, EVERYDAY],
    flags: _Flags = None,
) -> None:
    """Say whether two datasets can be told apart and by what, and which images and patients they share.

    Args:
        source: A manifest or a folder of images. Labels and masks are optional.
        other: The second dataset, such as an external test set.
        out: The folder for report.html, result.json, images.csv and shared.csv.
    """
    result = sidelong.compare(source, other, out, **given(flags))
    say(f"\n{result.summary}", "bold")
    for cause in result.causes:
        say(f"  {cause.description}")
    say(result.sharing, "bold red" if result.overlap.patients else "bold")
    for each in result.label_cues or ():
        say(f"  Goes with {each.points_to} in {'both' if each.survives else 'one'}: {each.description}")
    close(result.notes, result.skipped, out)
