import numpy as np
import pytest
import tifffile
from saving import annotate, one, picture, rasters, region, said, scan, shades

from sidelong.io.formats.probe import probe
from sidelong.io.formats.slide import open_pyramid

PINK, PURPLE = (220, 150, 200), (60, 20, 90)


def section(side, tumour):
    return np.where(region(tumour, side, side)[..., None], PURPLE, PINK).astype(np.uint8)


def test_philips_levels_are_padded_and_their_scale_is_in_the_description(tmp_path):
    side, steps = 5 * 256, (1, 2, 4, 8)
    spacings = "".join(
        '<DataObject ObjectType="PixelDataRepresentation"><Attribute Name="DICOM_PIXEL_SPACING">'
        f"&quot;{0.00025 * step}&quot; &quot;{0.00025 * step}&quot;</Attribute></DataObject>"
        for step in steps
    )
    pixels = section(side, (768, 512, 1024, 1024))
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for step in steps:
            padding = -(side // step) % 256
            level = np.pad(pixels[::step, ::step], ((0, padding), (0, padding), (0, 0)), constant_values=255)
            text = f"<DataObject>{spacings}</DataObject>" if step == 1 else "level"
            file.write(level, tile=(256, 256), software="Philips DP v1.0", description=text, metadata=None)
    [sample] = one(tmp_path / "a.tif", resolution=0.5).samples
    x0, y0, x1, y1 = sample.region
    assert x1 - x0 == 1024 and np.array_equal(sample.read(), pixels[y0:y1:2, x0:x1:2])


@pytest.mark.parametrize(
    "settings",
    [
        {
            "description": "Aperio Image Library v12\n64x48|AppMag = 40|MPP = 0,2500|Left = 1",
            "metadata": None,
        },
        {"ome": True, "metadata": {"PhysicalSizeX": 0.25}},
        {"ome": True, "metadata": {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm"}},
        {"imagej": True, "resolution": (4, 4), "metadata": {"unit": "um"}},
        {"resolution": (40_000, 40_000), "resolutionunit": "CENTIMETER"},
    ],
)
def test_each_vendors_scale(tmp_path, settings):
    tifffile.imwrite(tmp_path / "a.tif", scan(), **settings)
    assert probe(tmp_path / "a.tif").microns == pytest.approx(0.25)


def leica(path):
    """A scan of 1,024 pixels at (1536, 2048) in a plane of 4,096."""
    description = (
        '<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        '<collection sizeX="2048000" sizeY="2048000"><barcode>QQ==</barcode><image>'
        '<creationDate>2021-02-03T00:00:00Z</creationDate><device model="a" version="2"/>'
        '<pixels sizeX="1024" sizeY="1024">'
        '<dimension sizeX="1024" sizeY="1024" r="0" ifd="0"/></pixels>'
        '<view sizeX="512000" sizeY="512000" offsetX="768000" offsetY="1024000"/>'
        "<scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>"
        "<illuminationSettings><numericalAperture>0.4</numericalAperture>"
        "<illuminationSource>brightfield</illuminationSource>"
        "</illuminationSettings></scanSettings></image></collection></scn>"
    )
    pixels = section(1024, (128, 256, 896, 768))
    tifffile.imwrite(path, pixels, bigtiff=True, tile=(256, 256), description=description, metadata=None)
    return path


@pytest.mark.parametrize(
    ("name", "kind", "corner"),
    [("a.scn", "geojson", 0), ("a.tif", "geojson", 1), ("a.scn", "asap", 1), ("a.scn", "mask", 0)],
)
def test_shapes_count_from_the_scanned_part_or_from_the_whole_slide(tmp_path, name, kind, corner):
    box = np.add((128, 256, 896, 768), np.multiply(corner, (1536, 2048) * 2)).tolist()
    if kind == "mask":
        dataset = one(leica(tmp_path / name), picture(tmp_path / "m.png", region(box, 1024, 1024)[::4, ::4]))
    else:
        dataset = one(
            leica(tmp_path / name), annotations=annotate(kind, tmp_path, {name: (0, 0, [("x", box)])})
        )
    tumour = [sample.read()[..., 1] < 60 for sample in dataset.samples]
    assert len(tumour) == 4 and np.array_equal(rasters(dataset), tumour)
    assert ("as QuPath counts" in said(dataset)) == (corner == 0) and not dataset.warnings


@pytest.mark.parametrize(
    ("axes", "settings"),
    [("ZCYX", {"imagej": True}), ("CZYX", {"ome": True}), ("ZYXC", {"planarconfig": "contig"})],
)
@pytest.mark.parametrize("channels", [2, 3, 4])
def test_fluorescence_channels_are_one_picture_and_not_slices(tmp_path, axes, settings, channels):
    stack = np.random.default_rng(0).integers(0, 256, (2, channels, 16, 24), np.uint8)
    stored = stack.transpose(["ZCYX".index(axis) for axis in axes])
    metadata = {"axes": axes.replace("XC", "XS")}
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="minisblack", metadata=metadata, **settings)
    red, green, blue, cyan = np.pad(stack, ((0, 0), (0, 4 - channels), (0, 0), (0, 0))).swapaxes(0, 1)
    dataset = one(tmp_path / "a.tif")
    expected = np.stack([red, np.maximum(green, cyan), np.maximum(blue, cyan)], axis=3)
    assert np.array_equal([shades(sample) for sample in dataset.samples], expected)
    assert "fluorescence" in said(dataset)


def test_a_fluorescence_pyramid_is_read_by_region(tmp_path):
    stack = np.random.default_rng(0).integers(0, 256, (3, 1024, 1024), np.uint8)
    stack[:, :, 512:] //= 32
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(stack, tile=(256, 256), subifds=1, photometric="minisblack", metadata={"axes": "CYX"})
        file.write(stack[:, ::4, ::4], tile=(256, 256), subfiletype=1, photometric="minisblack")
    samples = one(tmp_path / "a.ome.tif", regions=8).samples
    assert np.array_equal([sample.read() for sample in samples], np.split(np.dstack(stack)[:, :512], 2))
    with open_pyramid(tmp_path / "a.ome.tif") as pyramid:
        assert np.array_equal(pyramid.read(1, (0, 0, 256, 256)), np.dstack(stack)[::4, ::4])
