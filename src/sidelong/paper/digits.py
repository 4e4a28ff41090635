"""CI-MNIST (Reddy et al., 2021): white digits on a noisy blue or red ground that goes with their parity."""

import gzip
import math
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from sidelong.errors import InputError
from sidelong.outputs import write_csv
from sidelong.progress import track

SPLITS = ("train", "validation", "test")
_MOST_BYTES = 200_000_000  # of one file, unpacked; MNIST's largest has 47 million
_FEWEST = 50  # digits to train on, and to test on


@dataclass(frozen=True)
class CiMnist:
    pixels: np.ndarray  # uint8 (n, 32, 32, 3)
    masks: np.ndarray  # (n, 32, 32), true on the digit
    even: np.ndarray  # 1 or 0
    blue: np.ndarray
    split: np.ndarray  # an index into `SPLITS`


def read_mnist(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The digits and their values in a folder of IDX files: the training set, then the test set."""
    images, values = [], []
    for part in ("train", "t10k"):
        pictures, labels = (
            sorted(path for path in folder.rglob(f"{part}-{kind}?idx?-ubyte*") if path.is_file())
            for kind in ("images", "labels")
        )
        if pictures and labels:
            images.append(_read_idx(pictures[0], (28, 28)))
            values.append(_read_idx(labels[0], ()))
            if len(images[-1]) != len(values[-1]):
                raise InputError(f"{pictures[0]} and {labels[0]} differ in length. Download both again.")
    if not images:
        raise InputError(
            f"{folder} holds no MNIST files. Give the folder with t10k-images-idx3-ubyte.gz and "
            "t10k-labels-idx1-ubyte.gz, the two train- files, or all four."
        )
    return np.concatenate(images), np.concatenate(values)


def generate(
    digits: np.ndarray, values: np.ndarray, agreement: float, train: int | None, test: int, seed: int
) -> CiMnist:
    """In every split, `agreement` of the even digits are on blue and as many of the odd ones on red.

    The first `train` digits are for training and a fifth as many for validation. Up to `test` of the last
    are for testing. All of MNIST gives the paper's 50,000, 10,000 and 10,000.
    """
    train = len(digits) * 5 // 7 if train is None else train
    known = train + train // 5
    test = min(test, len(digits) - known)
    if min(train, test) < _FEWEST:
        raise InputError(
            f"{len(digits):,} digits give {train:,} to train on and {max(test, 0):,} to test on. Each needs "
            f"{_FEWEST}; change --train or --test."
        )
    rows = np.r_[:known, len(digits) - test : len(digits)]
    split, even = np.repeat([0, 1, 2], [train, train // 5, test]), 1 - values[rows].astype(int) % 2
    rng, blue = np.random.default_rng(seed), even.astype(bool)
    for cell in range(6):
        alike = rng.permutation(np.flatnonzero(2 * split + even == cell))
        blue[alike[round(agreement * len(alike)) :]] ^= True
    masks = np.pad(digits[rows] > 127, ((0, 0), (4, 0), (4, 0)))
    lit = masks[..., None] | np.column_stack([~blue, np.zeros_like(blue), blue])[:, None, None]
    noise = rng.integers(0, 26, lit.shape, np.uint8)  # a tenth of the range
    return CiMnist(np.where(lit, 255 - noise, noise), masks, even, blue, split)


def write_cimnist(folder: Path, data: CiMnist) -> None:
    """Write images, masks, and a manifest that `sidelong audit` can read."""
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    rows = []
    for at in track(range(len(data.even)), "Writing the digits", len(data.even)):
        image, mask = f"images/{at:05}.png", f"masks/{at:05}.png"
        Image.fromarray(data.pixels[at]).save(folder / image)
        Image.fromarray(data.masks[at]).save(folder / mask)
        label, colour = "even" if data.even[at] else "odd", "blue" if data.blue[at] else "red"
        rows.append((image, mask, label, SPLITS[data.split[at]], colour))
    write_csv(folder / "manifest.csv", ("image", "mask", "label", "split", "colour"), rows)


def _read_idx(path: Path, each: tuple[int, ...]) -> np.ndarray:
    try:
        with path.open("rb") as file:
            packed = file.peek(2).startswith(b"\x1f\x8b")  # browsers unpack a download and keep its name
            content = (gzip.GzipFile(fileobj=file) if packed else file).read(_MOST_BYTES)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read ({error}). Download it again.") from error
    start = 8 + 4 * len(each)
    count, *shape = (int.from_bytes(content[at : at + 4], "big") for at in range(4, start, 4))
    whole = len(content) == start + count * math.prod(each)
    if content[:4] != bytes([0, 0, 8, 1 + len(each)]) or tuple(shape) != each or not whole:
        raise InputError(f"{path} is not a whole MNIST file. Download it again.")
    return np.frombuffer(content, np.uint8, offset=start).reshape(count, *each)
