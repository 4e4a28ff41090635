import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import DataElement, Dataset, uid
from saving import BOX, HEIGHT, WIDTH, annotate, dicom, load, one, picture, rasters, region, scan, shades

from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions

GREY = scan()
DEEP = GREY.astype(np.uint16) * 16
WHOLE = {"WindowCenter": 2040, "WindowWidth": 4081}
OUTSIDE = ~region((4, 4, 60, 44))


def lookup(descriptor, content):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", descriptor)
    item.add_new("LUTData", "OW" if isinstance(content, bytes) else "US", content)
    return [item]


def with_elements(path, pixels, *elements, **settings):
    dataset = dicom(path, pixels, **settings)
    for element in elements:
        dataset.add(DataElement(*element))
    dataset.save_as(path)
    return path


@given(
    st.integers(8, 16), st.sampled_from([256, 1001, 4096, 65_536]), st.integers(-2000, 2000), st.booleans()
)
def test_a_lookup_table_of_any_depth_length_and_start(tmp_path_factory, bits, length, start, packed):
    rng = np.random.default_rng(bits)
    entries = np.append(rng.integers(0, 2**bits, length - 1), 2**bits - 1)
    content = entries.astype("u1" if packed and bits == 8 else "<u2").tobytes()
    stored = rng.integers(-3000, 8000, (8, 8)).astype(np.int16)
    path = tmp_path_factory.mktemp("lut") / "a.dcm"
    descriptor = [length % 65_536, start % 65_536, bits]
    dicom(path, stored, VOILUTSequence=lookup(descriptor, content + bytes(len(content) % 2)))
    expected = entries[np.clip(stored.astype(int) - start, 0, length - 1)] / (2**bits - 1) * 255
    assert np.allclose(shades(one(path).samples[0]), expected, atol=0.01)


