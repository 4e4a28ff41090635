"""The columns of images.csv, which an audit, a screening and the report's flagged lists share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sidelong.features.described import Described
from sidelong.io.dataset import Dataset
from sidelong.io.formats.dicom.images import DicomSample
from sidelong.methods.protocol import Cue, cue_ids
from sidelong.results.documents import column_type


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
    for name, cue in zip(cue_ids(cues), cues, strict=True):
        columns[name] = cue.scores.astype(float).round(6).tolist()
        columns[f"{name}_flag"] = cue.flags.astype(int).tolist()
        columns[f"{name}_box"] = [_original_box(images, image, box) for image, box in enumerate(cue.boxes)]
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
