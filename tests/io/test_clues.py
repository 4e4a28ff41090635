"""What a file's tags, name or edge, or a second table, say about how to read it."""

import json

import numpy as np
import pytest
from PIL import Image
from saving import BOX, HEIGHT, WIDTH, dicom, load, made, picture, rasters, region, scan, shades, table, tree

import sidelong
from sidelong import InputError
from sidelong.io.dataset import train_and_test
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions

AXIAL, CORONAL = [1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, -1]


def slice_of(path, number, direction=AXIAL, **tags):
    place = {"ImagePositionPatient": [0, 0, number], "ImageOrientationPatient": direction}
    own = {"Modality": "CT", "PatientID": "P", "SeriesInstanceUID": "1.2", "StudyInstanceUID": "1.3"}
    dicom(path, scan().astype(np.uint16), PixelSpacing=[1, 1], **place | own | tags)


@pytest.mark.parametrize(
    "tags",
    [
        {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]},
        {"SeriesDescription": "AAHead_Scout", "SeriesInstanceUID": "1.4"},
        {"SeriesDescription": "Dose Report", "SeriesInstanceUID": "1.4"},
        {"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]},
        {"direction": CORONAL},
        {"PresentationIntentType": "FOR PROCESSING"},
    ],
)
def test_what_only_accompanies_a_scan_is_left_out_unless_it_is_named_or_alone(tmp_path, tags):
    for number in range(6):
        slice_of(tmp_path / "scans" / f"{number}.dcm", number, PresentationIntentType="FOR PRESENTATION")
    slice_of(tmp_path / "beside" / "odd.dcm", 9, **tags)
    dataset = load(tmp_path, labelled=False)
    assert [sample.path.stem for sample in dataset.samples] == list("012345") and "odd" in str(dataset.notes)
    named = load({"image": list(map(str, tmp_path.rglob("*.dcm")))}, labelled=False)
    assert len(named.samples) == 7 and "odd" in str(named.warnings)
    assert len(load(tmp_path / "beside", labelled=False).samples) == 1


