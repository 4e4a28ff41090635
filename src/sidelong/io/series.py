"""DICOM files as a set: which of them are scans, how they stack, and the window that they share."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from sidelong.io.formats import geometry
from sidelong.io.formats.dicom.images import DicomHeader, DicomSample
from sidelong.io.records import Entry, Item, Log, Scale
from sidelong.wording import count, some, tally

_SHARED = "DICOM"  # begins each key of a scale that holds a shared window
_OUTLYING = 0.1  # the share of files, at each end, whose windows may reach beyond the shared one
_OTHER_UNIT = 4  # a kind of scanner whose windows are so many times wider or narrower has its own unit
_FEWEST_STACKED = 5  # slices, beside which a lone one in another direction is their reference picture

Files = list[tuple[Entry, DicomHeader]]


def scans_among(entries: list[Entry], log: Log) -> list[Entry]:
    """Without localizers and the like, unless the dataset is made of them or a manifest names them."""
    files = _dicom(entries)
    asides = _across_their_series(files) | {entry.name: own.aside for entry, own in files if own.aside}
    scanned = {own.patient or own.study for entry, own in files if entry.name not in asides}
    shown = {own.study for _, own in files if own.tags.get("PresentationIntentType") == "FOR PRESENTATION"}

    def accompanies(header: DicomHeader) -> bool:
        if header.aside == "unprocessed copy":
            return header.study in shown
        return 2 * len(asides) < len(files) or (header.patient or header.study) in scanned

    found = [entry for entry, header in files if entry.name in asides and accompanies(header)]
    for named in sorted({entry.named for entry in found}):
        own = [entry for entry in found if entry.named == named]
        what = ", ".join(count(n, kind) for kind, n in Counter(asides[each.name] for each in own).items())
        what += f" ({some((each.name for each in own), 2)}).{_by_class([each.label for each in own])}"
        if named:
            log.warn(f"Kept, since the manifest names them, though they are not the scans themselves: {what}")
        else:
            log.note(f"Left out, since they only accompany the scans: {what}")
    left_out = {entry.name for entry in found if not entry.named}
    return [entry for entry in entries if entry.name not in left_out]


def windows(entries: list[Entry], scale: Scale, log: Log, *, is_new: bool) -> dict[str, tuple[float, float]]:
    """By a file's name, the window that replaces its own. What is decided is kept in `scale`.

    A scanner may fit each window to that picture's pixels, the lesion's included, and the lesion then sets
    the background's shade. So files of a modality whose windows differ share one. A scale that is not new,
    and has no shared window, was made with each file's own.
    """
    found, by_modality = {}, defaultdict(list)
    for entry, header in _dicom(entries):
        if "window" in scale and header.deep_grey:
            found[entry.name] = scale["window"]
        elif header.is_grey:
            by_modality[_modality(header)].append((entry, header))
    may_share = is_new or any(key.startswith(_SHARED) for key in scale)
    for key, files in by_modality.items():
        if may_share and key not in scale and len({header.own_window for _, header in files}) > 1:
            scale |= _shared(key, [header for _, header in files if header.window])
        if key in scale:
            own = {entry.name: scale.get(_scanner(header), scale[key]) for entry, header in files}
            ranges = some(f"{black:g} to {white:g}" for black, white in sorted(set(map(tuple, own.values()))))
            log.note(
                f"The {key} files are shown by a shared window, {ranges}, since windows that differ from "
                "file to file can carry the lesion into the background."
            )
            found |= own
    return {name: (black, white) for name, (black, white) in found.items()}


def frames(entry: Entry, header: DicomHeader, window: tuple[float, float] | None) -> list[Item]:
    """Every frame of a file, in order through the patient."""
    stretch = header.grid and (header.height, header.width)
    sample = DicomSample(name=entry.name, path=entry.path, grid=header.grid, stretch=stretch, given=window)
    if window:
        header = replace(header, depth=None, own_window="", counts_down=False)
    items = [
        Item(
            entry,
            header,
            replace(sample, frame=frame) if header.frames > 1 else sample,
            plane=header.planes[frame] if header.planes else None,
        )
        for frame in range(header.frames)
    ]
    if len(items) > 1:
        _order(items)
    return items


def stacks(items: list[Item]) -> list[list[Item]]:
    """The single-frame files of each series in order, each given its position."""
    series = defaultdict(list)
    for item in items:
        if isinstance(own := item.header, DicomHeader) and own.frames == 1 and own.series and item.plane:
            series[own.patient, item.entry.group, own.series, item.shape, _direction(own)].append(item)
    return [slices for slices in series.values() if _order(slices)]


def warn_of_overlays(entries: list[Entry], log: Log) -> None:
    if overlaid := [entry for entry, header in _dicom(entries) if header.has_overlay]:
        log.warn(
            f"An overlay plane is stored in {count(len(overlaid), 'DICOM file')} "
            f"({some((each.name for each in overlaid), 2)}).{_by_class([each.label for each in overlaid])} "
            "It is not drawn here, but some converters burn it in. If yours does, audit the pictures that it "
            "makes too."
        )


def _dicom(entries: list[Entry]) -> Files:
    return [(entry, entry.header) for entry in entries if isinstance(entry.header, DicomHeader)]


def _by_class(labels: list[str]) -> str:
    return f" By class: {tally(labels)}." if any(labels) else ""


def _across_their_series(files: Files) -> dict[str, str]:
    """The localizers that no tag gives away: they cut across the one stack of their series."""
    series: dict[object, dict[object, list[str]]] = defaultdict(lambda: defaultdict(list))
    for entry, header in files:
        if header.series and len(header.planes) == 1:
            series[header.patient, header.series][_direction(header)].append(entry.name)
    found: dict[str, str] = {}
    for directions in series.values():
        *others, stack = sorted(directions.values(), key=len)
        if len(stack) >= _FEWEST_STACKED and all(len(names) == 1 for names in others) and len(others) < 3:
            found |= {names[0]: "localizer" for names in others}
    return found


def _direction(header: DicomHeader) -> tuple[float, ...]:
    return tuple(np.round(header.planes[0].normal(), 1))


def _modality(header: DicomHeader) -> str:
    is_inverted = header.tags.get("PhotometricInterpretation") == "MONOCHROME1"
    words = (_SHARED, "8-bit" * (not header.deep_grey), "inverted" * is_inverted, header.tags.get("Modality"))
    return " ".join(filter(None, words))


def _scanner(header: DicomHeader) -> str:
    return "/".join(
        [_modality(header), *(header.tags.get(tag, "") for tag in ("Manufacturer", "BitsStored"))]
    )


def _shared(key: str, headers: list[DicomHeader]) -> Scale:
    """A window that spans most files' own. Only CT has one unit on every scanner."""
    ends = np.array([header.window for header in headers], float)
    scanners, widths = np.array(list(map(_scanner, headers))), np.ptp(ends, axis=1)
    usual = np.quantile(widths, 0.5, method="lower")
    for scanner in set(scanners):
        ratio = np.quantile(widths[scanners == scanner], 0.5, method="lower") / usual
        if key.endswith(" CT") or 1 / _OTHER_UNIT < ratio < _OTHER_UNIT:
            scanners[scanners == scanner] = key
    kinds = {key: ends} | {scanner: ends[scanners == scanner] for scanner in sorted(set(scanners))}
    return {
        str(kind): [
            float(np.quantile(own[:, 0], _OUTLYING, method="lower")),
            float(np.quantile(own[:, 1], 1 - _OUTLYING, method="higher")),
        ]
        for kind, own in kinds.items()
    }


def _order(slices: list[Item]) -> bool:
    """Sort slices through the patient and give each its position, if they form a stack."""
    planes = [item.plane for item in slices if item.plane]
    positions = geometry.positions(planes) if planes else None
    if positions is None:
        return False
    ends = (planes[int(np.argmin(positions))], planes[int(np.argmax(positions))])
    for item, position in zip(slices, positions, strict=True):
        item.position, item.ends = position, ends
    slices.sort(key=lambda item: item.position or 0)
    return True
