"""The small network that tells drawn marks from anatomy, and the scale at which it sees an image."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

CELL = 4  # the network answers once for each square of this many pixels
CLASSES = 7  # no mark, then each kind

# An image is brought to between these sides, counted as the root of its area. Marks are drawn to be read on
# a screen, so that narrows the range of their sizes, and it bounds the cost.
_SMALL, _LARGE = 320, 480
_MOST_ZOOM, _LONGEST = 2, 4096
_COARSEST = 16  # the stride of the deepest layers

# From RGB to brightness, two of colour and a spare. Taking eight pixels at a time is several times quicker.
_MIX = torch.tensor([[0.3, 0.5, 0.2], [-0.8, -0.8, 1.6], [1.6, -1.6, 0], [0, 0, 0]]).T / 64
_MIX_EIGHT = torch.block_diag(*[_MIX] * 8)


def working_shape(height: int, width: int) -> tuple[int, int]:
    side = (height * width) ** 0.5
    zoom = min(max(1, min(_MOST_ZOOM, _SMALL / side)), _LARGE / side, _LONGEST / max(height, width))
    rows, columns = (max(1, round(length * zoom / _COARSEST)) * _COARSEST for length in (height, width))
    return rows, columns


def resized(pixels: np.ndarray) -> torch.Tensor:
    """(height, width, 1 or 3) pixels at the working scale, as uint8 (1, 3, rows, columns)."""
    shape = working_shape(*pixels.shape[:2])
    step = max(1, min(pixels.shape[0] // shape[0], pixels.shape[1] // shape[1]) // 2)
    pixels = pixels[::step, ::step]
    if pixels.dtype != np.uint8:
        pixels = (pixels.clip(0, 1) * 255 + 0.5).astype(np.uint8)
    image = torch.from_numpy(np.require(pixels, requirements=["C", "W"]))[None].permute(0, 3, 1, 2)
    return functional.interpolate(image, shape, mode="bilinear", antialias=True).expand(-1, 3, -1, -1)


def planes(images: torch.Tensor) -> torch.Tensor:
    """The network's input from RGB levels of 0 to 255: brightness, two of colour, and fine detail.

    The detail is steep near zero, so that a ruler's faint ticks count nearly as much as white letters.
    """
    count, _, rows, columns = images.shape
    mixed = (images.permute(0, 2, 3, 1).reshape(-1, 24).float() @ _MIX_EIGHT).view(count, rows, columns, 4)
    luma = mixed[..., 0].contiguous()[:, None]
    around = functional.interpolate(functional.avg_pool2d(luma, 4), scale_factor=4, mode="bilinear")
    detail = (luma - around)[:, 0]
    mixed[..., 0] -= 2
    mixed[..., 3] = detail.div_(detail.abs().mul_(0.5).add_(0.1))
    return mixed.permute(0, 3, 1, 2)


class Segmenter(nn.Module):
    """A U-shaped stack of convolutions that sees about 100 px around each cell.

    It is trained with batch normalisation (`normed`), which is then folded into the convolutions.
    """

    def __init__(self, normed: bool = False) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
            convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=not normed)
            return nn.Sequential(
                convolution, nn.BatchNorm2d(outputs) if normed else nn.Identity(), nn.ReLU(True)
            )

        self.fine = nn.Sequential(layer(4, 16, 4, 2), layer(16, 32, 3, 2), layer(32, 32))
        self.middle = nn.Sequential(layer(32, 48, 3, 2), layer(48, 48))
        self.coarse = nn.Sequential(layer(48, 64, 3, 2), layer(64, 64), layer(64, 64), layer(64, 48, 1))
        self.merge = nn.Sequential(layer(48, 48), layer(48, 32, 1))
        self.head = nn.Sequential(layer(32, 32, 1), nn.Conv2d(32, CLASSES, 1))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        fine = _through(self.fine, inputs)
        middle = _through(self.middle, fine)
        coarse = functional.interpolate(_through(self.coarse, middle), scale_factor=2)
        middle = functional.interpolate(_through(self.merge, middle + coarse), scale_factor=2)
        return _through(self.head, fine + middle)


def _through(layers: nn.Module, x: torch.Tensor) -> torch.Tensor:
    """No module is called: while a thread quantises the backbone, torch traces such calls in all threads."""
    for layer in layers.modules():
        x = x if isinstance(layer, nn.Sequential) else layer.forward(x)
    return x


@torch.inference_mode()
def shares(pixels: np.ndarray, weights: Path) -> torch.Tensor:
    """The chance of each kind of mark in each cell: (kinds, rows, columns)."""
    return trained(weights).forward(planes(resized(pixels)))[0].contiguous().softmax(0)[1:]


@cache
def trained(path: Path) -> Segmenter:
    with torch.device("meta"):  # draws no random numbers, which would shift another thread's seeded ones
        network = Segmenter()
    network.load_state_dict({name: value.float() for name, value in load_file(path).items()}, assign=True)
    return network.eval().to(memory_format=torch.channels_last)
