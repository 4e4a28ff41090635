"""`sidelong.training_set`: the data that a fix recommends, for PyTorch or for Hugging Face."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils import data
from torchvision import tv_tensors

from sidelong.commands.fix.problem import part
from sidelong.commands.given import Location
from sidelong.commands.saved.opening import images_under, sides
from sidelong.commands.saved.options import SavedOptions
from sidelong.errors import InputError
from sidelong.features.tiles import to_bytes
from sidelong.io.dataset import Dataset
from sidelong.io.formats.writing import write_picture
from sidelong.outputs import guarded, staged_folder
from sidelong.results import saved as saved_audits
from sidelong.results.fix import LAST_LAYER, MANIFEST, WEIGHT, FixResult
from sidelong.results.loading import load
from sidelong.wording import quoted, slug, some


def training_set(
    fixed: Location | FixResult, split: str | None = "train", transform: Callable[[Any], Any] | None = None
) -> "TrainingSet":
    """Give the data that a fix recommends as a PyTorch dataset.

    Each item is an image and its class: 1 for the positive one, or 0. The image is a torchvision v2 image of
    (3, height, width) with floats from 0 to 1, as the audit saw it. The dataset's `sampler()` draws images by
    their weights, and its `save_imagefolder(out)` writes them for Hugging Face.

    Args:
        fixed: The output folder of a fix, or its result.
        split: The part of the manifest to take. None takes all of it.
        transform: What to do to each image, such as a Compose of torchvision's v2 transforms.
    """
    result = fixed if isinstance(fixed, FixResult) else load(fixed)
    if not isinstance(result, FixResult):
        raise InputError(f"{fixed} holds the results of another command. Give the --out folder of a fix.")
    if not result.recommended:
        raise InputError(f"That fix wrote no data to train on. {result.summary}")
    saved, options = saved_audits.load(result._folder), SavedOptions()
    dataset = images_under(saved, result._folder / MANIFEST, options)
    if dataset.skipped:
        first = dataset.skipped[0]
        raise InputError(f"{first.image} cannot be read: {first.reason}. Put it back, or run fix again.")
    if split is not None:
        if split not in (known := dataset.splits or []):
            names = some(sorted(set(known))) or "none"
            raise InputError(f"There is no split {quoted(split)}; there are: {names}. None takes all.")
        dataset = part(dataset, np.flatnonzero(np.array(known) == split))
    classes = saved.classes[0].name, saved.classes[1].name
    return TrainingSet(dataset, sides(dataset.labels, saved, options), classes, transform)


class TrainingSet(data.Dataset[tuple[Any, int]]):
    def __init__(
        self,
        dataset: Dataset,
        y: np.ndarray,
        classes: tuple[str, str],
        transform: Callable[[Any], Any] | None,
    ) -> None:
        self._dataset, self.classes, self.transform = dataset, classes, transform
        self.targets: list[int] = y.tolist()  # -1 where an image is in neither class
        self.weights = self._column(WEIGHT)

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        pixels = self._dataset.samples[index].read()
        values = torch.tensor(pixels / np.float32(255 if pixels.dtype == np.uint8 else 1))
        image = tv_tensors.Image(values.permute(2, 0, 1).expand(3, -1, -1).contiguous())
        return self.transform(image) if self.transform else image, self.targets[index]

    def sampler(self, last_layer: bool = False) -> data.Sampler[int]:
        """Draws by the weights, or shuffles where there are none. It follows PyTorch's seed.

        With `last_layer`, it draws only the images on which `retrain_last_layer` fits that layer again.
        """
        weights = self._column(LAST_LAYER) if last_layer else self.weights
        if np.isin(weights, (0, 1)).all():
            return data.SubsetRandomSampler(np.flatnonzero(weights).tolist())
        return data.WeightedRandomSampler(weights.tolist(), len(weights))

    def save_imagefolder(self, out: Location) -> None:
        """Write 8-bit PNG files for `datasets.load_dataset("imagefolder", data_dir=out)`, split by split."""
        out, dataset = Path(out).expanduser(), self._dataset
        splits = dataset.splits or ["train"] * len(self)
        inputs = {sample.path for sample in dataset.samples}
        with guarded(out, "imagefolder", inputs), staged_folder(out, "imagefolder") as scratch:
            for at, last in enumerate(self._column(LAST_LAYER).tolist()):
                folder = scratch / (slug(splits[at]) or "train")
                path = write_picture(folder / f"{at:06}", to_bytes(dataset.samples[at].read()))
                row = {"file_name": path.name, "label": self.targets[at], "class": dataset.labels[at]}
                row |= {"group": dataset.groups[at], WEIGHT: float(self.weights[at]), LAST_LAYER: int(last)}
                with (folder / "metadata.jsonl").open("a", encoding="utf-8") as file:
                    print(json.dumps(row), file=file)

    def _column(self, name: str) -> np.ndarray:
        table = self._dataset.metadata
        return np.array(table[name].to_pylist(), float) if name in table.column_names else np.ones(len(self))
