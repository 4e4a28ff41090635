"""Train the detector of drawn marks, and write its weights.

    PYTHONPATH=training:benchmarks python -m drawn_marks --data DATA --work FOLDER --start WEIGHTS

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
from sidelong.features.segmenter import Segmenter, planes, trained

_BATCH, _RATE = 32, 6e-3
_RESUMED = 0.3  # of the rate, for a network that starts from trained weights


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
    if not joined:
        return network(planes(images))
    fours = images.unflatten(0, (-1, 2, 2)).permute(0, 1, 4, 2, 5, 3)
    logits = network(planes(fours.reshape(-1, 2 * SIDE, 2 * SIDE, 3).permute(0, 3, 1, 2)))
    return logits.unflatten(3, (2, CELLS)).unflatten(2, (2, CELLS)).permute(0, 2, 4, 1, 3, 5).flatten(0, 2)


def _train(network, optimiser, pixels, labels, hardness, rng, rates):
    """Take a step at each of the rates. Crops that were hard last time are drawn more often."""
    total = 0.0
    for rate in rates:
        rows = torch.multinomial(hardness.clamp(max=1) + 0.2, _BATCH, replacement=True)
        images, truth = _varied(rng, pixels[rows], labels[rows])
        loss = losses(_answers(network, images, joined=rng.random() < 0.3), truth)
        optimiser.step(loss.mean(), rate)
        hardness[rows] = loss.detach()
        total += loss.mean().item()
    return total / len(rates)


def _layers(network):
    """Each convolution with its batch normalisation, by name."""
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Sequential) and isinstance(layer[1], nn.BatchNorm2d):
            yield name, layer


@torch.no_grad()
def _resume(network, path, images):
    """Unfold trained weights, so that on images like these the network answers as they do."""
    folded, seen = trained(path), {}
    for name, _ in _layers(network):
        folded.get_submodule(name)[0].register_forward_hook(
            lambda _, __, output, name=name: seen.update({name: torch.std_mean(output, (0, 2, 3))})
        )
    folded(planes(images))
    network.head[1].load_state_dict(folded.head[1].state_dict())
    for name, (convolution, norm, _) in _layers(network):
        kernel = folded.get_submodule(name)[0].weight
        convolution.weight.copy_(0.1 * kernel / kernel.square().mean((1, 2, 3), keepdim=True).sqrt())
        norm.weight.data, norm.bias.data = seen[name]


def _export(network, path):
    weights = network.state_dict()
    for name, layer in _layers(network.eval()):
        weights = {key: value for key, value in weights.items() if not key.startswith(f"{name}.")}
        folded = nn.utils.fuse_conv_bn_eval(layer[0], layer[1])
        weights |= {f"{name}.0.{key}": value for key, value in folded.state_dict().items()}
    save_file({key: value.half().contiguous() for key, value in weights.items()}, path)


def _stored(path, *shape):
    """Bytes that live in a file, and so outlast a run."""
    return torch.from_file(str(path), shared=True, size=int(np.prod(shape)), dtype=torch.uint8).view(shape)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the parent folder of the public datasets")
    parser.add_argument("--work", type=Path, required=True, help="for the crops, checkpoint and new weights")
    parser.add_argument("--start", type=Path, help="weights to go on from; without them, it starts afresh")
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--crops", type=int, default=4500, help="drawn in each round")
    parser.add_argument("--steps", type=int, default=850, help="in each round")
    parser.add_argument("--stop-after", type=int, help="stop when this many rounds are done")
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

    pictures = backgrounds(args.data)
    shapes = {"pixels": (SIDE, SIDE, 3), "labels": (CELLS, CELLS)}
    total = len(hardness) + (args.rounds - first) * args.crops
    kept = [_stored(args.work / name, total, *shape) for name, shape in shapes.items()]
    for index in range(first, args.stop_after or args.rounds):
        start, rng = time.process_time(), np.random.default_rng(index)
        latest = network.eval() if index else args.start and trained(args.start)
        places = traps(latest, pictures, rng) if latest else {}
        for store, fresh in zip(kept, crops(index, args.crops, pictures, places), strict=True):
            store[len(hardness) :][: args.crops] = torch.from_numpy(fresh)
        if args.start and not index:
            _resume(network, args.start, kept[0][:400].permute(0, 3, 1, 2))
        drawn = time.process_time()
        hardness = torch.cat([hardness, torch.ones(args.crops)])
        network.train()
        torch.manual_seed(index)
        progress = (index + np.arange(args.steps) / args.steps) / args.rounds
        rates = _RATE * (_RESUMED if args.start else 1) * np.minimum(progress / 0.01 + 0.01, 1.005 - progress)
        loss = _train(network, optimiser, *kept, hardness, rng, rates)
        torch.save([index + 1, hardness, *(part.state_dict() for part in parts)], checkpoint)
        _export(network, args.work / "weights.safetensors")
        print(f"Round {index + 1}: loss {loss:.3f}, {drawn - start:.0f} s drawing, ", end="")
        print(f"{time.process_time() - drawn:.0f} s training", flush=True)


if __name__ == "__main__":
    main()
