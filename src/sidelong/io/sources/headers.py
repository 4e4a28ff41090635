"""Reading every file's header."""

from collections import defaultdict

import pyarrow as pa

from sidelong.errors import UnreadableError
from sidelong.io.formats.bundles.contents import BundledHeader
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.probe import probe
from sidelong.io.records import Listing, Log
from sidelong.progress import track

FILE_FACTS = ("file_format", "file_width", "file_height", "file_kilobytes")  # read afresh from the files


def probe_all(listing: Listing, log: Log) -> None:
    """Give each entry its header or its problem, and add what the headers say to the table."""
    entries = listing.entries
    columns: dict[str, list[str | None]] = defaultdict(lambda: [None] * len(entries))
    for index, entry in enumerate(track(entries, "Reading file headers", len(entries))):
        try:
            with reading():
                entry.header = header = probe(entry.path)
                kilobytes = (
                    header.kilobytes
                    if isinstance(header, BundledHeader)
                    else entry.path.stat().st_size / 1000
                )
        except UnreadableError as error:
            entry.problem = str(error)
            continue
        facts = header.tags | {
            "file_format": header.format,
            "file_width": str(header.width),
            "file_height": str(header.height),
        }
        if kilobytes is not None:
            facts["file_kilobytes"] = f"{kilobytes:.1f}"
        for name, value in facts.items():
            columns[name][index] = value
    if named := columns.pop("InstitutionName", None):
        numbers = {name: f"institution {at}" for at, name in enumerate(dict.fromkeys(filter(None, named)), 1)}
        columns["Institution"] = [name and numbers[name] for name in named]
    listing.add_columns({name: pa.array(cells, pa.string()) for name, cells in columns.items()})
