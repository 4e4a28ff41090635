"""Writing a treated copy of a dataset: its images and masks, its manifest, and the log of its edits."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import repeat
from pathlib import Path

import joblib
import numpy as np
import pyarrow as pa

from sidelong.cache import digest_of
from sidelong.commands.clean.pictures import MovedLesion, write_image, write_masks
from sidelong.commands.clean.resuming import Workshop, Written
from sidelong.commands.saved.opening import left_out
from sidelong.edits import Treatment
from sidelong.errors import UnreadableError
from sidelong.exhibits.album import display_name
from sidelong.features.describer import Job
from sidelong.features.workers import Opener, threads
from sidelong.io.dataset import FILE_FACTS, Dataset, Manifest, Skipped
from sidelong.io.formats import files
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.detect import stem
from sidelong.io.formats.file_sample import known_digest
from sidelong.io.sample import Sample, mask_files
from sidelong.io.tables.cells import as_text
from sidelong.outputs import write_csv
from sidelong.progress import track
from sidelong.results.clean import EDITS, MANIFEST
from sidelong.version import VERSION
from sidelong.wording import legible, name_key

_OWN = ("image", "label", "mask", "group", "split")
_LONGEST, _DEEPEST = 100, 6  # characters in a name, and folders above it


@dataclass(frozen=True)
class Copied(Written):
    lesion: MovedLesion | None


@dataclass(frozen=True)
class Line:
    sample: int | None  # None for a row whose image was not copied
    cells: dict[str, str | None]


@dataclass(frozen=True)
class Copy:
    images: dict[int, Copied]  # by their places among the dataset's samples
    skipped: list[Skipped]
    lines: list[Line]  # of the manifest

    def write_weighted(self, path: Path, weights: np.ndarray) -> None:
        """The manifest with a weight for each of `images`."""
        own = dict(zip(self.images, weights.round(6).tolist(), strict=True))
        rows = [
            line.cells | {"sample_weight": own[line.sample]} for line in self.lines if line.sample is not None
        ]
        write_csv(path, list(rows[0]), (list(row.values()) for row in rows))


def write_copy(
    dataset: Dataset, treatment: Treatment, folder: Path, seed: int = 0, workers: Opener = threads
) -> Copy:
    """Write images/, masks/, manifest.csv and edits.csv. The manifest keeps every row and column."""
    stems = names([(sample.name, _part_of(sample)) for sample in dataset.samples])
    tasks = zip(map(Job, dataset.samples, dataset.lesions), repeat(folder.absolute()), stems)
    stamp = joblib.hash((VERSION, treatment, seed))
    work = partial(_copied, treatment, seed, stamp, Workshop.at(folder.absolute()))
    with workers() as own:
        done = list(track(own.each(work, tasks), "Writing the copy", len(stems)))
    images = {at: each for at, each in enumerate(done) if isinstance(each, Copied)}
    skipped = left_out(
        dataset, {at: each for at, each in enumerate(done) if isinstance(each, str)}, len(done)
    )
    lines = _lines(dataset, images, skipped)
    write_csv(folder / MANIFEST, list(lines[0].cells), (list(line.cells.values()) for line in lines))
    log = (
        [
            *(copy.image, display_name(dataset.samples[at]), cue, edit.action, edit.detail),
            " ".join(map(str, edit.box or ())),
            "" if copy.touched is None else round(copy.touched, 4),
            *(round(copy.harm.lost, 4), round(copy.harm.detail, 4)),
        ]
        for at, copy in images.items()
        for cue, edit in copy.log.items()
    )
    columns = (
        "image",
        "original",
        "cue",
        "edit",
        "detail",
        "box",
        "lesion_touched",
        "tissue_lost",
        "detail_kept",
    )
    write_csv(folder / EDITS, columns, log)
    return Copy(images, skipped, lines)


def _copied(
    treatment: Treatment, seed: int, stamp: str, workshop: Workshop, task: tuple[Job, Path, str]
) -> Copied | str:
    job, folder, name = task
    sample, lesion, read = job.sample, job.lesion, cache(job.sample.read)

    def write() -> Written:
        canvas = treatment.levelled(read(), seed, mask)
        masks = write_masks(folder / "masks" / name, sample, lesion, canvas) if lesion else []
        paths = write_image(folder / "images" / name, sample, canvas), *masks
        image, *others = (path.relative_to(folder).as_posix() for path in paths)
        touched = float(canvas.lost[mask].mean()) if mask is not None and mask.any() else None
        shown = canvas.moved, canvas.lost.shape, canvas.box
        return Written(image, tuple(others), canvas.log, canvas.harm(), touched, *shown)

    try:
        mask = lesion.raster(*read().shape[:2]) if lesion else None
        with reading():
            sources = [known_digest(file) for file in mask_files(lesion) if files.is_file(file)]
        done = workshop.written(digest_of((stamp, name, sample.fingerprint(), mask, sources)), write)
    except UnreadableError as error:
        return str(error)
    return Copied(**vars(done), lesion=MovedLesion(lesion, done.shape, done.box) if lesion else None)


def names(files: Sequence[tuple[str, str]]) -> list[str]:
    """For each file's name and the part of it that is meant, a path without a suffix.

    None leads out of the folder, none holds a character that some system refuses, and no two are alike.
    """
    taken, found = set(), []
    for name, part in files:
        levels = [re.sub(r'[<>:"|?*&~\x00-\x1f]', "_", each) for each in re.split(r"[/\\]", legible(name))]
        *folders, last = [each for each in levels if each.strip(". ")] or ["image"]
        folders = folders[1:] if folders[:1] == ["images"] else folders
        base = "/".join([*(each[:_LONGEST] for each in folders[-_DEEPEST:]), stem(last)[:_LONGEST] + part])
        unique, number = base, 1
        while unique.casefold() in taken:
            unique = f"{base}-{(number := number + 1)}"
        taken.add(unique.casefold())
        found.append(unique)
    return found


def _part_of(sample: Sample) -> str:
    frame = "" if sample.frame is None else f"_frame{sample.frame}"
    return frame + (f"_x{sample.region[0]}_y{sample.region[1]}" if sample.region else "")


def _lines(dataset: Dataset, copied: dict[int, Copied], skipped: list[Skipped]) -> list[Line]:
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
    stale = given.regions if any(each.moved for each in copied.values()) else frozenset()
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
