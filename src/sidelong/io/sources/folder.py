"""Listing a folder, whose sub-folders may name splits, classes and patients, or be nnU-Net's."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from sidelong.errors import InputError, UnreadableError
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.detect import stem
from sidelong.io.formats.file_sample import known_digest
from sidelong.io.formats.files import is_file, read_bytes
from sidelong.io.labels import key, keys
from sidelong.io.options import ReadOptions
from sidelong.io.records import Entry, Listing, Log
from sidelong.io.sources import companions, layout
from sidelong.io.sources.companions import sort_cases
from sidelong.io.sources.layout import Found, Parts, name_of
from sidelong.io.tables.table import Table
from sidelong.wording import count, legible, some

_CHANNEL = re.compile(r"(.+)_(\d{4})")  # case_0000


def list_folder(root: Path, found: Found, options: ReadOptions, log: Log) -> Listing:
    files = found.images
    if not files:
        why = "".join(f" {'/'.join(parts)}: {reason}." for parts, reason in list(found.unused.items())[:1])
        raise InputError(f"{root} holds no images.{why} Give a folder of class folders, or a manifest.")
    files = _without_second_copy(files, root, log)
    if is_nnunet := any("imagesTr" in parts for parts in files):
        files = _nnunet_files(files, log)
    wrapper = layout.shared_depth({parts[:-1] for parts in files})
    paths = {parts: root.joinpath(*parts) for parts in files}
    by_case = sort_cases(paths, wrapper, log)
    masks = companions.pair(paths, by_case, wrapper, log, nnunet=is_nnunet)
    if not masks:
        raise InputError(f"{root} holds masks but no images, to judge by their names.")
    entries = [
        Entry(name_of(image), paths[image], row, tuple(paths[mask] for mask in its))
        for row, (image, its) in enumerate(masks.items())
    ]
    folders = [by_case.folders.get(image, image[:-1])[wrapper:] for image in masks]
    _read_folder_names(entries, [tuple(map(legible, each)) for each in folders], options, log)
    table = Table(pa.table({"image": [entry.name for entry in entries]}), str(root))
    values = _nnunet_values(root.joinpath(*files[0][:wrapper])) if is_nnunet and options.categories else {}
    listing = Listing(entries, table, root, is_folder=True, roles={"image"}, category_values=values)
    read = {(*mask[:-1], stem(mask[-1])) for its in masks.values() for mask in its}
    for parts in [each for each in found.unused if (*each[:-1], each[-1].rpartition(".")[0]) in read]:
        del found.unused[parts]  # x.mat is the mask x.png over again
    found.set_aside(listing, root, (), log)
    return listing


def _without_second_copy(files: list[Parts], root: Path, log: Log) -> list[Parts]:
    """Some archives hold the whole dataset once more, in a folder of its own."""
    top, present = layout.shared_depth({parts[:-1] for parts in files}), set(files)
    twins: dict[Parts, dict[Parts, Parts]] = defaultdict(dict)
    for parts in files:
        twins[parts[: top + 1]][parts] = parts[:top] + parts[top + 1 :]
    for folder, own in twins.items():
        if len(own) > 2 and all(len(twin) > top + 1 and twin in present for twin in own.values()):
            tried = ([root.joinpath(*each) for each in pair] for pair in list(own.items())[:: len(own) // 3])
            if all(_are_alike(*pair) for pair in tried):
                log.note(f"The folder {name_of(folder)} repeats the folders beside it, and was left out.")
                return [parts for parts in files if parts not in own]
    return files


def _are_alike(one: Path, other: Path) -> bool:
    with suppress(UnreadableError), reading():
        return is_file(one) and is_file(other) and known_digest(one) == known_digest(other)
    return False


def _read_folder_names(entries: list[Entry], folders: list[Parts], options: ReadOptions, log: Log) -> None:
    """Fill in each entry's split, label and patient folder."""
    splits = layout.splits_in_longer_names(layout.names_at(folders, 0))
    folders = [(splits[path[0]], *path[1:]) if path and splits else path for path in folders]
    parsed = {path: layout.split_and_levels(path) for path in set(folders)}
    if any(not split for split, _ in parsed.values()) and not any(all(pair) for pair in parsed.values()):
        parsed = {path: ("", layout.levels(path)) for path in parsed}  # test beside control is a class
    wrapper = layout.shared_depth([levels for _, levels in parsed.values()])
    paths = {levels[wrapper:] for _, levels in parsed.values()}
    first, second = layout.names_at(paths, 0), layout.names_at(paths, 1)
    asked = keys(options.positive)

    classes: int | None = 0
    patients: int | None
    if layout.are_shelves(paths):
        classes, patients = None, 1
    elif layout.are_patients(first) and options.label_from != "folder" and asked.isdisjoint(map(key, first)):
        # patient/0 and patient/1 are classes, but patient/study1 and patient/T2 are not.
        class_like = 1 < len(second) <= 5 and not any(re.search(r"[a-z][ _-]?\d", n.lower()) for n in second)
        classes, patients = 1 if asked & set(map(key, second)) or class_like else None, 0
    else:
        patients = layout.patient_depth(paths)
    for entry, path in zip(entries, folders, strict=True):
        entry.split, levels = parsed[path]
        at = dict(enumerate(levels[wrapper:]))
        entry.label = "" if classes is None else at.get(classes, "")
        entry.folder = "" if patients is None else at.get(patients, "")
    if patients is not None:
        names = sorted(layout.names_at(paths, patients))
        log.note(f"The {len(names):,} folders {some(names, 2)} were taken for patients, not classes.")
    elif second and not (options.group or options.group_from):
        log.note(f"If the folders {some(sorted(second))} are patients, add --group-from folder.")


def _nnunet_files(files: list[Parts], log: Log) -> list[Parts]:
    cases = {stem(parts[-1]) for parts in files if "labelsTr" in parts or "labelsTs" in parts}
    further = {
        parts
        for parts in files
        if (match := _CHANNEL.fullmatch(stem(parts[-1]))) and match[1] in cases and match[2] != "0000"
    }
    if further:
        log.note(f"Only channel 0000 is audited; {count(len(further), 'file')} of other channels left out.")
    has_test_labels = any("labelsTs" in parts for parts in files)
    unlabelled = {parts for parts in files if "imagesTs" in parts and not has_test_labels}
    if unlabelled:
        log.note(f"imagesTs has no labelsTs, so its {count(len(unlabelled), 'file')} were left out.")
    return [parts for parts in files if parts not in further and parts not in unlabelled]


def _nnunet_values(folder: Path) -> dict[str, list[int]]:
    """The names of mask values. nnU-Net maps a name to its values; the Decathlon, a value to its name."""
    path = folder / "dataset.json"
    if not is_file(path):
        return {}
    try:
        pairs = [
            (b, a) if a.isdecimal() else (a, b) for a, b in json.loads(read_bytes(path))["labels"].items()
        ]
        return {key(name): list(map(int, np.atleast_1d(values))) for name, values in pairs}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} has no readable labels. Give --categories as numbers.") from error
