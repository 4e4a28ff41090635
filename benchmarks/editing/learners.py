"""Networks small enough to train by the thousand on a CPU."""

from functools import cache

import numpy as np
import timm
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.nn import functional

_SIDE, _CROP = 144, 48


@cache
def _trunk():
    """Other weights than the audit's, so that it is not the judge of its own work."""
    trunk = timm.create_model("resnet18.tv_in1k", pretrained=True, features_only=True, out_indices=(1, 2))
    return trunk.eval().to(memory_format=torch.channels_last)


@torch.inference_mode()
def features(images):
    rows = []
    for pixels in images:
        x = (
            torch.from_numpy(np.atleast_3d(pixels).copy()).permute(2, 0, 1)[None].expand(-1, 3, -1, -1) / 64
            - 1.8
        )
        x = functional.interpolate(x, (_SIDE, _SIDE), mode="bilinear", antialias=True)
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            stages = _trunk()(x.contiguous(memory_format=torch.channels_last))
        rows.append(torch.cat([pool for stage in stages for pool in _pooled(stage)], 1))
    return torch.cat(rows).float().numpy()


def _pooled(stage):
    """The middle apart from the rest, so that a network can learn where to look."""
    edge = stage.shape[2] // 4
    middle, rest = stage[..., edge:-edge, edge:-edge], stage.clone()
    rest[..., edge:-edge, edge:-edge] = 0
    return [pool for part in (middle, rest) for pool in (part.amax((2, 3)), part.mean((2, 3)))]


def head(x, y, seed, weights=None):
    """A hidden layer on `features`, as a function from features to probabilities."""
    torch.manual_seed(seed)
    mean, spread = x.mean(axis=0), x.std(axis=0) + 0.02
    inputs, target = torch.tensor((x - mean) / spread), torch.tensor(y).float()
    weights = torch.ones(len(y)) if weights is None else torch.tensor(weights / np.mean(weights)).float()
    network = nn.Sequential(nn.Linear(x.shape[1], 16), nn.ReLU(), nn.Linear(16, 1))
    optimiser = torch.optim.Adam(network.parameters(), 5e-3)
    for _ in range(100):
        rows = torch.randint(len(y), (64,))
        loss = functional.binary_cross_entropy_with_logits(
            network(inputs[rows])[:, 0], target[rows], weights[rows]
        )
        optimiser.zero_grad()
        (
            loss + 0.01 * network[0].weight.norm(dim=0).sum() + 0.01 * network[2].weight.square().sum()
        ).backward()
        optimiser.step()
    return lambda new: network(torch.tensor((new - mean) / spread))[:, 0].sigmoid().detach().numpy()


def close_look(images, has, place, training):
    """The held-out AUC of a network that is trained from scratch on unresized pixels around `place`."""
    torch.manual_seed(0)
    crops = []
    for pixels in map(np.atleast_3d, images):
        top, left = (
            int(np.clip(at * side - _CROP / 2, 0, side - _CROP))
            for at, side in zip(place[::-1], pixels.shape, strict=False)
        )
        crops.append(np.broadcast_to(pixels[top : top + _CROP, left : left + _CROP], (_CROP, _CROP, 3)))
    x, target = torch.tensor(np.array(crops)).permute(0, 3, 1, 2).float(), torch.tensor(has).float()
    x = torch.cat(
        [x / 64 - 2, ((x - functional.avg_pool2d(x, 3, 1, 1, count_include_pad=False)) / 4).asinh()], 1
    )
    layers = [(6, 12), (12, 24), (24, 24)]
    body = nn.Sequential(
        *(part for pair in layers for part in (nn.Conv2d(*pair, 3, 2), nn.BatchNorm2d(pair[1]), nn.ReLU()))
    )
    last = nn.Linear(48, 1)

    def scores(batch):
        found = body(batch)
        return last(torch.cat([found.amax((2, 3)), found.mean((2, 3))], 1))[:, 0]

    optimiser = torch.optim.Adam([*body.parameters(), *last.parameters()], 3e-3)
    for _ in range(250):
        rows = torch.randint(training, (32,))
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(
            scores(x[rows].flip(2 + int(rows[0]) % 2)), target[rows]
        ).backward()
        optimiser.step()
    body.eval()
    return roc_auc_score(has[training:], scores(x[training:]).detach())
