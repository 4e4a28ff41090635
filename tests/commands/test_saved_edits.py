"""A saved audit stands alone, or says what it lacks."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from PIL import Image

import sidelong
from sidelong.results import saved


@pytest.fixture
def new(phantoms, tmp_path):
    """Four scans under other names, some with the ring."""
    (tmp_path / "new").mkdir()
    for at, name in enumerate(pd.read_csv(phantoms).groupby("scanner").head(2).image):
        shutil.copy(phantoms.parent / name, tmp_path / "new" / f"new-{at}.png")
    return tmp_path / "new"


def cleaned(audit, new, out):
    sidelong.clean(audit, new, out, no_images=True)
    return [path.read_bytes() for path in sorted(out.glob("images/*"))]


def everything(audit, new, out):
    sidelong.challenge(audit, new, out / "challenge")
    transform = sidelong.augment(audit)
    return (
        cleaned(audit, new, out / "clean"),
        [path.read_bytes() for path in sorted(out.glob("challenge/images/*"))],
        [transform(Image.open(path)).tobytes() for path in sorted(new.iterdir())],
    )


def copied(audit, to, images_gone, **changes):
    """The audit's folder, with other `edits`, or with a list that names files that are not there."""
    shutil.copytree(audit, to, ignore=shutil.ignore_patterns("saved"))
    saved.save(to, replace(saved.load(audit), **changes))
    split = pd.read_csv(audit / "split.csv")
    split["image"] = [
        str((to / "gone" if images_gone else audit).joinpath(name).resolve())
        for name in split.image.str.lstrip("./" * images_gone)
    ]
    split.to_csv(to / "split.csv", index=False)
    return to


def test_the_commands_give_the_same_bytes_from_the_saved_folder_alone(phantom_audit, new, tmp_path):
    alone = shutil.copytree(phantom_audit / "saved", tmp_path / "alone")
    first = everything(phantom_audit, new, tmp_path / "first")
    assert everything(alone, new, tmp_path / "second") == first
    before, after = (
        np.array([Image.open(path) for path in sorted(each.glob("*.png"))])
        for each in (new, tmp_path / "first/clean/images")
    )
    assert (before != after).any(axis=(1, 2)).sum() == 2


def test_without_images_an_audit_keeps_no_pixels_and_can_still_clean(
    phantom_audit, phantoms, tiny_backbone, new, tmp_path
):
    sidelong.audit(phantoms, tmp_path / "audit", backbone=tiny_backbone, no_images=True)
    assert safetensors.numpy.load_file(tmp_path / "audit/saved/edits.safetensors").keys() == {"about"}
    gone = copied(tmp_path / "audit", tmp_path / "moved", images_gone=True)
    assert cleaned(gone, new, tmp_path / "one") == cleaned(phantom_audit, new, tmp_path / "other")
    for command in (
        lambda: sidelong.augment(gone),
        lambda: sidelong.challenge(gone, new, tmp_path / "out"),
    ):
        with pytest.raises(sidelong.InputError, match="--no-images"):
            command()
    assert sidelong.augment(gone, source=phantoms).treatment.edits["a1"].stamps


def test_an_audit_without_edits_builds_them_from_its_images_or_stops(phantom_audit, new, tmp_path):
    here, gone = (copied(phantom_audit, tmp_path / str(each), each, edits=b"") for each in (False, True))
    assert cleaned(here, new, tmp_path / "one") == cleaned(phantom_audit, new, tmp_path / "other")
    with pytest.raises(sidelong.InputError, match="kept no edits"):
        sidelong.clean(gone, new, tmp_path / "out")
    assert not (tmp_path / "out").exists()
