"""From a cell of a table, or a template such as files/{id}.jpg, to the file or folder that it names."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cache
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from sidelong.errors import InputError
from sidelong.io import limits
from sidelong.io.formats.detect import stem
from sidelong.io.formats.files import exists, names_in
from sidelong.io.records import Log
from sidelong.io.sources import layout
from sidelong.io.sources.layout import Parts, name_of, survey
from sidelong.io.tables.table import Table
from sidelong.wording import quoted, some

_FIELD = re.compile(r"\{([^{}]*)\}")
_SHAPE = re.compile(r"(.+):(?:\.(\d{1,2})|0(\d{1,2})d?)")


class Paths:
    """Finds files from one root, and remembers the folders that it has listed."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._deepest = len(root.parts) + limits.NESTING
        self._names = cache(names_in)
        self._aliases = cache(self._aliases_in)
        self._backwards = cache(lambda folder: sorted(name[::-1] for name in self._names(folder)))

    def find(self, cell: str) -> Path:
        """The file that a cell names, if need be in another letter case or without its extension."""
        path = self.root / cell.replace("\\", "/")
        if exists(path):
            return path
        parts = PureWindowsPath(cell).parts
        if PureWindowsPath(cell).root:  # a full path from another machine, which may end below the root
            tails = (self.root.joinpath(*parts[start:]) for start in range(1, len(parts))[-limits.NESTING :])
            return next(filter(exists, tails), path)
        return self._near(path)

    def matching(self, pattern: str) -> list[Path]:
        """The files and folders that fit a path in which * stands for any part of one name."""
        found = [self.root]
        for part in Path(pattern.replace("\\", "/")).parts:
            if "*" in part:
                found = [folder / name for folder in found for name in self._fitting(folder, part)]
            else:
                found = [path for folder in found if exists(path := folder / part)]
        return found

    def find_all(self, cells: Collection[str], log: Log, *, masks: bool = False) -> dict[str, Path]:
        """As `find`. If no cell names a file from the root, they are looked for in the folders below it."""
        direct = {cell: self.find(cell) for cell in cells}
        if not direct or any(map(exists, direct.values())):
            return direct
        found = survey(self.root)
        files = found.images + found.segmentations if masks else found.images
        if below := _by_ending(cells, files, masks=masks):
            log.note(f"Names such as {quoted(next(iter(below)))} were found in the folders below the table.")
        elif lower := self._less_leading_folders(cells):
            log.note(f"Paths such as {quoted(next(iter(lower)))} start above the table's folder.")
            return direct | lower
        elif below := _by_own_folder(cells, files):
            log.note(
                f"No file has the name that the table gives, such as {quoted(next(iter(below)))}, so each "
                "was taken from the folder that only its path names."
            )
        return direct | {cell: self.root.joinpath(*parts) for cell, parts in below.items()}

    def _less_leading_folders(self, cells: Collection[str]) -> dict[str, Path]:
        for start in (1, 2):
            rests = {cell: PureWindowsPath(cell).parts[start:] for cell in cells}
            paths = {cell: self.root.joinpath(*rest) for cell, rest in rests.items() if rest}
            if 2 * len(set(filter(exists, paths.values()))) > len(cells):
                return paths
        return {}

    def _near(self, path: Path) -> Path:
        if path.parent == path or path == self.root or len(path.parts) > self._deepest:
            return path
        folder = path.parent if exists(path.parent) else self._near(path.parent)
        found = self._aliases(folder).get(_folded(path.name), [])
        return folder / found[0] if len(found) == 1 else path

    def _aliases_in(self, folder: Path) -> dict[str, list[str]]:
        aliases = defaultdict(list)
        for name in self._names(folder):
            for alias in {_folded(name), _folded(stem(name))}:
                aliases[alias].append(name)
        return aliases

    def _fitting(self, folder: Path, pattern: str) -> list[str]:
        """By bisection on the pattern's longer end, since each row of a table asks of the same folder."""
        start, *_, end = pieces = pattern.split("*")
        step = 1 if len(start) >= len(end) else -1
        names, known = (self._names(folder), start) if step == 1 else (self._backwards(folder), end[::-1])
        onwards = (names[at] for at in range(bisect_left(names, known), len(names)))
        near = (name[::step] for name in takewhile(lambda name: name.startswith(known), onwards))
        fits = re.compile(".*".join(map(re.escape, pieces)))
        return sorted(name for name in near if fits.fullmatch(name) and not name.startswith("."))


