"""What a report shows beside the findings: pictures, the points of its charts, and its capped lists."""

from dataclasses import dataclass, field

import numpy as np

from sidelong.io.sample import Box


@dataclass
class Picture:
    """An image that the page shows. Coordinates are the pixels of `Sample.read`."""

    id: int
    name: str
    label: str
    lesion: str = ""  # an SVG path, in the cells of a region
    marks: dict[str, list[Box]] = field(default_factory=dict)  # the cues that it carries, and where
    tiles: dict[Box, bytes] = field(default_factory=dict)  # close-ups, as JPEG
    jpeg: bytes = b""  # empty if the file can no longer be read
    large: bytes = b""  # for a file beside the page, where the page itself has it smaller
    width: int = 1
    height: int = 1


@dataclass(frozen=True)
class Example:
    picture: Picture
    box: Box  # of its close-up
    frames: list[Box]  # to draw on the whole picture


@dataclass(frozen=True)
class Histogram:
    edges: np.ndarray
    shares: list[np.ndarray]  # of each class in each bin
    threshold: float


@dataclass(frozen=True)
class CueExhibit:
    what: str  # its description, without its shares
    differences: list[tuple[str, bool, float]]  # a measure, whether carriers have more of it, and its AUC
    occurrence: np.ndarray  # for each cell of the image, the share of carriers whose best tile covers it
    histogram: Histogram
    carriers: list[Example]
    others: list[Example]
    flagged: int
    download: bytes  # a CSV file of the strongest carriers
    downloaded: int  # its rows


@dataclass(frozen=True)
class CheckExhibit:
    examples: list[tuple[Picture, list[Box]]]
    flagged: int
    download: bytes  # a CSV file of the strongest carriers
    downloaded: int  # its rows


@dataclass(frozen=True)
class Entry:
    """An image by name. `index` is its place in the dataset, and the id of its picture."""

    index: int
    name: str
    label: str
    split: str


@dataclass(frozen=True)
class Listed:
    """A row of the report's table of images."""

    entry: Entry
    side: int
    score: float
    cues: list[tuple[float, bool]]  # each one's score and flag


@dataclass(frozen=True)
class Activation:
    name: str
    label: str
    views: dict[str, bytes]  # as JPEG: the image, then each network's map over it


@dataclass(frozen=True)
class Proof:
    """The picture of a cause: rows of images, each with a caption and perhaps their mean, as a JPEG."""

    rows: list[tuple[str, bytes, list[tuple[Picture, list[Box]]]]]


@dataclass(frozen=True)
class Map:
    """Some of the images, with those that look alike near one another."""

    points: np.ndarray  # (images, 2)
    y: np.ndarray
    marked: np.ndarray | None  # whether each has the worst cause's cue, or else comes from the largest source
    marked_by: str


@dataclass(frozen=True)
class AuditExhibits:
    proofs: list[Proof]  # one for each cause
    map: Map | None
    pooled: dict[str, str]  # the labels behind a class's short name
    skipped: list[tuple[Entry, str]]  # and why
    all_rows: list[list[object]]  # index, image, frame, region, label, class, score, and the flags as bits
    warnings: list[str]  # on how the data was read
    roc: np.ndarray | None  # false and true positive rates; None where no test was made
    cues: list[CueExhibit]
    checks: dict[str, CheckExhibit]  # by the names in the checklist and the hidden sources
    seen: list[tuple[Picture, list[Box], str]]  # with its hidden tiles, and the path of what was painted
    copies: list[tuple[list[Entry], int, list[str]]]  # a few of each set, its size, and its faults
    copy_counts: tuple[int, int]  # images and sets
    pictured_copies: int
    rows: list[Listed]
    pictures: dict[int, Picture]
    has_split: bool
    tested_columns: list[str]
    unused_columns: dict[str, str]  # why each was not tested
    ratios: list[np.ndarray]
    losses: list[np.ndarray]
    activations: list[Activation] = field(default_factory=list)
    matched: bool = False  # whether each image also hid a lesion from the other class
    distance: str = ""  # a sentence on how the signal changes away from the lesion
    review: dict[str, object] = field(default_factory=dict)  # the one that was applied, to build on


@dataclass(frozen=True)
class Commands:
    """What follows a command's name, or an audit's folder, in the commands that a report suggests."""

    dataset: str  # the source, and the flags that read it
    audit: str  # the same, with every flag of this audit but --review


@dataclass(frozen=True)
class View:
    title: str
    jpeg: bytes
    close_up: bytes  # empty where the whole image changes


@dataclass(frozen=True)
class SideBySide:
    """Versions of one image."""

    name: str
    label: str
    views: list[View]
