"""Lesions given as DICOM segmentations (SEG) and structure sets (RTSTRUCT)."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydicom import Dataset

from sidelong.errors import UnreadableError
from sidelong.io import limits
from sidelong.io.annotations.shapes import Polygon
from sidelong.io.formats.decoding import reading, remembered
from sidelong.io.formats.dicom import datasets
from sidelong.io.formats.dicom.datasets import first, of_frame
from sidelong.io.formats.dicom.images import DicomHeader
from sidelong.io.formats.geometry import Plane
from sidelong.io.formats.pixels import resized
from sidelong.io.labels import key
from sidelong.io.lesions.foreground import Choice
from sidelong.io.records import Item
from sidelong.io.sample import Lesion

_MOST_FRAMES = 32  # looked at for where the lesion lies
_with_pixels = remembered(lambda path: datasets.open_dataset(path, pixels=True))

_SURROUNDING_TYPES = (
    "EXTERNAL",
    "SUPPORT",
    "FIXATION",
    "BOLUS",
    "TREATED_VOLUME",
    "IRRAD_VOLUME",
    "DOSE_REGION",
)
_SURROUNDING_NAME = re.compile(
    r"(?:body|external|skin|patient|outer ?contour|couch.*|table)[\W\d_]*", re.IGNORECASE
)
_LEVEL = 0.05  # mm within which contours lie on one plane; they are saved as rounded decimals


@dataclass(frozen=True, kw_only=True)
class Outlines:
    path: Path
    segments: dict[int, str]  # labels by number
    surroundings: frozenset[int] = frozenset()  # the body and the couch, which count only if asked for
    space: str
    series: set[str]
    instances: set[str]

    def place(self, items: Sequence[Item], segments: tuple[int, ...]) -> Sequence[Lesion]:
        """A lesion for each image, of the segments with these numbers."""
        raise NotImplementedError

    def chosen(self, choice: Choice) -> tuple[int, ...]:
        if not choice.names:
            return tuple(number for number in self.segments if number not in self.surroundings)
        return tuple(
            n for n, label in self.segments.items() if key(label) in choice.names or n in choice.values
        )

    def covers(self, image: DicomHeader) -> bool:
        """Whether it was made for this image. Empty frames are usually left out, so a series counts whole."""
        if image.instance in self.instances:
            return True
        return self.shares_space(image) and (image.series in self.series or not self.series)

    def shares_space(self, image: DicomHeader) -> bool:
        same = self.space == image.space if self.space and image.space else image.series in self.series
        return same and bool(image.planes)


def made_elsewhere() -> UnreadableError:
    return UnreadableError(
        "it was not made on this image: they share no frame of reference, and it names no such image. "
        "Check that the two belong together"
    )


def owners(segmentations: Sequence[Outlines], items: Sequence[Item]) -> list[list[Item]]:
    """For each segmentation found beside the images, the samples that it was made for."""
    index = defaultdict(list)
    for number, item in enumerate(items):
        if isinstance(image := item.header, DicomHeader):
            for uid in {image.instance, image.space, image.series} - {""}:
                index[uid].append((number, image))
    found = []
    for each in segmentations:
        uids = (*(each.series or [each.space]), *each.instances)
        numbers = {number for uid in uids for number, image in index.get(uid, []) if each.covers(image)}
        found.append([items[number] for number in sorted(numbers)])
    return found


@dataclass(frozen=True, slots=True)
class Frame:
    index: int
    segment: int | None  # None in a label map, whose pixels are segment numbers
    plane: Plane | None
    sources: frozenset[tuple[str, int | None]]  # the instances and frames that it was drawn on


@dataclass(frozen=True, kw_only=True)
class Segmentation(Outlines):
    shape: tuple[int, int]
    frames: list[Frame]
    thickness: float

    def place(self, items: Sequence[Item], segments: tuple[int, ...]) -> list["SegmentMask"]:
        frames = [frame for frame in self.frames if frame.segment in (None, *segments)]
        placed = [(frame, frame.plane) for frame in frames if frame.plane]
        depths = np.array([np.linalg.inv(plane.affine(self.thickness))[2] for _, plane in placed]).reshape(
            -1, 4
        )
        masks, everywhere = [], tuple((frame.index, plane) for frame, plane in placed)
        for item in items:
            image, plane = item.header, None
            if isinstance(image, DicomHeader) and item.plane and self.shares_space(image):
                plane = item.plane
                away = depths @ plane.corners(*item.shape)  # in slice thicknesses
                meets = (away.min(axis=1) <= 0.51) & (away.max(axis=1) >= -0.51)
                own = [placed[index][0] for index in np.flatnonzero(meets)]
            elif (
                isinstance(image, DicomHeader)
                and image.instance in self.instances
                and image.stored == self.shape
            ):
                named = {(image.instance, None), (image.instance, item.sample.frame or 0)}
                only = len(self.instances) == image.frames == 1
                own = [frame for frame in frames if only or frame.sources & named]
            else:
                raise made_elsewhere()
            parts = tuple((frame.index, frame.plane) for frame in own)
            masks.append(SegmentMask(self.path, parts, plane, self.thickness, segments, everywhere))
        return masks

    def shares_space(self, image: DicomHeader) -> bool:
        return super().shares_space(image) and all(frame.plane for frame in self.frames)


@dataclass(frozen=True, slots=True)
class SegmentMask:
    path: Path
    frames: tuple[tuple[int, Plane | None], ...]
    plane: Plane | None  # the image's; None where the frames lie on it pixel for pixel
    thickness: float
    segments: tuple[int, ...]
    everywhere: tuple[tuple[int, Plane], ...] = field(compare=False, repr=False)  # the frames on any slice

    def points(self) -> np.ndarray:
        found = [np.zeros((4, 0))]
        for index, plane in self.everywhere[:: len(self.everywhere) // _MOST_FRAMES + 1]:
            with reading(f"its mask {self.path.name}"):
                y, x = np.nonzero(self._marked(_with_pixels(self.path), index))
            found.append(plane.affine(1) @ np.array([x, y, 0 * x, 0 * x + 1])[:, ::7])
        return np.hstack(found)

    def raster(self, height: int, width: int) -> np.ndarray:
        region = np.zeros((height, width), bool)
        for index, plane in self.frames:
            with reading(f"its mask {self.path.name}"):
                marked = self._marked(_with_pixels(self.path), index)
            if self.plane and plane:
                size = (*marked.shape[::-1], 1)
                inside, (x, y, _) = self.plane.voxels(height, width, plane.affine(self.thickness), size)
                region[inside] |= marked[y, x]
            else:
                region |= resized(marked, height, width)
        return region

    def _marked(self, dataset: Dataset, index: int) -> np.ndarray:
        values = datasets.stored_values(dataset, index)
        if dataset.get("SegmentationType") == "LABELMAP":
            return np.isin(values, self.segments)
        return values >= dataset.get("MaximumFractionalValue", 1) / 2


def read_segmentation(path: Path, dataset: Dataset) -> Segmentation:
    count = datasets.frame_count(dataset)
    limits.check_size(dataset.Columns, dataset.Rows, count)
    is_map = dataset.get("SegmentationType") == "LABELMAP"
    frames = []
    for index in range(count):
        segment = of_frame(dataset, index, "SegmentIdentificationSequence")
        number = None if is_map else int(first(segment.ReferencedSegmentNumber))
        frames.append(Frame(index, number, datasets.plane_of(dataset, index), _sources(dataset, index)))
    series = dataset.get("ReferencedSeriesSequence") or []
    named = [one for each in series for one in each.get("ReferencedInstanceSequence") or []]
    return Segmentation(
        path=path,
        shape=(dataset.Rows, dataset.Columns),
        segments={
            int(segment.SegmentNumber): str(segment.get("SegmentLabel") or segment.SegmentNumber)
            for segment in dataset.SegmentSequence
            if segment.SegmentNumber != 0  # a label map's background
        },
        frames=frames,
        thickness=_thickness(dataset, frames),
        space=str(dataset.get("FrameOfReferenceUID") or ""),
        series={str(each.SeriesInstanceUID) for each in series},
        instances={str(one.ReferencedSOPInstanceUID) for one in named}
        | {instance for frame in frames for instance, _ in frame.sources},
    )


def _sources(dataset: Dataset, index: int) -> frozenset[tuple[str, int | None]]:
    sources: set[tuple[str, int | None]] = set()
    for source in of_frame(dataset, index, "DerivationImageSequence").get("SourceImageSequence") or []:
        numbers = np.atleast_1d(source.get("ReferencedFrameNumber") or []).tolist()
        frames: list[int | None] = [int(number) - 1 for number in numbers]
        sources.update((str(source.ReferencedSOPInstanceUID), frame) for frame in frames or [None])
    return frozenset(sources)


def _thickness(dataset: Dataset, frames: list[Frame]) -> float:
    """How far each frame reaches: the stated spacing, but never past the next frame."""
    measures = of_frame(dataset, 0, "PixelMeasuresSequence")
    stated = abs(float(measures.get("SpacingBetweenSlices") or measures.get("SliceThickness") or 0))
    gaps = np.diff(sorted(frame.plane.level() for frame in frames if frame.plane))
    return float(min([*gaps[gaps > 0.01], *([stated] if stated else [])], default=1))


@dataclass(frozen=True, kw_only=True)
class StructureSet(Outlines):
    def place(self, items: Sequence[Item], segments: tuple[int, ...]) -> list["ContourMask"]:
        masks = []
        for item in items:
            image = item.header
            is_foreign = isinstance(image, DicomHeader) and not (
                self.covers(image) or self.shares_space(image)
            )
            if item.plane is None or is_foreign:
                raise made_elsewhere()
            masks.append(
                ContourMask(self.path, item.plane, float(image.tags.get("SliceThickness") or 0), segments)
            )
        return masks


@dataclass(frozen=True, slots=True)
class ContourMask:
    path: Path
    plane: Plane
    thickness: float  # of the image's slice; 0 if not stated
    segments: tuple[int, ...]

    def raster(self, height: int, width: int) -> np.ndarray:
        """Each structure's nearest contours. One inside another is a hole in it."""
        region = np.zeros((height, width), bool)
        to_pixels = np.linalg.inv(self.plane.affine(1))
        with reading(f"its mask {self.path.name}"):
            contours = _contours(self.path)
            depths = {
                number: np.array([to_pixels[2] @ own[:, 0] for own in rings])
                for number, rings in contours.items()
            }
            gaps = np.diff(np.sort(np.concatenate([[], *depths.values()])))
            gap = gaps[gaps > _LEVEL].min(initial=np.inf)
            reach = max(min(gap, self.thickness or gap, 10) / 2, _LEVEL)
            for number in depths.keys() & set(self.segments):
                nearest = depths[number][np.abs(depths[number]).argmin()]
                _check_parallel(to_pixels[2] @ contours[number][0], reach)
                if abs(nearest) <= reach:
                    here = np.flatnonzero(np.abs(depths[number] - nearest) <= _LEVEL)
                    region |= _filled([(to_pixels @ contours[number][n])[:2].T for n in here], height, width)
        return region

    def points(self) -> np.ndarray:
        with reading(f"its mask {self.path.name}"):
            contours = _contours(self.path)
        return np.hstack(
            [np.zeros((4, 0)), *(ring for number in self.segments for ring in contours.get(number, []))]
        )


