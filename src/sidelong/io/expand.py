"""From files to samples, each with its lesion."""

from sidelong.errors import UnreadableError
from sidelong.io import limits
from sidelong.io.formats.raster import RasterSample
from sidelong.io.formats.tiff import TiffSample
from sidelong.io.masks import MaskFile, Union
from sidelong.io.options import ReadOptions
from sidelong.io.records import Item, Listing, Log


def expand(listing: Listing, options: ReadOptions, scale: dict[str, list[float]], log: Log) -> list[Item]:
    items = []
    for entry in listing.entries:
        header = entry.header
        try:
            if header is None:
                raise UnreadableError(entry.problem)
            limits.check_size(header.width, header.height)
        except UnreadableError as error:
            log.skip(entry, error)
            continue
        sample = (TiffSample if header.format == "TIFF" else RasterSample)(name=entry.name, path=entry.path)
        masks = tuple(MaskFile(path, entry.name, header.orientation) for path in entry.masks)
        lesion = Union(masks) if masks else None
        items.append(Item(entry, header, sample, (header.height, header.width), lesion, entry.label))
    return items
