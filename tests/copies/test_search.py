import gzip
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from PIL import Image

from sidelong.cache import Cache
from sidelong.copies import find_copies
from sidelong.copies.likeness import turn
from sidelong.features.thumbnails import thumbnail


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def search(images, spread=map):
    thumbnails = [thumbnail(np.atleast_3d(image)) for image in images]
    return find_copies(thumbnails.__getitem__, len(thumbnails), spread)


@pytest.mark.parametrize(
    "edit", ["resized", "recompressed", "brightened", "cropped", "annotated", "all_edits", "augmented"]
)
def test_edited_copies_are_found(scenes, rng, edit):
    images = [scenes.tissue(rng) for _ in range(30)]
    copies = [getattr(scenes, edit)(image, rng) for image in images[:8]]
    assert search(images + copies) == [[at, 30 + at] for at in range(8)]


@pytest.mark.parametrize("scene", ["chest", "smooth", "noisy", "framed", "overlaid"])
def test_among_look_alikes_only_the_copies_are_grouped(scenes, rng, scene):
    images = [getattr(scenes, scene)(rng) for _ in range(80)]
    assert search([*images, images[4], scenes.resized(images[9], rng)]) == [[4, 80], [9, 81]]


@pytest.mark.parametrize(("scene", "count"), [("framed", 2), ("framed", 8), ("framed", 20), ("overlaid", 20)])
def test_one_sites_frame_does_not_join_its_images(scenes, rng, scene, count):
    site = [getattr(scenes, scene)(rng) for _ in range(count)]
    assert search(site + [scenes.tissue(rng) for _ in range(60)]) == []


def test_cropping_does_not_hide_that_a_frame_is_shared(scenes, rng):
    assert search([scenes.cropped(scenes.framed(rng, 0.5), rng) for _ in range(60)]) == []


def test_blank_images_join_nothing(scenes, rng):
    flat = [np.full((40, 50), shade, np.uint8) for shade in (0, 0, 128, 128, 255, 255)]
    specks = [scenes.nearly_blank(rng) for _ in range(40)]
    assert search([*flat, *specks, *specks, np.zeros((1, 1), np.float32)]) == []


def test_many_copies_of_one_image_make_one_group(scenes, rng):
    image = scenes.tissue(rng)
    copies = [scenes.recompressed(scenes.resized(image, rng), rng) for _ in range(60)]
    assert search(copies + [scenes.tissue(rng) for _ in range(20)]) == [list(range(60))]


def test_tiny_datasets(scenes, rng):
    one, other = scenes.tissue(rng), scenes.tissue(rng)
    assert search([]) == search([one]) == search([one, other]) == []
    assert search([one, one, one]) == [[0, 1, 2]]
    assert search([one, scenes.all_edits(one, rng)]) == [[0, 1]]
    assert search([one, other, scenes.cropped(one, rng)]) == [[0, 2]]


def test_a_copy_is_found_across_depth_and_colour(scenes, rng):
    images = [scenes.tissue(rng) for _ in range(10)]
    dim = (images[0] / 255 * 0.01).astype(np.float32)
    colour = np.dstack([images[1]] * 3)
    assert search([*images, dim, colour, (colour / 255).astype(np.float32)]) == [[0, 10], [1, 11, 12]]


def test_every_flip_and_turn_is_a_copy(scenes, rng):
    images = [scenes.overlaid(rng) for _ in range(20)] + [scenes.tissue(rng)]
    turned = [turn(images[at], way) for at in (3, 20) for way in range(1, 8)]
    assert search(images + turned) == [[3, *range(21, 28)], [20, *range(28, 35)]]


def test_an_export_of_a_few_pictures_is_traced_to_them_without_the_originals(scenes, rng):
    originals = [scenes.tissue(rng) for _ in range(3)]
    export = [scenes.augmented(originals[at % 3], rng) for at in range(45)]
    assert search(export) == [list(range(first, 45, 3)) for first in range(3)]


@pytest.mark.parametrize("scene", ["chest", "noisy", "framed", "overlaid"])
def test_tilting_look_alikes_does_not_make_them_copies(scenes, rng, scene):
    assert search([scenes.augmented(getattr(scenes, scene)(rng), rng) for _ in range(25)]) == []


def test_tiles_that_overlap_by_half_are_not_copies(scenes, rng):
    slide = np.hstack([scenes.tissue(rng) for _ in range(5)])
    assert search([slide[:, left : left + 256] for left in range(0, 1025, 128)]) == []


def test_workers_and_repeats_change_nothing(scenes, rng):
    images = [scenes.tissue(rng) for _ in range(20)]
    images += [scenes.augmented(image, rng) for image in images]
    with ThreadPoolExecutor(3) as pool:
        assert search(images, pool.map) == search(images) != []


def test_handwritten_ones_are_not_copies(shared):
    images, labels = (
        gzip.decompress((shared / f"mnist/t10k-{name}-ubyte.gz").read_bytes())
        for name in ("images-idx3", "labels-idx1")
    )
    digits = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28)
    ones = digits[np.frombuffer(labels, np.uint8, offset=8) == 1][:600]
    assert search([*ones, ones[5]]) == [[5, 600]]


def test_real_scans_and_their_edited_copies(shared, scenes, rng):
    files = sorted(shared.glob("breast-ultrasound/images/case???.png"))[:60]
    images = [np.asarray(Image.open(file).convert("L")) for file in files]
    copies = [scenes.all_edits(image, rng) for image in images[:10]]
    assert search(images + copies) == [[at, 60 + at] for at in range(10)]


@pytest.mark.parametrize("stop", [20, 70, 105])
def test_a_stopped_search_repeats_none_of_its_finished_work(scenes, rng, tmp_path, monkeypatch, stop):
    monkeypatch.setattr("sidelong.cache._UNKEPT_SECONDS", 0)
    images = [scenes.tissue(rng) for _ in range(40)]
    images += [scenes.augmented(image, rng) for image in images[:10]]
    thumbnails, done = [thumbnail(np.atleast_3d(image)) for image in images], []

    def run(folder, most=None):
        def spread(function, items):
            for item in items:
                if len(done) == most:
                    raise KeyboardInterrupt
                done.append(function)
                yield function(item)

        return find_copies(thumbnails.__getitem__, 50, spread, partial(Cache(tmp_path / folder).resumed, ""))

    whole, work = run("whole"), len(done)
    done.clear()
    with pytest.raises(KeyboardInterrupt):
        run("stopped", stop)
    assert run("stopped") == whole == search(images) and whole
    assert len(done) == work
