"""The manifest of a cleaned copy: every row and column that was given, with the new paths."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from sidelong.commands.clean.copying import Copied, names
from sidelong.io.dataset import FILE_FACTS, Dataset, Manifest, Skipped
from sidelong.io.tables.cells import as_text
from sidelong.wording import name_key

_OWN = ("image", "label", "mask", "group", "split")


@dataclass(frozen=True)
class Line:
    sample: int | None  # None for a row whose image was not copied
    cells: dict[str, str | None]


def lines(dataset: Dataset, copied: dict[int, Copied], skipped: list[Skipped]) -> list[Line]:
    """A row gives a line for each slice or region of its file.

    One whose image was skipped names a file that is not there. Naming the original would let an image with
    its cue slip into training.
    """
    given = dataset.manifest or Manifest(pa.table({}), [], frozenset())
    columns = {name: as_text(given.table[name]).to_pylist() for name in given.table.column_names}
    extra = {
        name: dataset.metadata[name].to_pylist()
        for name in dataset.metadata.column_names
        if name not in columns and name not in FILE_FACTS
    }
    stale = given.regions if any(each.reshaped for each in copied.values()) else frozenset()
    named = any(
        dataset.groups[at] != dataset.samples[at].name
        or dataset.samples[at].frame is not None
        or dataset.samples[at].region
        for at in copied
    )
    has = {
        "image": True,
        "label": any(dataset.labels),
        "mask": any(dataset.lesions),
        "group": named,
        "split": dataset.splits,
    }
    found = []
    for row, at, lost in _rows(dataset, copied, skipped):
        own = _own(dataset, at, copied[at]) if at is not None else _absent(lost)
        cells = {role: own.get(role) for role in _OWN if has[role]}
        for name, column in columns.items() if row is not None else ():
            role, cell = name_key(name), column[row]
            if name in given.images or name in given.masks:
                cells[role if role in cells else name] = own.get("image" if name in given.images else "mask")
            elif name in stale or (role in cells and name in dataset.metadata.column_names):
                cells[f"original_{name}"] = cell
            elif role in cells:
                cells[role] = cell if role in ("label", "split") or at is None else cells[role]
            else:
                cells[name] = cell
        for name, column in extra.items():
            cells[f"original_{name}" if name_key(name) in _OWN else name] = None if at is None else column[at]
        found.append(Line(at, cells))
    return found


def _rows(
    dataset: Dataset, copied: dict[int, Copied], skipped: list[Skipped]
) -> Iterator[tuple[int | None, int | None, Skipped | None]]:
    """For each line: its row in the manifest, its sample, and why it has none. --where leaves rows out."""
    if dataset.manifest is None:
        yield from ((None, at, None) for at in copied)
        return
    samples: dict[Path, list[int]] = defaultdict(list)
    for at in copied:
        samples[dataset.samples[at].path].append(at)
    files, lost = defaultdict(list), {file.image: file for file in skipped}
    for row, name, path in dataset.manifest.files:
        files[row].append((name, path))
    for row in range(dataset.manifest.table.num_rows):
        if row not in files:
            yield row, None, None
        for name, path in files.get(row, ()):
            yield from ((row, at, None) for at in samples.get(path, ()))
            if path not in samples and name in lost:
                yield row, None, lost[name]


def _own(dataset: Dataset, at: int, copy: Copied) -> dict[str, str | None]:
    return {
        "image": copy.image,
        "label": dataset.labels[at],
        "mask": "&".join(copy.masks),
        "group": dataset.groups[at],
        "split": dataset.splits[at] if dataset.splits else None,
    }


def _absent(lost: Skipped | None) -> dict[str, str | None]:
    return {"image": f"skipped/{names([(lost.image, '')])[0]}.absent", "label": lost.label} if lost else {}
