"""The per-image work: pixels in, cached tile features out.

`survey` is the one function that threads, a GPU and a cluster all run. It never sees a label.
"""

import hashlib
import os
import platform
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache as remembered
from functools import lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from sidelong.cache import Cache
from sidelong.errors import InputError, UnreadableError
from sidelong.features import recipes, regions, strips, tiles
from sidelong.features.marks import DETECTORS
from sidelong.features.measures import code_digest, packed
from sidelong.features.network.weights import weights_stamp
from sidelong.features.previews import Previews
from sidelong.features.workers import ready_torch
from sidelong.io.lesions.picture_masks import remembered_of
from sidelong.io.sample import Lesion, Sample

if TYPE_CHECKING:
    from sidelong.features.network.backbone import Backbone

DEFAULT_BACKBONE = "resnet18.a1_in1k"
_GREY = 128
_MOST_BATCHED = 8  # images, so that a small dataset still keeps every core decoding
_loading = Lock()
_Tiled = tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Request:
    """The features that a command asks for."""

    backbone: str
    tiling: tiles.Tiling
    device: str = "auto"
    prefer: str = ""  # the precision of features that these will be compared with
    recipe: int = recipes.LATEST

    def precision(self, offered: Sequence[str]) -> str:
        """`offered` has the quickest first. Every precision rounds float32, so that is the nearest to any."""
        wanted = self.prefer or offered[0]
        return wanted if wanted in offered else "float32"


