import tracemalloc

import numpy as np
import pytest
import tifffile
from oversized import HEADERS
from pydicom import uid
from saving import dicom, load, made, one, picture, scan, table, tree

from sidelong.errors import InputError
from sidelong.io import limits


@pytest.mark.parametrize(("name", "write"), HEADERS.items(), ids=HEADERS)
@pytest.mark.parametrize("role", ["image", "mask"])
def test_a_huge_file_is_refused_from_its_header(tmp_path, name, write, role):
    write(tmp_path / name)
    files = (tmp_path / name,) if role == "image" else (picture(tmp_path / "image.png"), tmp_path / name)
    tracemalloc.start()
    with pytest.raises(InputError, match=rf"{name}.*past the limit of"):
        one(*files)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_one_huge_file_among_pictures_is_skipped_alone(tmp_path):
    tree(tmp_path, "a/1.tif", "a/2.tif", "b/1.tif")
    tifffile.imwrite(
        tmp_path / "b/2.tif",
        iter([np.zeros((1024, 1024), "u1")] + [None] * 143),
        shape=(12_288,) * 2,
        dtype="u1",
        tile=(1024, 1024),
        compression="zlib",
    )
    dataset = load(tmp_path)
    assert [sample.region for sample in dataset.samples] == [None] * 3
    assert "--regions" in dataset.skipped[0].reason


def test_nesting(tmp_path):
    picture(tmp_path.joinpath(*"a" * (limits.NESTING + 1), "1.png"))
    with pytest.raises(InputError, match="folders within folders"):
        load(tmp_path)


def test_counts_and_sizes(tmp_path, monkeypatch):
    for name, value in (("FRAMES", 5), ("ANNOTATION_BYTES", 100), ("INFLATED_BYTES", 1_000), ("FILES", 3)):
        monkeypatch.setattr(limits, name, value)
    tifffile.imwrite(tmp_path / "pages.tif", np.stack([scan()] * 6))
    dicom(tmp_path / "deflated.dcm", scan(), syntax=uid.DeflatedExplicitVRLittleEndian)
    made(tmp_path / "a.json").write_text(" " * 101)
    for attempt in (
        lambda: one(tmp_path / "pages.tif"),
        lambda: one(tmp_path / "deflated.dcm"),
        lambda: one(picture(tmp_path / "a.png"), annotations=tmp_path / "a.json"),
        lambda: load(tmp_path),
        lambda: load(table(tmp_path / "m.csv", "image,label", *[("a.png", "x")] * 4)),
    ):
        with pytest.raises(InputError, match="the limit of"):
            attempt()


def test_a_table_of_too_many_columns_is_refused_beside_images(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "COLUMNS", 3)
    wide = table(tree(tmp_path, "a/1.png", "b/2.png") / "m.csv", "image,label,x,y", ("a/1.png", 0, 1, 2))
    for source, options in ((wide, {}), (tmp_path, {"metadata": wide})):
        with pytest.raises(InputError, match=r"m\.csv has 4 columns"):
            load(source, **options)
