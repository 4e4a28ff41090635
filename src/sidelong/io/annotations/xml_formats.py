"""CVAT, Pascal VOC, ASAP and ImageScope."""

import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from sidelong.errors import UnreadableError
from sidelong.io import limits
from sidelong.io.annotations.shapes import Drawing, Polygon, Runs, Shape, coordinate, stated_size
from sidelong.wording import quoted


def read_cvat(root: Element, path: Path) -> list[Drawing]:
    drawings = []
    for image in root.iterfind("image"):
        name = "/".join(filter(None, (image.get("subset"), image.attrib["name"])))
        drawings.append(drawing := Drawing(path, "CVAT", name))
        with drawing.alone():
            drawing.size = stated_size(image.get("width"), image.get("height"))
            for element in image:
                if element.tag != "tag":  # a label for the whole image
                    drawing.add(element.get("label"), _cvat_shape(element, drawing.size))
    return drawings + _frames(root, path)


def _frames(root: Element, path: Path) -> list[Drawing]:
    """A track lists its shape in every frame. Frames are named as CVAT names them when it saves them."""
    size = stated_size(
        root.findtext("meta//original_size/width"), root.findtext("meta//original_size/height")
    )
    frames: dict[int, Drawing] = {}
    for track in root.iterfind("track"):
        for element in track.iterfind("*[@frame]"):
            frame = int(element.attrib["frame"])
            drawing = frames.setdefault(frame, Drawing(path, "CVAT", f"frame_{frame:06d}", size))
            if element.get("outside") != "1":
                with drawing.alone():
                    drawing.add(track.get("label"), _cvat_shape(element, size))
    return list(frames.values())


def _cvat_shape(element: Element, size: tuple[int, int] | None) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [coordinate(element.get(name)) for name in names]

    degrees = coordinate(element.get("rotation") or 0)
    match element.tag:
        case "box":
            return Polygon.box(*numbers("xtl", "ytl", "xbr", "ybr")).rotated(degrees)
        case "ellipse":
            x, y, across, down = numbers("cx", "cy", "rx", "ry")
            return Polygon.ellipse(x - across, y - down, x + across, y + down).rotated(degrees)
        case "polygon" | "polyline":
            points = [coordinate(text) for text in re.split("[,;]", element.attrib["points"].strip("; "))]
            return Polygon.of(points) if element.tag == "polygon" else Polygon.line(points)
        case "cuboid":
            corners = [
                axis + corner + face for face in "12" for corner in ("tl", "bl", "tr", "br") for axis in "xy"
            ]
            return Polygon.box(*Polygon.of(numbers(*corners)).bounds)
        case "mask" if size:
            left, top, width, height = map(round, numbers("left", "top", "width", "height"))
            return Runs.of_patch(_patch(element.attrib["rle"], width, height), left, top, *size)
        case "points" | "skeleton":
            return Polygon.of()
    raise UnreadableError(f"a shape of the kind {quoted(element.tag)} cannot be placed; export it as COCO")


def _patch(text: str, width: int, height: int) -> np.ndarray:
    """Runs of background and lesion in turn, along the rows of the mask's own box."""
    limits.check_size(width, height)
    lengths = [int(run) for run in text.split(",")]
    if min(lengths) < 0 or sum(lengths) != width * height:
        raise UnreadableError("a run-length mask does not fill its box")
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(height, width)


def read_voc(root: Element, path: Path) -> Drawing:
    size = stated_size(root.findtext("{*}size/{*}width"), root.findtext("{*}size/{*}height"))
    drawing = Drawing(path, "VOC", root.findtext("{*}filename", "").strip(), size)
    for found in root.iterfind("{*}object"):
        if found.findtext("{*}deleted", "").strip() != "1":
            drawing.add(found.findtext("{*}name", "").strip(), _voc_shape(found))
    return drawing


def _voc_shape(found: Element) -> Polygon:
    if points := found.findall("{*}polygon/{*}pt"):
        return Polygon.of([[coordinate(point.findtext("{*}" + axis)) for axis in "xy"] for point in points])
    if (turned := found.find("{*}robndbox")) is not None:  # roLabelImg's, with its angle in radians
        x, y, wide, tall, angle = (
            coordinate(turned.findtext("{*}" + name)) for name in ("cx", "cy", "w", "h", "angle")
        )
        return Polygon.box(x - wide / 2, y - tall / 2, x + wide / 2, y + tall / 2).rotated(
            math.degrees(angle)
        )
    x0, x1, y0, y1 = (
        edge
        for axis in "xy"
        for edge in sorted(
            coordinate(found.findtext(f"{{*}}bndbox/{{*}}{axis}{end}")) for end in ("min", "max")
        )
    )
    if x0 == x1 or y0 == y1:  # a click without a drag
        return Polygon.of([(x0, y0)])
    degrees = coordinate(
        found.findtext("{*}attributes/{*}attribute[{*}name='rotation']/{*}value") or 0
    )  # CVAT's
    return Polygon.box(x0 - 1, y0 - 1, x1, y1).rotated(degrees)  # VOC counts from 1, and includes both ends


def read_asap(root: Element, path: Path) -> Drawing:
    drawing = Drawing(path, "ASAP")
    for found in root.iterfind("{*}Annotations/{*}Annotation"):
        points = found.findall("{*}Coordinates/{*}Coordinate")
        points.sort(key=lambda point: coordinate(point.get("Order", 0)))
        is_area = found.get("Type", "").lower() not in ("dot", "pointset", "measurement")
        group = found.get("PartOfGroup")
        drawing.add(None if group == "None" else group, _outline(points if is_area else []))
    return drawing


def read_imagescope(root: Element, path: Path) -> Drawing:
    drawing = Drawing(path, "ImageScope")
    for layer in root.iterfind("{*}Annotation"):
        for region in layer.iterfind("{*}Regions/{*}Region"):
            if region.get("NegativeROA") == "1":  # cut out of another region, which is hidden whole
                continue
            outline = _outline(region.findall("{*}Vertices/{*}Vertex"))
            if region.get("Type") == "2":  # an ellipse, given by two corners of its box
                outline = Polygon.ellipse(*outline.bounds)
            drawing.add(layer.get("Name") or layer.get("Id"), outline)
    return drawing


def _outline(points: list[Element]) -> Polygon:
    return Polygon.of([(coordinate(point.get("X")), coordinate(point.get("Y"))) for point in points])