def read_structure_set(path: Path, dataset: Dataset) -> StructureSet:
    structures = dataset.get("StructureSetROISequence") or []
    names = {int(each.ROINumber): str(each.get("ROIName") or each.ROINumber) for each in structures}
    observed = dataset.get("RTROIObservationsSequence") or []
    around = {
        int(each.ReferencedROINumber)
        for each in observed
        if each.get("RTROIInterpretedType") in _SURROUNDING_TYPES
    }
    series = [
        each
        for space in dataset.get("ReferencedFrameOfReferenceSequence") or []
        for study in space.get("RTReferencedStudySequence") or []
        for each in study.get("RTReferencedSeriesSequence") or []
    ]
    return StructureSet(
        path=path,
        segments=names,
        surroundings=frozenset(
            n for n, name in names.items() if n in around or _SURROUNDING_NAME.fullmatch(name)
        ),
        space=next((str(each.get("ReferencedFrameOfReferenceUID") or "") for each in structures), ""),
        series={str(each.SeriesInstanceUID) for each in series},
        instances={
            str(one.ReferencedSOPInstanceUID)
            for each in series
            for one in each.get("ContourImageSequence") or []
        },
    )


@remembered
def _contours(path: Path) -> dict[int, list[np.ndarray]]:
    """Each structure's closed contours, as homogeneous columns (4, n)."""
    found = defaultdict(list)
    for structure in datasets.open_dataset(path).get("ROIContourSequence") or []:
        for contour in structure.get("ContourSequence") or []:
            # As raw text: pydicom would make an object of every number, which is many times slower.
            text = contour.get_item("ContourData").value or b""
            if str(contour.get("ContourGeometricType")).startswith("CLOSED") and text.count(b"\\") >= 8:
                points = np.array(text.rstrip(b"\0").split(b"\\"), float).reshape(-1, 3).T
                found[int(structure.ReferencedROINumber)].append(
                    np.vstack([points, np.ones(points.shape[1])])
                )
    return dict(found)


def _check_parallel(depths: np.ndarray, reach: float) -> None:
    if np.ptp(depths) > max(reach, 0.5):
        raise UnreadableError(
            "its contours do not lie along the image's slices. Export them as a label volume"
        )


def _filled(rings: list[np.ndarray], height: int, width: int) -> np.ndarray:
    region = np.zeros((height, width), bool)
    for ring in rings:
        inside = np.zeros_like(region)
        Polygon.of(ring + 0.5).paint(inside, (0, 0, width, height))  # DICOM counts from a pixel's centre
        region ^= inside
    return region
