"""Telling masks from images by their names, folders and looks, and giving each image its own."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from sidelong.errors import UnreadableError
from sidelong.io.formats import tiff
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.detect import is_volume, stem
from sidelong.io.formats.files import size as size_of
from sidelong.io.formats.probe import probe
from sidelong.io.formats.raster import RasterSample
from sidelong.io.formats.volumes.slices import VolumeHeader, VolumeSample
from sidelong.io.records import Log
from sidelong.io.sources import layout
from sidelong.io.sources.layout import Parts, name_of
from sidelong.wording import count, some

# From the surest name for the lesion's outline to the least sure.
_MASK_WORDS = (
    re.compile(r"\b(masks?|gt|(ground)?truths?|seg|segs|segm\w*)\b"),
    re.compile(r"\b(lesions?|tumou?rs?|nodules?|labels?)\b"),
    re.compile(r"\b(rois?|contours?|outlines?|annotations?)\b"),
)
_IMAGE_WORDS = re.compile(r"\b(images?|imaging|imgs?|scans?|dicoms?|raw|original|ct|mri?|pet|us)\b")
_DERIVED_WORDS = re.compile(r"overla|annotat|\brois?\b|contour|outline|preview|thumb|marked|visual|attribute")
_MOST_KINDS = 12

_IMAGE_WORD = re.compile(r"^(?:image|img|volume)[ _-]|[ _-](?:image|img)$")
_DERIVED = re.compile(r"(.+)[ _-](?:superpixels?|overlay|thumb(?:nail)?|preview)")
_LOSSY = (".jpg", ".jpeg", ".jfif", ".webp")
_MOST_NUMBERED = 20  # of folders whose masks are paired by their numbers

Masks = dict[Parts, list[Parts]]  # of each image

_WEIGHTING = re.compile(r"(?<![a-z\d])t[12](?!\d)")  # of an MRI sequence

_MOST_LOOKS, _FEWEST_OF_A_KIND, _GLANCES, _SLICES = 16, 3, 6, 9
_MOST_SHADES, _MOST_LABELS = 8, 128  # in a mask picture, and in a label volume
_MOST_PIXELS = 30_000_000


@dataclass
class Cases:
    """What the cases' sub-folders say of the files in them."""

    folders: dict[Parts, Parts] = field(default_factory=dict)  # each file's folders, down to its case
    masks: set[Parts] = field(default_factory=set)
    further: set[Parts] = field(default_factory=set)  # neither an image nor the lesion's mask


def sort_cases(files: Mapping[Parts, Path], wrapper: int, log: Log) -> Cases:
    """Find the depth at which the same few kinds of sub-folder recur in every case, and tell them apart."""
    for depth in range(wrapper, max(map(len, files)) - 2):
        inside = [p for p in files if len(p) > depth + 1 and not layout.in_mask_folder(p[wrapper:depth])]
        if not layout.are_patients({parts[depth] for parts in inside}):
            continue
        kinds = defaultdict(list)
        for parts in inside:
            kinds[_kind(*parts[depth:-1][:2])].append(parts)
        is_plain = len(kinds) == 2 and not any(layout.context(parts[depth + 1 : -1][:1]) for parts in inside)
        if is_plain or not 2 <= len(kinds) <= _MOST_KINDS:
            continue
        masks, further = _roles(kinds, files)
        if not masks or len(masks) + len(further) == len(kinds):
            continue
        examples = {kind: "/".join(own[0][depth : depth + 2]) for kind, own in kinds.items()}
        log.note(f"Each case's masks were taken from sub-folders such as {some(map(examples.get, masks))}.")
        aside = {parts for kind in further for parts in kinds[kind]}
        if aside:
            log.note(
                f"Taken for further annotations, and left out: {count(len(aside), 'file')} in sub-folders "
                f"such as {some(map(examples.get, further))}."
            )
        chosen = {parts for kind in masks for parts in kinds[kind]}
        return Cases({parts: parts[: depth + 1] for parts in inside}, chosen, aside)
    return Cases()


