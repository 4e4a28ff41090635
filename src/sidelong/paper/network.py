"""The network that classifies one tile, for KlotskiNet and the MIL alike."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import nn

from sidelong.errors import InputError
from sidelong.features.network.devices import pick_device, pick_precision
from sidelong.features.network.weights import load_pretrained
from sidelong.paper.schedule import SMALL, Design
from sidelong.paper.tiles import Cutter, Tiles

# Pixels in one pass. A CPU is quickest while the activations fit its cache.
_CPU_PIXELS, _GPU_PIXELS = 2**19, 2**22


class _Small(nn.Module):
    """The paper's network for CI-MNIST, with the methods of a timm model that are used here."""

    num_features = 2048

    def __init__(self, padding: int) -> None:
        super().__init__()
        self.pretrained_cfg = {"mean": (0.5,) * 3, "std": (0.25,) * 3}
        self.layers = nn.Sequential()
        for given, made in ((3, 64), (64, 256), (256, self.num_features)):
            self.layers.extend([nn.Conv2d(given, made, 3, padding=padding), nn.ReLU(inplace=True)])

    def forward_features(self, x: torch.Tensor) -> torch.Tensor:
        return self.layers(x)

    def forward_head(self, maps: torch.Tensor) -> torch.Tensor:
        return maps.mean((2, 3))


class TileNet(nn.Module):
    """Maps uint8 tiles, (n, size, size, 3), to embeddings and to the log-odds of the positive class.

    It stays in evaluation mode even while it trains. Batch statistics of key tiles alone would make the
    network that is trained differ from the one that chose them.
    """

    def __init__(self, design: Design, seed: int = 0) -> None:
        super().__init__()
        self.design, self.device = design, pick_device(design.device)
        # Half precision needs a gradient scaler, which torch 2.5 has for CUDA but not for MPS.
        self.precision = "float32" if self.device.type == "mps" else pick_precision(self.device)
        pixels = _CPU_PIXELS if self.device.type == "cpu" else _GPU_PIXELS
        self.chunk = max(1, pixels // max(design.size, 64) ** 2)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.body = _body(design).eval()
            self.head = nn.Linear(_width(self.body, design), 2)
        self._mean, self._spread = (
            torch.tensor(self.body.pretrained_cfg[key], device=self.device).view(1, -1, 1, 1) * 255
            for key in ("mean", "std")
        )
        self.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, tiles: np.ndarray) -> torch.Tensor:
        """Each tile's log-odds, to train on.

        Not in bfloat16: oneDNN then leaves stray values in the gradient of weights that meet only padding.
        """
        with nullcontext() if self.precision == "bfloat16" else self._mixed():
            embeddings = self.body.forward_head(self._features(tiles))
        return self._log_odds(embeddings.float())

    def chunks(self, count: int) -> Iterator[slice]:
        return (slice(at, at + self.chunk) for at in range(0, count, self.chunk))

    @torch.no_grad()
    def look(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each tile's embedding and log-odds."""
        with self._mixed():  # entered once, so that the weights are converted once
            embeddings = [self.body.forward_head(self._features(tiles[at])) for at in self.chunks(len(tiles))]
        joined = torch.cat(embeddings).float()
        return joined.cpu().numpy(), self._log_odds(joined).cpu().numpy()

    @torch.no_grad()
    def activation(self, tiles: np.ndarray) -> np.ndarray:
        """Class activation maps, (n, rows, columns): the log-odds at each place of the last feature map.

        A backbone whose last stage is not a map of channels gets one value for each tile.
        """
        maps = []
        for at in self.chunks(len(tiles)):
            features = self._features(tiles[at])
            count, *shape = features.shape
            places: tuple[int, ...] = (1, 1)
            if len(shape) == 3 and shape[0] == self.body.num_features:
                features, places = features.permute(0, 2, 3, 1).reshape(-1, shape[0], 1, 1), tuple(shape[1:])
            maps.append(self._log_odds(self.body.forward_head(features)).view(count, *places))
        return torch.cat(maps).cpu().numpy()

    def arrays(self) -> dict[str, np.ndarray]:
        """A copy of the weights."""
        return {name: value.cpu().numpy().copy(order="C") for name, value in self.state_dict().items()}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.load_state_dict({name: torch.tensor(value) for name, value in arrays.items()})

    def _features(self, tiles: np.ndarray) -> torch.Tensor:
        x = torch.from_numpy(tiles).to(self.device).permute(0, 3, 1, 2).float()
        return self.body.forward_features(x.sub_(self._mean).div_(self._spread))

    def _log_odds(self, embeddings: torch.Tensor) -> torch.Tensor:
        logits = self.head(embeddings)
        return logits[:, 1] - logits[:, 0]

    def _mixed(self) -> torch.autocast:
        half = self.precision != "float32"
        return torch.autocast(self.device.type, getattr(torch, self.precision) if half else None, half)


def _body(design: Design) -> Any:
    if design.backbone in SMALL:
        return _Small(padding=SMALL[design.backbone])
    body = load_pretrained(design.backbone, num_classes=0)
    if body.pretrained_cfg.get("fixed_input_size"):
        return load_pretrained(design.backbone, num_classes=0, img_size=design.size)
    return body


@torch.no_grad()
def _width(body: Any, design: Design) -> int:
    try:
        return body.forward_head(body.forward_features(torch.zeros(1, 3, design.size, design.size))).shape[1]
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"{design.backbone} cannot take tiles of {design.size} px ({error}). Choose another --tile-size."
        ) from error


class Rule(Enum):
    """How the key tile is chosen. The value names the model."""

    MOST_CONFIDENT = "KlotskiNet"  # the highest softmax confidence, for either class
    MOST_POSITIVE = "the MIL"  # an image is as positive as its most positive tile

    def merit(self, log_odds: Any) -> Any:
        return abs(log_odds) if self is Rule.MOST_CONFIDENT else log_odds


@dataclass(frozen=True)
class Keys:
    """A row for each image."""

    index: np.ndarray  # among the image's tiles
    log_odds: np.ndarray
    embeddings: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        return expit(self.log_odds)

    def boxes(self, cutter: Cutter) -> np.ndarray:
        return np.array([cutter.boxes(image)[key] for image, key in enumerate(self.index)])


def look_at(network: TileNet, tiles: Tiles, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each image, the embeddings and log-odds of its tiles. A few chunks are in memory at a time."""
    waiting: list[np.ndarray] = []
    count = 0
    for done, image in enumerate(rows.tolist(), 1):
        waiting.append(tiles[image])
        count += len(waiting[-1])
        if count >= 8 * network.chunk or done == len(rows):
            ends = np.cumsum([len(cut) for cut in waiting])[:-1]
            embeddings, log_odds = network.look(np.concatenate(waiting))
            yield from zip(np.split(embeddings, ends), np.split(log_odds, ends), strict=True)
            waiting, count = [], 0


def find_keys(network: TileNet, tiles: Tiles, rows: np.ndarray, rule: Rule) -> Keys:
    count, width = len(rows), network.head.in_features
    keys = Keys(np.empty(count, int), np.empty(count), np.empty((count, width), np.float32))
    for at, (embeddings, log_odds) in enumerate(look_at(network, tiles, rows)):
        keys.index[at] = key = rule.merit(log_odds).argmax()
        keys.log_odds[at], keys.embeddings[at] = log_odds[key], embeddings[key]
    return keys
