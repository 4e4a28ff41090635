"""`sidelong fix`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import sidelong
from sidelong.cli.flags import EVERYDAY, flags_of, given
from sidelong.cli.terminal import close, say

_Flags: Any = flags_of(sidelong.fix)


def fix(
    audit_dir: Annotated[Path, EVERYDAY],
    source: Annotated[Path, EVERYDAY],
    /,
    *,
    out: Annotated[Path, EVERYDAY],
    flags: _Flags = None,
) -> None:
    """Try the remedies for an audit's causes, and write the data to train on if one beats doing nothing.

    Args:
        audit_dir: The --out folder of an audit. Give that of an earlier fix instead, to treat new images as
            it treated its own.
        source: The audited manifest or folder; or the new images.
        out: The folder for report.html, result.json, manifest.csv and any edited images.
    """
    result = sidelong.fix(audit_dir, source, out, **given(flags))
    say(f"\n{result.summary}", "bold")
    for each in result.remedies:
        low, high = each.gain_interval
        style = "green" if each.name == result.recommended else None
        warning = " (it may make a new shortcut)" * each.new_shortcut
        say(f"  {each.gain:+.3f} ({low:+.3f} to {high:+.3f})  {each.name}{warning}", style)
    say(f"\n{result.next_step}")
    if result.treatment and result.remedies:
        say(f"Treat new images alike: sidelong fix {shlex.quote(str(out))} NEW_IMAGES --out treated")
    close(result.notes, result.skipped, out)
