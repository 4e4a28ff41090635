import sys
import tracemalloc

import numpy as np
import pytest
import tifffile
from PIL import Image
from saving import annotate, load, made, one, picture, rasters, region, said

from sidelong.errors import InputError
from sidelong.io import limits
from sidelong.io.formats.slide import open_pyramid
from sidelong.io.lesions.foreground import Choice
from sidelong.io.lesions.picture_masks import SlideMask

SIDE = 2048
TUMOUR = (600, 600, 900, 900)


@pytest.fixture(scope="module")
def tissue():
    """Stained on the left three quarters, and glass on the right."""
    y, x = np.indices((SIDE, SIDE))
    pixels = np.dstack([x // 16 + 60, y // 16 + 40, (x + y) // 32 + 50]).astype(np.uint8)
    pixels[:, 1536:] = 245
    return pixels


def slide(path, pixels, microns=0.5, **settings):
    with tifffile.TiffWriter(made(path)) as file:
        for step in (1, 2, 8):
            size = {"resolution": (1e4 / microns / step,) * 2, "resolutionunit": "CENTIMETER"}
            file.write(
                pixels[::step, ::step],
                tile=(256, 256),
                subfiletype=int(step > 1),
                metadata=None,
                **size,
                **settings,
            )
    return path


def crop(pixels, box):
    return pixels[box[1] : box[3], box[0] : box[2]]


@pytest.mark.parametrize("name", ["a.tif", "a.svs"])
def test_regions_are_the_slides_own_tissue(tmp_path, tissue, name):
    path = slide(
        tmp_path / name, tissue, description="Aperio Image Library\n|MPP = 0.5" if "svs" in name else None
    )
    dataset = one(path)
    assert len(dataset.samples) == 12 and len(set(dataset.groups)) == 1
    assert all(np.array_equal(sample.read(), crop(tissue, sample.region)) for sample in dataset.samples)
    assert len({sample.fingerprint() for sample in dataset.samples}) == 12


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"rowsperstrip": 50, "compression": "zlib"},
        {"tile": (48, 80), "compression": "lzw"},
        {"planarconfig": "separate"},
    ],
)
def test_any_box_of_any_tiff_layout(tmp_path, tissue, settings):
    pixels = tissue[:300, :400]
    stored = pixels.transpose(2, 0, 1) if "planarconfig" in settings else pixels
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", **settings)
    with open_pyramid(tmp_path / "a.tif") as pyramid:
        for box in ((0, 0, 400, 300), (79, 47, 161, 101), (399, 299, 400, 300)):
            assert np.array_equal(pyramid.read(0, box), crop(pixels, box))


def test_slides_are_read_at_one_resolution(tmp_path, tissue):
    slide(tmp_path / "fine.tif", tissue, 0.5)
    slide(tmp_path / "coarse.tif", tissue[::2, ::2], 1.0)
    dataset = load(tmp_path, labelled=False)
    coarse, fine = (
        [sample.read() for sample in dataset.samples if name in sample.name] for name in ("coarse", "fine")
    )
    assert np.array_equal(coarse, fine) and "1 µm per pixel" in said(dataset)
    sample = one(tmp_path / "fine.tif", resolution=0.75).samples[0]
    expected = Image.fromarray(crop(tissue, sample.region)).resize((512, 512))
    assert np.abs(sample.read() - np.array(expected, int)).mean() < 1


def test_transparent_areas_are_glass(tmp_path, tissue):
    clear = np.dstack([tissue, np.full((SIDE, SIDE), 255, np.uint8)])
    clear[:, 1200:] = 0
    dataset = one(slide(tmp_path / "a.tif", clear, extrasamples=["unassalpha"]))
    assert max(sample.region[0] for sample in dataset.samples) == 1024
    assert min(sample.read().min() for sample in dataset.samples) >= 40


@pytest.mark.parametrize("kind", ["geojson", "asap", "yolo box", "mask.png", "mask.tif"])
def test_regions_keep_clear_of_the_lesion_which_labels_the_slide(tmp_path, tissue, kind):
    slide(tmp_path / "tumour.tif", tissue)
    slide(tmp_path / "normal.tif", tissue)
    options = {}
    if kind.startswith("mask"):
        mask = np.zeros((SIDE, SIDE), np.uint8)
        crop(mask, TUMOUR)[:] = 1
        slide(tmp_path / f"tumour_{kind}", mask) if "tif" in kind else picture(
            tmp_path / f"tumour_{kind}", mask[::4, ::4]
        )
    else:
        options["annotations"] = annotate(
            kind, tmp_path / "drawn", {"tumour.tif": (SIDE, SIDE, [("lesion", TUMOUR)])}
        )
    dataset = load(tmp_path, **options)
    assert dataset.labels == ["no lesion"] * 12 + ["lesion"] * 11
    assert (512, 512, 1024, 1024) not in [sample.region for sample in dataset.samples[12:]]
    assert not any(mask.any() for mask in rasters(dataset)[12:])


def test_where_no_region_is_clear_each_gets_its_part_of_the_lesion(tmp_path, tissue):
    path = annotate("geojson", tmp_path, {"a.tif": (SIDE, SIDE, [("x", (100, 200, 2000, 1900))])})
    dataset = one(slide(tmp_path / "a.tif", tissue), annotations=path)
    whole = np.zeros((SIDE, SIDE), bool)
    whole[200:1900, 100:2000] = True
    assert np.array_equal(rasters(dataset), [crop(whole, sample.region) for sample in dataset.samples])


def test_a_mask_with_no_small_level_is_read_in_bands(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "REGION_PIXELS", 300_000)
    tifffile.imwrite(
        tmp_path / "m.tif", region((160, 400, 800, 1600), SIDE, SIDE).astype(np.uint8), tile=(256, 256)
    )
    mask = SlideMask(tmp_path / "m.tif", (SIDE, SIDE), (0, 0, SIDE, SIDE), Choice(), (0, 0, SIDE, SIDE))
    assert np.array_equal(mask.raster(256, 256), region((20, 50, 100, 200), 256, 256))


def test_a_huge_slide_is_read_in_little_memory(tmp_path, tissue):
    side, tile = 51_200, tissue[:1024, :1024]
    tiles = (tile if n % 251 == 0 else None for n in range(50 * 50))
    tifffile.imwrite(
        tmp_path / "a.tif", tiles, shape=(side, side, 3), dtype="u1", tile=(1024, 1024), compression="zlib"
    )
    tracemalloc.start()
    samples = one(tmp_path / "a.tif", regions=8).samples
    assert samples and all(sample.read().max() < 245 for sample in samples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_a_blank_slide_and_a_missing_library_give_their_reasons(tmp_path, tissue, monkeypatch):
    with pytest.raises(InputError, match="no tissue"):
        one(slide(tmp_path / "a.tif", np.full_like(tissue, 250)))
    monkeypatch.setitem(sys.modules, "openslide", None)
    with pytest.raises(InputError, match="pip install openslide-python openslide-bin"):
        one(slide(tmp_path / "a.svs", tissue))
