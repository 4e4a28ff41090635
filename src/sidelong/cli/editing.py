"""`sidelong challenge` and `sidelong clean`."""

from pathlib import Path
from typing import Annotated, Any

import sidelong
from sidelong.cli.flags import EVERYDAY, flags_of, given
from sidelong.cli.terminal import close, say

_STYLES = {"relies": "red", "ignores": "green", "unclear": "yellow"}

_ChallengeFlags: Any = flags_of(sidelong.challenge)
_CleanFlags: Any = flags_of(sidelong.clean)


def challenge(
    audit_dir: Annotated[Path, EVERYDAY],
    source: Annotated[Path, EVERYDAY],
    /,
    *,
    out: Annotated[Path, EVERYDAY],
    flags: _ChallengeFlags = None,
) -> None:
    """Run your model on the same images with and without each cue, and say which it relies on.

    Without --model or --scores, the pictures are written out for a model that runs elsewhere.

    Args:
        audit_dir: The --out folder of an audit.
        source: A manifest or a folder of images. Labels and masks are optional.
        out: The folder for report.html, result.json and pairs.csv.
    """
    result = sidelong.challenge(audit_dir, source, out, **given(flags))
    say(f"\n{result.summary}", "bold")
    if result.to_score:
        say(f"  Fill in {out / 'scores.csv'}. Then run this again with it as --scores, and another --out.")
    for cue in result.cues:
        say(f"  {cue.summary} ({cue.description})", _STYLES[cue.verdict])
    if result.without_lesions:
        say(f"  {result.without_lesions.summary}")
    close(result.notes, result.skipped, out)


def clean(
    audit_dir: Annotated[Path, EVERYDAY],
    source: Annotated[Path, EVERYDAY],
    /,
    *,
    out: Annotated[Path, EVERYDAY],
    flags: _CleanFlags = None,
) -> None:
    """Write a copy of a dataset without an audit's cues. It does not remove patient details.

    Args:
        audit_dir: The --out folder of an audit.
        source: A manifest or a folder of images. Labels and masks are optional.
        out: The folder for the images, manifest.csv, edits.csv and report.html.
    """
    result = sidelong.clean(audit_dir, source, out, **given(flags))
    say(f"\n{result.summary}", "bold")
    for cue in result.cues:
        say(f"  {cue.id} ({cue.description}): {cue.edit}")
        if cue.declined:
            say(f"    {cue.declined:,} of the images keep it, as the edit would have harmed them.", "yellow")
    for sentence in (*result.remaining, *result.warnings):
        say(f"  {sentence}", "yellow")
    if kept := result.fidelity:
        say(f"  Fine detail correlates at {kept.detail:.2f} with the originals', on average.")
    if result.lesions:
        say(f"  Of a lesion, {result.lesions.mean:.1%} was touched, and at most {result.lesions.most:.0%}.")
    if result.to_train_on:
        say(f"  Train on {out / result.to_train_on}.")
    say("  Patient details were not removed.")
    close(result.notes, result.skipped, out)
