"""`sidelong.screen`. Imported by `--help`, so the steps are imported only when they run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sidelong.commands.given import Labels, Location, Names, options_among
from sidelong.commands.saved.options import SavedOptions

if TYPE_CHECKING:
    from sidelong.results.audit import AuditResult
    from sidelong.results.screen import ScreenResult


def screen(
    audit: "Location | AuditResult",
    source: Any,
    out: Location | None = None,
    *,
    positive: Labels = (),
    negative: Labels = (),
    backbone: Location | None = None,
    no_images: bool = False,
    image: str | None = None,
    label: Names = (),
    mask: str | None = None,
    group: str | None = None,
    split: str | None = None,
    one_vs_rest: bool = False,
    annotations: Location | None = None,
    run_order: Literal["columns", "rows"] | None = None,
    categories: Labels = (),
    label_from: str | None = None,
    group_from: str | None = None,
    metadata: Any = None,
    metadata_key: str | None = None,
    sheet: str | None = None,
    root: Location | None = None,
    where: Names = (),
    window: tuple[float, float] | None = None,
    slices: int = 16,
    regions: int | None = None,
    resolution: float | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
) -> "ScreenResult":
    """Score new images on an audit's cues, and say whether each is as common as it was.

    The remaining keywords mean what they do in `audit`: `image`, `label`, `mask`, `group`, `split`,
    `one_vs_rest`, `annotations`, `run_order`, `categories`, `label_from`, `group_from`, `metadata`,
    `metadata_key`, `sheet`, `root`, `where`, `window`, `slices`, `regions`, `resolution`, `device`,
    `workers`, `scheduler`.

    Args:
        audit: The output folder of an audit, or its result.
        source: A manifest (a file or a DataFrame) or a folder. Labels and masks are optional.
        out: A folder for report.html, result.json and images.csv. Without it nothing is written.
        positive: The labels that stand for the audit's positive class, if they are spelled otherwise here.
        negative: The labels that stand for the audit's negative class, if they are spelled otherwise here.
        backbone: Where the audit's backbone is now, if its folder has moved.
        no_images: Leave every picture of a patient out of the report, for sharing.
    """
    options = SavedOptions(**options_among(locals()))
    from sidelong.commands.screen.steps import run

    return run(audit, source, None if out is None else Path(out), options)
