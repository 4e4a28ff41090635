"""Train the detector of drawn marks, and write its weights into the package.

    PYTHONPATH=training:benchmarks python -m drawn_marks --data DATA --work FOLDER --out WEIGHTS

Each round draws fresh crops and trains on all so far. A run that is stopped resumes from its last round.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional

from drawn_marks.backgrounds import backgrounds, traps
from drawn_marks.canvas import CELLS, SIDE, UNSURE
from drawn_marks.crops import crops
from drawn_marks.optimiser import Optimiser
from sidelong.features.segmenter import Segmenter, planes

_BATCH, _RATE = 48, 6e-3


def losses(logits, labels):
    """One loss for each crop. Its worst unmarked cells count most, since one is enough to flag an image."""
    cells = functional.cross_entropy(logits, labels, ignore_index=UNSURE, reduction="none").flatten(1)
    apart = functional.max_pool2d((labels > 0).float(), 3, 1, 1).flatten(1) == 0
    labels = labels.flatten(1)
    marked, clean = (labels > 0) & (labels != UNSURE), cells * (labels == 0)
    missed = (cells * marked).sum(1) / (marked.sum(1) + 4)
    return missed + 2 * clean.mean(1) + 0.5 * (clean * apart).topk(6).values.mean(1)


def _varied(rng, pixels, labels):
    """Mirror or turn a batch now and then, and change each crop's brightness."""
    for axis, chance in ((1, 0.1), (2, 0.2)):
        if rng.random() < chance:
            pixels, labels = pixels.flip(axis), labels.flip(axis)
    if rng.random() < 0.1:
        pixels, labels = pixels.transpose(1, 2).contiguous(), labels.transpose(1, 2)
    gain = torch.from_numpy(rng.uniform(0.8, 1.1, (len(pixels), 1, 1, 1)).astype(np.float32))
    return (pixels * gain).clamp_(max=255).permute(0, 3, 1, 2), labels.long()


def _answers(network, images, joined):
    """Crops are sometimes joined in fours, since most of a real image is far from any edge."""
    if joined:
        fours = images.unflatten(0, (-1, 2, 2)).permute(0, 1, 4, 2, 5, 3)
        images = fours.reshape(-1, 2 * SIDE, 2 * SIDE, 3).permute(0, 3, 1, 2)
    inputs = planes(images)
    with torch.autocast("cpu", torch.bfloat16):
        logits = network(inputs).float()
    if joined:
        logits = (
            logits.unflatten(3, (2, CELLS)).unflatten(2, (2, CELLS)).permute(0, 2, 4, 1, 3, 5).flatten(0, 2)
        )
    return logits


def _train(network, optimiser, pixels, labels, hardness, rng, progress):
    """Take a step for each value of `progress`. Crops that were hard last time are drawn more often."""
    total = 0.0
    for done in progress:
        rows = torch.multinomial(hardness.clamp(max=1) + 0.3, _BATCH, replacement=True)
        images, truth = _varied(rng, pixels[rows], labels[rows])
        loss = losses(_answers(network, images, joined=rng.random() < 0.3), truth)
        optimiser.step(loss.mean(), _RATE * min(done / 0.005 + 0.01, 1.005 - done))
        hardness[rows] = loss.detach()
        total += loss.mean().item()
    return total / len(progress)


def _export(network, path):
    weights = {f"head.1.{key}": value for key, value in network.head[1].state_dict().items()}
    for name, layer in network.eval().named_modules():
        if isinstance(layer, nn.Sequential) and isinstance(layer[1], nn.BatchNorm2d):
            folded = nn.utils.fuse_conv_bn_eval(layer[0], layer[1])
            weights |= {f"{name}.0.{key}": value for key, value in folded.state_dict().items()}
    save_file({key: value.half().contiguous() for key, value in weights.items()}, path)


def _stored(path, *shape):
    """Bytes that live in a file, and so outlast a run."""
    return torch.from_file(str(path), shared=True, size=int(np.prod(shape)), dtype=torch.uint8).view(shape)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the parent folder of the public datasets")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the crops and the checkpoint")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--crops", type=int, default=12_000, help="drawn in each round")
    parser.add_argument("--steps", type=int, default=1600, help="in each round")
    parser.add_argument("--stop-after", type=int, help="stop when this many rounds are done")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)

    torch.set_num_threads(1)
    torch.manual_seed(0)
    network = Segmenter(normed=True).to(memory_format=torch.channels_last)
    network.head[1].bias.data[0] = 4
    optimiser = Optimiser(network)
    parts = network, *optimiser.parts
    checkpoint, first, hardness = args.work / "checkpoint.pt", 0, torch.empty(0)
    if checkpoint.exists():
        first, hardness, *states = torch.load(checkpoint, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    pictures, total = backgrounds(args.data), args.rounds * args.crops
    pixels = _stored(args.work / "pixels", total, SIDE, SIDE, 3)
    labels = _stored(args.work / "labels", total, CELLS, CELLS)
    for index in range(first, args.stop_after or args.rounds):
        start, fresh = time.process_time(), slice(index * args.crops, (index + 1) * args.crops)
        places = traps(network.eval(), pictures) if index else {}
        pixels[fresh], labels[fresh] = map(torch.from_numpy, crops(index, args.crops, pictures, places))
        drawn = time.process_time()
        hardness = torch.cat([hardness, torch.ones(args.crops)])
        network.train()
        torch.manual_seed(index)
        progress = (index + np.arange(args.steps) / args.steps) / args.rounds
        loss = _train(network, optimiser, pixels, labels, hardness, np.random.default_rng(index), progress)
        torch.save([index + 1, hardness, *(part.state_dict() for part in parts)], checkpoint)
        _export(network, args.out)
        print(f"Round {index + 1}: loss {loss:.3f}, {drawn - start:.0f} s drawing, ", end="")
        print(f"{time.process_time() - drawn:.0f} s training", flush=True)


if __name__ == "__main__":
    main()