def _by_ending(cells: Collection[str], files: list[Parts], *, masks: bool) -> dict[str, Parts]:
    """Each cell's file, where one of the two paths ends in the whole of the other; or its case's folder."""
    endings: dict[Parts, set[Parts]] = defaultdict(set)
    for parts in files:
        if masks or not layout.in_mask_folder(parts[:-1]):
            *folders, name = map(_folded, parts)
            for start in range(len(parts)):
                for alias in {name, stem(name)}:
                    endings[(*folders[start:], alias)].add(parts)
    cases = _folders(files)
    found = {}
    for cell in cells:
        wanted = _parts(cell)
        tails = (wanted[start:] for start in range(1, len(wanted))[-limits.NESTING :])
        whole = ({parts for parts in endings.get(tail, ()) if len(parts) == len(tail)} for tail in tails)
        own = endings.get(wanted) or next(filter(None, whole), set())
        case = cases.get(wanted[0], set()) if len(wanted) == 1 and not masks else set()
        if len(case) == 1 and not any(parts[:-1] in case for parts in own):
            own = case
        if len(own) > 1:
            raise InputError(
                f"{quoted(cell)} could be {some(map(name_of, sorted(own)))}. Give its path, or --root."
            )
        if own:
            found[cell] = min(own)
    return found


def _by_own_folder(cells: Collection[str], files: list[Parts]) -> dict[str, Parts]:
    """Archives rename files on download. The innermost folder that one cell alone names still holds its."""
    folders = _folders(files)
    users = Counter(name for cell in cells for name in set(_parts(cell)[:-1]))
    found = {}
    for cell in cells:
        for name in reversed(_parts(cell)[:-1]):
            if users[name] == 1 and len(folders.get(name, ())) == 1:
                found[cell] = min(folders[name])
                break
    return found if len(found) > 1 else {}


def _folders(files: list[Parts]) -> dict[str, set[Parts]]:
    by_name = defaultdict(set)
    for folders in {parts[:-1] for parts in files}:
        for depth, name in enumerate(folders, 1):
            by_name[_folded(name)].add(folders[:depth])
    return by_name


def _parts(cell: str) -> Parts:
    return tuple(part for part in re.split(r"[/\\]", _folded(cell)) if part not in ("", ".")) or ("",)


def _folded(name: str) -> str:
    """macOS saves an accent apart from its letter, and a table usually has them as one."""
    return unicodedata.normalize("NFC", name).casefold()


def is_template(text: str, table: Table | None = None) -> bool:
    return bool(_FIELD.search(text)) and not (table and table.find(text))


def fill_template(template: str, table: Table) -> list[str | None]:
    """The template's text for each row, or None where a cell that it needs is empty.

    {id:.2} is a cell's first two characters, and {id:05} is the cell with zeros in front, five long.
    """
    first, *pieces = _FIELD.split(template)
    if any(brace in text for text in (first, *pieces[1::2]) for brace in "{}"):
        raise InputError(f"The template {quoted(template)} has a brace without its partner.")
    filled: list[str | None] = [first] * table.data.num_rows
    for name, after in zip(pieces[::2], pieces[1::2], strict=True):
        column, most, least = _field(name, table)
        filled = [
            None if text is None or cell is None else text + cell[:most].zfill(least) + after
            for text, cell in zip(filled, table.text(column).to_pylist(), strict=True)
        ]
    return filled


def _field(name: str, table: Table) -> tuple[str, int | None, int]:
    """A field's column, and the most and the fewest characters that it gives."""
    if (match := _SHAPE.fullmatch(name)) and not table.find(name):
        return table.column(match[1]), int(match[2]) if match[2] else None, int(match[3] or 0)
    return table.column(name), None, 0