def _kind(case: str, folder: str = "") -> str:
    """The words of a sub-folder's name, less its case's name and any number."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", folder.replace(case.rpartition("/")[2], " "))
    return " ".join(re.findall(r"[^\W\d_]+", spaced.casefold())) or ("numbered" if folder else "")


def _roles(kinds: dict[str, list[Parts]], files: Mapping[Parts, Path]) -> tuple[list[str], list[str]]:
    """The kinds of sub-folder that hold the lesion's masks, and those that hold further annotations."""
    has_images = any(_IMAGE_WORDS.search(kind) or not kind for kind in kinds)
    has_masks = any(layout.masked_stem(stem(parts[-1])) is not None for parts in kinds.get("", ()))
    doubts = {}
    for kind in filter(None, kinds):
        doubt = next((at for at, words in enumerate(_MASK_WORDS) if words.search(kind)), len(_MASK_WORDS))
        seen = are_masks([files[parts] for parts in kinds[kind]]) if doubt else True
        named = doubt < len(_MASK_WORDS) and (has_images or layout.in_mask_folder((kind,)))
        if (seen and not (has_masks and doubt)) or (seen is None and named and not _IMAGE_WORDS.search(kind)):
            doubts[kind] = doubt
    masks = [kind for kind, doubt in doubts.items() if doubt == min(doubts.values())]
    return masks, [
        kind for kind in kinds if kind not in masks and (kind in doubts or _DERIVED_WORDS.search(kind))
    ]


def pair(files: Mapping[Parts, Path], cases: Cases, wrapper: int, log: Log, *, nnunet: bool = False) -> Masks:
    """Each image with its masks. The first `wrapper` folders are shared by all, and say nothing."""
    context = cache(lambda folders: tuple(name.casefold() for name in layout.context(folders)))
    stems = {parts: stem(parts[-1]).casefold() for parts in files if parts not in cases.further}
    places = {parts: context(cases.folders.get(parts, parts[:-1])) for parts in stems}
    images, masks = _told_apart(stems, cases, wrapper, log)
    unnamed = masks_among({parts: files[parts] for parts in images})
    masks |= {parts: [stems[parts]] for parts in unnamed}
    images = [parts for parts in images if parts not in masks]

    nearby, anywhere, by_place = defaultdict(list), defaultdict(list), defaultdict(list)
    below = defaultdict(list)
    for parts in images:
        name = stems[parts].removesuffix("_0000") if nnunet else stems[parts]
        for alias in {stems[parts], name, _IMAGE_WORD.sub("", name)}:
            nearby[places[parts], alias].append(parts)
            below[places[parts][:-1], alias].append(parts)
            anywhere[alias].append(parts)
        by_place[places[parts]].append(parts)

    def owners(mask: Parts, bases: list[str]) -> list[Parts]:
        where = places[mask]
        for base in bases:
            if found := nearby.get((where, base)) or nearby.get((where[:-1], base)):
                return found
        for base in bases:  # masks kept apart from the class folders, or beside a folder such as photo
            found = below.get((where, base)) or anywhere.get(base, [])
            if len(found) == 1 and where not in by_place:
                return found
        # A case's own folder: segmentation.nii.gz, or x_seg beside x_t1 and x_t2.
        case = layout.masked_stem(stems[mask])
        beside = by_place.get(where, [])
        if case == "" and numbers_in(mask) and len(set(map(numbers_in, beside[:9]))) > 1:
            return []  # mask7 is for image7, and not for all
        if case is not None and case in ("", *where[-1:]):
            return [image for image in beside if stems[image].startswith(case)]
        # mask_1 and mask_2 of a case's one image
        return beside if len(beside) == 1 and layout.is_numbered_mask(stems[mask]) else []

    owned = {mask: owners(mask, bases) for mask, bases in masks.items()}
    owned |= _by_case(owned, places, by_place)
    by_looks = {mask: owned.pop(mask) for mask in unnamed}
    paired: Masks = {image: [] for image in images}
    if strays := _give(owned, paired, log):
        log.warn(f"No image matches {count(len(strays), 'mask')}: {some(map(name_of, strays))}.")
    spare = _give(by_looks, paired, log)
    if taken := sorted(by_looks.keys() - spare):
        log.note(
            f"Taken for masks by their few shades: {count(len(taken), 'file')}, {name_of(taken[0])} first."
        )
    if spare and any(paired.values()):
        log.warn(
            f"Left out, since they look like further masks: {count(len(spare), 'file')}, such as "
            f"{name_of(spare[0])}. To use them, name them with --mask."
        )
    elif spare:
        log.warn(
            f"Read as images, though they look like masks: {count(len(spare), 'file')}, such as "
            f"{name_of(spare[0])}. If they are masks, pair them with their images in a manifest."
        )
        paired = {parts: [] for parts in stems if parts in paired or parts in by_looks}
    return {image: _one_format(image, own, log) for image, own in paired.items()}


