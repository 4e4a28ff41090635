import hashlib
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidelong.cache import Cache
from sidelong.cues.direction import Direction, score_directions
from sidelong.features import regions, strips, texture, tiles
from sidelong.features.described import Extractor
from sidelong.features.describer import Describer, Job, Request
from sidelong.hiding.background import dropped_or_painted
from sidelong.hiding.donors import draw_donors
from sidelong.hiding.matching import hide_lesions
from sidelong.stats.study import Study


@dataclass(eq=False)
class Picture:
    """Serves as a sample, or as a lesion."""

    pixels: np.ndarray
    name = "picture"
    frame = region = None

    def read(self):
        return self.pixels

    def raster(self, height, width):
        return self.pixels

    def fingerprint(self):
        return hashlib.sha256(self.pixels.tobytes()).hexdigest()


@pytest.fixture(scope="module")
def extractor(tiny_backbone):
    return Extractor(Describer.create(Request(tiny_backbone, tiles.Tiling())), Cache.default())


def hidden(extractor, pictures, masks, margin=0.0):
    jobs = [Job(Picture(p), None if m is None else Picture(m)) for p, m in zip(pictures, masks, strict=True)]
    study = Study(np.arange(len(jobs)) % 2, np.arange(len(jobs)))
    return hide_lesions(extractor.describe(jobs)[0], study, np.random.default_rng(0), margin)


def disc(rng, shape, radius):
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1)) - rng.uniform(0.4, 0.6, (2, 1, 1))
    return np.hypot(y, x) < radius


@pytest.mark.parametrize(("radius", "painted"), [(0.1, False), (0.5, True)])
@settings(max_examples=6)
@given(shape=st.tuples(st.integers(130, 300), st.integers(130, 300)), deep=st.booleans())
def test_changing_only_the_pixels_under_a_mask_changes_no_kept_feature(
    extractor, radius, painted, shape, deep
):
    rng = np.random.default_rng(0)
    masks = np.stack([disc(rng, shape, radius) for _ in range(4)])
    before = (
        rng.random((4, *shape, 1), np.float32) if deep else rng.integers(0, 256, (4, *shape, 3), np.uint8)
    )
    after = np.where(masks[..., None], before.dtype.type(0), before)
    one, other = (hidden(extractor, pictures, masks) for pictures in (before, after))
    assert any(job.paint is not None for job in one.images.jobs) == painted
    for image in range(4):
        assert len(one[image].features)
        np.testing.assert_array_equal(one[image].features, other[image].features)
        np.testing.assert_array_equal(one.unmatched(image).features, other.unmatched(image).features)
    (images, ours), (same, theirs) = one.beside_lesions(), other.beside_lesions()
    assert images == same and (images or painted)
    for row in range(len(images)):
        np.testing.assert_array_equal(ours.features(row), theirs.features(row))


@given(shape=st.tuples(st.integers(8, 400), st.integers(8, 400)), seed=st.integers(0, 999))
def test_a_strip_is_a_wide_part_of_its_tile_and_clear_of_the_lesion(shape, seed):
    rng = np.random.default_rng(seed)
    mask = disc(rng, shape, rng.uniform(0, 0.3)) | (rng.random(shape) < 3 / np.prod(shape))
    for box, strip in strips.find(tiles.grid(*shape), regions.from_mask(mask), *shape):
        x0, y0, x1, y1 = strip
        assert not mask[y0:y1, x0:x1].any()
        assert (box[:2] <= strip[:2]).all() and (strip[2:] <= box[2:]).all()
        assert 4 * (x1 - x0) * (y1 - y0) >= np.prod(box[2:] - box[:2])


