"""The frozen network that describes tiles."""

import copy
import hashlib
import threading
from collections import OrderedDict
from functools import cache
from typing import Any

import numpy as np
import torch

from sidelong.errors import InputError
from sidelong.features.network import int8
from sidelong.features.network.devices import is_out_of_memory, pick_precision
from sidelong.features.network.weights import load_pretrained, weights_stamp
from sidelong.features.tiles import gpu_batch

_RECENT_BYTES = 20_000_000  # of tiles whose features are remembered


class Backbone:
    """Maps uint8 tiles to the maximum and the mean of each channel in a network's early and middle stages.

    The last stage is left out: it is costly, and has forgotten small marks.
    """

    def __init__(self, name: str, size: int, device: torch.device) -> None:
        network, self._size = _early_stages(name, size)
        self.weights = _digest(network)
        self.width = 2 * sum(network.feature_info.channels())
        half = [precision] if (precision := pick_precision(device)) != "float32" else []
        integers = ["int8"] if device.type == "cpu" and int8.suits(network) else []
        self.precisions = [*half, *integers, "float32"]  # quickest first
        self._device, self._network = device, network.eval()
        self._channels_last = str(getattr(network, "output_fmt", "NCHW")).endswith("NHWC")
        config = network.pretrained_cfg
        self._mean, self._spread = (torch.tensor(config[key], device=device) * 255 for key in ("mean", "std"))
        self._runtimes: dict[str, tuple[Any, torch.dtype]] = {}
        self._batch = gpu_batch(self._size)  # halved whenever the device runs out of memory
        self._recent: OrderedDict[bytes, np.ndarray] = OrderedDict()  # features, by the tile's pixels
        self._turn = threading.Lock()

    def __call__(self, tiles: np.ndarray, precision: str) -> np.ndarray:
        """(n, size, size, 3) uint8 to (n, width) float32."""
        if precision != "int8":
            return self._computed(tiles, precision)
        # Integers give a tile the same features in any batch, and an edit leaves most tiles as they were.
        keys = [tile.tobytes() for tile in tiles]
        with self._turn:
            known = {key: self._recent[key] for key in keys if key in self._recent}
        if new := {key: at for at, key in enumerate(keys) if key not in known}:
            known |= zip(new, self._computed(tiles[list(new.values())], precision), strict=True)
        with self._turn:
            self._recent |= known
            while len(self._recent) * tiles[0].nbytes > _RECENT_BYTES:
                self._recent.popitem(last=False)
        return np.stack([known[key] for key in keys])

    def _computed(self, tiles: np.ndarray, precision: str) -> np.ndarray:
        batch = torch.from_numpy(tiles)
        batch = batch.pin_memory() if self._device.type == "cuda" else batch
        with self._turn:
            if precision not in self._runtimes:
                self._runtimes[precision] = self._runtime(precision)
            if self._device.type != "cpu":  # meanwhile the other threads decode the next batches
                return self._in_batches(batch, precision)
        return self._forward(batch, precision)

    def _runtime(self, precision: str) -> tuple[Any, torch.dtype]:
        if precision == "int8":
            return int8.quantised(self._network, self._prepared), torch.float32
        dtype = getattr(torch, precision)
        return copy.deepcopy(self._network).to(self._device, dtype, memory_format=torch.channels_last), dtype

    def _in_batches(self, tiles: torch.Tensor, precision: str) -> np.ndarray:
        while True:
            try:
                parts = [self._forward(self._filled(part), precision) for part in tiles.split(self._batch)]
                return np.concatenate(parts)[: len(tiles)]
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if self._batch == 1:
                    raise InputError(
                        f"{self._device} has no memory for one tile. Use --device cpu."
                    ) from error
                self._batch //= 2

    def _filled(self, tiles: torch.Tensor) -> torch.Tensor:
        """A full batch on the device. In a batch of another size, a GPU may round a tile otherwise."""
        full = tiles.new_zeros((self._batch, *tiles.shape[1:]), device=self._device)
        full[: len(tiles)].copy_(tiles, non_blocking=True)
        return full

    def _prepared(self, tiles: torch.Tensor) -> torch.Tensor:
        rows, width = tiles.flatten(2).float(), tiles.shape[2]
        rows.sub_(self._mean.repeat(width)).div_(self._spread.repeat(width))  # long rows are quicker
        return rows.view(tiles.shape).permute(0, 3, 1, 2)

    @torch.inference_mode()
    def _forward(self, tiles: torch.Tensor, precision: str) -> np.ndarray:
        network, dtype = self._runtimes[precision]
        x = self._prepared(tiles)
        if x.shape[2] != self._size:
            x = torch.nn.functional.interpolate(x, self._size, mode="bilinear")
        axes = (1, 2) if self._channels_last else (2, 3)
        pooled = [pool for stage in network(x.to(dtype)) for pool in (stage.amax(axes), stage.mean(axes))]
        return torch.cat(pooled, dim=1).float().cpu().numpy()


def _early_stages(name: str, size: int) -> tuple[Any, int]:
    """The network cut off after its middle stages, and the tile size that it takes."""
    strides, depth, is_fixed = _layout(name, weights_stamp(name))
    if len(set(strides)) > 1:
        stages = [index for index, stride in enumerate(strides) if 4 <= stride <= 16]
    else:  # a plain transformer, whose blocks all have the stride of its patches
        stages, size = [depth // 6, depth // 3, depth // 2], -(-size // strides[0]) * strides[0]
    fixed = {"img_size": size} if is_fixed else {}
    return load_pretrained(name, features_only=True, out_indices=tuple(stages), **fixed), size


@cache
def _layout(name: str, _stamp: str | None) -> tuple[list[int], int, bool]:
    """The stride of each stage, the number of blocks, and whether it takes one size of picture only."""
    whole = load_pretrained(name, features_only=True)
    is_fixed = bool(whole.pretrained_cfg.get("fixed_input_size"))
    return whole.feature_info.reduction(), len(whole.feature_info.info), is_fixed


def _digest(network: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in network.state_dict().items():
        digest.update(name.encode() + tensor.numpy().tobytes())
    return digest.hexdigest()
