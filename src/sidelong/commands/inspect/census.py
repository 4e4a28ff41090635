"""An inspection: counting a dataset from its headers, and finding the faults that counts can show."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sidelong.commands.given import name_of
from sidelong.commands.inspect import sheet
from sidelong.commands.inspect.api import InspectOptions
from sidelong.commands.provenance import argument, dataset_name, digest, flags, provenance
from sidelong.io.dataset import Dataset
from sidelong.io.load import Preview, preview_dataset
from sidelong.report.images import inspection_page
from sidelong.results.inspection import ClassCount, FormatCount, Inspection
from sidelong.stats.study import FEWEST_PATIENTS
from sidelong.wording import count, some


def run(source: Any, out: Path | None, options: InspectOptions) -> Inspection:
    preview = preview_dataset(source, options)
    dataset = preview.dataset
    pictures, unreadable = sheet.draw(preview, options)
    words = ["inspect", argument(source, "MANIFEST"), *flags(options, InspectOptions())]
    result = Inspection(
        source=name_of(source),
        classes=classes(dataset),
        comparisons=tuple((each.positive, each.negative) for each in dataset.comparisons),
        formats=formats(preview),
        metadata=tuple(dataset.metadata.column_names),
        problems=(*problems(preview), *sheet.problems(pictures)),
        notes=tuple(note for note in dataset.notes if note not in dataset.warnings),
        skipped=(*dataset.skipped, *unreadable),
        provenance=provenance(
            dataset_name(source), headers_digest(preview), None, words, ("numpy", "pillow")
        ),
    )
    result = replace(result, _page=inspection_page(result, [] if options.no_images else pictures))
    if out is not None:
        result.save(out)
    return result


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
        for label, rows in sheet.rows_by_label(dataset).items()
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
    return found + [warning for warning in dataset.warnings if warning != preview.obstacle]
