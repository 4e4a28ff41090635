"""The flags of `sidelong compare`. Imported by `--help`, so it needs the standard library only."""

from dataclasses import dataclass
from typing import Literal

from sidelong.commands.audit.options import RunOptions, check_range
from sidelong.errors import InputError


@dataclass(frozen=True, kw_only=True)
class CompareOptions(RunOptions):
    """How to compare two datasets. The options for reading apply to both.

    Args:
        patient_ids: Whether an id means the same patient in both (shared) or not (separate). Default: from
            the ids and the images.
        seed: The same input and seed give the same result.
        backbone: A timm model's name, or a folder with its config.json and model.safetensors. Default:
            ResNet-18.
        no_images: Leave every picture of a patient out of the report, for sharing.
    """

    patient_ids: Literal["shared", "separate"] | None = None
    seed: int = 0
    backbone: str | None = None
    no_images: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("seed", self.seed, 0, 2**63 - 1)
        if self.patient_ids not in (None, "shared", "separate"):
            raise InputError(f"--patient-ids takes shared or separate, not {self.patient_ids!r}.")
        if self.one_vs_rest or len(self.label) > 1:
            raise InputError(
                "compare follows one pair of classes. Give one --label at most, and no --one-vs-rest."
            )
