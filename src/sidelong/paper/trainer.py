"""Training a network end to end on key tiles."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from sidelong.cache import Cache
from sidelong.errors import InputError
from sidelong.features.network.devices import is_out_of_memory
from sidelong.paper.checkpoint import FORMAT, Checkpoint, Progress
from sidelong.paper.network import Rule, TileNet, find_keys, look_at
from sidelong.paper.schedule import BATCH, Design, Schedule
from sidelong.paper.tiles import Stored
from sidelong.progress import track
from sidelong.stats.study import Study

_SAVE_SECONDS = 20
_WARM_IMAGES = 600
_VALIDATION_PARTS = 5  # one part in this many decides when to stop


@dataclass(frozen=True)
class Trained:
    network: TileNet
    losses: list[float]  # on validation: before training, then after each epoch


@dataclass(frozen=True)
class Trainer:
    """Trains networks on any part of one set of images."""

    design: Design
    schedule: Schedule
    rule: Rule
    tiles: Stored
    study: Study
    cache: Cache
    seed: int

    def on(self, rows: np.ndarray, stage: str) -> Trained:
        """Train on these images, keeping some of their patients aside for early stopping."""
        aside = self.study.take(rows).folds(_VALIDATION_PARTS, np.random.default_rng(self.seed)) == 0
        return self.fit(rows[~aside], rows[aside], stage)

    def fit(self, train: np.ndarray, validation: np.ndarray, stage: str) -> Trained:
        try:
            with torch.backends.cudnn.flags(enabled=True, deterministic=True):  # so that a seed repeats
                return _Run(self, train, validation).finish(stage)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise InputError(
                "The device ran out of memory in training. Lower --tile-size or choose a smaller --backbone."
            ) from error


class _Run:
    def __init__(self, trainer: Trainer, train: np.ndarray, validation: np.ndarray) -> None:
        self.trainer, self.train, self.validation = trainer, train, validation
        self.y, self.weights = trainer.study.y, _loss_weights(trainer, np.concatenate([train, validation]))
        self.network = network = TileNet(trainer.design, trainer.seed)
        self.optimiser: torch.optim.Optimizer = (
            torch.optim.SGD(network.parameters(), trainer.schedule.rate, momentum=0.9)
            if trainer.schedule.published
            else torch.optim.Adam(network.parameters(), trainer.schedule.rate, fused=True)
        )
        self.scaler = torch.GradScaler(network.device.type, enabled=network.precision == "float16")
        self.checkpoint = Checkpoint(trainer.cache, self._key(), network, self.optimiser, self.scaler)

    def finish(self, stage: str) -> Trained:
        schedule, progress, saved = self.trainer.schedule, self._begin(), time.monotonic()
        unsaved = False
        while (last := schedule.stops_after(progress.losses)) is None:
            epoch, unsaved = len(progress.losses), True
            order = np.random.default_rng([self.trainer.seed, epoch]).permutation(self.train)
            batches = np.array_split(order, -(-len(order) // BATCH))[progress.step :]
            for batch in track(batches, f"Training {stage}: epoch {epoch}", len(batches)):
                self._step(batch)
                progress.step += 1
                if time.monotonic() - saved > _SAVE_SECONDS:
                    self.checkpoint.save(progress)
                    saved = time.monotonic()
            self._validate(progress)
        if unsaved:
            self.checkpoint.save(progress)
        self.network.restore(progress.best)
        self.network.zero_grad()
        return Trained(self.network, progress.losses[: last + 1])

    def _begin(self) -> Progress:
        """A checkpoint serves any number of epochs, unless its best weights come after our last."""
        trainer = self.trainer
        if (arrays := self.checkpoint.read()) is not None:
            last = trainer.schedule.stops_after(arrays["losses"].tolist())
            if last is None or arrays["losses"].argmin() <= last:
                return self.checkpoint.resume(arrays)
        if not trainer.schedule.published:
            chosen = trainer.study.take(self.train).sample(_WARM_IMAGES, np.random.default_rng(trainer.seed))
            rows = self.train[chosen]
            bags = [embeddings for embeddings, _ in look_at(self.network, trainer.tiles, rows)]
            fit_last_layer(self.network, bags, self.y[rows], _loss_weights(trainer, rows)[rows], trainer.rule)
        progress = Progress()
        self._validate(progress)
        return progress

    def _step(self, batch: np.ndarray) -> None:
        network, tiles = self.network, self.trainer.tiles
        keys = find_keys(network, tiles, batch, self.trainer.rule).index
        key_tiles = np.stack([tiles[image][key] for image, key in zip(batch.tolist(), keys, strict=True)])
        target, weight = (
            torch.tensor(values[batch], dtype=torch.float32, device=network.device)
            for values in (self.y, self.weights)
        )
        self.optimiser.zero_grad()
        for part in network.chunks(len(batch)):
            loss = functional.binary_cross_entropy_with_logits(
                network(key_tiles[part]), target[part], weight[part], reduction="sum"
            )
            self.scaler.scale(loss / len(batch)).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()

    def _validate(self, progress: Progress) -> None:
        rows = self.validation
        log_odds = find_keys(self.network, self.trainer.tiles, rows, self.trainer.rule).log_odds
        if not np.isfinite(log_odds).all():
            raise InputError("Training diverged. Lower --learning-rate.")
        loss = float(np.mean(self.weights[rows] * np.logaddexp(0, log_odds * (1 - 2 * self.y[rows]))))
        if loss < min(progress.losses, default=np.inf):
            progress.best = self.network.arrays()
        progress.losses.append(loss)
        progress.step = 0

    def _key(self) -> str:
        trainer, schedule = self.trainer, self.trainer.schedule
        settings = (
            FORMAT,
            Path(trainer.design.backbone).name,
            schedule.published,
            schedule.rate,
            trainer.rule.name,
            self.network.device.type,
            self.network.precision,
        )
        digest = hashlib.sha256(
            f"{settings} {trainer.seed} {trainer.tiles.digest} {len(self.train)}".encode()
        )
        parts = (self.train, self.validation, self.y, self.weights, trainer.study.units)
        for array in (*parts, *self.network.arrays().values()):
            digest.update(array.tobytes())
        return digest.hexdigest()[:40]


def _loss_weights(trainer: Trainer, rows: np.ndarray) -> np.ndarray:
    """A weight for every image, which averages 1 over `rows`."""
    y = trainer.study.y
    weights = np.ones(len(y))
    if not trainer.schedule.published:
        weights = weights / np.maximum(np.bincount(y[rows], minlength=2), 1e-9)[y]
    return weights / weights[rows].mean()


_RIDGE = 60.0  # against the loss summed over the images
_SHARPEST = 30.0
_STEPS = 120


def fit_last_layer(
    network: TileNet, bags: list[np.ndarray], y: np.ndarray, weights: np.ndarray, rule: Rule
) -> None:
    """`bags` holds each image's tile embeddings."""
    x = pad_sequence([torch.from_numpy(bag) for bag in bags], batch_first=True)
    real = torch.arange(x.shape[1]) < torch.tensor([len(bag) for bag in bags])[:, None]
    spread, centre = torch.std_mean(x[real], dim=0)
    spread = spread + spread.mean() + 1e-12
    x.sub_(centre).div_(spread)
    target, weight = (torch.tensor(values, dtype=torch.float32) for values in (y, weights / weights.sum()))
    slope, offset = torch.zeros(x.shape[2], requires_grad=True), torch.zeros((), requires_grad=True)
    optimiser = torch.optim.Adam([{"params": slope, "lr": 0.1 / len(slope) ** 0.5}, {"params": offset}], 0.05)
    for sharpness in np.geomspace(1, _SHARPEST, _STEPS).tolist():
        log_odds = x @ slope + offset
        shares = (sharpness * rule.merit(log_odds)).masked_fill(~real, -torch.inf).softmax(dim=1)
        pooled = (shares * log_odds).sum(dim=1)
        loss = functional.binary_cross_entropy_with_logits(pooled, target, weight, reduction="sum")
        optimiser.zero_grad()
        (loss + _RIDGE / len(bags) * slope.square().sum()).backward()
        optimiser.step()
    with torch.no_grad():
        halves = torch.tensor([-0.5, 0.5])
        network.head.weight.copy_(torch.outer(halves, slope / spread))
        network.head.bias.copy_(halves * (offset - slope / spread @ centre))
