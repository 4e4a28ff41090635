"""The steps of an inspection: read the headers, count, and draw a few pictures."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from sidelong.commands.given import name_of
from sidelong.commands.inspect import census, sheet
from sidelong.commands.inspect.options import InspectOptions
from sidelong.commands.provenance import argument, dataset_name, flags, provenance
from sidelong.io.load import preview_dataset
from sidelong.report.images import inspection_page
from sidelong.results.inspection import Inspection


def run(source: Any, out: Path | None, options: InspectOptions) -> Inspection:
    preview = preview_dataset(source, options)
    dataset = preview.dataset
    pictures, unreadable = sheet.draw(preview, options)
    words = ["inspect", argument(source, "MANIFEST"), *flags(options, InspectOptions())]
    result = Inspection(
        source=name_of(source),
        classes=census.classes(dataset),
        comparisons=tuple((each.positive, each.negative) for each in dataset.comparisons),
        formats=census.formats(preview),
        metadata=tuple(dataset.metadata.column_names),
        problems=(*census.problems(preview), *sheet.problems(pictures)),
        notes=tuple(note for note in dataset.notes if note not in dataset.warnings),
        skipped=(*dataset.skipped, *unreadable),
        provenance=provenance(
            dataset_name(source), census.headers_digest(preview), None, words, ("numpy", "pillow")
        ),
    )
    result = replace(result, _page=inspection_page(result, [] if options.no_images else pictures))
    if out is not None:
        result.save(out)
    return result
