import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import sidelong


@pytest.fixture(scope="module")
def transform(phantom_audit):
    return sidelong.augment(phantom_audit)


@pytest.fixture(scope="module")
def scans(phantoms):
    """One without the ring, and one with it."""
    return [
        Image.open(phantoms.parent / name) for name in pd.read_csv(phantoms).groupby("scanner").image.first()
    ]


def has_ring(image):
    return (np.asarray(image)[190:, :70] > 200).sum() > 20


def test_chance_alone_decides_who_has_the_cue(transform, scans):
    for scan in scans:
        assert 0.3 < np.mean([has_ring(transform(scan)) for _ in range(60)]) < 0.7


def test_it_gives_back_what_it_was_given(transform, scans):
    array = np.array(scans[1])
    for image in (
        scans[1],
        scans[1].convert("RGB"),
        array,
        array[..., None] / 255,
        torch.tensor(array)[None],
    ):
        result = transform(image)
        assert isinstance(result, Image.Image if isinstance(image, Image.Image) else type(image))
        assert (np.asarray(result).shape, np.asarray(result).dtype) == (
            np.asarray(image).shape,
            np.asarray(image).dtype,
        )
    assert np.array_equal(array, scans[1])
    with pytest.raises(sidelong.InputError, match="before any normalising"):
        transform(array / 50 - 2)


def test_it_is_seeded_and_differs_between_workers_and_epochs(transform, scans):
    class Scans(torch.utils.data.Dataset):
        edit = pickle.loads(pickle.dumps(transform))  # as a spawned worker receives it

        def __len__(self):
            return 2

        def __getitem__(self, at):
            return np.array(self.edit(scans[0]))

    def epochs():
        torch.manual_seed(0)
        loader = torch.utils.data.DataLoader(Scans(), num_workers=2, multiprocessing_context="fork")
        return [batch.numpy().tobytes() for _ in range(2) for batch in loader]

    scans[0].load()
    assert len(set(first := epochs())) == 4 and epochs() == first


def test_a_saved_audit_alone_needs_its_images(phantom_audit, phantoms, scans, tmp_path):
    alone = shutil.copytree(phantom_audit / "saved", tmp_path / "alone")
    with pytest.raises(sidelong.InputError, match="source"):
        sidelong.augment(alone)
    with pytest.warns(UserWarning, match="learned from these images"):
        transform = sidelong.augment(alone, source=phantoms)
    assert {bool(has_ring(transform(scans[1]))) for _ in range(12)} == {False, True}
