import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

import sidelong
from sidelong.commands.augment import Augmentation
from sidelong.edits import Treatment
from sidelong.edits.frame import PaddingEdit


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
        torch.tensor(array).expand(2, 3, -1, -1) / 255,
        tv_tensors.Image(array),
    ):
        result = transform(image)
        assert isinstance(result, Image.Image if isinstance(image, Image.Image) else type(image))
        assert (np.asarray(result).shape, np.asarray(result).dtype) == (
            np.asarray(image).shape,
            np.asarray(image).dtype,
        )
    assert transform(torch.tensor(array / 255).bfloat16()).dtype == torch.bfloat16
    assert np.array_equal(array, scans[1])
    with pytest.raises(sidelong.InputError, match="before any normalising"):
        transform(array / 50 - 2)


def test_it_is_seeded_and_differs_between_workers_and_epochs(transform, scans):
    class Scans(torch.utils.data.Dataset):
        edit = pickle.loads(pickle.dumps(transform))  # as a spawned worker receives it

        def __len__(self):
            return 4

        def __getitem__(self, at):
            return np.array(self.edit(scans[0]))

    def epochs():
        torch.manual_seed(0)
        loader = torch.utils.data.DataLoader(Scans(), num_workers=2, multiprocessing_context="fork")
        return [batch.numpy().tobytes() for _ in range(2) for batch in loader]

    scans[0].load()
    assert len(set(first := epochs())) > 2 and epochs() == first


def test_masks_and_boxes_follow_the_image_and_labels_pass():
    pixels = np.random.default_rng(0).integers(60, 120, (1, 90, 120), np.uint8)
    pixels[:, 20:50, 70:100] = 250
    sample = {
        "mask": tv_tensors.Mask(3 * (pixels[0] == 250)),
        "image": tv_tensors.Image(pixels),
        "boxes": tv_tensors.BoundingBoxes([[70, 20, 100, 50]], format="XYXY", canvas_size=(90, 120)),
        "label": torch.tensor([1]),
    }
    edit = PaddingEdit(np.array([[0.2, 0.1, 0, 0]]), np.zeros((1, 3)), added=True)
    prepare, seen = v2.Compose([Augmentation(Treatment({"a1": edit})), v2.Identity()]), set()
    for _ in range(8):
        result = prepare(sample)
        assert [type(each) for each in result.values()] == [type(each) for each in sample.values()]
        bright = result["image"][0].numpy() > 170
        rows, columns = np.nonzero(bright)
        box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert result["boxes"][0].tolist() == pytest.approx(box, abs=1) and result["label"] is sample["label"]
        assert (bright != (result["mask"].numpy() == 3)).sum() < 0.06 * bright.sum()
        seen.add(box[0])
    assert len(seen) == 2
