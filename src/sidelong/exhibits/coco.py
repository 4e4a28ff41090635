"""The flagged boxes of images.csv in COCO's format for object detection."""

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from sidelong.hiding.case import Case
from sidelong.results.findings import ReportedCue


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