@pytest.mark.parametrize("bits", [8, 16])
def test_a_window_fitted_to_the_lesion_does_not_reach_the_background(tmp_path, bits):
    for number in range(6):
        pixels = np.where(region() & (number % 2 == 1), 250, scan() // 2).astype(f"uint{bits}")
        top = int(pixels.max())
        dicom(tmp_path / f"{number}.dcm", pixels, Modality="MR", WindowCenter=top / 2, WindowWidth=top)

    def spread(dataset):
        return np.ptp([shades(sample)[~region()] for sample in dataset.samples], axis=0).max()

    new = load(tmp_path, labelled=False)
    assert spread(new) == 0 and np.ptp(shades(new.samples[0])) > 100
    alone = load_dataset({"image": [str(tmp_path / "0.dcm")]}, ReadOptions(), labelled=False, scale=new.scale)
    assert np.array_equal(alone.samples[0].read(), new.samples[0].read())
    assert spread(load_dataset(tmp_path, ReadOptions(), labelled=False, scale={})) > 100  # an earlier audit


def test_a_scanner_with_another_unit_is_not_shown_black(tmp_path):
    for number in range(8):
        unit = 100 if number < 3 else 1
        window = {"WindowCenter": 128 * unit, "WindowWidth": (256 + number) * unit}
        pixels = scan().astype(np.uint16) * unit
        dicom(tmp_path / f"{number}.dcm", pixels, Modality="MR", Manufacturer=f"Make {unit}", **window)
    assert all(np.abs(shades(each) - scan()).max() < 6 for each in load(tmp_path, labelled=False).samples)


@pytest.mark.parametrize("sizes", ["dim0,dim1", "Rows,Columns", "orig_height,orig_width", "height,width"])
@pytest.mark.parametrize("form", ["boxes", "runs"])
def test_regions_drawn_on_the_originals_are_scaled_by_a_second_table(tmp_path, sizes, form):
    names, large = ["a", "b", "c"], np.kron(region(), np.ones((5, 3), bool))
    tree(tmp_path / "images", *(f"{name}.png" for name in names))
    edges = np.flatnonzero(np.diff(large.ravel("F"), prepend=False)).reshape(-1, 2)
    runs = " ".join(f"{start + 1} {stop - start}" for start, stop in edges)
    header, cells = (
        ("rle", [runs]) if form == "runs" else ("xmin,ymin,xmax,ymax", np.multiply(BOX, (3, 5) * 2))
    )
    drawn = table(tmp_path / "drawn.csv", f"image_id,{header}", *([name, *cells] for name in names))
    stated = table(tmp_path / "sizes.csv", f"image_id,{sizes}", *([name, *large.shape] for name in names))
    dataset = load(tmp_path / "images", labelled=False, annotations=drawn, metadata=stated)
    assert len(dataset.samples) == 3 and all(np.array_equal(each, region()) for each in rasters(dataset))


@pytest.mark.parametrize(
    ("forms", "patients"),
    [
        (["scan{}_jpg.rf." + digit * 32 for digit in "ab"], 12),
        (["img{}", "img{}_aug_1", "img{}_flip_rot90", "img{} - Copy"], 12),
        (["c{}_slice003", "c{}_slice004"], 12),
        (["wsi_{}_x0_y512", "wsi_{}_x512_y0"], 12),
        (["person{}_virus_1", "person{}_bacteria_2"], 12),
        (["{}_left", "{}_right"], 12),
        (["0000{}_000", "0000{}_001"], 12),
        (["slice_{}", "aug_0_{}", "covid19_aug_{}", "ISIC_00{}", "benign ({})"], 60),
    ],
)
def test_files_made_from_one_source_are_one_patient(tmp_path, forms, patients):
    tree(tmp_path, *(f"{form.format(number)}.png" for form in forms for number in range(12)))
    assert len(set(load(tmp_path, labelled=False).groups)) == patients
    assert len(set(load(tmp_path, labelled=False, group_from=".*").groups)) == 12 * len(forms)


def test_a_class_in_the_names_is_no_source(tmp_path):
    tree(tmp_path, *(f"c{digit}/{digit}_{n}.png" for digit in range(10) for n in range(2)))
    assert len(set(load(tmp_path).groups)) == 20


def test_names_that_each_folder_uses_again_join_nothing_across_folders(tmp_path):
    tree(tmp_path, *(f"{label}/{n}{end}.png" for label in "ab" for n in range(4) for end in ("", "_flip")))
    assert len(set(load(tmp_path).groups)) == 8


@pytest.mark.parametrize(
    ("ground", "rim", "core", "form"),
    [
        (255, 128, 0, "bmp"),
        (255, 0, 0, "1"),
        (255, 128, 0, "jpg"),
        (255, 128, 0, "P"),
        (2, 3, 1, "png"),
        ((255, 255, 255), (255, 0, 0), (0, 0, 0), "tif"),
    ],
)
def test_a_shade_that_surrounds_the_marks_is_the_background(tmp_path, ground, rim, core, form):
    shown = np.array([ground, rim, core], np.uint8)[region() * 1 + region((16, 12, 30, 20))]
    for number, pixels in enumerate([shown, shown, np.broadcast_to(shown[0, 0], shown.shape)]):
        picture(tmp_path / f"{number}.png")
        mask = Image.fromarray(pixels)
        mask = mask.convert(form) if len(form) == 1 else mask
        picture(tmp_path / f"{number}_mask.{'png' if len(form) == 1 else form}", mask)
    found = rasters(load(tmp_path, labelled=False))
    assert (found[0] != region()).sum() <= 4 and not found[2].any()


def test_a_lesion_that_fills_most_of_its_patch_is_not_the_background(tmp_path):
    inside = ~region((0, 0, 12, 12))
    for number in range(3):
        picture(tmp_path / f"{number}.png"), picture(tmp_path / f"{number}_mask.png", inside)
    dataset = load(tmp_path, labelled=False)
    assert np.array_equal(rasters(dataset)[0], inside) and "0, 255" in str(dataset.warnings)


def test_categories_that_no_mask_holds_stop_an_audit_with_the_values_that_they_do(tmp_path):
    for number in range(4):
        picture(tmp_path / "imagesTr" / f"n_{number}_0000.png")
        picture(tmp_path / "labelsTr" / f"n_{number}.png", region() & (number % 2 == 1))
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": {"background": 0, "nodule": 1}}))
    with pytest.raises(InputError, match=r"nodule.* 1\..* 0, 255"):
        load(tmp_path, categories="nodule")
    assert "0, 255" in str(sidelong.inspect(tmp_path, categories="nodule").problems)


@pytest.mark.parametrize(
    "empty", [{}, [{}], {"counts": "", "size": []}, {"counts": [HEIGHT * WIDTH], "size": [HEIGHT, WIDTH]}]
)
def test_an_empty_coco_segmentation_gives_way_to_its_box(tmp_path, empty):
    annotation = {"image_id": 1, "category_id": 1, "bbox": [12, 8, 24, 16], "segmentation": empty}
    document = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": [annotation]}
    made(tree(tmp_path, "a.png") / "coco.json").write_text(json.dumps(document))
    [found] = rasters(load(tmp_path, labelled=False, annotations=tmp_path / "coco.json"))
    assert np.array_equal(found, region())


@pytest.mark.parametrize(
    ("splits", "train", "test"),
    [("train dev test", 0, 2), ("train dev", 0, 1), ("development validation", 0, 1)],
)
def test_dev_is_for_validation_where_there_is_training(tmp_path, splits, train, test):
    names = splits.split()
    dataset = load(
        tree(tmp_path, *(f"{split}/{label}/{split}{label}.png" for split in names for label in "ab"))
    )
    chosen = [set(np.array(dataset.splits)[rows]) for rows in train_and_test(dataset.splits)]
    assert chosen == [{names[train]}, {names[test]}] and set(dataset.labels) == {"a", "b"}


def test_the_camera_becomes_metadata(tmp_path):
    (exif := Image.Exif()).update({271: "Acme\0", 272: "Derm 2"})
    picture(tmp_path / "a.jpg", exif=exif)
    [row] = load(tmp_path, labelled=False).metadata.to_pylist()
    assert (row["exif_make"], row["exif_model"]) == ("Acme", "Derm 2")


def test_a_folder_without_classes_is_read_by_its_manifest(tmp_path):
    rows = [("scans/a.png", "ill", "P"), ("scans/b.png", "well", "P")]
    table(tree(tmp_path / "set", "scans/a.png", "scans/b.png") / "manifest.csv", "image,label,group", *rows)
    assert (load(tmp_path).labels, load(tmp_path).groups) == (["ill", "well"], ["P", "P"])


def test_masks_that_mostly_miss_stop_an_audit_and_one_that_misses_does_not(tmp_path):
    body = np.where(region((30, 4, 62, 44)), 150, 0).astype(np.uint8)
    for number in range(4):
        picture(tmp_path / "ab"[number % 2] / f"{number}.png", body)
        box = (40, 20, 50, 30) if number else (8, 20, 16, 30)
        picture(tmp_path / "ab"[number % 2] / f"{number}_mask.png", region(box))
    assert len(load(tmp_path).samples) == 4
    for mask in tmp_path.rglob("*_mask.png"):
        picture(mask, region((8, 20, 16, 30)))
    with pytest.raises(InputError, match="Most masks"):
        load(tmp_path)
