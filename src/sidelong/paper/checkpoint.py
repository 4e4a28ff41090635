"""The state of a training run, kept in the cache so that an interrupted run resumes."""

from dataclasses import dataclass, field

import numpy as np
import torch

from sidelong.cache import Cache
from sidelong.paper.network import TileNet

FORMAT = 1  # part of the key; raise it whenever the same input would train another network


@dataclass
class Progress:
    losses: list[float] = field(default_factory=list)  # on validation: before training, then after each epoch
    step: int = 0  # batches done of the epoch under way
    best: dict[str, np.ndarray] = field(default_factory=dict)  # the weights with the lowest loss


@dataclass(frozen=True)
class Checkpoint:
    cache: Cache
    key: str
    network: TileNet
    optimiser: torch.optim.Optimizer
    scaler: torch.GradScaler

    def save(self, progress: Progress) -> None:
        arrays = {"losses": np.array(progress.losses), "step": np.array([progress.step])}
        arrays |= prefixed("now", self.network.arrays()) | prefixed("best", progress.best)
        for index, state in self.optimiser.state_dict()["state"].items():
            moments = {name: value.cpu().numpy().copy(order="C") for name, value in state.items()}
            arrays |= prefixed(f"moments{index}", moments)
        arrays |= prefixed("scaler", {name: np.array(v) for name, v in self.scaler.state_dict().items()})
        self.cache.put(self.key, arrays)

    def read(self) -> dict[str, np.ndarray] | None:
        return self.cache.get(self.key)

    def resume(self, arrays: dict[str, np.ndarray]) -> Progress:
        self.network.restore(under("now", arrays))
        state = self.optimiser.state_dict()
        for index, parameter in enumerate(self.network.parameters()):
            if moments := under(f"moments{index}", arrays):
                state["state"][index] = {name: _like(parameter, value) for name, value in moments.items()}
        self.optimiser.load_state_dict(state)
        self.scaler.load_state_dict({name: value.item() for name, value in under("scaler", arrays).items()})
        return Progress(arrays["losses"].tolist(), int(arrays["step"][0]), under("best", arrays))


def prefixed(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{prefix}/{name}": value for name, value in arrays.items()}


def under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    start = f"{prefix}/"
    return {name.removeprefix(start): value for name, value in arrays.items() if name.startswith(start)}


def _like(parameter: torch.Tensor, value: np.ndarray) -> torch.Tensor:
    """A fused optimiser needs its moments laid out in memory as their parameter is."""
    tensor = torch.tensor(value)
    return torch.empty_like(parameter).copy_(tensor) if tensor.shape == parameter.shape else tensor
