"""Finding the samples that a row of someone's table means."""

import unicodedata
from collections import defaultdict
from pathlib import Path

from sidelong.io.dataset import Dataset
from sidelong.io.formats.detect import stem
from sidelong.io.formats.files import is_file
from sidelong.io.tables.numbers import number
from sidelong.io.tables.table import Table


class Index:
    """Finds an image by its name in the manifest, by a longer path that ends in it, or by its last parts."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._samples: dict[str, list[int]] = defaultdict(list)
        for row, sample in enumerate(dataset.samples):
            self._samples[sample.name].append(row)
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._ends: dict[str, list[str]] = defaultdict(list)
        for name in self._samples:
            whole, *ends = _endings(name)
            self._whole[whole].append(name)
            for end in ends:
                self._ends[end].append(name)
        self._skipped = {end for file in dataset.skipped for end in _endings(file.image)}
        first = dataset.samples[0]
        self._root = Path(*getattr(first, "path", Path()).parts[: -len(_endings(first.name))])

    def files(self, name: str) -> list[str]:
        if name in self._samples:
            return [name]
        whole, *ends = _endings(name)
        if direct := self._whole.get(whole) or self._ends.get(whole):
            return direct
        found = next((self._whole[end] for end in ends if end in self._whole), [])
        if found and self.left_out(name) and self._is_under_root(name):
            # It is here on disk, so it is either that very image or another whose path ends alike.
            return [file for file in found if (self._root / file).resolve() == (self._root / name).resolve()]
        return found

    def samples(self, file: str, frame: str | None, region: str | None) -> list[int]:
        """A row that names no frame or region stands for all those of its file."""

        def fits(row: int) -> bool:
            sample = self._dataset.samples[row]
            if frame is not None and sample.frame is not None and number(frame) != sample.frame:
                return False
            return not (region and sample.region) or tuple(map(number, region.split())) == sample.region

        return list(filter(fits, self._samples[file]))

    def _is_under_root(self, name: str) -> bool:
        return (self._root / name).resolve().is_relative_to(self._root.resolve())

    def left_out(self, name: str) -> bool:
        """Is it a file that was skipped, filtered out, or in neither class?"""
        path = self._root / name.replace("\\", "/")
        return _endings(name)[0] in self._skipped or is_file(path)


def _endings(name: str) -> list[str]:
    """A path as it is compared, then without its first folder, and so on."""
    plain = stem(unicodedata.normalize("NFC", name).replace("\\", "/")).casefold()
    levels = [part for part in plain.split("/") if part not in ("", ".")] or [""]
    return ["/".join(levels[start:]) for start in range(len(levels))]


def parts(table: Table) -> list[tuple[str | None, str | None]]:
    """Each row's frame and region, where the table has such columns."""
    frames, regions = (
        table.text(name).to_pylist() if table.find(name) else [None] * table.data.num_rows
        for name in ("frame", "region")
    )
    return list(zip(frames, regions, strict=True))
