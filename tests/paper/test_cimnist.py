import gzip
import json

import numpy as np
import pytest

from sidelong import InputError
from sidelong.cli import run
from sidelong.paper.digits import generate, read_mnist

RNG = np.random.default_rng(0)
VALUES = RNG.integers(0, 10, 1400, np.uint8)
DIGITS = np.pad(RNG.integers(0, 256, (1400, 20, 20), np.uint8), ((0, 0), (4, 4), (4, 4)))


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


def save(folder, part="t10k", rows=slice(None), suffix="", pack=bytes):
    (folder / f"{part}-images-idx3-ubyte{suffix}").write_bytes(pack(idx(DIGITS[rows])))
    (folder / f"{part}-labels.idx1-ubyte{suffix}").write_bytes(pack(idx(VALUES[rows])))


@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".gz", gzip.compress), (".gz", bytes)])
def test_mnist_is_read_packed_or_not_with_the_test_set_last(tmp_path, suffix, pack):
    save(tmp_path, "t10k", slice(30, 50), suffix, pack)
    save(tmp_path, "train", slice(30), suffix, pack)
    digits, values = read_mnist(tmp_path)
    assert np.array_equal(digits, DIGITS[:50]) and np.array_equal(values, VALUES[:50])


@pytest.mark.parametrize(
    "content", [b"", b"<html>", idx(DIGITS)[:-1], gzip.compress(idx(DIGITS))[:999], idx(DIGITS[:9])], ids=len
)
def test_a_damaged_file_is_named(tmp_path, content):
    save(tmp_path)
    (tmp_path / "t10k-images-idx3-ubyte").write_bytes(content)
    with pytest.raises(InputError, match="t10k-images"):
        read_mnist(tmp_path)


def test_missing_files_and_too_few_digits_are_refused(tmp_path):
    with pytest.raises(InputError, match="no MNIST files"):
        read_mnist(tmp_path / "absent")
    with pytest.raises(InputError, match="--train"):
        generate(DIGITS, VALUES, 0.9, 1300, 100, 0)


@pytest.mark.parametrize("agreement", [0.9, 0.5])
def test_colour_agrees_with_parity_in_every_split(agreement):
    data = generate(DIGITS, VALUES, agreement, None, 10_000, 0)
    assert np.bincount(data.split).tolist() == [1000, 200, 200]
    assert np.array_equal(data.even, VALUES % 2 == 0)
    assert data.pixels[data.masks].min() >= 230
    agrees = (data.pixels[:, 0, 0, 2] > data.pixels[:, 0, 0, 0]) == data.even
    assert np.bincount(data.split, agrees) / [1000, 200, 200] == pytest.approx(agreement, abs=0.006)


def test_the_command_writes_the_dataset_and_the_result(tmp_path):
    save(tmp_path)
    flags = ["--train", "50", "--test", "50", "--epochs", "0", "--unpadded", "--agreement", "0.5"]
    assert run(["cimnist", str(tmp_path), "--out", str(tmp_path / "out"), *flags]) == 0
    written = json.loads((tmp_path / "out" / "result.json").read_text())
    assert written["p_value"] > 0.01 and written["cost"] is None
    assert len((tmp_path / "out" / "data" / "manifest.csv").read_text().splitlines()) == 111
