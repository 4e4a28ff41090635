"""`sidelong inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import sidelong
from sidelong.cli.flags import EVERYDAY, flags_of, given
from sidelong.cli.terminal import say

if TYPE_CHECKING:
    from sidelong.results.inspection import Inspection

_SHOWN = 12  # classes and skipped files; the report has the rest

_Flags: Any = flags_of(sidelong.inspect)


def inspect(
    source: Annotated[Path, EVERYDAY],
    /,
    *,
    out: Annotated[Path, EVERYDAY] = Path("sidelong-inspection"),
    flags: _Flags = None,
) -> None:
    """Show what was understood of a dataset, in seconds and with no model, before a long run.

    Args:
        source: A manifest, or a folder of class folders.
        out: The folder for report.html, with its contact sheet, and inspection.json.
    """
    result = sidelong.inspect(source, out, **given(flags))
    say(f"\n{result.summary}\n", "bold")
    _tabulate(result)
    say(f"\n{'; '.join(map(str, result.formats))}.")
    for note in result.notes:
        say(note)
    for problem in result.problems:
        say(problem, "yellow")
    for file in result.skipped[:_SHOWN]:
        say(f"Skipped {file.image}: {file.reason}.", "yellow")
    if len(result.skipped) > _SHOWN:
        say(f"Skipped in all: {len(result.skipped):,}.", "yellow")
    say(f"Report: {out / 'report.html'}", "bold")


def _tabulate(result: "Inspection") -> None:
    shown = result.classes[:_SHOWN]
    labels = [each.label[:40] or "unlabelled" for each in shown]
    width = max(map(len, [*labels, "label"]))
    columns = ("images", "files", "patients", "masked", "skipped")
    say(f"{'label':<{width}}" + "".join(f"{name:>10}" for name in columns), "dim")
    for label, each in zip(labels, shown, strict=True):
        say(f"{label:<{width}}" + "".join(f"{getattr(each, name):>10,}" for name in columns))
    if len(result.classes) > _SHOWN:
        say(f"and {len(result.classes) - _SHOWN:,} more labels")