@pytest.mark.parametrize("turns", range(4))
def test_a_mark_that_shares_its_tile_with_the_lesion_is_scored_and_boxed(extractor, turns):
    pictures, masks = np.full((4, 192, 192, 1), 50, np.uint8), np.zeros((4, 192, 192), bool)
    masks[:, 84:110, 70:110] = True
    pictures[masks] = pictures[:2, 68:74, 76:82] = 250
    pictures, masks = (np.rot90(stack, turns, (1, 2)).copy() for stack in (pictures, masks))
    brightest = np.zeros(extractor.describer.width, np.float32)
    brightest[texture.NAMES.index("brightest") - len(texture.NAMES)] = 1
    scores, boxes = score_directions([Direction(brightest)], hidden(extractor, pictures, masks))
    assert scores.ravel().tolist() == pytest.approx([250, 250, 50, 50], abs=1)
    x0, y0, x1, y1 = boxes[0, 0]
    assert (pictures[0, y0:y1, x0:x1] == 250).sum() == 36


def test_both_classes_lose_the_same_tiles_when_only_one_has_masks(extractor):
    rng = np.random.default_rng(0)
    masks = [disc(rng, (90, 90), rng.uniform(0.03, 0.2)) if image % 2 else None for image in range(20)]
    background = hidden(extractor, rng.integers(0, 256, (20, 90, 90, 1), np.uint8), masks)
    negatives, positives = (sorted(map(tuple, background.kept[side::2])) for side in (0, 1))
    assert negatives == positives
    assert not any(all(kept) for kept in negatives)


@pytest.mark.parametrize("mask", [None, np.zeros((90, 90), bool)])
def test_without_lesions_only_the_border_is_used(extractor, mask):
    background = hidden(extractor, np.zeros((2, 90, 90, 1), np.uint8), [mask] * 2)
    assert background.mode == "border"
    assert len(background[0].boxes) == 20


@given(st.integers(1, 2000), st.integers(1, 2000))
def test_tiles_cover_any_picture(height, width):
    covered = np.zeros((height, width), bool)
    for x0, y0, x1, y1 in tiles.grid(height, width):
        assert 0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height
        covered[y0:y1, x0:x1] = True
    assert covered.all()


@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 99))
def test_a_region_covers_the_mask_it_came_from(height, width, seed):
    mask = np.random.default_rng(seed).random((height, width)) < 0.002
    assert regions.to_mask(regions.from_mask(mask), height, width)[mask].all()


def test_a_margin_grows_a_point_into_a_disc():
    point = np.zeros((64, 64), bool)
    point[30, 20] = True
    grown = regions.to_mask(regions.grow(regions.from_mask(point), 5 / 64), 64, 64)
    y, x = np.indices((64, 64))
    np.testing.assert_array_equal(grown, np.hypot(y - 30, x - 20) <= 5.5)


def test_a_lesion_is_lent_to_an_image_with_tissue_in_the_same_place():
    y, on_left = np.arange(40) % 2, np.arange(40) // 2 % 2 == 0
    rows, columns = np.indices((64, 64))
    tissue = np.stack([regions.from_mask((columns < 32) == left) for left in on_left])
    spots = [np.hypot(rows - 32, columns - (14 if left else 50)) < 4 for left in on_left]
    lesions = np.stack([regions.from_mask(spot & bool(label)) for spot, label in zip(spots, y, strict=True)])
    donors = draw_donors(y, np.arange(40), lesions, tissue, np.random.default_rng(0))
    assert (y[donors] != y).all() and (on_left[donors] == on_left).all()


def test_an_image_that_is_painted_in_several_ways_is_decoded_once(extractor, monkeypatch):
    rng, read = np.random.default_rng(5), []
    pictures = [Picture(rng.integers(0, 256, (140, 140, 1), np.uint8)) for _ in range(3)]
    for at, picture in enumerate(pictures):
        picture.name = str(at)
    images, _ = extractor.describe(list(map(Job, pictures)))
    stacks = [
        np.stack([regions.from_mask(np.pad(np.ones((n, n), bool), (140 - n) // 2))] * 3) for n in (110, 120)
    ]
    monkeypatch.setattr(Picture, "read", lambda picture: read.append(picture.name) or picture.pixels)
    both = dropped_or_painted(images, stacks, 0.0)
    assert sorted(read) == ["0", "1", "2"] and all(job.paint is None for job in images.jobs)
    for together, stack in zip(both, stacks, strict=True):
        assert together.digest == dropped_or_painted(images, [stack], 0.0)[0].digest
