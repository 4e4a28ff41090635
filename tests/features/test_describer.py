import numpy as np
from PIL import Image

from sidelong.cache import Cache
from sidelong.features import regions, tiles
from sidelong.features.described import Extractor
from sidelong.features.describer import Describer, Job, Request, painted
from sidelong.features.held import Held
from sidelong.io.formats.decoding import keeping_pixels
from sidelong.io.formats.raster import RasterSample

PIXELS = np.random.default_rng(0).integers(0, 255, (150, 200, 3), np.uint8)


def test_each_tile_is_as_if_resized_alone():
    boxes = tiles.grid(150, 200)
    alone = [
        Image.fromarray(PIXELS).crop(box).resize((16, 16), Image.Resampling.BILINEAR)
        for box in boxes.tolist()
    ]
    assert np.array_equal(tiles.cut(PIXELS, boxes, 16), alone)


def test_flat_paint_described_once_gives_the_features_of_the_painted_picture(tiny_backbone, tmp_path):
    paint = regions.from_boxes(np.array([[50, 30, 200, 150]]), 150, 200)[0]
    extractor = Extractor(Describer.create(Request(tiny_backbone, tiles.Tiling())), Cache(tmp_path))
    images, _ = extractor.describe([Job(Held(PIXELS), paint=paint), Job(Held(painted(PIXELS, paint)))])
    np.testing.assert_allclose(images.features(0), images.features(1), atol=0.02, rtol=0.01)


def test_a_kept_picture_is_read_again_once_its_file_changes(tmp_path):
    Image.fromarray(PIXELS).save(path := tmp_path / "a.png")
    sample = RasterSample(name="a", path=path)
    with keeping_pixels():
        assert sample.read() is sample.read()
        Image.fromarray(PIXELS[:9]).save(path)
        assert len(sample.read()) == 9
