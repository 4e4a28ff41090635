"""A check that masks lie on something, whatever their format and however they were aligned."""

import math
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from sidelong.cache import Cache
from sidelong.errors import UnreadableError
from sidelong.io.formats.dicom.images import DicomHeader
from sidelong.io.lesions.categories import held_values
from sidelong.io.lesions.picture_masks import remembered_of
from sidelong.io.lesions.placing import Glance, Union, shape_of
from sidelong.io.records import Item, Log
from sidelong.progress import track
from sidelong.wording import count, some

_PIXEL_BUDGET, _FEWEST_FILES, _MOST_FILES = 100_000_000, 12, 1000
_MOST_COVERED = 0.7
_FAULTS = {
    "lost": "is empty once it is aligned with its image",
    "outside": "lies mostly outside its image",
    "blank": "covers only air or glass",
    "empty": "is empty, though most of its class have a lesion",
}


@runtime_checkable
class _InSpace(Protocol):
    def points(self) -> np.ndarray:
        """Places all over the lesion, on any slice or none, as homogeneous columns (4, n)."""


class _Finding(NamedTuple):
    fault: str  # a key of _FAULTS, or empty
    covered: float = 0  # the largest share of a slice
    is_marked: bool = False
    problem: str = ""  # why the image or its mask cannot be read


def check_masks(items: list[Item], log: Log, categories: Sequence[str]) -> list[Item]:
    """Warn of masks that cannot be on their lesion. Returns the samples, less any that are unreadable."""
    files = _files(items)
    if not files:
        return items
    typical = np.mean([math.prod(shape_of(own[0])) * max(len(own), own[0].header.frames) for own in files])
    most = int(np.clip(_PIXEL_BUDGET / typical, _FEWEST_FILES, _MOST_FILES))
    chosen = [files[index] for index in sorted(np.random.default_rng(0).permutation(len(files))[:most])]
    with ThreadPoolExecutor(2) as pool:
        findings = list(track(pool.map(_recalled, chosen), "Checking the masks", len(chosen)))
    pairs = [(own, found) for own, found in zip(chosen, findings, strict=True) if not found.problem]
    of_sample = f" of the {most:,} that were checked" if most < len(files) else ""
    if of_sample:
        log.note(
            f"Whether masks lie on the body was checked for {most:,} of {len(files):,}, drawn at random."
        )

    faults = defaultdict(list)
    marked = defaultdict(list)
    for own, found in pairs:
        marked[own[0].label].append(found.is_marked)
    expected = {label for label, own in marked.items() if label and np.mean(own) >= 0.8 and not categories}
    for own, found in pairs:
        faults[found.fault or ("empty" if not found.is_marked and own[0].label in expected else "")].append(
            own[0].entry.name
        )
    for fault, description in _FAULTS.items():
        if names := faults[fault]:
            log.warn(
                f"For {count(len(names), 'image')}{of_sample}, the mask {description}: {some(names)}. "
                "A lesion in view can pass for a bias, so correct those masks or leave the images out."
            )
    missed = [name for fault in ("lost", "outside", "blank") for name in faults[fault]]
    if 2 * len(missed) > sum(found.is_marked for _, found in pairs):
        log.obstacle = (
            f"Most masks{of_sample} lie on air or outside their image, as that of {missed[0]} does, so the "
            "lesions would pass for a bias. sidelong inspect draws them."
        )
    if pairs:
        _check_extent(pairs, categories, of_sample, log)

    broken = {
        item.entry.name: (item.entry, found.problem)
        for own, found in zip(chosen, findings, strict=True)
        for item in own
        if found.problem
    }
    for entry, reason in broken.values():
        log.skip(entry, reason)
    return [item for item in items if item.entry.name not in broken]


