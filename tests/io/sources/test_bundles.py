import gzip
import io
import pickle
import struct
import zipfile

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import tifffile
from miniatures import png
from saving import load, picture, rasters, region, scan, shades, table

from sidelong.errors import InputError
from sidelong.io import limits

SCANS = np.stack([scan(seed) for seed in range(4)])
MASKS = np.stack([region((20 + n, 8, 40, 24)) for n in range(4)])
COLOUR = np.stack([SCANS, SCANS // 2, SCANS // 3], axis=3)
LABELS = np.array([0, 1, 0, 1])


def pixels(dataset):
    return np.stack([sample.read() for sample in dataset.samples])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        (SCANS, SCANS[..., None]),
        (np.asfortranarray(SCANS), SCANS[..., None]),
        (COLOUR, COLOUR),
        (COLOUR.transpose(0, 3, 1, 2), COLOUR),
        (SCANS.astype(">u2") * 257, SCANS[..., None] / 255),
    ],
)
def test_an_archive_gives_its_pictures_masks_and_columns(tmp_path, save, stored, shown):
    save(tmp_path / "d.npz", x_train=stored, y_train=LABELS, masks_train=MASKS, patient_train=list("ppqq"))
    dataset = load(tmp_path)
    assert np.allclose(pixels(dataset), shown) and np.array_equal(rasters(dataset), MASKS)
    assert (dataset.labels, dataset.groups, dataset.splits) == (list("0101"), list("ppqq"), ["train"] * 4)
    assert len({sample.fingerprint() for sample in dataset.samples}) == 4


def test_volumes_and_several_findings_in_an_archive(tmp_path):
    volumes = np.stack([SCANS, SCANS[::-1], SCANS]).repeat(2, axis=1)
    np.savez(tmp_path / "d.npz", images=volumes, labels=[[1, 1, 0], [0, 0, 0], [0, 1, 0]])
    dataset = load(tmp_path / "d.npz", positive="1", negative="no finding", slices=2)
    assert (dataset.comparisons[0].y.tolist(), len(set(dataset.groups))) == ([1, 1, 0, 0, 1, 1], 3)
    assert np.array_equal(pixels(dataset)[:2, ..., 0], volumes[0, [2, 6]])


def test_idx_files_as_mnist_has_them(tmp_path):
    for name, values in (("images-idx3", SCANS), ("labels-idx1", LABELS.astype(np.uint8))):
        header = struct.pack(f">4B{values.ndim}I", 0, 0, 8, values.ndim, *values.shape)
        (tmp_path / f"t10k-{name}-ubyte.gz").write_bytes(gzip.compress(header + values.tobytes()))
    dataset = load(tmp_path)
    assert np.array_equal(pixels(dataset)[..., 0], SCANS) and dataset.labels == list("0101")


@pytest.mark.parametrize("cell", [png, lambda pixels: {"bytes": png(pixels), "path": None}])
def test_parquet_gives_its_pictures_and_masks_and_skips_a_damaged_one(tmp_path, cell):
    frame = pd.DataFrame({"scan": map(cell, SCANS), "annotation": map(cell, MASKS), "label": LABELS})
    frame.loc[4] = [None, cell(MASKS[0]), 1]
    frame.to_parquet(tmp_path / "d.parquet", row_group_size=3)
    dataset = load(tmp_path / "d.parquet")
    assert np.array_equal(pixels(dataset)[..., 0], SCANS) and np.array_equal(rasters(dataset), MASKS)
    assert [(file.image, file.reason) for file in dataset.skipped] == [
        ("d.parquet/scan/4", "its cell holds no picture")
    ]
    assert pickle.loads(pickle.dumps(dataset.samples)) == dataset.samples
    with pytest.raises(InputError, match="Save it as Parquet"):
        load(frame)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_cell_of_parquet_may_hold_tiff(tmp_path, dtype):
    def tiff(pixels):
        tifffile.imwrite(file := io.BytesIO(), pixels.astype(dtype))
        return {"bytes": file.getvalue(), "path": "x.tif"}

    pd.DataFrame({"image": map(tiff, SCANS), "mask": map(tiff, MASKS), "label": LABELS}).to_parquet(
        tmp_path / "d.parquet"
    )
    dataset = load(tmp_path)
    assert np.array_equal([each.values()[..., 0] for each in dataset.samples], SCANS)
    assert np.array_equal(rasters(dataset), MASKS)


