import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from saving import HEIGHT, WIDTH, load, made, picture, rasters, region

from sidelong.io import limits


def clip(path, codec="MJPG", frames=40):
    """Red rises by 5 from frame to frame."""
    if codec == "Pillow":
        first, *rest = (Image.new("RGB", (WIDTH, HEIGHT), (20 + 5 * at, 100, 40)) for at in range(frames))
        return first.save(made(path), save_all=True, append_images=rest, lossless=True)
    writer = cv2.VideoWriter(str(made(path)), cv2.VideoWriter.fourcc(*codec), 25, (WIDTH, HEIGHT))
    for frame in range(frames):
        writer.write(np.full((HEIGHT, WIDTH, 3), (40, 100, 20 + 5 * frame), np.uint8))
    writer.release()
    return path


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        *[("avi", "MJPG"), ("mp4", "mp4v"), ("mkv", "FFV1"), ("mpeg", "PIM1"), ("wmv", "WMV2")],
        *[(suffix, "Pillow") for suffix in ("gif", "png", "webp")],
    ],
)
def test_a_clip_gives_evenly_spaced_frames_of_one_patient(tmp_path, suffix, codec):
    for label in ("benign", "malignant"):
        clip(tmp_path / "data" / label / f"a.{suffix}", codec)
    picture(tmp_path / "data" / "benign" / "a_mask.png", region())
    for source in (tmp_path / "data", shutil.make_archive(tmp_path / "set", "zip", tmp_path / "data")):
        dataset = load(source, slices=4)
        assert [each.frame for each in dataset.samples] == [5, 15, 25, 35] * 2 and len(
            set(dataset.groups)
        ) == 2
        colours = np.array([each.read().mean(axis=(0, 1)) for each in dataset.samples[:4]])
        assert np.abs(colours - [(20 + 5 * frame, 100, 40) for frame in (5, 15, 25, 35)]).max() < 4.5
        assert np.array_equal(rasters(dataset)[:4], [region()] * 4) and not dataset.default_adjust


def test_a_damaged_clip_a_playlist_and_a_long_one_are_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FRAMES", 20)
    for number in range(3):
        clip(tmp_path / f"{number}.avi", frames=2)
    clip(tmp_path / "long.avi")
    (tmp_path / "cut.mp4").write_bytes(clip(tmp_path / "cut.mp4", "mp4v").read_bytes()[:300])
    (tmp_path / "list.avi").write_text("ffconcat version 1.0\nfile 0.avi\n")
    reasons = {each.image: each.reason for each in load(tmp_path, labelled=False).skipped}
    assert reasons.keys() == {"long.avi", "cut.mp4", "list.avi"} and "limit" in reasons["long.avi"]
