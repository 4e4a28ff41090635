"""Running a ResNet in 8-bit integers, for x86 processors that lack bfloat16."""

import copy
import platform
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from PIL import Image

_ARCHITECTURES = ("resnet18", "resnet34", "resnet50")  # plain convolutions, which round well
_CALIBRATION_TILES, _CALIBRATION_SIDE = 48, 64


def suits(network: Any) -> bool:
    return (
        network.pretrained_cfg.get("architecture") in _ARCHITECTURES
        and platform.machine().lower() in ("x86_64", "amd64")  # some ARM builds list fbgemm, and fail on it
        and "fbgemm" in torch.backends.quantized.supported_engines
        and find_spec("torch.ao.quantization") is not None
    )


def quantised(network: Any, prepare: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """A copy of a float network. `prepare` turns uint8 tiles into its input."""
    from torch.ao import quantization as q
    from torch.ao.quantization import quantize_fx

    tiles, engine = prepare(torch.from_numpy(_calibration_tiles())), torch.backends.quantized.engine
    # Weights get 7 bits: with 8, sums overflow on processors without VNNI.
    weights = q.default_per_channel_weight_observer.with_args(quant_min=-64, quant_max=63)
    config = q.QConfig(q.MinMaxObserver, weights)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # torch is moving this API to torchao
        observed = quantize_fx.prepare_fx(
            copy.deepcopy(network), q.QConfigMapping().set_global(config), (tiles,)
        )
        observed(tiles)
        torch.backends.quantized.engine = "fbgemm"
        try:
            converted = quantize_fx.convert_fx(observed)
        finally:
            torch.backends.quantized.engine = engine
        converted(tiles[:1])  # gives its one-time warning here
    return converted


def _calibration_tiles() -> np.ndarray:
    """Blots of every scale, contrast and colour. Ranges taken from the user's images would differ between
    datasets, and with them the features of one image."""
    rng, tiles = np.random.default_rng(0), []
    for index in range(_CALIBRATION_TILES):
        side = (2, 4, 8, 16, 32, 64)[index % 6]
        blots = rng.standard_normal((side, side, 3 if index % 4 == 0 else 1)).repeat(
            1 if index % 4 == 0 else 3, 2
        )
        levels = (rng.uniform(-60, 255) + rng.uniform(10, 110) * blots).clip(0, 255).astype(np.uint8)
        smoothing = Image.Resampling.NEAREST if index % 5 == 0 else Image.Resampling.BILINEAR
        tiles.append(np.asarray(Image.fromarray(levels).resize((_CALIBRATION_SIDE,) * 2, smoothing)))
    return np.stack(tiles)
