"""From files to samples: one for a picture, and several for a volume, series or clip."""

from collections import defaultdict
from dataclasses import replace

from sidelong.errors import UnreadableError
from sidelong.io import limits, series
from sidelong.io.formats.arrays import ArraySample
from sidelong.io.formats.dicom.images import DicomHeader
from sidelong.io.formats.file_sample import FileSample, Header
from sidelong.io.formats.raster import RasterSample
from sidelong.io.formats.slide import SlideSample
from sidelong.io.formats.tiff import LARGE, TiffHeader, TiffSample
from sidelong.io.formats.video import VideoSample
from sidelong.io.formats.volumes.slices import VolumeHeader, VolumeSample
from sidelong.io.options import ReadOptions
from sidelong.io.records import Entry, Item, Listing, Log, Scale
from sidelong.wording import count


def expand(listing: Listing, options: ReadOptions, scale: Scale, log: Log, *, is_new: bool) -> list[Item]:
    """The samples, without their lesions. A slide is one sample until `slide_regions.cut` divides it.

    `is_new` says that the scale is not an earlier dataset's.
    """
    by_region = bool(options.regions or options.resolution or "microns" in scale) or _are_slides(listing)
    entries = series.scans_among(listing.entries, log)
    windows, items = series.windows(entries, scale, log, is_new=is_new), []
    for entry in entries:
        header = entry.header
        try:
            if header is None:
                raise UnreadableError(entry.problem)
            if isinstance(header, TiffHeader) and (by_region or header.format != "TIFF"):
                items.append(_slide(entry, header))
                continue
            limits.check_size(header.width, header.height, header.frames)
        except UnreadableError as error:
            log.skip(entry, error)
            continue
        if isinstance(header, VolumeHeader):
            items += _slices(entry, header, options.slices)
        elif isinstance(header, DicomHeader):
            frames = series.frames(entry, header, windows.get(entry.name))
            items += [frames[index] for index in spread(len(frames), options.slices)]
        else:
            items += _pictures(entry, header, options.slices)
    items = _sampled_series(items, options.slices, log)
    if stacks := {item.entry.name for item in items if item.header.frames > options.slices}:
        log.note(
            f"{options.slices} evenly spaced slices or frames were taken from each of "
            f"{count(len(stacks), 'file')}."
        )
    for remark in dict.fromkeys(item.header.remark for item in items if item.header.remark):
        log.note(remark)
    series.warn_of_overlays(entries, log)
    return items


def _are_slides(listing: Listing) -> bool:
    """All TIFF files are read alike, or the way of reading could itself tell the classes apart.

    One huge file among everyday pictures does not make slides of them all.
    """
    pictures = [entry.header for entry in listing.entries if entry.header]
    tiffs = [header for header in pictures if isinstance(header, TiffHeader)]
    like = [each for each in tiffs if each.is_slide or each.is_tiled or max(each.width, each.height) >= LARGE]
    return any(header.is_slide for header in tiffs) and 2 * len(like) >= len(pictures)


def _slide(entry: Entry, header: TiffHeader) -> Item:
    if header.orientation != 1 or header.frames > 1:
        raise UnreadableError("a turned or multi-page TIFF cannot be read by region")
    whole = (0, 0, header.width, header.height)
    return Item(
        entry,
        header,
        SlideSample(name=entry.name, path=entry.path, region=whole, zoom=1, digest=header.digest),
    )


def _pictures(entry: Entry, header: Header, most: int) -> list[Item]:
    sample: FileSample = RasterSample(name=entry.name, path=entry.path)
    if isinstance(header, TiffHeader):
        sample = TiffSample(name=entry.name, path=entry.path, channels=header.channels)
    elif header.format == "Array":
        sample = ArraySample(name=entry.name, path=entry.path)
    elif header.format == "Video":
        sample = VideoSample(name=entry.name, path=entry.path, taken=tuple(spread(header.frames, most)))
    if header.frames == 1 and not header.is_clip:
        return [Item(entry, header, sample)]
    return [
        Item(
            entry,
            header,
            replace(sample, frame=frame),
            position=None if header.is_clip else frame / (header.frames - 1),
        )
        for frame in spread(header.frames, most)
    ]


def _slices(entry: Entry, header: VolumeHeader, most: int) -> list[Item]:
    sample = VolumeSample(
        name=entry.name, path=entry.path, view=header.view, taken=(), data=header.volume.data
    )
    last = header.frames - 1
    steps = spread(header.frames, most)  # counted through the patient, however the array is stored
    indices = [step if header.view.signs[2] > 0 else last - step for step in steps]
    taken = tuple(sorted(indices))
    ends = tuple(plane for index in (0, last) if (plane := header.plane(index)))
    return [
        Item(
            entry,
            header,
            replace(sample, frame=index, taken=taken),
            position=step / last if last else None,
            plane=header.plane(index),
            ends=ends,
        )
        for step, index in zip(steps, indices, strict=True)
    ]


def _sampled_series(items: list[Item], most: int, log: Log) -> list[Item]:
    """Thin the slices of each series, except those that a manifest names one by one."""
    dropped: set[str] = set()
    for slices in series.stacks(items):
        by_label = defaultdict(list)
        for item in slices:
            if not item.entry.named:
                by_label[item.label].append(item.entry.name)
        for names in by_label.values():
            dropped |= set(names) - {names[index] for index in spread(len(names), most)}
    if dropped:
        log.note(
            f"Up to {most} evenly spaced slices were taken from each series, and {len(dropped):,} left out."
        )
    return [item for item in items if item.entry.name not in dropped]


def spread(total: int, most: int) -> list[int]:
    """At most `most` evenly spaced indices below `total`."""
    taken = min(total, most)
    return [(2 * step + 1) * total // (2 * taken) for step in range(taken)]
