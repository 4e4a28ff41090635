import hashlib

import numpy as np
import pytest

from sidelong.copies import find_copies, signatures
from sidelong.copies.sketches import turn
from sidelong.features.thumbnails import thumbnail
from sidelong.synthetic.phantoms import phantom


@pytest.fixture(scope="module")
def scans():
    return [phantom(np.random.default_rng(seed), False)[0][..., 0] for seed in range(30)]


def test_every_flip_and_turn_is_a_copy_and_nothing_else_is(scans):
    images = [
        *scans,
        *(turn(scans[way], way) for way in range(1, 8)),
        *(turn(scans[20], way) for way in range(1, 8)),
    ]
    pictures = [thumbnail(image[..., None]) for image in images]
    assert find_copies(pictures.__getitem__, len(images)) == [
        *([way, 29 + way] for way in range(1, 8)),
        [20, *range(37, 44)],
    ]


def test_a_signature_stays_as_saved_audits_hold_it():
    picture = np.frombuffer(hashlib.shake_256(b"a picture").digest(128**2), np.uint8).reshape(128, 128)
    known = np.frombuffer(
        bytes.fromhex("5f94021da01aec18df752da6f62534eea58e64880b98e962843e00b2fcc22342"), np.uint8
    )[None]
    assert signatures.among(known, [(picture, (128, 128)), (np.roll(picture, 9), (128, 128))]).tolist() == [
        True,
        False,
    ]