def _give(owned: Masks, paired: Masks, log: Log) -> list[Parts]:
    """Give masks to the images that have none yet, by their numbers if need be. Returns those left over."""
    bare = {image for image, own in paired.items() if not own}
    kinds = defaultdict(list)
    for mask in owned:
        kinds[re.sub(r"\d", "", "/".join(mask[:-1]))].append(mask)
    lost = [own for own in kinds.values() if len(own) > 2 and not any(map(owned.get, own))]
    named = {image for found in owned.values() for image in found}
    for own in sorted(lost, key=len)[-_MOST_NUMBERED:]:
        numbered = owners_by_number(own, paired)
        if numbered and all(
            bare.issuperset(found) and named.isdisjoint(found) for found in numbered.values()
        ):
            example = " with ".join(map(name_of, (own[0], numbered[own[0]][0])))
            log.note(f"Masks were paired by the numbers in their names, as {example}.")
            owned = owned | numbered
    for mask, found in owned.items():
        for image in bare.intersection(found):
            paired[image].append(mask)
    return [mask for mask, found in owned.items() if bare.isdisjoint(found)]


def _told_apart(
    stems: dict[Parts, str], cases: Cases, wrapper: int, log: Log
) -> tuple[list[Parts], dict[Parts, list[str]]]:
    """The images; and the masks, each with the stems that its image may have."""
    siblings = {(parts[:-1], name) for parts, name in stems.items()}
    images, masks, derived = [], {}, []
    for parts, name in stems.items():
        sure, maybe = layout.masked_stem(name), layout.maybe_masked_stem(name)
        set_apart = parts in cases.masks or layout.in_mask_folder(parts[wrapper:-1])
        if set_apart or sure is not None or (parts[:-1], maybe) in siblings:
            unnumbered = re.sub(r"[ _-]\d{1,2}$", "", name) if set_apart else None
            masks[parts] = [base for base in (name, sure, maybe, unnumbered) if base is not None]
        elif (match := _DERIVED.fullmatch(name)) and (parts[:-1], match[1]) in siblings:
            derived.append("/".join(parts))
        else:
            images.append(parts)
    if derived:
        log.note(f"Made from other images, and left out: {count(len(derived), 'file')} ({some(derived, 1)}).")
    return images, masks


def _by_case(owned: Masks, places: dict[Parts, Parts], by_place: Masks) -> Masks:
    """The images of masks whose names say nothing, where they share a case's folder with just one scan."""
    one_each = len(by_place) > 2 and all(len(images) == 1 for images in by_place.values())
    if not one_each and not layout.are_patients({place[-1] for place in by_place if place}):
        return {}
    # Where names pair most masks, one that is left over has lost its image.
    names_pair = 2 * sum(map(bool, owned.values())) > len(owned)
    masks_in = defaultdict(list)
    for mask in owned:
        masks_in[places[mask]].append(mask)
    found: Masks = {}
    for place, masks in masks_in.items():
        images = by_place.get(place, [])
        if any(owned[mask] for mask in masks):
            continue
        are_volumes = all(is_volume(mask[-1]) for mask in masks)
        is_one_mask = len({stem(mask[-1]) for mask in masks}) == 1
        is_series = not any(is_volume(image[-1]) for image in images)
        if (len(images) == 1 and not names_pair) or (are_volumes and (is_one_mask or is_series)):
            found |= dict.fromkeys(masks, images)
    return found


def _one_format(image: Parts, masks: list[Parts], log: Log) -> list[Parts]:
    """Of a mask that is saved in several formats, keep the one that is lossless and most like its image."""

    def rank(mask: Parts) -> tuple[bool, bool, str]:
        suffix = mask[-1][len(stem(mask[-1])) :].lower()
        return is_volume(mask[-1]) != is_volume(image[-1]), suffix in _LOSSY, suffix

    best: dict[Parts, Parts] = {}
    for mask in sorted(masks, key=rank):
        # masks_png and masks_jpg are one folder, but two readers' folders are not.
        word = rank(mask)[2].strip(".")[:3]
        folders = tuple(re.sub(rf"{word}\w*|nifti|jpeg", "", name.lower()) for name in mask[:-1])
        best.setdefault((*folders, stem(mask[-1]).casefold().removesuffix(".seg")), mask)
    if len(best) < len(masks):
        log.note("Some masks are saved in two formats. One of each was read, a lossless one if there is one.")
    kept = set(best.values())
    return [mask for mask in masks if mask in kept]


