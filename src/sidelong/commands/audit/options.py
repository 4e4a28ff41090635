"""The flags of an audit. Imported by `--help`, so it needs the standard library only."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sidelong.errors import InputError
from sidelong.io.options import ReadOptions

if TYPE_CHECKING:
    from sidelong.features.tiles import Tiling

_PAPER = {"method": "klotskinet", "backbone": "resnet50.a1_in1k", "tile_size": 400, "margin": 0.0}


@dataclass(frozen=True, kw_only=True)
class RunOptions(ReadOptions):
    """Where the per-image work runs.

    Args:
        device: Where the networks run: auto, cpu, cuda, cuda:N or mps.
        workers: Describe, pool and score the images on a local Dask cluster of this many processes.
        scheduler: Do that on the Dask cluster at this address.
    """

    device: str = "auto"
    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers is not None and self.scheduler:
            raise InputError("Give either --workers or --scheduler, not both.")
        if self.workers is not None:
            check_range("workers", self.workers, 1, 512)


@dataclass(frozen=True, kw_only=True)
class AuditOptions(RunOptions):
    """How to audit a dataset.

    Args:
        adjust: Ask what the background predicts beyond these columns, with commas. none turns adjustment off.
        predictions: A table of your model's held-out scores (columns image and score), to see what the bias
            costs it.
        embeddings: Your own vector for each image, to see what it holds: a table with the column image, or
            a .npy array with a row for each row of the manifest.
        review: A person's corrections and examples: the file that the report saves, or a table with the
            columns image, cue and has.
        no_images: Leave every picture of a patient out of the report, for sharing.
        seed: The same input and seed give the same result.
        sample: For a first look, audit about this many images: whole patients, with each label in its share.
        per_patient: Audit at most this many images of each patient, drawn by lot.
        method: fast uses a frozen network; klotskinet trains one end to end.
        backbone: A timm model's name, or a folder with its config.json and model.safetensors. Default:
            ResNet-18.
        margin: How much to hide around each lesion, as a share of the image's side.
        most_auc: The verdict not_found needs the AUC's whole interval to lie under this.
        tiles: About how many tiles to cut from each image.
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
    """

    method: Literal["fast", "klotskinet"] = "fast"
    backbone: str | None = None
    adjust: tuple[str, ...] = ()
    margin: float = 0.02
    most_auc: float = 0.65
    tiles: int = 36
    grid: str | None = None
    tile_size: int | None = None
    seed: int = 0
    sample: int | None = None
    per_patient: int | None = None
    no_images: bool = False
    predictions: Path | None = None
    embeddings: Path | None = None
    review: Path | None = None
    mil: bool = False
    published: bool = False
    epochs: int = 30
    patience: int = 5
    learning_rate: float | None = None
    hours: float = 6

    def __post_init__(self) -> None:
        super().__post_init__()
        names = (self.adjust,) if isinstance(self.adjust, str) else tuple(self.adjust or ())
        object.__setattr__(self, "adjust", names)
        if self.backbone is not None:
            object.__setattr__(self, "backbone", str(self.backbone))
        if self.method not in ("fast", "klotskinet"):
            raise InputError(f"--method takes fast or klotskinet, not {self.method!r}.")
        if self.mil and self.predictions is not None:
            raise InputError("Give either --predictions or --mil, not both.")
        check_range("epochs", self.epochs, 0, 10_000)
        check_range("patience", self.patience, 1, 10_000)
        check_range("hours", self.hours, 0, float("inf"))
        if self.learning_rate is not None:
            check_range("learning-rate", self.learning_rate, 1e-9, 1)
        if self.sample is not None:
            check_range("sample", self.sample, 20, 2_000_000)
        if self.per_patient is not None:
            check_range("per-patient", self.per_patient, 1, 2_000_000)
        check_range("margin", self.margin, 0, 0.5)
        check_range("most-auc", self.most_auc, 0.51, 1)
        check_range("tiles", self.tiles, 4, 400)
        if self.grid is not None and not 4 <= math.prod(_sides(self.grid)) <= 400:
            raise InputError(
                f"--grid takes columns x rows, such as 5x3, with 4 to 400 tiles; not {self.grid}."
            )
        if self.tile_size is not None:
            check_range("tile-size", self.tile_size, 8, 1024)
        check_range("seed", self.seed, 0, 2**63 - 1)

    @classmethod
    def of(cls, given: dict[str, Any]) -> "AuditOptions":
        """With `published`, the paper's settings stand in for those that were not given."""
        if given.get("published"):
            given = _PAPER | ({} if "tiles" in given else {"grid": "5x3"}) | given
        return cls(**given)

    @property
    def trains(self) -> bool:
        """Whether one of the paper's networks is trained."""
        return self.mil or self.method == "klotskinet"

    def tiling(self) -> "Tiling":
        from sidelong.features.tiles import Grid, Tiling

        size = self.tile_size or Tiling.size
        if self.grid is None:
            return Tiling(self.tiles, size)
        across, down = _sides(self.grid)
        return Grid(across * down, size, across=across)


def _sides(grid: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,3})\s*[x×*]\s*(\d{1,3})\s*", str(grid), re.IGNORECASE)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def check_range(flag: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"--{flag} must be from {least} to {most}, not {value}.")