@dataclass(frozen=True)
class Describer:
    """All that decides a tile's features. It is fixed once for an audit, so every image is treated alike."""

    backbone: str
    tiling: tiles.Tiling
    device: str
    precision: str
    weights: str  # a digest
    width: int  # features for each tile: the backbone's, then the recipe's
    arithmetic: str  # the library and instruction set
    recipe: int
    measuring: bool = True  # whether whole images are measured too, where the recipe does that

    @classmethod
    def create(cls, asked: Request) -> "Describer":
        ready_torch()
        import torch

        from sidelong.features.network.devices import fall_back, pick_device

        device, size = str(pick_device(asked.device)), asked.tiling.size
        try:
            network = _network(asked.backbone, size, device)
            precision = asked.precision(network.precisions)
            if device != "cpu":  # it may lack the memory, or an operation that this backbone uses
                network(np.zeros((asked.tiling.count, size, size, 3), np.uint8), precision)
        except RuntimeError as error:
            if device == "cpu":
                raise
            fall_back(asked.device, device, error)
            return cls.create(replace(asked, device="cpu"))
        if asked.device == "auto" and device != "cpu" and asked.prefer not in ("", precision):
            on_processor = cls.create(replace(asked, device="cpu"))
            if on_processor.precision == asked.prefer:  # the same arithmetic matters more than speed
                return on_processor
        width = network.width + len(recipes.recipe(asked.recipe).names)
        arithmetic = f"torch {torch.__version__} {torch.backends.cpu.get_cpu_capability()}"
        return cls(
            asked.backbone, asked.tiling, device, precision, network.weights, width, arithmetic, asked.recipe
        )

    @classmethod
    def recall(cls, cache: Cache, asked: Request) -> "Describer":
        """As `create`, but without torch if this machine's CPU has used the same files before."""

        def key() -> str:
            return hashlib.sha256(f"{_machine()}{asked}{weights_stamp(asked.backbone)}".encode()).hexdigest()

        if known := weights_stamp(asked.backbone) and cache.get(key()):
            return replace(msgspec.json.decode(known["describer"].tobytes(), type=cls), tiling=asked.tiling)
        made = cls.create(asked)
        if made.device == "cpu" and (asked.device == "cpu" or not _has_accelerator()):
            cache.put(key(), {"describer": np.frombuffer(msgspec.json.encode(made), np.uint8)})
        return made

    @property
    def batch(self) -> int:
        """Images for each call to the network. On a CPU, one image's tiles fill the processor's cache."""
        if self.device == "cpu":
            return 1
        return int(np.clip(tiles.gpu_batch(self.tiling.size) // self.tiling.count, 1, _MOST_BATCHED))

    def network(self) -> "Backbone":
        ready_torch()
        with _loading:
            network = _network(self.backbone, self.tiling.size, self.device)
        if network.weights != self.weights:
            raise InputError(
                f"The weights of {self.backbone} changed, or differ between workers. Run the audit again."
            )
        return network

    def key(self, job: "Job", content: str) -> str:
        """`content` is the sample's fingerprint."""
        recipe = (
            recipes.recipe(self.recipe).tiles,
            self.weights,
            self.tiling,
            self.device.partition(":")[0],
            self.precision,
            self.arithmetic,
        )
        shapes = b"".join(part.tobytes() for part in (job.paint, job.strips) if part is not None)
        return hashlib.sha256(f"{recipe}{content}".encode() + shapes).hexdigest()[:40]

    def measures_key(self, content: str) -> str:
        text = f"measures{self.recipe}{DETECTORS[self.recipe].digest}{code_digest()}{content}"
        return hashlib.sha256(text.encode()).hexdigest()[:40]


@dataclass(frozen=True, slots=True)
class Job:
    sample: Sample
    lesion: Lesion | None = None
    paint: np.ndarray | None = None  # a region to cover with flat grey before anything is measured
    strips: np.ndarray | None = None  # from `strips.find`, to describe in place of the tiles


@dataclass(frozen=True, slots=True)
class Seen:
    """What stays in memory of an image. Its features and thumbnail are in the cache under `key`."""

    key: str
    shape: tuple[int, int]
    tissue: np.ndarray
    lesion: np.ndarray
    measured: bytes = b""  # its measures, packed
    content: str = ""  # its sample's fingerprint


def survey(
    describer: Describer, cache: Cache, jobs: Sequence[Job], previews: bool = False
) -> list[Seen | str]:
    """Describe and cache the images that the cache lacks. An unreadable one gives its reason instead.

    With `previews`, the pictures that a report will want are made too, while each image is decoded.
    """
    results: list[Seen | str] = []
    fresh: dict[str, _Tiled] = {}
    last_read = lru_cache(maxsize=1)(lambda sample: sample.read())
    for job in jobs:
        try:
            content, read = job.sample.fingerprint(), partial(last_read, job.sample)
            key = describer.key(job, content)
            if (entry := cache.get(key)) is None:
                entry, _, _ = fresh[key] = _tile(read(), job, describer)
                if previews:
                    Previews(cache, content, read).whole()
            measured = _measured(read, job, content, describer, cache)
            height, width = entry["shape"].tolist()
            lesion = lesion_region(job.lesion, (height, width), cache)
            results.append(Seen(key, (height, width), entry["tissue"].copy(), lesion, measured, content))
        except UnreadableError as error:
            results.append(str(error))
    if fresh:
        cuts = np.concatenate([cut for _, cut, _ in fresh.values()])
        deep = describer.network()(cuts, describer.precision)
        for key, (entry, cut, places) in fresh.items():
            own, deep = np.split(deep, [len(cut)])
            entry["features"] = np.hstack([own[places], entry["features"]]).clip(-6e4, 6e4).astype(np.float16)
            cache.put(key, entry)
    return results


def lesion_region(lesion: Lesion | None, shape: tuple[int, int], cache: Cache) -> np.ndarray:
    if not lesion:
        return regions.empty()
    return remembered_of(
        cache, np.ndarray, lesion, shape, "region", lambda: regions.from_mask(lesion.raster(*shape))
    )


def painted(pixels: np.ndarray, region: np.ndarray | None) -> np.ndarray:
    if region is None:
        return pixels
    result, grey = pixels.copy(), _GREY if pixels.dtype == np.uint8 else _GREY / 255
    np.copyto(result, grey, where=regions.to_mask(region, *pixels.shape[:2])[..., None])
    return result


def _distinct(boxes: np.ndarray, paint: np.ndarray | None, height: int, width: int) -> tuple[np.ndarray, ...]:
    """Which boxes to describe, without the many repeats of flat paint, and the place of each among those."""
    every = np.arange(len(boxes))
    if paint is None:
        return every, every
    flat = ~(regions.from_boxes(boxes, height, width) & ~paint).any(axis=1)
    last = len(boxes) - 1  # the others' places are measured by it
    return np.unique(np.where(flat & (every < last), flat.argmax(), every), return_inverse=True)


def _measured(
    read: Callable[[], np.ndarray], job: Job, content: str, describer: Describer, cache: Cache
) -> bytes:
    measure = recipes.recipe(describer.recipe).measure
    if measure is None or not describer.measuring or job.strips is not None:
        return b""
    key = describer.measures_key(content)
    if (entry := cache.get(key)) is None:
        cache.put(key, entry := measure(read()))
    return packed(entry)


def _tile(pixels: np.ndarray, job: Job, describer: Describer) -> _Tiled:
    """All of a cache entry but the backbone's features, the tiles to give it, and each box's among them."""
    recipe, tiling = recipes.recipe(describer.recipe), describer.tiling
    pixels = painted(pixels, job.paint)
    entry = {"shape": np.array(pixels.shape[:2]), "tissue": regions.tissue(pixels)}
    if job.strips is None:
        boxes = tiling.boxes(*pixels.shape[:2])
        entry |= recipe.of_image(pixels) if job.paint is None else {}
    else:
        pixels, boxes = strips.mirrored(pixels, job.strips)
    needed, places = _distinct(boxes, job.paint, *pixels.shape[:2])
    cut = tiles.cut(pixels, boxes[needed], tiling.size)
    return entry | {"features": recipe.of_tiles(pixels, boxes[needed], cut)[places]}, cut, places


@remembered
def _machine() -> str:
    """What decides the device and its arithmetic, as far as can be told without torch."""
    settings = sorted(
        item for item in os.environ.items() if item[0].startswith(("CUDA_", "ATEN_", "ONEDNN_"))
    )
    abilities = np.show_config("dicts").get("SIMD Extensions")
    libraries = (sys.prefix, version("torch"), version("timm"))
    return str((platform.node(), abilities, Path("/dev/nvidiactl").exists(), settings, libraries))


def _has_accelerator() -> bool:
    import torch

    return torch.cuda.is_available() or torch.backends.mps.is_available()


@lru_cache(maxsize=2)
def _network(name: str, size: int, device: str) -> "Backbone":
    import torch

    from sidelong.features.network.backbone import Backbone

    return Backbone(name, size, torch.device(device))
