"""Finding annotation files, and telling their formats apart by content."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from defusedxml import DefusedXmlException, ElementTree

from sidelong.errors import InputError, UnreadableError
from sidelong.io import limits
from sidelong.io.annotations import coco, cvat, geojson, labelme, slide_xml, voc, yolo
from sidelong.io.annotations.drawings import Drawing, fields
from sidelong.io.formats.decoding import reading
from sidelong.io.sources.walk import files_under
from sidelong.io.tables.cells import decoded
from sidelong.progress import track

SUFFIXES = (".json", ".geojson", ".xml", ".txt")
FORMATS = "COCO, VOC, YOLO, LabelMe, CVAT, GeoJSON, ASAP or ImageScope"
_CLASS_LISTS = ("*.yaml", "*.yml", "classes.txt", "*.names", "_darknet.labels")
# What is found in other tools' files, and the export that is read in their place.
_FOREIGN = {
    '"result"': "Label Studio's own JSON; export it as COCO",
    '"shape_attributes"': "VGG Image Annotator's own JSON; export it as COCO",
    '"geometryType"': "Supervisely's own JSON; export it as COCO",
    "<ndpviewstate": "NDP.view's own XML; import it into QuPath and export it as GeoJSON",
}
_XML = {
    "annotation": voc.read,
    "ASAP_Annotations": slide_xml.read_asap,
    "Annotations": slide_xml.read_imagescope,
}


def read_all(path: Path) -> list[Drawing]:
    """The drawings in a file, or in every annotation file under a folder."""
    if not path.exists():
        raise InputError(f"--annotations {path} does not exist. Give a file or folder of {FORMATS}.")
    if path.suffix.lower() in (".yaml", ".yml"):  # a YOLO dataset's own description
        path = path.parent
    if path.is_dir():
        found = (path.joinpath(*parts) for parts in files_under(path))
        return read_files([file for file in found if file.suffix.lower() in SUFFIXES])
    drawings = read_files([path])
    if drawings and all(drawing.problem for drawing in drawings):
        raise InputError(f"The annotations {path} cannot be used: {drawings[0].problem}.")
    return drawings


def read_files(paths: list[Path]) -> list[Drawing]:
    """A file that cannot be read gives one drawing, which says why."""

    @cache
    def classes(folder: Path, levels: int = 3) -> yolo.Classes:
        for path in (path for pattern in _CLASS_LISTS for path in sorted(folder.glob(pattern))):
            with reading(f"the class list {path.name}"):
                if (found := yolo.read_classes(text_of(path), path)).names or found.has_keypoints:
                    return found
        return classes(folder.parent, levels - 1) if levels else yolo.Classes({})

    drawings, sheets = [], []
    for path in track(paths, "Reading annotations", len(paths)):
        is_yolo = path.suffix.lower() == ".txt"
        try:
            with reading():
                text = text_of(path)
                if is_yolo and not text.startswith(("<", "{", "[")):
                    sheets.append(yolo.parse(text, path, classes(path.parent)))
                else:
                    drawings += _structured(text, path)
        except UnreadableError as error:
            drawings.append(Drawing(path, "YOLO" if is_yolo else "", problem=str(error)))
    return drawings + yolo.read(sheets)


def text_of(path: Path) -> str:
    """An annotation file's text."""
    if path.exists() and not path.is_file():
        raise UnreadableError("it is not a file")
    if path.stat().st_size > limits.ANNOTATION_BYTES:
        raise UnreadableError(f"it is past the limit of {limits.ANNOTATION_BYTES // 10**6} MB; split it")
    return decoded(path.read_bytes())[0].strip("\x1a \t\r\n")


def _structured(text: str, path: Path) -> list[Drawing]:
    document: Any = None
    try:
        if text.startswith(("<", "{", "[")):
            document = ElementTree.fromstring(text) if text[0] == "<" else json.loads(text)
    except DefusedXmlException:
        raise UnreadableError("it declares XML entities, which are never expanded") from None
    except RecursionError:
        raise UnreadableError("it is nested too deeply") from None
    except (json.JSONDecodeError, ElementTree.ParseError) as error:
        line = error.lineno if isinstance(error, json.JSONDecodeError) else error.position[0]
        raise UnreadableError(f"it cannot be read past line {line:,}; export the annotations again") from None
    with fields():
        drawings = _xml(document, path) if text.startswith("<") else _json(document, path)
    if not drawings and (tool := next((tool for sign, tool in _FOREIGN.items() if sign in text), None)):
        raise UnreadableError(f"it is {tool}")
    if drawings is None:
        raise UnreadableError(f"it is not {FORMATS}" if text else "the file is empty")
    return drawings


def _xml(root: Any, path: Path) -> list[Drawing] | None:
    if root.tag == "annotations":
        return cvat.read(root, path)
    read = _XML.get(root.tag.rpartition("}")[2])
    return [read(root, path)] if read else None


def _json(document: Any, path: Path) -> list[Drawing] | None:
    if isinstance(document, dict) and "images" in document and "annotations" in document:
        return coco.read(document, path)
    if isinstance(document, dict) and "shapes" in document:
        return [labelme.read(document, path)]
    objects = document if isinstance(document, list) else [document]
    if all(isinstance(each, dict) and each.get("type") in geojson.TYPES for each in objects):
        return [geojson.read(objects, path)]
    return None
