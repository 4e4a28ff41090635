import hashlib

import numpy as np

from sidelong.copies import signatures


def test_a_signature_stays_as_saved_audits_hold_it():
    picture = np.frombuffer(hashlib.shake_256(b"a picture").digest(128**2), np.uint8).reshape(128, 128)
    known = np.frombuffer(
        bytes.fromhex("5f94021da01aec18df752da6f62534eea58e64880b98e962843e00b2fcc22342"), np.uint8
    )[None]
    assert signatures.among(known, [picture, np.roll(picture, 9)], [(128, 128)] * 2).tolist() == [
        True,
        False,
    ]
