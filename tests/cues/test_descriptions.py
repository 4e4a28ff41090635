from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from sidelong.cues import places
from sidelong.cues.cue import Cue, Evidence, Name
from sidelong.cues.descriptions import by_traits
from sidelong.features import regions, texture, tiles
from sidelong.features.bags import Bag
from sidelong.stats.study import Study
from sidelong.synthetic.cues import plant
from sidelong.synthetic.phantoms import phantom

SHAPE, COUNT, CARRIERS = (192, 192), 50, 20
BOXES = tiles.Tiling(16).boxes(*SHAPE)
CARRIES = np.arange(COUNT) < CARRIERS


@cache
def scan(image, kind=None):
    rng = np.random.default_rng(image)
    pixels, _ = phantom(rng, False, SHAPE)
    pixels, mark = plant(kind, pixels, rng, 1.5) if kind else (pixels, None)
    features = texture.describe(pixels, BOXES, tiles.cut(pixels, BOXES, 64))
    nearest = np.abs(BOXES - mark).sum(axis=1).argmin() if mark else image % len(BOXES)
    return Bag(features, BOXES, tiles.centres(BOXES)), BOXES[nearest]


def described(kind, local, flags=CARRIES):
    bags, boxes = zip(
        *(scan(image, kind) if CARRIES[image] else scan(image) for image in range(COUNT)), strict=True
    )
    seen = [SimpleNamespace(shape=SHAPE, lesion=regions.empty())] * COUNT
    background = SimpleNamespace(unmatched=bags.__getitem__, images=SimpleNamespace(seen=seen))
    evidence = Evidence.of(flags, Study((np.arange(COUNT) < 25).astype(int), np.arange(COUNT)), 1, 0.001)
    cue = Cue("", None, Name(local=local), evidence, 0.5, flags.astype(float), np.array(boxes))
    return by_traits(cue, background)


def test_a_mark_is_named_placed_and_counted():
    cue = described("ring", local=True)
    assert (cue.name.kind, cue.name.place, cue.evidence.shares) == ("mark", "bottom left", (0, 0.8))


@pytest.mark.parametrize(
    ("planted", "kind"),
    [
        ("colour", "colour"),
        ("blur", "sharpness"),
        ("compression", "blockiness"),
        ("contrast", "contrast"),
        ("vignetting", "shading"),
        ("noise", "noise"),
        ("stripes", "stripes"),
    ],
)
def test_a_spread_cue_is_named(planted, kind):
    name = described(planted, local=False).name
    assert (name.kind, name.place) == (kind, "spread")


def test_a_spread_cue_that_was_fitted_as_a_mark_is_still_called_spread():
    name = described("blur", local=True).name
    assert (name.kind, name.place) == ("sharpness", "spread")


def test_the_absence_of_a_cue_is_described_by_the_same_trait():
    (trait, less), (same, more) = (
        described("blur", False, flags).evidence.traits[0] for flags in (CARRIES, ~CARRIES)
    )
    assert trait == same and less < 0.2 and more > 0.8


@pytest.mark.parametrize("flags", [CARRIES, np.zeros(COUNT, bool), np.ones(COUNT, bool)])
def test_nothing_is_named_where_nothing_differs(flags):
    told = described(None, local=True, flags=flags)
    assert (told.name.kind, told.evidence.traits) == ("pattern", ())


def test_a_cue_that_follows_the_lesion_is_told_from_one_in_a_fixed_place():
    corners = np.random.default_rng(0).uniform(0.05, 0.6, (40, 2)) * (1.3, 0.8)
    boxes = np.hstack([corners, corners + 0.12])
    lesions = regions.from_boxes((boxes * 64).astype(int), 64, 64)
    assert places.by_lesion(boxes + np.array([0, 0.3, 0, 0.3]), lesions) == "below"
    assert places.by_lesion(boxes + np.array([0.16, 0, 0.1, 0]), lesions) == "beside"
    assert places.by_lesion(np.tile([0.0, 0.85, 1.0, 1.0], (40, 1)), lesions) is None
