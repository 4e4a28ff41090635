"""What the stages of loading hand to each other."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa

from sidelong.io.dataset import Manifest, Skipped
from sidelong.io.formats.file_sample import FileSample, Header
from sidelong.io.formats.geometry import Plane
from sidelong.io.formats.slide import SlideSample
from sidelong.io.sample import Lesion
from sidelong.io.tables.table import Table
from sidelong.wording import clipped, legible

Scale = dict[str, list[float]]  # as `Dataset.scale`
_LONGEST_PATH = 400  # a longer cell is some other data


@dataclass(slots=True)
class Entry:
    """One image file as a manifest or folder lists it."""

    name: str
    path: Path
    row: int  # in its listing's table
    masks: tuple[Path, ...] = ()
    label: str = ""
    group: str = ""
    split: str = ""
    folder: str = ""  # the folder that seems to be its patient's
    named: bool = False  # a manifest's row names this very file, not its folder
    header: Header | None = None
    problem: str = ""  # why it has no header

    @property
    def parts(self) -> tuple[str, ...]:
        """Its name's folders and file name, whichever slash parts them."""
        return tuple(self.name.replace("\\", "/").split("/"))


@dataclass(frozen=True)
class RegionColumns:
    """The columns of a table that give a region in each row."""

    form: str  # four columns as corners, size or centre; a box in one cell; or runs
    columns: tuple[str, ...]
    frame: tuple[str, ...]  # the width and height of the picture that they were drawn on, if stated
    category: str | None


@dataclass(frozen=True)
class Regions:
    """Lesions that are given in a table."""

    table: Table
    columns: RegionColumns
    rows: dict[str, list[int]]  # of each entry, by its name
    run_order: str | None


@dataclass
class Listing:
    """The files of a dataset, and the table that describes them."""

    entries: list[Entry]
    table: Table
    root: Path
    is_folder: bool = False
    roles: set[str] = field(default_factory=set)  # the columns that are not metadata
    category_values: dict[str, list[int]] = field(default_factory=dict)  # mask values that have names
    segmentations: dict[Path, str] = field(default_factory=dict)  # DICOM SEG among the images, with names
    regions: Regions | None = None
    joined: list[str] = field(default_factory=list)  # the names of the tables that have added columns
    passed_over: int = 0  # files that a sample left out before they were opened
    hints: list[str] = field(default_factory=list)  # of files that could give labels, should none be found
    manifest: Manifest | None = None

    def add_columns(self, columns: dict[str, pa.Array]) -> None:
        """Add columns that have a value for each entry. A column already there keeps its values."""
        data = self.table.data.take(pa.array([entry.row for entry in self.entries], pa.int64()))
        for row, entry in enumerate(self.entries):
            entry.row = row
        new = {name: cells for name, cells in columns.items() if self.table.find(name) is None}
        data = pa.table([*data.columns, *new.values()], [*data.column_names, *new])
        self.table = replace(self.table, data=data)

    def cells(self, column: str, entries: list[Entry] | None = None) -> list[str]:
        """A column's text for each entry, "" where the cell is empty."""
        cells = self.table.text(column).to_pylist()
        return [cells[entry.row] or "" for entry in entries or self.entries]


@dataclass(slots=True)
class Item:
    """One sample with all that is known of it."""

    entry: Entry
    header: Header
    sample: FileSample
    lesion: Lesion | None = None
    label: str = ""
    position: float | None = None  # of a slice, from 0 to 1 through its volume
    plane: Plane | None = None  # where it lies in the patient
    ends: tuple[Plane, ...] = ()  # the first and last slice of its volume

    def __post_init__(self) -> None:
        self.label = self.label or self.entry.label

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width of what the sample reads."""
        if isinstance(self.sample, SlideSample):
            return self.sample.shape
        return self.header.height, self.header.width


@dataclass
class Log:
    """Decisions, warnings and skipped files, gathered for the user."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # the notes that tell of a fault
    skipped: list[Skipped] = field(default_factory=list)
    unused: list[Skipped] = field(default_factory=list)  # files that were never meant as images
    obstacle: str = ""  # what stops an audit, though not an inspection

    def note(self, sentence: str) -> None:
        if legible(sentence) not in self.notes:
            self.notes.append(legible(sentence))

    def warn(self, sentence: str) -> None:
        self.note(sentence)
        if legible(sentence) not in self.warnings:
            self.warnings.append(legible(sentence))

    def tell(self, table: Table) -> None:
        """Pass on how a table was read."""
        for sentence in table.notes:
            self.note(sentence)
        for sentence in table.warnings:
            self.warn(sentence)

    def skip(self, entry: Entry, reason: object) -> None:
        name = entry.name if len(entry.name) <= _LONGEST_PATH else clipped(entry.name)
        self.skipped.append(Skipped(name, legible(str(reason)), entry.label))
