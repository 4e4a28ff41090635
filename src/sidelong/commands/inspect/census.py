"""Counting a dataset, and finding the faults that counts can show."""

import math
from collections import Counter, defaultdict

import numpy as np

from sidelong.commands.provenance import digest
from sidelong.io.dataset import Dataset
from sidelong.io.load import Preview
from sidelong.results.inspection import ClassCount, FormatCount
from sidelong.stats.study import FEWEST_PATIENTS
from sidelong.wording import count, some


def rows_by_label(dataset: Dataset) -> dict[str, list[int]]:
    """The commonest label first."""
    rows = defaultdict(list)
    for row, label in enumerate(dataset.labels):
        rows[label].append(row)
    return dict(sorted(rows.items(), key=lambda pair: (-len(pair[1]), pair[0])))


def classes(dataset: Dataset) -> tuple[ClassCount, ...]:
    skipped = Counter(file.label for file in dataset.skipped)
    return tuple(
        ClassCount(
            label=label,
            images=len(rows),
            files=len({dataset.samples[row].name for row in rows}),
            patients=len({dataset.groups[row] for row in rows}),
            masked=sum(dataset.lesions[row] is not None for row in rows),
            skipped=skipped[label],
            splits=dict(Counter(dataset.splits[row] for row in rows)) if dataset.splits else {},
        )
        for label, rows in rows_by_label(dataset).items()
    )


def formats(preview: Preview) -> tuple[FormatCount, ...]:
    sizes = defaultdict(list)
    for name in dict.fromkeys(sample.name for sample in preview.dataset.samples):
        header = preview.files[name].header
        sizes[header.format].append((header.width, header.height))
    return tuple(
        FormatCount(
            name,
            len(own),
            min(own, key=math.prod),
            max(own, key=math.prod),
            *((min(each), max(each)) for each in zip(*own, strict=True)),
        )
        for name, own in sorted(sizes.items())
    )


def headers_digest(preview: Preview) -> str:
    """Of what an inspection reads: each image's header, label and patient, and not its pixels."""
    dataset = preview.dataset
    return digest(
        repr((preview.files[sample.name].header, sample.frame, sample.region, label, group))
        for sample, label, group in zip(dataset.samples, dataset.labels, dataset.groups, strict=True)
    )


def problems(preview: Preview) -> list[str]:
    dataset = preview.dataset
    found = [f"An audit would stop here: {preview.obstacle}"] if preview.obstacle else []
    groups = np.array(dataset.groups, object)
    few = [
        f"{name} has {count(patients, 'patient')}"
        for each in dataset.comparisons
        for side, name in enumerate((each.negative, each.positive))
        if (patients := len(set(groups[each.y == side]))) < FEWEST_PATIENTS
    ]
    if few:
        found.append(f"Too few patients to audit: {some(few)}, and {FEWEST_PATIENTS} are needed.")
    if not any(dataset.lesions):
        found.append(
            "There are no masks, so an audit cannot exclude the lesion and uses only the outer border."
        )
    splits = defaultdict(set)
    for group, split in zip(dataset.groups, dataset.splits or (), strict=False):
        splits[group].add(split)
    if crossing := [group for group, own in splits.items() if len(own - {""}) > 1]:
        found.append(f"In more than one split: {count(len(crossing), 'patient')} ({some(crossing)}).")
    return found + dataset.warnings
