"""Clips of ultrasound or endoscopy, decoded by the FFmpeg within OpenCV's wheel, which is under the LGPL."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sidelong.errors import UnreadableError
from sidelong.io import limits
from sidelong.io.formats import files
from sidelong.io.formats.decoding import remembered
from sidelong.io.formats.file_sample import FileSample, Header

# MP4 and QuickTime, AVI, Matroska, ASF and MPEG. FFmpeg would also follow a playlist to other files or hosts.
_CONTAINERS = re.compile(
    rb".{4}(ftyp|moov|mdat|wide|free)|RIFF.{4}AVI |\x1aE\xdf\xa3|0&\xb2u|\x00\x00\x01[\xba\xb3]", re.DOTALL
)
_AT_ONCE = 32  # frames that one pass through a clip keeps
_DAMAGED = "it is a video that is damaged or cut short; copy or save it again"


@dataclass(frozen=True, slots=True, kw_only=True)
class VideoSample(FileSample):
    taken: tuple[int, ...] = field(default=(), compare=False)  # the clip's sampled frames

    def _decode(self) -> np.ndarray:
        frame = self.frame or 0
        taken = self.taken if frame in self.taken else (frame,)
        start = taken.index(frame) // _AT_ONCE * _AT_ONCE
        if (pixels := _frames(self.path, taken[start : start + _AT_ONCE]).get(frame)) is None:
            raise UnreadableError(_DAMAGED)
        return pixels.copy()


def probe(path: Path) -> Header:
    """Frames are counted without decoding, since the number that a container states is an estimate."""
    import cv2

    with _opened(path) as clip:
        width, height, stated = (
            round(clip.get(each))
            for each in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_COUNT)
        )
        limits.check_size(width, height, max(stated, 1))
        clip.set(cv2.CAP_PROP_FORMAT, -1)  # packets, not pictures
        frames = 0
        while frames <= limits.FRAMES and clip.grab():
            frames += 1
    if not frames:
        raise UnreadableError(_DAMAGED)
    limits.check_size(width, height, frames)
    return Header(format="Video", width=width, height=height, frames=frames, is_clip=True)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # quiet
    import cv2

    with files.open_binary(path) as file:
        if not _CONTAINERS.match(file.read(12)):
            raise UnreadableError("it is not an MP4, QuickTime, AVI, Matroska, WebM, WMV or MPEG video")
        file.seek(0)
        clip = cv2.VideoCapture(file, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])  # type: ignore[call-overload]
        try:
            if not clip.isOpened():
                raise UnreadableError(_DAMAGED)
            yield clip
        finally:
            clip.release()


@remembered
def _frames(path: Path, wanted: tuple[int, ...]) -> dict[int, np.ndarray]:
    """From the start, because a seek lands only near the frame that was asked for."""
    found = {}
    with _opened(path) as clip:
        for frame in range(max(wanted) + 1):
            if not clip.grab():
                break
            if frame in wanted and (pixels := clip.retrieve()[1]) is not None:
                found[frame] = pixels[..., ::-1]
    return found
