"""`sidelong.challenge`. Imported by `--help`, so the steps are imported only when they run."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sidelong.commands.challenge.options import ChallengeOptions
from sidelong.commands.given import Labels, Location, Names, options_among

if TYPE_CHECKING:
    from sidelong.results.audit import AuditResult
    from sidelong.results.challenge import ChallengeResult


def challenge(
    audit: "Location | AuditResult",
    source: Any,
    out: Location | None = None,
    *,
    model: str | Callable[..., Any] | None = None,
    scores: Any = None,
    threshold: float = 0.5,
    cues: Names = (),
    sample: int = 2000,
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
) -> "ChallengeResult":
    """Run a model on the same images with and without each of an audit's cues, and say which it relies on.

    With neither `model` nor `scores`, the pictures are written to `out` for a model that runs elsewhere.

    The remaining keywords mean what they do in `audit`: `image`, `label`, `mask`, `group`, `split`,
    `one_vs_rest`, `annotations`, `run_order`, `categories`, `label_from`, `group_from`, `metadata`,
    `metadata_key`, `sheet`, `root`, `where`, `window`, `slices`, `regions`, `resolution`, `device`,
    `workers`, `scheduler`.

    Args:
        audit: The output folder of an audit, or its result.
        source: A manifest (a file or a DataFrame) or a folder. Labels and masks are optional.
        out: A folder for report.html, result.json and pairs.csv. Without it nothing is written.
        model: FILE.py:FUNCTION, or from Python the function itself. It takes a list of arrays of (height,
            width, channels), in uint8 or in floats from 0 to 1, and returns a score for each.
        scores: The table that a run without a model wrote, with each picture's score filled in.
        threshold: The score from which the model says positive.
        cues: The cues to try, with commas. Default: all.
        sample: The most images to use. They are spread over the patients and the classes.
        seed: The same input and seed give the same edits.
        positive: The labels that stand for the audit's positive class, if they are spelled otherwise here.
        negative: The labels that stand for the audit's negative class, if they are spelled otherwise here.
        backbone: Where the audit's backbone is now, if its folder has moved.
        no_images: Leave every picture of a patient out of the report, for sharing.
    """
    options = ChallengeOptions(**options_among(locals()))
    from sidelong.commands.challenge.steps import run

    return run(audit, source, None if out is None else Path(out), options)