def _check_extent(
    pairs: list[tuple[list[Item], _Finding]], categories: Sequence[str], of_sample: str, log: Log
) -> None:
    """Masks that mark nothing, or nearly everything, are told of with the values that they hold."""
    is_empty = not any(found.is_marked for _, found in pairs)
    covered = np.median([found.covered for _, found in pairs])
    if not is_empty and covered <= _MOST_COVERED:
        return
    values = held_values(
        [mask for own, _ in pairs if not own[0].sample.region for mask in own[0].entry.masks]
    )
    holding = f" The masks hold {values}." if values else ""
    if not is_empty:
        advice = " If one of those is the background, give all the others to --categories." * bool(values)
        log.warn(f"The typical mask covers {covered:.0%} of its image.{holding}{advice}")
    elif categories and values:
        asked = {value for own, _ in pairs for part in _parts(own[0]) for value in _asked_of(part)}
        is_named = any(each.isalpha() for each in "".join(categories))
        meant = f", which stands for {some(map(str, sorted(asked)))}" if asked and is_named else ""
        warning = (
            f"Every mask{of_sample} is empty under --categories {','.join(categories)}{meant}.{holding} Give "
            "the lesion's own values to --categories, or leave it out."
        )
        log.warn(warning)
        log.obstacle = log.obstacle if of_sample else warning
    else:
        log.warn(f"Every mask{of_sample} is empty.{holding}")


def _asked_of(lesion: object) -> tuple[int, ...]:
    return getattr(getattr(lesion, "choice", None), "values", ())


def _files(items: Sequence[Item]) -> list[list[Item]]:
    """The samples that have a lesion, by image. A DICOM series with one mask in space is one image."""
    files = defaultdict(list)
    for item in items:
        if item.lesion is not None:
            in_space = [part for part in _parts(item) if isinstance(part, _InSpace)]
            is_slice = isinstance(item.header, DicomHeader) and in_space and item.ends
            files[
                (item.entry.masks, item.ends, getattr(item.header, "series", ""))
                if is_slice
                else item.entry.name
            ].append(item)
    return list(files.values())


def _parts(item: Item) -> tuple[object, ...]:
    return item.lesion.parts if isinstance(item.lesion, Union) else (item.lesion,)


def _recalled(items: list[Item]) -> _Finding:
    first = items[0]
    if len(items) > 1 or first.sample.region or not first.lesion:
        return _look(items)

    def look() -> _Finding:
        if (found := _look(items)).problem:
            raise UnreadableError(found.problem)
        return found

    try:
        return remembered_of(
            Cache.default(), _Finding, first.lesion, first.shape, first.sample.fingerprint(), look
        )
    except UnreadableError as error:
        return _Finding("", problem=str(error))


def _look(items: list[Item]) -> _Finding:
    try:
        regions = [item.lesion.raster(*shape_of(item)) for item in items if item.lesion]
        shares = [share for part in _parts(items[0]) if (share := _share_inside(part, items[0])) is not None]
    except UnreadableError as error:
        return _Finding("", problem=str(error))
    if min(shares, default=1) < 0.5:
        return _Finding("outside" if min(shares) else "lost", is_marked=True)
    fullest = int(np.argmax([region.sum() for region in regions]))
    if not regions[fullest].any():
        return _Finding("", is_marked=bool(shares))
    try:
        is_blank = Glance(items[fullest]).is_blank(regions[fullest])
    except UnreadableError as error:
        # A slide with no small level, or a series with one bad slice, may still be of use.
        is_whole = not items[0].sample.region and items[0].entry is items[-1].entry
        return _Finding("", is_marked=True, problem=str(error) if is_whole else "")
    return _Finding("blank" if is_blank else "", float(regions[fullest].mean()), True)


def _share_inside(lesion: object, item: Item) -> float | None:
    """Of a lesion that lies in space; None for any other, or an empty one."""
    if not (item.plane and isinstance(lesion, _InSpace)) or not (points := lesion.points()).size:
        return None
    x, y, depth, _ = np.linalg.solve(item.plane.affine(1), points)
    inside = (x > -1) & (x < item.shape[1]) & (y > -1) & (y < item.shape[0])
    # A manifest that names slices one by one may name only some of them.
    if item.ends and not (
        isinstance(item.header, DicomHeader) and item.entry.named and item.header.frames == 1
    ):
        levels = sorted(item.plane.normal() @ np.subtract(end.origin, item.plane.origin) for end in item.ends)
        margin = float(item.header.tags.get("SliceThickness") or 1)
        inside &= (depth > levels[0] - margin) & (depth < levels[-1] + margin)
    return float(inside.mean())
