"""The intensity scale on which a dataset's deep images are shown."""

import math
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np

from sidelong.errors import UnreadableError
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.dicom.datasets import read_frame
from sidelong.io.formats.dicom.images import DicomHeader, DicomSample, padding_of
from sidelong.io.formats.file_sample import FileSample
from sidelong.io.formats.pixels import resized
from sidelong.io.frames import spread
from sidelong.io.records import Item, Log, Scale
from sidelong.progress import track

_MOST_FILES, _FEWEST_FILES, _PIXEL_BUDGET = 256, 12, 100_000_000
_TAIL = 0.001  # the share of a picture's pixels, at each end, that may be clipped: dead and hot pixels

_UNLIKE = 32  # a volume that spans less of the scale than one part in so many would be shown in 8 grey levels
_MANY = 0.1  # of the volumes
OWN = "each volume"  # in a scale, it says that the volumes have no common unit


def measure(items: Sequence[Item], known: Scale) -> Scale:
    """Complete `known` with black and white for each kind of deep value, from pixels outside the masks."""
    scale = known | _count_down(items, known)
    by_depth = defaultdict(list)
    for item in items:
        if item.header.depth and item.header.depth not in known:
            by_depth[item.header.depth].append(item)
    for depth, deep in by_depth.items():
        ends = np.array(list(_ends_by_file(_chosen(deep)).values()) or [(0, 65_535)])
        scale[depth] = rounded(float(ends.min()), float(ends.max()))
        spans = np.ptp(ends, axis=1)
        if depth == "volume" and np.mean((spans > 0) & (spans * _UNLIKE < np.ptp(ends))) >= _MANY:
            scale[OWN] = [0, 1]
    return scale


def windowed(items: Sequence[Item], scale: Scale, log: Log) -> list[FileSample]:
    """Each sample with its black and white."""
    depths = sorted({item.header.depth for item in items if item.header.depth})
    own = _ends_by_file([item for item in items if item.header.depth == "volume" and OWN in scale])
    for depth in depths:
        if depth == "volume" and own:
            log.warn(
                "The volumes' values are in very different units, as MRI's may be, and one scale would show "
                "many of them as black. Each is shown on its own range, measured outside the masks, so a "
                "difference in brightness between the classes may not show. --window sets one range for all."
            )
        else:
            black, white = scale[depth]
            log.note(f"Deep {depth} values are shown from {black:g} (black) to {white:g} (white).")

    def shown(item: Item) -> FileSample:
        if not item.header.depth:
            return item.sample
        name = item.sample.name
        black, white = rounded(*own[name]) if name in own else scale[item.header.depth]
        return replace(item.sample, window=(black, white))

    return [shown(item) for item in items]


def _ends_by_file(items: list[Item]) -> dict[str, tuple[float, float]]:
    found: dict[str, tuple[float, float]] = {}
    if not items:
        return found
    with ThreadPoolExecutor(2) as pool:
        measured = track(pool.map(_ends, items), "Measuring the intensity scale", len(items))
        for pair, item in zip(measured, items, strict=True):
            if pair is not None:
                ends = [*pair.tolist(), *found.get(item.sample.name, ())]
                found[item.sample.name] = min(ends), max(ends)
    return found


def _count_down(items: Sequence[Item], known: Scale) -> Scale:
    """Tell inverted DICOM samples which value is black. BitsStored often claims bits that no file uses."""
    inverted = [item for item in items if isinstance(item.header, DicomHeader) and item.header.counts_down]
    if not inverted:
        return {}
    if "inverted" in known:
        top = int(known["inverted"][0])
    else:  # an earlier scale without this entry may have been measured with every stated bit
        highest = max(*map(_highest_stored, _chosen(inverted)), known.get("integer", [0, 0])[1] - 1, 1)
        top = 2 ** int(highest).bit_length() - 1
    for item in inverted:
        assert isinstance(item.sample, DicomSample)
        item.sample = replace(item.sample, top=top)
    return {"inverted": [top, 0]}


def _highest_stored(item: Item) -> float:
    with suppress(UnreadableError), reading():  # the audit lists it when it gets there
        stored, dataset = read_frame(item.sample.path, item.sample.frame)
        hidden = padding_of(stored, dataset)
        if item.lesion is not None:
            hidden |= resized(item.lesion.raster(*item.shape), *stored.shape)
        return 0 if hidden.all() else float(np.quantile(stored[~hidden], 1 - _TAIL, method="nearest"))
    return 0


def _chosen(items: list[Item]) -> list[Item]:
    """Samples of evenly spaced files. A volume is decoded whole, so it gives all its slices or none."""
    by_file = defaultdict(list)
    for item in sorted(items, key=lambda item: item.sample.name):
        by_file[item.sample.name].append(item)
    files = list(by_file.values())
    typical = np.mean([math.prod(own[0].shape) * max(own[0].header.frames, len(own)) for own in files])
    most = int(np.clip(_PIXEL_BUDGET / typical, _FEWEST_FILES, _MOST_FILES))
    return [item for index in spread(len(files), most) for item in files[index]]


def rounded(low: float, high: float) -> list[float]:
    """Widen a range to round binary numbers, so that adding a few images seldom moves it."""
    if high <= low:
        low, high = min(low, 0), max(high, 1)
    if 0 <= low < high / 2:  # counts from zero: the fewest bits that hold them
        return [
            0.0,
            2.0 ** math.ceil(math.log2(high + 1)) - 1 if high > 1 else 2.0 ** math.ceil(math.log2(high)),
        ]
    step = 2.0 ** math.ceil(math.log2(high - low)) / 8
    return [math.floor(low / step) * step, math.ceil(high / step) * step]


def _ends(item: Item) -> np.ndarray | None:
    try:
        values = item.sample.values()
        if item.lesion is not None:
            values = values[~item.lesion.raster(*values.shape[:2])]
    except UnreadableError:  # the audit lists it when it gets there
        return None
    values = values[np.isfinite(values)]
    return np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest") if values.size else None
