import warnings
from pathlib import Path

import highdicom
import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_voi, convert_color_space
from pydicom.sr.codedict import codes
from saving import (
    HEIGHT,
    WIDTH,
    dicom,
    load,
    made,
    one,
    picture,
    rasters,
    region,
    said,
    scan,
    series,
    shades,
    table,
)

from sidelong.errors import InputError
from sidelong.io.formats.dicom.datasets import read_frame

GREY = scan()
DEEP = GREY.astype(np.uint16) * 16
COLOUR = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])
WHOLE = {"WindowCenter": 2040, "WindowWidth": 4081}
SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"


def palette():
    ramp = (np.arange(256, dtype="<u2") * 257).tobytes()
    tables = {f"{colour}PaletteColorLookupTableData": ramp for colour in ("Red", "Green", "Blue")}
    return tables | {name.replace("Data", "Descriptor"): [256, 0, 16] for name in tables}


@pytest.mark.parametrize(
    ("pixels", "settings", "expected"),
    [
        (GREY, {}, GREY),
        (255 - GREY, {"model": "MONOCHROME1"}, GREY),
        (DEEP, {"bits": 12}, GREY),
        (4095 - DEEP, {"model": "MONOCHROME1", "bits": 12}, GREY),
        (4080 - DEEP, {"model": "MONOCHROME1", "bits": 12, **WHOLE}, GREY),
        (DEEP, {"WindowCenter": [2040, 10], "WindowWidth": [4081, 5]}, GREY),
        (
            GREY.astype(np.int16) - 100,
            {"RescaleSlope": 2, "RescaleIntercept": -800, "WindowCenter": -745, "WindowWidth": 511},
            GREY,
        ),
        (DEEP, {"WindowCenter": 1020, "WindowWidth": 2041}, np.minimum(GREY * 2.0, 255)),
        (COLOUR, {"model": "RGB"}, COLOUR),
        (convert_color_space(COLOUR, "RGB", "YBR_FULL"), {"model": "YBR_FULL"}, COLOUR),
        (GREY, {"model": "PALETTE COLOR", **palette()}, np.dstack([GREY] * 3)),
        *(
            case
            for syntax in (
                uid.RLELossless,
                uid.JPEGLSLossless,
                uid.JPEG2000Lossless,
                uid.ImplicitVRLittleEndian,
                uid.DeflatedExplicitVRLittleEndian,
            )
            for case in (
                (DEEP, {"syntax": syntax, **WHOLE}, GREY),
                (COLOUR, {"syntax": syntax, "model": "RGB"}, COLOUR),
            )
        ),
    ],
)
def test_dicom_reads_as_a_viewer_shows_it(tmp_path, pixels, settings, expected):
    dicom(tmp_path / "IM0001", pixels, **settings)
    [sample] = load(tmp_path, labelled=False).samples
    assert np.abs(shades(sample) - expected).max() <= 1.5


@pytest.mark.parametrize(
    ("syntax", "pixels", "settings"),
    [
        (uid.JPEGBaseline8Bit, GREY, {"level": 100}),
        (uid.JPEGLosslessSV1, DEEP, {"lossless": True, "bitspersample": 16}),
    ],
)
def test_jpeg_baseline_and_lossless(tmp_path, syntax, pixels, settings):
    dataset = dicom(tmp_path / "a.dcm", pixels)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = encapsulate([imagecodecs.jpeg8_encode(pixels, **settings)])
    dataset["PixelData"].VR = "OB"
    dataset.save_as(tmp_path / "a.dcm")
    assert np.abs(shades(one(tmp_path / "a.dcm").samples[0]) - GREY).max() <= 2


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_windows_agree_with_pydicom(tmp_path, function):
    dataset = dicom(tmp_path / "a.dcm", DEEP, WindowCenter=1500, WindowWidth=900, VOILUTFunction=function)
    expected = pydicom.pixels.apply_windowing(DEEP, dataset) / 257
    assert np.allclose(shades(one(tmp_path / "a.dcm").samples[0]), expected, atol=0.01)


