"""From stored grey values to the shades that a viewer shows, by PS3.3 C.11 and C.7.5.1.1.2."""

import hashlib

import numpy as np
from pydicom import Dataset

from sidelong.errors import UnreadableError
from sidelong.io.formats.dicom.datasets import first, of_frame


def grey(
    stored: np.ndarray, dataset: Dataset, frame: int, given: tuple[float, float] | None, top: int | None
) -> np.ndarray:
    """Rescaled, windowed and inverted, with the padding black.

    Deep values without a window are left for the dataset's scale, and their padding is NaN. If inverted,
    they are counted down from `top`, the highest value of the bits that the dataset uses.
    """
    rescale = of_frame(dataset, frame, "PixelValueTransformationSequence")
    values = _rescaled(stored, rescale, dataset)
    if given:
        shade = (values - given[0]) / (given[1] - given[0])
    elif window_of(dataset):
        shade = _windowed(values, of_frame(dataset, frame, "FrameVOILUTSequence"), dataset, rescale)
    elif is_shallow(dataset):
        shade = stored / ends(dataset)[1]
    else:
        if is_inverted(dataset):
            low, high = ends(dataset) if "BitsStored" in dataset else (0, 0)
            pair = np.array([low, high if low or top is None else min(high, top)])
            values = _rescaled(pair, rescale, dataset).sum() - values
        return np.where(padding(stored, dataset), np.nan, values).astype(np.float32)
    return shown(np.where(padding(stored, dataset), 0, 1 - shade if is_inverted(dataset) else shade), dataset)


def shown(shade: np.ndarray, dataset: Dataset) -> np.ndarray:
    shade = np.nan_to_num(shade).clip(0, 1)
    return np.rint(shade * 255).astype(np.uint8) if dataset.BitsAllocated <= 8 else shade.astype(np.float32)


def is_inverted(dataset: Dataset) -> bool:
    """MONOCHROME1 and INVERSE say the same thing, so a file with both is inverted once."""
    shape = str(dataset.get("PresentationLUTShape") or "").strip().upper()
    return dataset.PhotometricInterpretation == "MONOCHROME1" or shape == "INVERSE"


def is_shallow(dataset: Dataset) -> bool:
    return dataset.get("BitsStored", 32) <= 8 and not dataset.get("PixelRepresentation")


def ends(dataset: Dataset) -> tuple[int, int]:
    """The lowest and highest value that can be stored."""
    span = 2**dataset.BitsStored
    return (-span // 2, span // 2 - 1) if dataset.get("PixelRepresentation") else (0, span - 1)


def padding(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    """The pixels that only fill the rectangle, such as those outside a CT's circle."""
    kind = {"f4": "Float", "f8": "DoubleFloat"}.get(stored.dtype.str[1:], "")
    stated = [first(dataset.get(f"{kind}PixelPadding{name}")) for name in ("Value", "RangeLimit")]
    if stated[0] is None:
        return np.zeros(stored.shape, bool)
    bounds = [
        value if kind else _word(value, stored.dtype.kind == "i") for value in stated if value is not None
    ]
    return (stored >= min(bounds)) & (stored <= max(bounds))


def window_of(dataset: Dataset) -> str:
    """What tells the file's own window or lookup table from another; empty if it has none."""
    source = of_frame(dataset, 0, "FrameVOILUTSequence")
    if source.get("VOILUTSequence"):
        table = source.VOILUTSequence[0]
        return hashlib.sha256(repr((list(table.LUTDescriptor), table.LUTData)).encode()).hexdigest()
    centre, width = first(source.get("WindowCenter")), first(source.get("WindowWidth"))
    return f"{float(centre)} {float(width)}" if centre is not None and float(width or 0) > 0 else ""


def window_ends(dataset: Dataset) -> tuple[float, float]:
    """The rescaled values between which the file's own window or lookup table runs."""
    source = of_frame(dataset, 0, "FrameVOILUTSequence")
    if source.get("VOILUTSequence"):
        length, start, _ = source.VOILUTSequence[0].LUTDescriptor
        start = _word(start, _is_signed(of_frame(dataset, 0, "PixelValueTransformationSequence"), dataset))
        return start, start + (length % 65_536 or 65_536)
    centre, width = float(first(source.WindowCenter)), float(first(source.WindowWidth))
    return centre - width / 2, centre + width / 2


def _is_signed(rescale: Dataset, dataset: Dataset) -> bool:
    """Whether rescaled values can be negative."""
    return "BitsStored" not in dataset or bool(_rescaled(np.array(ends(dataset)), rescale, dataset).min() < 0)


def _word(value: int | bytes, signed: bool) -> int:
    """A 16-bit attribute whose sign follows the pixels', whichever of US and SS it was saved as."""
    bits = int.from_bytes(value, "little") if isinstance(value, bytes) else value % 65_536
    return bits - 65_536 if signed and bits >= 32_768 else bits


def _rescaled(stored: np.ndarray, source: Dataset, dataset: Dataset) -> np.ndarray:
    if source.get("ModalityLUTSequence"):
        signed = bool(dataset.get("PixelRepresentation"))
        return _looked_up(stored, source.ModalityLUTSequence[0], dataset, signed)[0].astype(np.float64)
    slope, intercept = first(source.get("RescaleSlope")), first(source.get("RescaleIntercept"))
    return stored * np.float64(slope or 1) + float(intercept or 0)


def _windowed(values: np.ndarray, source: Dataset, dataset: Dataset, rescale: Dataset) -> np.ndarray:
    """Black as 0 and white as 1. pydicom's own windowing cannot read a functional group."""
    if source.get("VOILUTSequence"):
        shades, white = _looked_up(values, source.VOILUTSequence[0], dataset, _is_signed(rescale, dataset))
        return shades / white
    centre, width = float(first(source.WindowCenter)), float(first(source.WindowWidth))
    function = str(source.get("VOILUTFunction") or "LINEAR").upper()
    if function == "SIGMOID":
        return (1 + np.tanh(2 * (values - centre) / width)) / 2
    if function == "LINEAR" and width > 1:
        centre, width = centre - 0.5, width - 1
    return (values - centre) / width + 0.5


def _looked_up(values: np.ndarray, item: Dataset, dataset: Dataset, signed: bool) -> tuple[np.ndarray, int]:
    """Values through a lookup table, and the table's white. pydicom's indices wrap in an 8-bit table."""
    length, start, bits = item.LUTDescriptor
    length, content = length % 65_536 or 65_536, item.LUTData
    if isinstance(content, bytes):
        words = np.frombuffer(content, ">u2" if dataset.original_encoding[1] is False else "<u2")
    else:
        words = np.atleast_1d(content).astype(np.uint16)
    # Entries of 8 bits should be packed two to a word, but many writers give each a word of its own.
    table = words.astype("<u2").view(np.uint8) if bits <= 8 and len(words) == (length + 1) // 2 else words
    if len(table) < length:
        raise UnreadableError("its lookup table is cut short; --window sets a window in its place")
    used = int(table[:length].max()).bit_length()
    if used > bits or 8 <= used <= bits - 4:  # the stated depth is often that of the words
        bits = used
    places = np.nan_to_num(np.rint(values.astype(np.float64) - _word(start, signed))).clip(0, length - 1)
    return table[places.astype(np.intp)], 2**bits - 1