@pytest.mark.parametrize(
    ("stated", "entries"), [(16, np.arange(4096)), (8, np.arange(4096)), (8, np.arange(4096) // 16)]
)
def test_a_lookup_table_of_numbers_whose_stated_depth_may_be_wrong(tmp_path, stated, entries):
    dicom(tmp_path / "a.dcm", DEEP, VOILUTSequence=lookup([4096, 0, stated], entries.tolist()))
    assert np.abs(shades(one(tmp_path / "a.dcm").samples[0]) - GREY).max() <= 1


def test_a_modality_table_of_any_depth(tmp_path):
    table = lookup([4096, 0, 12], np.arange(4095, -1, -1, dtype="<u2").tobytes())
    dicom(tmp_path / "a.dcm", 4095 - DEEP, ModalityLUTSequence=table, **WHOLE)
    assert np.abs(shades(one(tmp_path / "a.dcm").samples[0]) - GREY).max() <= 1


@pytest.mark.parametrize("window", [{}, WHOLE])
@pytest.mark.parametrize(
    ("value", "elements", "settings"),
    [
        (-32_768, [("PixelPaddingValue", "SS", -32_768)], {}),
        (-2000, [("PixelPaddingValue", "US", 63_536)], {}),
        (-2000, [("PixelPaddingValue", "SS", -2000)], {"syntax": uid.ImplicitVRLittleEndian}),
        (30_000, [("PixelPaddingValue", "SS", 32_767), ("PixelPaddingRangeLimit", "SS", 20_000)], {}),
    ],
)
def test_padding_is_black_and_leaves_the_scale_alone(tmp_path, value, elements, settings, window):
    padded = np.where(OUTSIDE, value, DEEP.astype(int)).astype(np.int16)
    with_elements(tmp_path / "a.dcm", padded, *elements, **settings, **window)
    dicom(tmp_path / "b.dcm", DEEP.astype(np.int16), **window)
    seen = [shades(sample) for sample in load(tmp_path, labelled=False).samples]
    assert np.abs(np.subtract(seen, [np.where(OUTSIDE, 0, GREY), GREY])).max() <= 1


@pytest.mark.parametrize("window", [{}, {"WindowCenter": 2048, "WindowWidth": 4096}])
@pytest.mark.parametrize(
    "settings",
    [
        {"model": "MONOCHROME1"},
        {"PresentationLUTShape": "INVERSE"},
        {"model": "MONOCHROME1", "PresentationLUTShape": "INVERSE"},
    ],
)
def test_an_inverted_file_is_inverted_once_within_the_bits_in_use(tmp_path, settings, window):
    dicom(tmp_path / "a.dcm", DEEP, **window)
    dicom(tmp_path / "b.dcm", 4095 - DEEP, **settings, **window)
    plain, inverted = map(shades, load(tmp_path, labelled=False).samples)
    assert np.allclose(plain, inverted, atol=0.01) and np.abs(plain - GREY).max() <= 1


def test_inverted_files_keep_their_brightness_and_an_earlier_scale(tmp_path):
    dicom(tmp_path / "all/bright.dcm", 4095 - DEEP, "MONOCHROME1")
    dicom(tmp_path / "all/dark.dcm", 4095 - DEEP // 4, "MONOCHROME1")
    dicom(tmp_path / "later/a.dcm", 1000 - DEEP // 8, "MONOCHROME1")
    earlier = load(tmp_path / "all", labelled=False)
    bright, dark = map(shades, earlier.samples)
    assert np.allclose(bright, dark * 4, atol=0.01)
    assert earlier.scale["inverted"] == [4095, 0]  # a saved audit holds a black and a white for each entry
    for scale in (earlier.scale, {"integer": [61_440, 65_536]}):  # the second counted down from 65,535
        [later] = load_dataset(tmp_path / "later", ReadOptions(), labelled=False, scale=scale).samples
        assert np.abs(shades(later) - (3095 + DEEP // 8) / 16.06).max() < 1


@pytest.mark.parametrize(
    ("attributes", "factors"),
    [
        ({"PixelAspectRatio": [2, 1]}, (2, 1)),
        ({"PixelSpacing": [0.1, 0.3]}, (1, 3)),
        ({"ImagerPixelSpacing": [0.4, 0.2]}, (2, 1)),
        ({"PixelSpacing": [0.2, 0.201], "PixelAspectRatio": [2, 1]}, (1, 1)),
        ({"PixelAspectRatio": [0, 0]}, (1, 1)),
    ],
)
def test_oblong_pixels_are_stretched_with_their_masks_and_shapes(tmp_path, attributes, factors):
    image, expected = tmp_path / "a.dcm", np.kron(region(), np.ones(factors, bool))
    dicom(image, region().astype(np.uint8) * 200, **attributes)
    assert np.array_equal(shades(one(image).samples[0]) > 100, expected)
    for name, mask in (("stored.png", region()), ("shown.png", expected)):
        assert np.array_equal(rasters(one(image, picture(tmp_path / name, mask)))[0], expected)
    for kind in ("coco box", "geojson"):
        path = annotate(kind, tmp_path / kind, {"a.dcm": (WIDTH, HEIGHT, [("x", BOX)])})
        assert np.array_equal(rasters(one(image, annotations=path))[0], expected)


def test_overlay_planes_are_counted_by_class_and_not_drawn(tmp_path):
    overlay = [
        ((0x6002, 0x10), "US", HEIGHT),
        ((0x6002, 0x11), "US", WIDTH),
        ((0x6002, 0x3000), "OW", b"\xff" * 384),
    ]
    with_elements(tmp_path / "ill/1.dcm", GREY, *overlay)
    dicom(tmp_path / "well/1.dcm", GREY)
    dataset = load(tmp_path)
    assert "overlay plane is stored in 1 DICOM file (ill/1.dcm). By class: ill (1)." in dataset.warnings[0]
    assert np.array_equal(shades(dataset.samples[0]), GREY)
