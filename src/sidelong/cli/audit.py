"""`sidelong audit`, and its helpers `demo`, `cache` and `weights`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import sidelong
from sidelong.cli.flags import EVERYDAY, flags_of, given
from sidelong.cli.terminal import close, say
from sidelong.wording import DECISIONS

if TYPE_CHECKING:
    from sidelong.results.audit import AuditResult

_STYLES = {"unusable": "bold red", "fixable": "bold yellow", "usable": "bold green", "undecided": "bold"}

_Flags: Any = flags_of(sidelong.audit)


def audit(
    source: Annotated[Path, EVERYDAY],
    /,
    *,
    out: Annotated[Path, EVERYDAY],
    fail_on_bias: Annotated[bool, EVERYDAY] = False,
    flags: _Flags = None,
) -> int:
    """Find out whether the label can be told without the lesion, and from what.

    Args:
        source: A manifest, or a folder of class folders.
        out: The folder for report.html, result.json and images.csv.
        fail_on_bias: Exit with status 1 if the verdict is found.
    """
    result = sidelong.audit(source, out, **given(flags))
    _summarise(result, out)
    return int(fail_on_bias and result.verdict == "found")


def demo(*, out: Path = Path("sidelong-demo"), backbone: str | None = None, seed: int = 0) -> None:
    """Generate a small dataset with a planted cue, and audit it.

    Args:
        out: The folder for the report, and for the dataset under data/.
        backbone: A timm model's name, or a folder of weights.
        seed: Another number gives another dataset.
    """
    result = sidelong.demo(out, backbone=backbone, seed=seed)
    say(f"\nMade-up ultrasound scans are in {out / 'data'}. One scanner stamps a ring on its images.")
    _summarise(result, out)


def cache(*, clear: bool = False) -> None:
    """Show where image features are cached, and how much space they take.

    Args:
        clear: Delete them, except those of an audit that is running.
    """
    from sidelong.cache import Cache

    features = Cache.default()
    if clear:
        features.trim(0)
    say(f"{features.folder}: {features.size() / 1e6:,.0f} MB")


def weights(*, out: Path, backbone: str = "resnet18.a1_in1k") -> None:
    """Fetch a network's weights into a folder, to carry to a machine that is offline.

    Args:
        out: The folder. On the other machine, give it to --backbone.
        backbone: A timm model's name.
    """
    from sidelong.features.network.weights import fetch
    from sidelong.outputs import staged_folder

    with staged_folder(out, "weights") as folder:
        fetch(backbone, folder)
    say(f"Carry {out} across, and add to each command there: --backbone {out.name}")


def _summarise(result: "AuditResult", out: Path) -> None:
    for each in (result, *result.others):
        assert each.decision
        classes = f" ({each.positive} against {each.negative})" * bool(result.others)
        say(f"\n{DECISIONS[each.decision]}{classes}", _STYLES[each.decision])
        say(f"  {each._contents.findings.gist}")
        for number, cause in enumerate(each.causes, 1):
            say(f"  {number}. {cause.description}")
        for sentence in filter(None, (each.route, each.design)):
            say(f"  {sentence}", "yellow")
        if each.forecast:
            say(f"  {each.forecast.sentence}")
        say(f"  First: {each.first_step}", "bold")
        for change in each._contents.findings.review or ():
            say(f"  {change}", "cyan")
        if each.cost:
            say(f"  {each.cost.summary}", "bold")
    copies = [f"Groups of copies: {len(result.duplicates):,}."] if result.duplicates else []
    close([*result.notes, *copies], result.skipped, out)