@pytest.mark.parametrize("ending", ["", ".gz"])
def test_patchcamelyon_as_it_is_shipped(tmp_path, ending):
    def save(split, word, values):
        with h5py.File(content := io.BytesIO(), "w") as file:
            file[word] = values
        packed = gzip.compress(content.getvalue()) if ending else content.getvalue()
        (path := tmp_path / f"camelyonpatch_level_2_split_{split}_{word}.h5{ending}").write_bytes(packed)
        return path

    for split in ("test", "train"):
        pictures = save(split, "x", COLOUR)
        save(split, "y", LABELS.astype(np.uint8).reshape(-1, 1, 1, 1))
        rows = [(n, 0, 0, True, f"{split}_{n // 2}") for n in range(4)]
        table(
            tmp_path / f"camelyonpatch_level_2_split_{split}_meta.csv",
            ",coord_y,coord_x,tumor_patch,wsi",
            *rows,
        )
    save("train", "mask", MASKS[..., None])
    dataset = load(tmp_path)
    assert np.array_equal(pixels(dataset), [*COLOUR, *COLOUR]) and dataset.labels == list("01010101")
    assert dataset.splits == ["test"] * 4 + ["train"] * 4 and dataset.groups[1:3] == ["test_0", "test_1"]
    assert not any(dataset.lesions) and np.array_equal(rasters(load(pictures)), MASKS)
    assert len({sample.fingerprint() for sample in dataset.samples}) == 4
    save("test", "y", LABELS[:3])
    with pytest.raises(InputError, match="another number of rows"):
        load(tmp_path)


def test_one_hdf5_file_may_hold_everything_in_groups(tmp_path):
    with h5py.File(tmp_path / "d.hdf5", "w") as file:
        file.create_dataset("train/images", data=SCANS, compression="gzip")
        file["train/labels"] = ["well", "ill"] * 2
    dataset = load(tmp_path / "d.hdf5")
    assert np.array_equal(pixels(dataset)[..., 0], SCANS) and dataset.labels == ["well", "ill"] * 2


def test_a_manifest_may_name_pictures_within_a_bundle(tmp_path):
    np.savez(tmp_path / "d.npz", images=SCANS)
    rows = [(f"../d.npz/images/{n}", n) for n in (3, 1)]
    assert np.array_equal(
        pixels(load(table(tmp_path / "out/m.csv", "image,label", *rows)))[..., 0], SCANS[[3, 1]]
    )


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the archive was unpickled",)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": SCANS, "labels": np.array([Trap()] * 4)}, "pickled objects"),
        ({"images": np.full((2, 2, 2), Trap()), "labels": [0, 1]}, "not plain numbers"),
        ({"images": SCANS[0]}, "no array of images"),
        ({"t1": SCANS, "t2": SCANS}, "any of t1, t2"),
        ({"images": SCANS}, "no column 'label'"),
    ],
)
def test_an_archive_that_cannot_be_used_says_why(tmp_path, arrays, message):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "d.npz")


@pytest.mark.parametrize(
    ("packing", "message"), [(zipfile.ZIP_DEFLATED, "past the limit"), (zipfile.ZIP_STORED, "cut short")]
)
def test_an_archive_is_refused_from_its_header(tmp_path, packing, message):
    with (
        zipfile.ZipFile(tmp_path / "d.npz", "w", packing) as archive,
        archive.open("images.npy", "w") as file,
    ):
        header = {"descr": "|u1", "fortran_order": False, "shape": (10**5, 1000, 1000)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "d.npz")


def test_a_group_of_rows_past_the_limit_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BUNDLE_BYTES", 1000)
    pd.DataFrame({"image": map(png, SCANS), "label": LABELS}).to_parquet(tmp_path / "d.parquet")
    with pytest.raises(InputError, match="row_group_size"):
        load(tmp_path)


def test_an_image_with_no_finding_is_a_negative(tmp_path):
    np.savez(tmp_path / "a.npz", images=[scan(n) for n in range(4)], labels=np.eye(4, 3, dtype=int))
    assert load(tmp_path / "a.npz", positive="1").comparisons[0].y.tolist() == [0, 1, 0, 0]


def test_parquet_with_the_mask_first_or_with_paths_alone(tmp_path):
    kind = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    masks, images = ([{"bytes": png(pixels)}] * 2 for pixels in (region(), scan()))
    paths = [{"path": picture(tmp_path / f"{n}.png").name} for n in range(2)]
    for columns in ({"mask": masks, "img": images}, {"image": paths, "mask": masks}):
        data = pa.table({name: pa.array(cells, kind) for name, cells in columns.items()} | {"label": [0, 1]})
        pyarrow.parquet.write_table(data, tmp_path / "a.parquet")
        dataset = load(tmp_path / "a.parquet")
        assert np.array_equal(shades(dataset.samples[1]), scan()) and np.array_equal(
            rasters(dataset)[1], region()
        )