def owners_by_number(masks: Collection[Parts], images: Collection[Parts]) -> dict[Parts, list[Parts]]:
    """Each mask's images, or nothing unless all the masks have one: a few may match by chance.

    An image must have the mask's first numbers, and those of its words that any image has. Only volumes
    may share a mask, as the sequences of one examination do.
    """
    by_numbers = defaultdict(list)
    words = {image: _words_of(image) for image in images}
    for image in images:
        by_numbers[numbers_in(image)].append(image)
    known = set().union(*words.values())
    found = {}
    for mask in masks:
        numbers, wanted = numbers_in(mask), _words_of(mask) & known
        alike = (by_numbers.get(numbers[:length], []) for length in range(len(numbers), 0, -1))
        own = [image for image in next(filter(None, alike), []) if wanted <= words[image]]
        if not own or (len(own) > 1 and not all(is_volume(each[-1]) for each in (mask, *own))):
            return {}
        found[mask] = own
    return found


def numbers_in(parts: Parts) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", _WEIGHTING.sub("", stem(parts[-1]).casefold()))))


def _words_of(parts: Parts) -> set[str]:
    in_folders = re.findall(r"[^\W_]+", " ".join(parts[:-1]).casefold())
    return {*in_folders, *re.findall(r"[^\W\d_]+", stem(parts[-1]).casefold())}


def masks_among(files: Mapping[Parts, Path]) -> list[Parts]:
    """The files of each kind that looks like masks, provided that another kind looks like scans.

    Files are of a kind if their folders, and the last words of their names, differ only in numbers.
    """
    words = {parts: _kind_words(parts) for parts in files}
    folders, endings = (Counter(each[at] for each in words.values()) for at in (0, 1))
    kinds = defaultdict(list)
    for parts, (folder, ending) in words.items():
        kinds[folder * (folders[folder] > 5), ending * (endings[ending] > 2)].append(parts)
    common = sorted((own for own in kinds.values() if len(own) >= _FEWEST_OF_A_KIND), key=len)[-_MOST_LOOKS:]
    if len(common) < 2:
        return []
    seen = [are_masks([files[parts] for parts in own]) for own in common]
    if all(each is not False for each in seen):
        return []
    return [parts for own, is_mask in zip(common, seen, strict=True) if is_mask for parts in own]


def are_masks(paths: Sequence[Path]) -> bool | None:
    """Whether a few of these files all have only a few shades. None if they are blank or cannot be read."""
    verdict = None
    for path in paths[:: max(1, len(paths) // _GLANCES)][:_GLANCES]:
        try:
            with reading():
                is_mask = _is_mask(path)
        except UnreadableError:
            continue
        if is_mask is False:
            return False
        verdict = verdict or is_mask
    return verdict


def _kind_words(parts: Parts) -> tuple[str, str]:
    folder, ending = "".join(parts[-2:-1]), re.split(r"[ _.-](?=\D*\d?\D+\d?$)", stem(parts[-1]))[-1]
    return re.sub(r"\d", "", folder), re.sub(r"\d", "", ending)


def _is_mask(path: Path) -> bool | None:
    header = probe(path)
    size = header.width * header.height
    if header.format == "DICOM" or size > _MOST_PIXELS or getattr(header, "is_slide", False):
        return None
    if path.suffix.lower() in (".png", ".gz") and size_of(path) > 5000 + size * header.frames / 5:
        return False  # a mask shrinks far more, so there is no need to decode it
    if isinstance(header, VolumeHeader):
        taken = tuple(np.unique(np.linspace(0, header.frames - 1, _SLICES).round().astype(int)).tolist())
        slices = (VolumeSample(name="", path=path, frame=at, view=header.view, taken=taken) for at in taken)
        pixels, most = np.concatenate([each.values() for each in slices]), _MOST_LABELS
    else:
        sample = tiff.TiffSample if isinstance(header, tiff.TiffHeader) else RasterSample
        pixels, most = sample(name="", path=path).values(), _MOST_SHADES
    level = pixels[::2].max(axis=2)
    shades = np.unique(level)
    if len(shades) == 1:
        return None
    if header.format == "JPEG":  # it has many shades, but nearly all are close to black or white
        grey = ((level >= 16) & (level < 240)).mean()
        return bool(grey < 0.03 and grey < min((level < 16).mean(), (level >= 240).mean()))
    marked = (level[:, 1:] != shades[0]) & (level[:, :-1] != shades[0])
    is_even = (level[:, 1:] != level[:, :-1])[marked].sum() <= marked.sum() / 4
    return bool(len(shades) <= most and is_even and (shades[0] == 0 or shades[-1] == 255))