def test_a_lookup_table_and_a_given_window(tmp_path):
    lookup = Dataset()
    lookup.add_new("LUTDescriptor", "US", [4096, 0, 12])
    lookup.add_new("LUTData", "OW", (np.arange(4096) ** 2 // 4096).astype("<u2").tobytes())
    dataset = dicom(tmp_path / "a.dcm", DEEP, VOILUTSequence=[lookup])
    assert np.allclose(
        shades(one(tmp_path / "a.dcm").samples[0]), apply_voi(DEEP, dataset) / 4095 * 255, atol=0.01
    )
    assert np.allclose(shades(one(tmp_path / "a.dcm", window=(0, 8160)).samples[0]), GREY / 2, atol=0.01)


@pytest.mark.parametrize("syntax", [None, uid.RLELossless, uid.DeflatedExplicitVRLittleEndian])
def test_frames_of_a_clip_are_sampled_evenly_and_share_a_group(tmp_path, syntax):
    frames = np.stack([scan(seed) for seed in range(8)])
    dicom(tmp_path / "clip.dcm", frames, syntax=syntax)
    dataset = one(tmp_path / "clip.dcm", picture(tmp_path / "m.png", region()), slices=4)
    assert np.array_equal([shades(sample) for sample in dataset.samples], frames[1::2])
    assert len(set(dataset.groups)) == 1 and len({sample.fingerprint() for sample in dataset.samples}) == 4
    assert np.array_equal(rasters(dataset), [region()] * 4)


def test_acquisition_tags_are_metadata_and_identifying_ones_never(tmp_path):
    private = {
        "PatientName": "Secret^Sam",
        "PatientBirthDate": "19570203",
        "StudyDate": "20190405",
        "AccessionNumber": "ACC123",
        "InstitutionName": "Secret Hospital",
        "OperatorsName": "Secret^Op",
        "DeviceSerialNumber": "SN777",
    }
    for n, patient in enumerate(("007", "007", "7", "ANON")):
        acquired = {
            "Manufacturer": "Acme",
            "StationName": "room 2",
            "PixelSpacing": [0.5, 0.5],
            "ViewPosition": "PA",
            "Exposure": 3,
        }
        dicom(tmp_path / f"{'ab'[n % 2]}/{n}.dcm", GREY, PatientID=patient, **acquired, **private)
    dataset = load(tmp_path)
    assert dataset.groups == ["007", "7", "007", "b/3.dcm"]
    row = dataset.metadata.to_pylist()[0]
    assert [row[name] for name in acquired] == ["Acme", "room 2", "0.5", "PA", "3"]
    assert row["Institution"] == "institution 1"
    assert not any(value in repr((row, dataset)) for value in private.values())
    manifest = table(tmp_path / "m.csv", "image,label,group", ("a/0.dcm", "a", "x"), ("b/1.dcm", "b", "y"))
    assert load(manifest).groups == ["x", "y"]


def segment(path, images, labels, kind="BINARY", **settings):
    described = [
        highdicom.seg.SegmentDescription(number, name, codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
        for number, name in enumerate(("liver", "tumour"), 1)
    ]
    identity = (uid.generate_uid(), 2, uid.generate_uid(), 1, "maker", "model", "1", "1")
    highdicom.seg.Segmentation(images, labels, kind, described, *identity, **settings).save_as(made(path))


def marked():
    labels = np.zeros((6, HEIGHT, WIDTH), np.uint8)
    labels[1:4, 2:30, 5:40] = 1
    labels[2][region()] = 2
    return labels


def test_a_series_is_ordered_by_position_and_sampled_evenly(tmp_path):
    series(tmp_path)
    dataset = load(tmp_path, labelled=False, slices=3)
    order = np.argsort(dataset.metadata["slice_position"].to_pylist())
    assert np.array_equal([shades(dataset.samples[row]) for row in order], [scan(z) for z in (1, 3, 5)])
    assert dataset.default_adjust == ("slice_position",) and set(dataset.groups) == {"P1"}


@pytest.mark.parametrize("studies", [1, 2])
def test_slices_share_a_group_even_without_a_patient_id(tmp_path, studies):
    for number in range(studies):
        series(tmp_path / "ab"[number], patient="")
    assert np.unique(load(tmp_path, labelled=False).groups, return_counts=True)[1].tolist() == [6] * studies


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize("given", ["beside", "as a file", "as a folder"])
def test_a_segmentation_lies_on_its_own_slices(tmp_path, kind, given):
    segment(tmp_path / "p/outline/1-1.dcm", series(tmp_path / "p/ct"), marked(), kind)
    mask = {"as a file": "p/outline/1-1.dcm", "as a folder": "p/outline"}.get(given)
    source = table(tmp_path / "m.csv", "image,mask", ("p/ct", mask)) if mask else tmp_path
    for categories, expected in (((), marked() > 0), ("Tumour", marked() == 2)):
        dataset = load(source, labelled=False, categories=categories)
        order = np.argsort(dataset.metadata["slice_position"].to_pylist())
        assert np.array_equal(np.array(rasters(dataset))[order], expected)


def test_a_segmentation_on_another_grid_is_aligned_by_geometry(tmp_path):
    images = series(tmp_path)
    whole = highdicom.get_volume_from_series(images, apply_modality_transform=False)
    by_level = marked() if whole.position[2] == 0 else marked()[::-1]
    cropped = whole.with_array(by_level)[:, 1:41, 3:51].flip_spatial([0, 2]).permute_spatial_axes([0, 2, 1])
    segment(tmp_path / "seg.dcm", images, cropped.ensure_handedness("LEFT_HANDED", flip_axis=0))
    dataset = load(tmp_path, labelled=False)
    order = np.argsort(dataset.metadata["slice_position"].to_pylist())
    assert np.array_equal(np.array(rasters(dataset))[order], marked() > 0)


def test_a_segmentation_of_other_images(tmp_path):
    segment(tmp_path / "data/1.dcm", series(tmp_path / "other"), marked())
    series(tmp_path / "data/ct")
    dataset = load(tmp_path / "data", labelled=False)
    assert not any(dataset.lesions) and "none of the images" in said(dataset)
    with pytest.raises(InputError, match="was not made on"):
        one(tmp_path / "data/ct", tmp_path / "data/1.dcm")
    with pytest.raises(InputError, match="The segments are: liver, tumour"):
        one(tmp_path / "other", tmp_path / "data/1.dcm", categories="spleen")


def test_a_plain_dicom_may_be_a_mask_and_other_objects_are_set_aside(tmp_path):
    dicom(tmp_path / "x.dcm", GREY)
    dicom(tmp_path / "x_mask.dcm", region().astype(np.uint8) * 255)
    dicom(tmp_path / "dose.dcm", DEEP, SOPClassUID=uid.RTDoseStorage)
    dataset = load(tmp_path, labelled=False)
    assert np.array_equal(rasters(dataset), [region()])
    assert [(file.image, "RT Dose" in file.reason) for file in dataset.skipped] == [("dose.dcm", True)]


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.dcm")), ids=lambda path: path.stem)
def test_pydicoms_own_files_match_its_decoding_or_are_refused(path):
    try:
        samples = one(path).samples
        pixels = [sample.read() for sample in samples]
    except InputError as error:
        assert len(str(error)) > 10
        with warnings.catch_warnings(action="ignore"), pytest.raises(Exception):  # noqa: B017
            pydicom.dcmread(path, force=True).pixel_array  # noqa: B018
        return
    assert all(np.isfinite(each).all() for each in pixels)
    with warnings.catch_warnings(action="ignore"):
        try:
            reference = pydicom.dcmread(path, force=True).pixel_array
        except (AttributeError, RuntimeError):
            return
    for sample in samples:
        expected = reference if sample.frame is None else reference[sample.frame]
        assert np.array_equal(read_frame(path, sample.frame)[0], expected)


def test_a_segmentation_follows_oblong_pixels(tmp_path):
    segment(tmp_path / "seg.dcm", series(tmp_path, spacing=(0.4, 0.8)), marked())
    dataset = load(tmp_path, labelled=False)
    order = np.argsort(dataset.metadata["slice_position"].to_pylist())
    assert np.array_equal(np.array(rasters(dataset))[order], np.repeat(marked() > 0, 2, axis=2))
