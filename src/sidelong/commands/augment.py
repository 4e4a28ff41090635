"""`sidelong.augment`: an audit's cues, added and removed at random during training."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import get_worker_info
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, v2

from sidelong.commands.given import Location, Names
from sidelong.commands.saved import opening
from sidelong.commands.saved.edits import planned
from sidelong.commands.saved.options import EditOptions
from sidelong.edits import Treatment
from sidelong.edits.pixels import resized
from sidelong.errors import InputError
from sidelong.io.sample import Box
from sidelong.results.audit import AuditResult

_TAKES = "The transform from sidelong.augment takes"


def augment(
    audit: Location | AuditResult,
    *,
    cues: Names = (),
    seed: int = 0,
    force: bool = False,
    source: Any = None,
    backbone: Location | None = None,
) -> Callable[..., Any]:
    """Give a transform that adds and removes an audit's cues at random, so that they predict nothing.

    It is a torchvision v2 transform, to be put before any resizing. It takes a whole image, alone or with its
    masks and boxes, and gives back the same kinds of thing at the same size. An image is a Pillow image, a
    tensor of (..., channels, height, width), or an array of (height, width) or (height, width, channels). Its
    values are 8-bit, or floats from 0 to 1.

    Args:
        audit: The output folder of an audit, or its result.
        cues: The cues to treat. Default: those that the audit calls artefacts.
        seed: With the same seed here and in PyTorch, the same calls give the same images.
        force: Make an edit even where it blurs or cuts off more of the anatomy than the limits allow.
        source: The audited images, if they have moved and the audit kept no real marks.
        backbone: Where the audit's backbone is now, if its folder has moved.
    """
    place = None if backbone is None else str(backbone)
    options = EditOptions(
        cues=(cues,) if isinstance(cues, str) else tuple(cues), seed=seed, backbone=place, device="cpu"
    )
    opened = opening.open_audit(audit)
    asked = opening.chosen_cues(opened.saved, options.cues)
    at_hand = [] if source is None else opening.images_under(opened.saved, source, options).samples
    with opening.extractor_for(opened.saved, options) as extractor:
        plan = planned(opened, asked, extractor, at_hand, force=force, adding=True)
    meant = asked or [cue.id for cue in opened.saved.cues if cue.nature == "artefact"]
    for cue in (cue for cue in meant if cue in plan.untreated):
        warnings.warn(f"{cue} is left as it is. {plan.untreated[cue]}", stacklevel=2)
    if not plan.treatment.edits:
        warnings.warn("No cue is treated, so this transform changes nothing.", stacklevel=2)
    return Augmentation(plan.treatment, seed)


class Augmentation(v2.Transform):
    """Edits the first image among its inputs. If that moves its pixels, the other inputs follow."""

    def __init__(self, treatment: Treatment, seed: int = 0) -> None:
        super().__init__()
        self.treatment, self.seed, self._calls = treatment, seed, 0

    def forward(self, *inputs: Any) -> Any:
        if len(inputs) == 1 and isinstance(inputs[0], np.ndarray):
            return self._of_array(inputs[0], self._next_seed())[0]
        return super().forward(*inputs)

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        image = next((each for each in flat_inputs if _is_image(each)), None)
        if isinstance(image, Image.Image):
            if image.mode not in ("L", "RGB", "RGBA", "F"):
                raise InputError(
                    f"{_TAKES} no image of mode {image.mode}. Convert it to L or RGB, or to floats."
                )
            array, box = self._of_array(np.asarray(image), self._next_seed())
            return {"image": image, "edited": Image.fromarray(array), "box": box, "size": image.size[::-1]}
        if image is None or image.ndim < 2:
            raise InputError(f"{_TAKES} a Pillow image or a tensor, or an array by itself.")
        values = (image.float() if image.is_floating_point() else image).numpy(force=True)
        frames, seed = values.reshape(-1, *(1, *values.shape)[-3:]), self._next_seed()
        arrays, boxes = zip(*(self._of_array(each.transpose(1, 2, 0), seed) for each in frames), strict=True)
        edited = torch.from_numpy(np.stack(arrays).transpose(0, 3, 1, 2).reshape(values.shape)).contiguous()
        edited = edited.to(image.device, image.dtype)
        edited = edited if type(image) is torch.Tensor else edited.as_subclass(type(image))
        return {"image": image, "edited": edited, "box": boxes[0], "size": values.shape[-2:]}

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        if inpt is params["image"]:
            return params["edited"]
        (x0, y0, x1, y1), (height, width) = params["box"], params["size"]
        if (x0, y0, x1, y1) == (0, 0, width, height):
            return inpt
        return v2.functional.resized_crop(
            inpt, y0, x0, y1 - y0, x1 - x0, [height, width], InterpolationMode.NEAREST_EXACT
        )

    def extra_repr(self) -> str:
        return f"cues={list(self.treatment.edits)}, seed={self.seed}"

    def _of_array(self, array: np.ndarray, seed: list[int]) -> tuple[np.ndarray, Box]:
        """The edited image, and what it shows of the given one."""
        if array.ndim not in (2, 3) or array.shape[2:] not in ((), (1,), (3,), (4,)) or not array.size:
            raise InputError(f"{_TAKES} grey or colour images, not one of the shape {array.shape}.")
        if array.dtype != np.uint8 and not (
            array.dtype.kind == "f" and array.min() >= 0 and array.max() <= 1
        ):
            raise InputError(f"{_TAKES} 8-bit values, or floats from 0 to 1. Put it before any normalising.")
        result = np.atleast_3d(array).copy()
        pixels = result[..., :3].astype(np.uint8 if array.dtype == np.uint8 else np.float32)
        canvas = self.treatment.scrambled(pixels, np.random.default_rng(seed))
        edited = resized(canvas.pixels, pixels.shape)
        result[..., :3] = (
            edited if edited.shape[2] <= pixels.shape[2] else np.median(edited, axis=2, keepdims=True)
        )
        return result.reshape(array.shape), canvas.box

    def _next_seed(self) -> list[int]:
        """Each worker starts each epoch with a copy of this object, so its own seed is mixed in."""
        self._calls += 1
        worker = get_worker_info()
        return [self.seed, self._calls, worker.seed if worker else 0]


def _is_image(value: Any) -> bool:
    if isinstance(value, tv_tensors.TVTensor):
        return isinstance(value, tv_tensors.Image | tv_tensors.Video)
    return isinstance(value, Image.Image | torch.Tensor)
