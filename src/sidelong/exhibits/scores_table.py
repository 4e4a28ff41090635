"""The columns of images.csv, and its flagged boxes in COCO's format."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sidelong.cues.cue import Cue
from sidelong.features.described import Described
from sidelong.hiding.case import Case
from sidelong.io.dataset import Dataset
from sidelong.io.formats.dicom.images import DicomSample
from sidelong.results.documents import column_type
from sidelong.results.findings import ReportedCue


def scores_table(
    images: Described, dataset: Dataset, rows: np.ndarray, scores: np.ndarray, cues: Sequence[Cue]
) -> pa.Table:
    """`rows` are the images' places in the dataset."""
    samples = [job.sample for job in images.jobs]
    labels, groups = ([values[row] for row in rows] for values in (dataset.labels, dataset.groups))
    columns: dict[str, list[Any]] = {"image": [sample.name for sample in samples]}
    if any(sample.frame is not None for sample in samples):
        columns["frame"] = [sample.frame for sample in samples]
    if any(sample.region for sample in samples):
        columns["region"] = [sample.region and _spaced(sample.region) for sample in samples]
    columns |= {"label": labels, "group": groups, "score": scores.astype(float).round(6).tolist()}
    for cue in cues:
        columns[cue.id] = cue.scores.astype(float).round(6).tolist()
        columns[f"{cue.id}_flag"] = cue.flags.astype(int).tolist()
        columns[f"{cue.id}_box"] = [_original_box(images, image, box) for image, box in enumerate(cue.boxes)]
    return pa.table({name: pa.array(cells, column_type(name)) for name, cells in columns.items()})


def _original_box(images: Described, image: int, box: np.ndarray) -> str:
    """A region of a slide is read at a lower resolution, and oblong pixels are stretched."""
    sample = images.sample(image)
    grid = sample.grid if isinstance(sample, DicomSample) else None
    if (region := (0, 0, *grid[::-1]) if grid else sample.region) is None:
        return _spaced(box.tolist())
    corner, far = np.reshape(region, (2, 2))
    scaled = corner + box.reshape(2, 2) * (far - corner) / images.seen[image].shape[::-1]
    return _spaced(scaled.round().astype(int).ravel().tolist())


def _spaced(numbers: Sequence[int]) -> str:
    return " ".join(map(str, numbers))


def coco(case: Case, table: pa.Table, cues: Sequence[ReportedCue]) -> bytes:
    """A file is listed once. Each box says which frame it is in, where the file holds several."""
    columns, metadata = table.to_pydict(), case.dataset.metadata
    images: dict[str, dict[str, Any]] = {}
    annotations: list[dict[str, Any]] = []
    for at, name in enumerate(columns["image"]):
        sample, (height, width) = case.images.sample(at), case.images.seen[at].shape
        if sample.region:
            width, height = (
                int(metadata[side][int(case.rows[at])].as_py()) for side in ("file_width", "file_height")
            )
        height, width = getattr(sample, "grid", None) or (height, width)
        image = images.setdefault(
            name, {"id": len(images) + 1, "file_name": name, "width": width, "height": height}
        )
        for category, cue in enumerate(cues, 1):
            if columns[f"{cue.id}_flag"][at]:
                x0, y0, x1, y1 = map(int, columns[f"{cue.id}_box"][at].split())
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": image["id"],
                        "category_id": category,
                        "bbox": [x0, y0, x1 - x0, y1 - y0],
                        "area": (x1 - x0) * (y1 - y0),
                        "iscrowd": 0,
                        "segmentation": [],
                        "attributes": {} if sample.frame is None else {"frame": sample.frame},
                    }
                )
    categories = [
        {"id": number, "name": cue.id, "supercategory": "mark" if cue.local else "spread over the image"}
        for number, cue in enumerate(cues, 1)
    ]
    about = {"description": "; ".join(f"{cue.id}: {cue.description}" for cue in cues)}
    found = {"info": about, "licenses": [], "images": list(images.values()), "annotations": annotations}
    return json.dumps(found | {"categories": categories}).encode()
