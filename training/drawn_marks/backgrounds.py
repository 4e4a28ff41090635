"""The real pictures under the training crops. docs/validation/marks.md credits them."""

import gzip

import numpy as np
import skimage.data
import torch
from PIL import Image, ImageOps
from scipy import ndimage
from traits import SHARED, training_files

from drawn_marks.canvas import pick, spread
from sidelong.features.segmenter import CELL, planes, working_shape
from sidelong.synthetic.phantoms import phantom

# Dermoscopy images that bear a ruler, ink or text, each with the part that is free of them (left, top, right
# and bottom, in tenths). Model-labelled, from contact sheets.
_FREE = {
    (2,): (3, 3, 8, 8),
    (5, 10, 114, 118, 267, 400, 402, 445, 446): (0, 0, 6.5, 10),
    (90,): (4, 3, 10, 10),
    (144, 417, 437, 502): (0, 3.7, 10, 10),
    (280, 285, 289, 291, 394, 428, 429, 441): (3.2, 0, 10, 10),
    (438,): (0, 3.7, 10, 10),
    (414, 459, 462, 516, 526, 551, 553): (0, 0, 10, 7.3),
    (472,): (1, 2, 7, 8),
    (450, 452): (0, 2, 9, 10),
    (8025,): (0, 0, 5.5, 10),
    (12254, 12383, 12492, 12513, 12927, 12959, 13132, 14055, 14212, 14310): (0, 0, 10, 5.5),
    (12380, 13215): (2.8, 0, 7.2, 7),
    (13127,): (0, 0, 4.5, 3),
    (13188,): (0, 0, 7, 8),
}
_CHEST = (2.1, 2.3, 7.6, 9)  # clear of the side markers and captions
_SHOULDER = (0, 0.6, 3, 4)  # the one that seldom has a marker
_MARKED_SHOULDERS = {6, 17, 22, 25, 27, 46, 48, 49, 79, 85}  # of every second radiograph; model-labelled
_BREAST = (1.5, 0, 10, 6)  # clear of the film's label
_FUNDUS = (0.8, 0, 10, 10)  # clear of a character in the corner
_PHOTOGRAPHS = (
    "immunohistochemistry",
    "retina",
    "retina",
    "retina",
    "cell",
    "hubble_deep_field",
    "chelsea",
    "coffee",
)
_PHOTOGRAPHS += ("grass", "gravel", "moon")


def _picture(source, tenths=(0, 0, 10, 10)):
    image = Image.fromarray(source) if isinstance(source, np.ndarray) else Image.open(source)
    rows, columns = working_shape(image.height, image.width)
    image.draft("RGB", (columns, rows))
    image = image.convert("RGB").resize((columns, rows), Image.Resampling.BILINEAR)
    return image.crop(tuple(np.multiply(tenths, image.size * 2) // 10))


def _digits(rng):
    """Handwritten digits that fill their picture are its subject, and no mark."""
    raw = gzip.decompress(next((SHARED / "mnist").glob("*images*")).read_bytes())
    for digit in np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 28, 28)[:200]:
        image = ImageOps.expand(Image.fromarray(digit), int(rng.integers(2, 10))).resize((96, 96))
        yield ImageOps.colorize(image, tuple(rng.integers(0, 200, 3) * rng.integers(2)), "white")


def _windowed(rng, picture):
    """A slice as another export would show it: grainier, in a narrow window, or black below a level."""
    grey = np.asarray(picture.convert("L"), np.float32)
    body = grey > 15
    grain = ndimage.gaussian_filter(rng.standard_normal(grey.shape, np.float32), rng.uniform(0.4, 1.3))
    grey = grey + grain / grain.std() * spread(rng, 1, 14) * body
    low = np.quantile(grey[body], rng.uniform(0.15, 0.85))
    if rng.random() < 0.5:
        grey = (grey - low) / spread(rng, 8, 120) * 255
    else:
        grey = np.where(grey > low, rng.uniform(60, 200) + (grey - low) * spread(rng, 0.7, 4), 0)
    return Image.fromarray(grey.clip(0, pick(rng, (255, rng.uniform(190, 255)))).astype(np.uint8)).convert(
        "RGB"
    )


def backgrounds(data):
    """Pictures at the working scale, by modality."""
    rng, files = np.random.default_rng(0), training_files(data)
    free = {number: part for numbers, part in _FREE.items() for number in numbers}
    slices = [_picture(path) for path in files["slices"]]
    return {
        "ultrasound": [_picture(path) for path in files["breast"]]
        + [_picture(phantom(rng, bool(index % 2))[0]) for index in range(10)],
        "skin": [_picture(path, free.get(int(path.stem[5:]), (0, 0, 10, 10))) for path in files["isic"]],
        "radiograph": [_picture(path, _CHEST) for path in files["nih"]]
        + [_picture(path, _BREAST) for path in files["mammograms"]]
        + [_picture(path) for path in files["angiograms"]],
        "shoulder": [
            _picture(path, _SHOULDER)
            for at, path in enumerate(files["nih"][::2])
            if at not in _MARKED_SHOULDERS
        ],
        "slice": slices + [_windowed(rng, picture) for picture in slices * 2],
        "colour": [_picture(path) for path in files["smears"] + files["colour"]]
        + [_picture(path, _FUNDUS) for path in files["fives"]]
        + [_picture(getattr(skimage.data, name)()) for name in _PHOTOGRAPHS],
        "digit": list(_digits(rng)),
    }


@torch.inference_mode()
def traps(network, pictures, rng):
    """By modality, each (picture, place) among the third that looks most like a mark, of those drawn."""
    found = {}
    for modality, group in pictures.items():
        peaks = []
        for index in rng.permutation(len(group))[: 200 if modality == "slice" else 70]:
            picture = group[index]
            pixels = torch.from_numpy(np.array(picture))[
                : picture.height // 16 * 16, : picture.width // 16 * 16
            ]
            clean = network(planes(pixels[None].permute(0, 3, 1, 2)))[0].softmax(0)[0].numpy()
            for _ in range(2):
                row, column = np.unravel_index(clean.argmin(), clean.shape)
                peaks.append((clean[row, column], picture, np.array([column, row]) * CELL))
                clean[max(0, row - 10) : row + 10, max(0, column - 10) : column + 10] = 1
        found[modality] = [peak[1:] for peak in sorted(peaks, key=lambda peak: peak[0])[: len(peaks) // 3]]
    return found
