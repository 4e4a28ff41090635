"""The pictures on a report's first screen: one that proves each cause, and a map of the images."""

import io
from contextlib import suppress
from functools import partial

import numpy as np
from PIL import Image
from sklearn.decomposition import PCA

from sidelong.cues.checklist import Checklist
from sidelong.cues.sources import SOURCE
from sidelong.errors import UnreadableError
from sidelong.exhibits import choice
from sidelong.exhibits.album import Album
from sidelong.exhibits.cues import frames
from sidelong.explain.causes import Cause
from sidelong.features.previews import Previews, jpeg
from sidelong.hiding.case import Case
from sidelong.results.exhibits import Map, Proof

_ROW = 5  # pictures
_AVERAGED, _SIDE = 50, 160  # images of a class, and the side of their mean
_MAPPED = 1000  # images


def proof(case: Case, cause: Cause, album: Album) -> Proof:
    """Copies side by side, or marks outlined; otherwise each class's mean, beside typical images."""
    if not cause.evidence:
        largest = sorted(case.copies, key=len, reverse=True)[:2]
        return Proof(
            [
                (
                    f"{len(own):,} copies of one picture",
                    b"",
                    [(album.add(row), []) for row in own[: _ROW + 1]],
                )
                for own in largest
            ]
        )
    cue, rows = cause.evidence[0], []
    side, is_mark = cue.evidence.side, cause.kind == "mark"
    for y in (side,) if is_mark else (side, 1 - side):
        members = np.flatnonzero(case.study.y == y)
        telling = members[np.argsort(cause.scores[members] * (1 - 2 * y), kind="stable")]
        telling = telling[cue.flags[telling] == (y == side)]
        if is_mark:
            telling = telling[np.argsort(-cue.scores[telling], kind="stable")]
        step = max(1, len(telling) // (2 * _ROW))  # from the clearer half, and not only its extremes
        shown = [
            (album.add(case.rows[image], featured=True), frames(case.images, cue, image) if y == side else [])
            for image in choice.one_each(telling[::step], case.study.units, _ROW + is_mark)
        ]
        contents = [case.images.seen[image].content for image in members]
        mean = (
            b""
            if is_mark
            else case.images.extractor.cache.recalled(
                bytes, ("mean", contents), partial(_mean, case, members)
            )
        )
        rows.append((case.names[y], mean, shown))
    return Proof(rows)


def map_of(
    case: Case, causes: list[Cause], checklist: Checklist, embeddings: np.ndarray | None
) -> Map | None:
    """The first two principal components of the user's embeddings, or of the images' mean features."""
    rows = case.study.sample(_MAPPED, np.random.default_rng(0))
    if len(rows) < 3:
        return None
    values = (
        np.stack([case.images.features(i).mean(axis=0) for i in rows])
        if embeddings is None
        else embeddings[rows]
    )
    values = np.pad((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-3), ((0, 0), (0, 1)))
    with np.errstate(invalid="ignore"):  # all the images may be alike
        points = PCA(2, random_state=0).fit_transform(values.clip(-4, 4))
    sources = [entry.cue for entry in checklist.entries if entry.cue.name.check == SOURCE]
    cue = next(iter([cause.evidence[0] for cause in causes if cause.evidence] + sources), None)
    return Map(points, case.study.y[rows], cue.flags[rows] if cue else None, cue.name.text if cue else "")


def _mean(case: Case, images: np.ndarray) -> bytes:
    pictures = []
    for image in images[:: -(-len(images) // _AVERAGED)]:
        with suppress(UnreadableError):
            previews = Previews(
                case.images.extractor.cache, case.images.seen[image].content, case.images.sample(image).read
            )
            picture = Image.open(io.BytesIO(previews.whole()[0]))
            picture.draft("RGB", (_SIDE, _SIDE))
            pictures.append(np.asarray(picture.convert("RGB").resize((_SIDE, _SIDE))))
    return jpeg(Image.fromarray(np.mean(pictures, axis=0).astype(np.uint8)), _SIDE, 85) if pictures else b""
