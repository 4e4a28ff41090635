"""The callable that `sidelong.augment` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import get_worker_info

from sidelong.edits.pixels import resized
from sidelong.edits.toolkit import Toolkit
from sidelong.errors import InputError

_TAKES = "The transform from sidelong.augment takes"


@dataclass(repr=False)
class Augmentation:
    toolkit: Toolkit
    seed: int
    calls: int = 0

    def __call__(self, image: Any) -> Any:
        if isinstance(image, Image.Image):
            if image.mode not in ("L", "RGB", "RGBA", "F"):
                raise InputError(
                    f"{_TAKES} no image of mode {image.mode}. Convert it to L or RGB, or to floats."
                )
            return Image.fromarray(self._edited(np.asarray(image)))
        if isinstance(image, torch.Tensor):
            array = image.numpy(force=True)
            edited = (
                self._edited(array.transpose(1, 2, 0)).transpose(2, 0, 1)
                if array.ndim == 3
                else self._edited(array)
            )
            return torch.from_numpy(np.ascontiguousarray(edited)).to(image.device)
        return self._edited(np.asarray(image))

    def _edited(self, array: np.ndarray) -> np.ndarray:
        if array.ndim not in (2, 3) or array.shape[2:] not in ((), (1,), (3,), (4,)) or not array.size:
            raise InputError(f"{_TAKES} one grey or colour image, not the shape {array.shape}.")
        if array.dtype != np.uint8 and not (
            array.dtype.kind == "f" and array.min() >= 0 and array.max() <= 1
        ):
            raise InputError(f"{_TAKES} 8-bit values, or floats from 0 to 1. Put it before any normalising.")
        result = np.atleast_3d(array).copy()
        pixels = result[..., :3].astype(np.uint8 if array.dtype == np.uint8 else np.float32)
        edited = resized(self.toolkit.scrambled(pixels, self._chance()), pixels.shape)
        result[..., :3] = (
            edited if edited.shape[2] <= pixels.shape[2] else np.median(edited, axis=2, keepdims=True)
        )
        return result.reshape(array.shape)

    def _chance(self) -> np.random.Generator:
        """Each worker starts each epoch with a copy of this object, so its own seed is mixed in."""
        self.calls += 1
        worker = get_worker_info()
        return np.random.default_rng([self.seed, self.calls, worker.seed if worker else 0])

    def __repr__(self) -> str:
        return f"sidelong.augment(cues={[cue for cue, _ in self.toolkit.edits]}, seed={self.seed})"
