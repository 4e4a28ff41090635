"""`sidelong.compare`. Imported by `--help`, so the steps are imported only when they run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sidelong.commands.compare.options import CompareOptions
from sidelong.commands.given import Labels, Location, Names, options_among

if TYPE_CHECKING:
    from sidelong.results.compare import CompareResult


def compare(
    source: Any,
    other: Any,
    out: Location | None = None,
    *,
    patient_ids: Literal["shared", "separate"] | None = None,
    seed: int = 0,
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
) -> "CompareResult":
    """Say whether two datasets can be told apart and by what, and which images and patients they share.

    These keywords mean what they do in `audit`, and apply to both datasets: `seed`, `positive`, `negative`,
    `backbone`, `no_images`, `image`, `label`, `mask`, `group`, `split`,
    `one_vs_rest`, `annotations`, `run_order`, `categories`, `label_from`, `group_from`, `metadata`,
    `metadata_key`, `sheet`, `root`, `where`, `window`, `slices`, `regions`, `resolution`, `device`,
    `workers`, `scheduler`.

    Args:
        source: A manifest (a file or a DataFrame) or a folder. Labels and masks are optional.
        other: The second dataset, such as an external test set.
        out: A folder for report.html, result.json, images.csv and shared.csv. Without it nothing is written.
        patient_ids: Whether an id means the same patient in both (shared) or not (separate). Default: from
            the ids and the images.
    """
    options = CompareOptions(**options_among(locals()))
    from sidelong.commands.compare.steps import run

    return run(source, other, None if out is None else Path(out), options)
