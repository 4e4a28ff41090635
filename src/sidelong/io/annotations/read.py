"""Finding annotation files, telling their formats apart, and matching each drawing to its image."""

import fnmatch
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from defusedxml import DefusedXmlException, ElementTree

from sidelong.errors import InputError, UnreadableError
from sidelong.io import limits
from sidelong.io.annotations import yolo
from sidelong.io.annotations.json_formats import GEOJSON_TYPES, read_coco, read_geojson, read_labelme
from sidelong.io.annotations.shapes import Drawing, fields
from sidelong.io.annotations.xml_formats import read_asap, read_cvat, read_imagescope, read_voc
from sidelong.io.formats import files
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.detect import stem
from sidelong.io.records import Entry
from sidelong.io.sources import layout
from sidelong.io.sources.layout import Parts, files_under
from sidelong.io.tables.cells import decoded
from sidelong.progress import track
from sidelong.wording import some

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
    "annotation": read_voc,
    "ASAP_Annotations": read_asap,
    "Annotations": read_imagescope,
}

_DEEPEST = 6  # parts of a path that are compared


def read_all(path: Path) -> list[Drawing]:
    """The drawings in a file, or in every annotation file under a folder."""
    if not files.exists(path):
        raise InputError(f"--annotations {path} does not exist. Give a file or folder of {FORMATS}.")
    if path.suffix.lower() in (".yaml", ".yml"):  # a YOLO dataset's own description
        path = path.parent
    if files.is_folder(path):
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
        for path in (
            path
            for pattern in _CLASS_LISTS
            for path in (folder / name for name in fnmatch.filter(files.names_in(folder), pattern))
        ):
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
    if os.path.exists(path) and not path.is_file():  # noqa: PTH110
        raise UnreadableError("it is not a file")
    if files.size(path) > limits.ANNOTATION_BYTES:
        raise UnreadableError(f"it is past the limit of {limits.ANNOTATION_BYTES // 10**6} MB; split it")
    return decoded(files.read_bytes(path))[0].strip("\x1a \t\r\n")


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
        return read_cvat(root, path)
    read = _XML.get(root.tag.rpartition("}")[2])
    return [read(root, path)] if read else None


def _json(document: Any, path: Path) -> list[Drawing] | None:
    if isinstance(document, dict) and "images" in document and "annotations" in document:
        return read_coco(document, path)
    if isinstance(document, dict) and "shapes" in document:
        return [read_labelme(document, path)]
    objects = document if isinstance(document, list) else [document]
    if all(isinstance(each, dict) and each.get("type") in GEOJSON_TYPES for each in objects):
        return [read_geojson(objects, path)]
    return None


def match(
    drawings: Sequence[Drawing], entries: Iterable[Entry]
) -> tuple[dict[str, list[Drawing]], list[Drawing]]:
    """The drawings of each entry's name, and those that are for none.

    Names are compared from the end: the file's stem, then its folders, less those that only say images or
    labels. So labels/train/1.txt finds images/train/1.png, and never images/val/1.png.
    """
    images = _Index({entry.name: entry for entry in entries})
    keys = [_keys(drawing) for drawing in drawings]
    drawn_in = _folders(key for own in keys for key in own)
    ranked: dict[str, dict[tuple[int, int], list[Drawing]]] = defaultdict(lambda: defaultdict(list))
    for drawing, own in zip(drawings, keys, strict=True):
        for doubt, key in enumerate(own):
            depth, names = images.nearest(key, drawn_in)
            if len(names) > 1:  # 1.png beside 1.jpg
                stated = _posix(drawing.stated).name.casefold()
                names = [name for name in names if _posix(name).name.casefold() == stated] or names
            if len(names) > 1 and not drawing.problem:
                raise InputError(
                    f"The annotations in {drawing.source} could be for {some(names)}. "
                    "Name each image with its folder, or lay the files out as the images are."
                )
            if len(names) == 1:
                ranked[names[0]][-doubt, depth].append(drawing)
                break
    matched = {name: by_rank[max(by_rank)] for name, by_rank in ranked.items()}
    used = {id(drawing) for own in matched.values() for drawing in own}
    return matched, [drawing for drawing in drawings if id(drawing) not in used]


class _Index:
    def __init__(self, entries: dict[str, Entry]) -> None:
        self._keys = {name: _key(entry.path.parts) for name, entry in entries.items()}
        self._folders = _folders(self._keys.values())
        self._ending = defaultdict(list)
        for name, key in self._keys.items():
            for depth in range(1, len(key) + 1):
                self._ending[key[-depth:]].append(name)

    def nearest(self, key: Parts, drawn_in: set[tuple[int, str]]) -> tuple[int, list[str]]:
        """The images whose paths end most as `key` does, and in how many parts."""
        depth = next((depth for depth in range(len(key), 0, -1) if key[-depth:] in self._ending), 0)
        names = self._ending.get(key[-depth:], [])
        return depth, [
            name
            for name in names
            if not _elsewhere(key, self._keys[name], depth, self._folders)
            and not _elsewhere(self._keys[name], key, depth, drawn_in)
        ]


def _elsewhere(key: Parts, other: Parts, depth: int, folders: set[tuple[int, str]]) -> bool:
    """Whether `key` goes on to a folder that the other side has too, but `other` is not in."""
    return len(key) > depth and key[-depth - 1] not in other and (depth, key[-depth - 1]) in folders


def _folders(keys: Iterable[Parts]) -> set[tuple[int, str]]:
    return {(depth, name) for key in keys for depth, name in enumerate(reversed(key)) if depth}


def _keys(drawing: Drawing) -> list[Parts]:
    """Likeliest first: a sidecar's own name, since the one inside it goes stale when files are renamed."""
    folder, stated = drawing.source.absolute().parent.parts, _posix(drawing.stated).parts
    if drawing.is_sidecar:
        own = _key((*folder, drawing.source.stem))
        return [own, _key((*folder, *stated))] if stated else [own]
    words = re.split(r"[\W_]+", drawing.source.stem)  # instances_train2017.json
    splits = [word for word in words if layout.split_and_levels((word,))[0]]
    return [_key((*folder, *splits[:1], *stated))]


def _key(parts: Parts) -> Parts:
    *folders, name = Path(*parts).parts
    names = (name.casefold() for name in layout.context(tuple(folders)) if name != "..")
    return (*(layout.split_and_levels((name,))[0][:3] or name for name in names), stem(name).casefold())[
        -_DEEPEST:
    ]


def _posix(name: str) -> PurePosixPath:
    return PurePosixPath(name.strip().replace("\\", "/"))
