"""The contact sheet: a few pictures of each class, with their masks and tiles drawn on."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from sidelong.commands.inspect.api import InspectOptions
from sidelong.errors import UnreadableError
from sidelong.features import regions, tiles
from sidelong.io.dataset import Dataset, Skipped
from sidelong.io.formats.pixels import resized
from sidelong.io.formats.slide import SlideSample
from sidelong.io.frames import spread
from sidelong.io.load import Preview
from sidelong.io.records import Item
from sidelong.progress import track
from sidelong.results.inspection import Picture
from sidelong.wording import some

_SIDE = 720
_MOST_FILES, _MOST_LARGE_FILES, _MOST_OF_A_CLASS, _MOST_CLASSES = 36, 8, 12, 12
_LESION, _TILE = (92, 200, 255), (255, 255, 255)  # the lesion is blue in an audit too


def draw(preview: Preview, options: InspectOptions) -> tuple[list[Picture], list[Skipped]]:
    """The pictures, and the files among them that turned out to be unreadable."""
    dataset = preview.dataset

    def of_file(rows: list[int]) -> list[Picture] | Skipped:
        name, label = dataset.samples[rows[0]].name, dataset.labels[rows[0]]
        try:
            whole = preview.files[name]
            overview = [_overview(whole, dataset, rows)] if whole.sample.region else []
            return [*overview, _picture(dataset, rows, options)]
        except UnreadableError as error:
            return Skipped(name, str(error), label)

    files = _chosen_files(dataset)
    with ThreadPoolExecutor(2) as pool:
        drawn = list(track(pool.map(of_file, files), "Drawing the contact sheet", len(files)))
    pictures = [picture for each in drawn if isinstance(each, list) for picture in each]
    return pictures, [each for each in drawn if isinstance(each, Skipped)]


def problems(pictures: list[Picture]) -> list[str]:
    """What the pictures drawn suggest of the rest."""
    if flat := [each.name for each in pictures if each.is_flat]:
        return [f"Of the pictures drawn, these are one flat shade: {some(flat)}. If deep, check --window."]
    return []


def rows_by_label(dataset: Dataset) -> dict[str, list[int]]:
    """The commonest label first."""
    rows = defaultdict(list)
    for row, label in enumerate(dataset.labels):
        rows[label].append(row)
    return dict(sorted(rows.items(), key=lambda pair: (-len(pair[1]), pair[0])))


def _chosen_files(dataset: Dataset) -> list[list[int]]:
    """Evenly spaced files of each class, each as its samples of that class."""
    classes = list(rows_by_label(dataset).values())[:_MOST_CLASSES]
    are_large = len({sample.name for sample in dataset.samples}) < len(dataset.samples) / 2
    most = max(1, min(_MOST_OF_A_CLASS, (_MOST_LARGE_FILES if are_large else _MOST_FILES) // len(classes)))
    chosen = []
    for rows in classes:
        by_file: dict[str, list[int]] = {}
        for row in rows:
            by_file.setdefault(dataset.samples[row].name, []).append(row)
        files = list(by_file.values())
        chosen += [files[index] for index in spread(len(files), most)]
    return chosen


def _picture(dataset: Dataset, rows: list[int], options: InspectOptions) -> Picture:
    """Of a file's samples, the one with the most lesion, or else the middle one."""
    row = rows[len(rows) // 2]
    pixels = dataset.samples[row].read()
    height, width, _ = pixels.shape
    masks = {each: lesion.raster(height, width) for each in (row, *rows) if (lesion := dataset.lesions[each])}
    if masks and (fullest := max(masks, key=lambda each: masks[each].sum())) != row:
        row, pixels = fullest, dataset.samples[fullest].read()
    sample, mask = dataset.samples[row], masks.get(row)

    boxes = tiles.grid(height, width, options.tiles)
    hidden = regions.empty() if mask is None else regions.grow(regions.from_mask(mask), options.margin)
    clear = regions.area(regions.from_boxes(boxes, height, width) & hidden) == 0
    used = clear if any(dataset.lesions) else tiles.on_border(boxes, height, width)
    part = f"frame {sample.frame}" if sample.frame is not None else "one region" if sample.region else ""
    state = "no mask" if mask is None else "" if mask.any() or sample.region else "empty mask"
    return Picture(
        name=sample.name,
        label=dataset.labels[row],
        group=dataset.groups[row],
        caption=", ".join(
            filter(None, (part, f"{width} × {height}", f"{used.sum()} of {len(boxes)} tiles", state))
        ),
        jpeg=_drawn(pixels, mask, boxes[used] / (width, height, width, height)),
        is_flat=bool(pixels.min() == pixels.max()),
    )


def _overview(slide: Item, dataset: Dataset, rows: list[int]) -> Picture:
    """A whole slide, with its lesion and the regions that are read."""
    assert isinstance(slide.sample, SlideSample)
    width, height = slide.header.width, slide.header.height
    window = getattr(dataset.samples[rows[0]], "window", None)
    whole = replace(slide.sample, zoom=max(width, height) / _SIDE, window=window)
    caption = f"whole slide, {width:,} × {height:,}, {len(rows)} regions"
    try:
        pixels = whole.read()
    except UnreadableError:
        pixels, caption = (
            np.full((*whole.shape, 1), 128, np.uint8),
            f"{caption}; it has no small level to show",
        )
    mask = slide.lesion.raster(*whole.shape) if slide.lesion else None
    boxes = np.array([dataset.samples[row].region for row in rows]) / (width, height, width, height)
    label, group = dataset.labels[rows[0]], dataset.groups[rows[0]]
    return Picture(whole.name, label, group, caption, _drawn(pixels, mask, boxes))


def _drawn(pixels: np.ndarray, mask: np.ndarray | None, boxes: np.ndarray) -> bytes:
    """A small JPEG with the mask and the boxes, which are given as shares of the picture's sides."""
    scale = _SIDE / max(pixels.shape[:2])
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    image = tiles.to_image(pixels).resize((width, height), reducing_gap=2).convert("RGB")
    pen = ImageDraw.Draw(image, "RGBA")
    for box in (boxes * (width - 1, height - 1, width - 1, height - 1)).round().tolist():
        pen.rectangle(box, outline=(*_TILE, 170), width=2)
    if mask is not None:
        inside = Image.fromarray(resized(mask, height, width).astype(np.uint8) * np.uint8(255))
        edge = np.asarray(inside.filter(ImageFilter.MaxFilter(5))) != np.asarray(
            inside.filter(ImageFilter.MinFilter(3))
        )
        opacity = np.where(edge, 255, np.asarray(inside) // 6).astype(np.uint8)
        image.paste(_LESION, mask=Image.fromarray(opacity))
    buffer = BytesIO()
    image.save(buffer, "JPEG", quality=75)
    return buffer.getvalue()
