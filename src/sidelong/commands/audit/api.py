"""`sidelong.audit`. Imported by `--help`, so the steps are imported only when they run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sidelong.commands.audit.options import AuditOptions
from sidelong.commands.given import Labels, Location, Names, options_among
from sidelong.progress import announce

if TYPE_CHECKING:
    from sidelong.results.audit import AuditResult


def audit(
    source: Any,
    out: Location | None = None,
    *,
    positive: Labels = (),
    negative: Labels = (),
    label: Names = (),
    group: str | None = None,
    mask: str | None = None,
    adjust: Names = (),
    balance: Names = (),
    predictions: Any = None,
    review: Any = None,
    no_images: bool = False,
    seed: int = 0,
    sample: int | None = None,
    per_patient: int | None = None,
    image: str | None = None,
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
    method: Literal["fast", "klotskinet"] | None = None,
    backbone: Location | None = None,
    margin: float | None = None,
    most_auc: float = 0.65,
    tiles: int | None = None,
    grid: str | None = None,
    tile_size: int | None = None,
    mil: bool = False,
    published: bool = False,
    epochs: int = 30,
    patience: int = 5,
    learning_rate: float | None = None,
    hours: float = 6,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
) -> "AuditResult":
    """Find out whether the label can be told without the lesion, and from what.

    Args:
        source: A manifest (a file or a DataFrame), or a folder of class folders.
        out: A folder for report.html, result.json and images.csv. Without it nothing is written.
        positive: The label of the positive class, or several with commas. Default: the diseased one.
        negative: The label of the negative class, or several with commas. Default: all the others.
        label: The column of labels, if it is not called label. Several columns give one comparison each.
        group: The column that names the patient, if it is not called group.
        mask: The column of mask paths or run lengths, if it is not called mask; a template; or a folder of
            masks.
        adjust: Ask what the background predicts beyond these columns, with commas. none turns adjustment off.
        balance: Make the debiased sets balanced on these columns too, with commas. They are then written
            whatever the verdict.
        predictions: A table of your model's held-out scores (columns image and score), to see what the bias
            costs it.
        review: A person's corrections and examples: the file that the report saves, or a table with the
            columns image, cue and has.
        no_images: Leave every picture of a patient out of the report, for sharing.
        seed: The same input and seed give the same result.
        sample: For a first look, audit about this many images: whole patients, with each label in its share.
        per_patient: Audit at most this many images of each patient, drawn by lot.
        image: The column of image paths, if it is not called image; or a template such as 'files/{id}.jpg'.
        split: The column that says train or test, if it is not called split.
        one_vs_rest: Compare each class with all the others. Default: only with three to ten classes.
        annotations: A file or folder of COCO, VOC, YOLO, LabelMe, CVAT, GeoJSON or ASAP regions, or a table
            of boxes or run lengths, in place of masks.
        run_order: Whether run lengths in a table go down the columns or along the rows. Default: from the
            masks.
        categories: The annotation categories, segments, or mask values or colours that count as the lesion.
            Default: all.
        label_from: Take labels from whether the mask is empty (mask), the top folder (folder), or a regular
            expression on the path, such as '_(benign|malignant)'.
        group_from: Take patients from the path: the word folder, or a regular expression such as
            '(P[0-9]+)_'.
        metadata: A table of labels or further columns, or a folder of JSON files, joined on any shared key.
            May be repeated.
        metadata_key: The column of that table to join on. Default: the one that matches.
        sheet: The sheet of a workbook, by its name or its place from 1. Default: the largest.
        root: The folder that a manifest's paths start from. Default: the manifest's own.
        where: Keep only the rows that pass a test, such as view=PA or 'age>=18'. May be repeated.
        window: The values shown as black and white in images deeper than 8 bits. Default: from the data.
        slices: The most slices or frames to take from a volume, series or clip, evenly spaced.
        regions: Read TIFF files by region, this many from each. Default: 32, for slides and very large
            images.
        resolution: Micrometres per pixel at which slides are read. Default: the coarsest slide's, at least
            0.5.
        method: fast, the default, uses a frozen network; klotskinet trains one end to end.
        backbone: A timm model's name, or a folder with its config.json and model.safetensors. Default:
            ResNet-18.
        margin: How much to hide around each lesion, as a share of the image's side. Default: 0.02.
        most_auc: The verdict not_found needs the AUC's whole interval to lie under this.
        tiles: About how many tiles to cut from each image. Default: 36.
        grid: An exact grid of tiles, as columns x rows: 5x3.
        tile_size: The side, in pixels, at which the network sees a tile. Default: 64.
        mil: Train the paper's multiple-instance classifier on whole images, and measure what the bias costs
            it.
        published: Run KlotskiNet as published: ResNet-50, 5x3 tiles of 400 px, SGD, and no matching, margin
            or shrinkage. Any of those settings that you give is kept.
        epochs: The most epochs for which KlotskiNet or the MIL is trained.
        patience: Stop training after this many epochs without a lower validation loss.
        learning_rate: The step size in training. Default: 0.0001 for Adam, and 0.001 for SGD as published.
        hours: Refuse to start training that could take longer than this.
        device: Where the networks run: auto, cpu, cuda, cuda:N or mps.
        workers: Describe, pool and score the images on a local Dask cluster of this many processes.
        scheduler: Do that on the Dask cluster at this address.
    """
    options = AuditOptions.of(options_among(locals()))
    folder = None if out is None else Path(out)
    announce("Reading the dataset")
    from sidelong.commands.audit.opening import opened

    dataset = opened(source, folder, options)
    from sidelong.commands.audit.steps import run_on

    return run_on(dataset, source, folder, options)
