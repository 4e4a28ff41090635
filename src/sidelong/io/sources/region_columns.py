"""Which columns of a table hold boxes or run lengths."""

import re
from collections.abc import Container, Sequence

from sidelong.errors import InputError
from sidelong.io.options import ReadOptions
from sidelong.io.records import Listing, RegionColumns, Regions
from sidelong.io.tables.table import Table
from sidelong.wording import listing as listed

_PREFIX = re.compile(r"^(?:b?box|bb|boundingbox|roi|rect)(?=.)")
_CORNERS = (
    "xmin ymin xmax ymax",
    "x0 y0 x1 y1",
    "x1 y1 x2 y2",
    "left top right bottom",
    "minx miny maxx maxy",
)
_STARTS = ("x y", "xmin ymin", "left top", "x0 y0", "x1 y1")
_CENTRES = ("xcenter ycenter", "xcentre ycentre", "centerx centery", "centrex centrey", "cx cy", "xc yc")
_SIZES = ("w h", "width height")
_BOXES = {
    "corners": _CORNERS,
    "centre": [f"{centre} {size}" for centre in _CENTRES for size in _SIZES],
    "size": [f"{start} {size}" for start in _STARTS for size in _SIZES],
}
_WHOSE = ("original", "orig", "originalimage", "source", "raw", "image", "img")
_FRAMES = (  # the width and height of the picture that a region was drawn on
    *(f"{of}{size.replace(' ', ' ' + of)}" for of in _WHOSE for size in _SIZES),
    *(f"{size.replace(' ', of + ' ')}{of}" for of in _WHOSE for size in _SIZES),
    *("width height", "columns rows", "cols rows", "dim1 dim0", "w h"),
)
_CATEGORIES = (
    "classname",
    "category",
    "categoryname",
    "findinglabel",
    "finding",
    "class",
    "label",
    "classid",
)
_RUNS_NAME = re.compile(r".*(encodedpixels|rle|runlength|encoding).*|mask|segmentation|annotation")
_BOX_NAME = re.compile(r"(bounding|b)?box(es)?(xywh|xyxy)?")
_RUNS = re.compile(r"\d+( +\d+)+")
_NUMBERS = re.compile(r"[\s(\[]*(-?[\d.]+[\s,;()\[\]]+){3}[\d\s.,;()\[\]-]+|\[?\{[^}]*['\"]width['\"].*")
_SAMPLE = 200


def take(
    listing: Listing, table: Table, rows: dict[str, list[int]], options: ReadOptions, *, are_annotations: bool
) -> None:
    """Use a table's regions as the lesions, if they were asked for. Run lengths can mean nothing else."""
    if listing.regions or (options.annotations and not are_annotations):
        return
    columns = find(table, options.mask)
    if are_annotations and not columns:
        raise InputError(
            f"--annotations {table.name} has no regions. A box needs the columns xmin, ymin, xmax and "
            "ymax, or x, y, width and height; run lengths need the column rle. Its columns are "
            f"{listed(table.data.column_names)}."
        )
    if not columns:
        return
    has_masks = table.find("mask") not in (None, *columns.columns) or any(e.masks for e in listing.entries)
    if are_annotations or options.mask or (columns.form == "runs" and not has_masks):
        listing.regions = Regions(table, columns, rows, options.run_order)
        listing.roles.update(columns.columns)


def find(table: Table, asked: str | None = None) -> RegionColumns | None:
    """The columns that give regions, among those that --mask names with commas or else among all."""
    names = table.data.column_names
    if asked:
        found = [table.find(name.strip()) for name in ([asked] if table.find(asked) else asked.split(","))]
        names = [name for name in found if name] if all(found) else []
    plain = {_plain(name): name for name in names}
    plain |= {_PREFIX.sub("", short): name for short, name in plain.items() if _PREFIX.match(short)}
    for form, spellings in _BOXES.items():
        if columns := _first(spellings, plain):
            return _described(form, columns, table)
    for name in names:
        is_box = bool(_BOX_NAME.fullmatch(_plain(name)))
        if not is_box and (asked or _RUNS_NAME.fullmatch(_plain(name))) and _holds(_RUNS, name, table):
            return _described("runs", (name,), table)
        if (asked or is_box) and _holds(_NUMBERS, name, table):
            return _described("cell", (name,), table)
    return None


def frame_in(table: Table, but: Container[str]) -> tuple[str, ...]:
    """The columns that give each picture's width and height, if there are any."""
    return _first(_FRAMES, {_plain(name): name for name in table.data.column_names if name not in but})


def _described(form: str, columns: tuple[str, ...], table: Table) -> RegionColumns:
    others = {_plain(name): name for name in table.data.column_names if name not in columns}
    category = _first(_CATEGORIES, others)
    return RegionColumns(form, columns, frame_in(table, columns), category[0] if category else None)


def _first(spellings: Sequence[str], plain: dict[str, str]) -> tuple[str, ...]:
    """The columns of the first spelling whose words are all there."""
    words = next((each.split() for each in spellings if all(word in plain for word in each.split())), [])
    return tuple(plain[word] for word in words)


def _holds(pattern: re.Pattern[str], column: str, table: Table) -> bool:
    """Whether most cells fit, of those that are longer than the marks for no region, such as -1 and []."""
    cells = [cell for cell in table.text(column).unique()[:_SAMPLE].to_pylist() if len(cell or "") > 3]
    return 2 * sum(bool(pattern.fullmatch(cell[:200].strip())) for cell in cells) > len(cells)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
