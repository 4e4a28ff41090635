"""The flags of an audit. Imported by `--help`, so it needs the standard library only."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from sidelong.errors import InputError
from sidelong.io.options import ReadOptions

if TYPE_CHECKING:
    from sidelong.images.tiles import Tiling


@dataclass(frozen=True, kw_only=True)
class RunOptions(ReadOptions):
    """Where the per-image work runs."""

    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""
    workers: int | None = None
    """Describe the images on a local Dask cluster of this many processes."""
    scheduler: str | None = None
    """Describe the images on the Dask cluster at this address."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers is not None and self.scheduler:
            raise InputError("Give either --workers or --scheduler, not both.")
        if self.workers is not None:
            check_range("workers", self.workers, 1, 512)


@dataclass(frozen=True, kw_only=True)
class AuditOptions(RunOptions):
    """How to audit a dataset."""

    method: Literal["fast", "klotskinet"] = "fast"
    """fast uses a frozen network; klotskinet trains one end to end."""
    backbone: str | None = None
    """A timm model's name, or a folder with its config.json and model.safetensors. Default: ResNet-18."""
    adjust: tuple[str, ...] = ()
    """Ask what the background predicts beyond these columns, with commas. none turns adjustment off."""
    margin: float = 0.02
    """How much to hide around each lesion, as a share of the image's side."""
    most_auc: float = 0.65
    """not_found needs the AUC's whole interval to lie under this."""
    tiles: int = 36
    """About how many tiles to cut from each image."""
    tile_size: int = 64
    """The side, in pixels, at which the network sees a tile."""
    seed: int = 0
    """The same input and seed give the same result."""
    no_images: bool = False
    """Leave every picture of a patient out of the report, for sharing."""

    def __post_init__(self) -> None:
        super().__post_init__()
        adjust = (self.adjust,) if isinstance(self.adjust, str) else tuple(self.adjust or ())
        object.__setattr__(self, "adjust", adjust)
        if self.backbone is not None:
            object.__setattr__(self, "backbone", str(self.backbone))
        if self.method not in ("fast", "klotskinet"):
            raise InputError(f"--method takes fast or klotskinet, not {self.method!r}.")
        check_range("margin", self.margin, 0, 0.5)
        check_range("most-auc", self.most_auc, 0.51, 1)
        check_range("tiles", self.tiles, 4, 400)
        check_range("tile-size", self.tile_size, 8, 1024)
        check_range("seed", self.seed, 0, 2**63 - 1)

    def tiling(self) -> "Tiling":
        from sidelong.images.tiles import Tiling

        return Tiling(self.tiles, self.tile_size)


def check_range(flag: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"--{flag} must be from {least} to {most}, not {value}.")
