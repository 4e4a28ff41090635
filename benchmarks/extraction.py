"""How fast images are described, beside plain timm loops (docs/validation/speed.md)."""

import time

import cyclopts
import numpy as np
import timm
import torch
from harness import BREAST, header, row, scratch

from sidelong.cache import Cache
from sidelong.features import tiles
from sidelong.features.described import Extractor
from sidelong.features.describer import DEFAULT_BACKBONE, Describer, Job, Request
from sidelong.features.workers import threads
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@torch.inference_mode()
def plain_loop(network, cut):
    for batch in cut:
        network(torch.from_numpy(batch).permute(0, 3, 1, 2).contiguous().float() / 255)


def bare(describer, cut):
    with threads() as workers:
        list(workers.map(lambda batch: describer.network()(batch, describer.precision), cut))


def main(*, scans: int = 252):
    samples = load_dataset(BREAST, ReadOptions()).samples[:scans]
    describer = Describer.create(Request(DEFAULT_BACKBONE, tiles.Tiling(), "cpu"))
    pictures = (sample.read() for sample in samples)
    cut = [tiles.cut(pixels, tiles.grid(*pixels.shape[:2]), describer.tiling.size) for pixels in pictures]
    whole = timm.create_model(DEFAULT_BACKBONE, pretrained=True, num_classes=0).eval()
    early = timm.create_model(
        DEFAULT_BACKBONE, pretrained=True, features_only=True, out_indices=(1, 2, 3)
    ).eval()
    bare(describer, cut[:4])
    plain_loop(whole, cut[:4])
    with scratch() as folder:
        extractor = Extractor(describer, Cache(folder))
        ours = seconds(lambda: extractor.describe([Job(sample) for sample in samples]))
    times = {
        "sidelong, from file to cache": ours,
        f"Its network alone, in {describer.precision}": seconds(lambda: bare(describer, cut)),
        "A plain float32 timm loop, tiles ready": seconds(lambda: plain_loop(whole, cut)),
        "The same, on the stages that sidelong uses": seconds(lambda: plain_loop(early, cut)),
    }
    header("Extraction", "Tiles a second", "sidelong's time against it")
    for name, taken in times.items():
        row(name, round(sum(map(len, cut)) / taken), ours / taken)
    print(f"\nBlank tiles: {np.mean([tile.min() == tile.max() for batch in cut for tile in batch]):.1%}")


if __name__ == "__main__":
    cyclopts.run(main)
