"""COCO, LabelMe and GeoJSON."""

import base64
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from sidelong.errors import UnreadableError
from sidelong.io import limits
from sidelong.io.annotations.shapes import Drawing, Polygon, Runs, Shape, coordinate, stated_size
from sidelong.io.formats.raster import open_image
from sidelong.wording import quoted

GEOJSON_TYPES = ("FeatureCollection", "Feature", "GeometryCollection", "MultiPolygon", "Polygon")


def read_coco(document: dict[str, Any], path: Path) -> list[Drawing]:
    names = {_id(each["id"]): each["name"] for each in document.get("categories") or []}
    drawings = {
        _id(image["id"]): Drawing(
            path, "COCO", str(image["file_name"]), stated_size(image.get("width"), image.get("height"))
        )
        for image in document["images"]
    }
    if len(drawings) < len(document["images"]):
        raise UnreadableError("two of its images have the same id")
    for annotation in document["annotations"]:
        image = _id(annotation["image_id"])
        if image not in drawings:
            problem = f"an annotation is for the image id {quoted(image)}, which it does not list"
            drawings[image] = Drawing(path, "COCO", problem=problem)
        with drawings[image].alone():
            category = _id(annotation["category_id"])
            for shape in _shapes(annotation, drawings[image]):
                drawings[image].add(names.get(category, category), shape)
    return list(drawings.values())


def _id(value: object) -> str:
    return str(value).strip().removesuffix(".0")


def _shapes(annotation: dict[str, Any], drawing: Drawing) -> list[Polygon] | list[Runs]:
    outline = annotation.get("segmentation")
    parts = outline if isinstance(outline, list) else [outline]
    if encoded := [part for part in parts if isinstance(part, dict)]:
        runs = (_runs(each, drawing) for each in encoded if each.get("counts"))
        if marked := [each for each in runs if each.area()]:
            return marked
        outline = []
    if outline and not isinstance(outline[0], list):  # one polygon, not wrapped in a list
        outline = [outline]
    if polygons := [polygon for ring in outline or [] if (polygon := Polygon.of(ring)).area()]:
        return polygons
    box = annotation.get("bbox") or (0, 0, 0, 0)
    if len(box) != 4:  # tools that add an angle differ in its unit, its sense and the box's origin
        raise UnreadableError("a box has not four numbers; export rotated boxes as polygons")
    x, y, width, height = map(coordinate, box)
    attributes = annotation.get("attributes")  # where CVAT puts a box's rotation
    degrees = coordinate(attributes.get("rotation") or 0) if isinstance(attributes, dict) else 0
    return [Polygon.box(x, y, x + max(width, 0), y + max(height, 0)).rotated(degrees)]


def _runs(encoded: dict[str, Any], drawing: Drawing) -> Runs:
    height, width = map(int, encoded["size"])
    limits.check_size(width, height)
    drawing.size = drawing.size or (width, height)
    if drawing.size != (width, height):
        raise UnreadableError("a run-length mask has another size than the image")
    counts = encoded["counts"]
    lengths = np.array(_unpacked(counts) if isinstance(counts, str) else counts, np.int64)
    if (lengths < 0).any() or lengths.sum() != height * width:
        raise UnreadableError("a run-length mask does not fill the image")
    return Runs(lengths.astype(np.uint32), height, width)


def _unpacked(text: str) -> list[int]:
    """The run lengths in COCO's compressed form.

    pycocotools does not expose them, so could not tell a damaged string from a whole one. Each number is
    signed, five bits to a character, lowest first; from the fourth on it is added to the last but one.
    """
    lengths: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - 48
        if not 0 <= code < 64 or shift > 35:
            raise UnreadableError("a run-length mask is damaged")
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            value -= 1 << shift if code & 16 else 0
            lengths.append(value + (lengths[-2] if len(lengths) > 2 else 0))
            value = shift = 0
    return lengths


def read_labelme(document: dict[str, Any], path: Path) -> Drawing:
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    drawing = Drawing(path, "LabelMe", str(document.get("imagePath") or ""), size)
    for shape in document["shapes"]:
        drawing.add(shape.get("label"), _shape(shape, size))
    return drawing


def _shape(shape: dict[str, Any], size: tuple[int, int] | None) -> Shape:
    kind, drawn = shape.get("shape_type") or "polygon", Polygon.of(shape["points"])
    points = drawn.rings[0]
    if kind == "mask" and shape.get("mask") and size:
        patch = np.asarray(open_image(BytesIO(base64.b64decode(shape["mask"]))).convert("L")) > 0
        return Runs.of_patch(patch, int(drawn.bounds[0]), int(drawn.bounds[1]), *size)
    if kind in ("rectangle", "mask"):
        return Polygon.box(*drawn.bounds)
    if kind == "circle":
        radius = np.linalg.norm(points[-1] - points[0])
        return Polygon.ellipse(*(points[0] - radius), *(points[0] + radius))
    if kind == "linestrip":
        return Polygon.line(points)
    return Polygon.of(points[:1]) if kind in ("point", "points", "line") else drawn


def read_geojson(objects: list[dict[str, Any]], path: Path) -> Drawing:
    drawing = Drawing(path, "GeoJSON")
    for outer in objects:
        for feature in outer["features"] if outer["type"] == "FeatureCollection" else [outer]:
            category = _category(feature.get("properties") or {})
            for polygon in _polygons(feature.get("geometry", feature)):
                drawing.add(category, polygon)
    return drawing


def _category(properties: dict[str, Any]) -> object:
    given = properties.get("classification")
    if isinstance(given, dict):
        given = given.get("name") or ": ".join(given.get("names") or [])
    named = (given, *map(properties.get, ("label", "class", "category", "name")))
    return next((name for name in named if name not in (None, "")), None)


def _polygons(geometry: dict[str, Any] | None) -> Iterator[Polygon]:
    kind = geometry["type"] if geometry else None
    if geometry and kind == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _polygons(part)
    elif geometry and kind in ("Polygon", "MultiPolygon"):
        for rings in [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]:
            yield Polygon.of(*([point[:2] for point in ring] for ring in rings))
    elif kind in (None, "Point", "MultiPoint", "LineString", "MultiLineString"):
        yield Polygon.of()
    else:
        raise UnreadableError(f"{quoted(kind)} is not a GeoJSON geometry")
