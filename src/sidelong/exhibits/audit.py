"""What an audit's report shows. Every list is capped, so the report does not grow with the dataset."""

import json
from functools import partial
from itertools import chain

import numpy as np
from sklearn.metrics import roc_curve

from sidelong.copies import Leaks
from sidelong.cues.checklist import Checklist
from sidelong.cues.cue import Cue
from sidelong.cues.method import Analysis
from sidelong.exhibits import choice, proofs
from sidelong.exhibits.album import Album, as_box, display_name, filled, key_of, outline
from sidelong.exhibits.cues import SHOWN, checked, exhibit, marks_on
from sidelong.explain.causes import Cause
from sidelong.explain.trace import Trace
from sidelong.hiding.case import Case
from sidelong.io.dataset import Dataset
from sidelong.io.sample import Box, Sample
from sidelong.results.exhibits import AuditExhibits, Entry, Listed, Picture
from sidelong.wording import clipped, some

_ROWS, _PICTURED_ROWS = 1000, 300
_ROWS_BYTES = 2_500_000
_SKIPPED, _PICTURED_SKIPPED = 200, 24
_COPY_SETS, _PICTURED_COPY_SETS, _COPIES_IN_SET = 100, 12, 4
_ROC_POINTS = 400


def exhibits(
    case: Case,
    analysis: Analysis,
    cues: list[Cue],
    causes: list[Cause],
    checklist: Checklist,
    trace: Trace,
    leaks: Leaks,
    embeddings: np.ndarray | None,
    pictured: bool,
) -> AuditExhibits:
    dataset, cues, scores = case.dataset, cues[:SHOWN], analysis.scores
    album = Album(partial(_blank, case, cues), case.images.extractor.cache)
    shown = [exhibit(case, cue, scores, len(cues), album) for cue in cues]
    checks = {entry.cue.id: checked(case, entry.cue, album) for entry in checklist.entries}
    seen = [
        (album.add(case.rows[image], featured=True), *_hidden(case, image))
        for image in choice.examples(case.study.y, 3)
    ]
    copies = [
        ([_entry(dataset, index) for index in _unlike_first(dataset, members)], len(members), faults)
        for members, faults in choice.copy_sets(case.copies, leaks)[:_COPY_SETS]
    ]
    for entries, _, _ in copies[:_PICTURED_COPY_SETS]:
        for entry in entries:
            album.add(entry.index)
    listed = choice.listed(case, scores, cues, _ROWS) if analysis.fitted else []
    for image in listed[:_PICTURED_ROWS]:
        album.add(case.rows[image])
    skipped = _skipped(case, album)
    return AuditExhibits(
        proofs=[proofs.proof(case, cause, album) for cause in causes] if pictured else [],
        map=proofs.map_of(case, causes, checklist, embeddings),
        pooled=_pooled(case),
        skipped=skipped,
        all_rows=_all_rows(case, scores, cues, listed),
        warnings=dataset.warnings,
        roc=_roc(case.study.y, analysis.scores) if analysis.fitted else None,
        cues=shown,
        checks=checks,
        seen=seen,
        copies=copies,
        copy_counts=(sum(map(len, case.copies)), len(case.copies)),
        pictured_copies=_PICTURED_COPY_SETS if pictured else 0,
        rows=sorted((_listed(case, scores, cues, image) for image in listed), key=lambda row: -row.score),
        pictures=album.load() if pictured else {},
        has_split=bool(dataset.splits),
        tested_columns=trace.columns,
        unused_columns=trace.unused,
        ratios=analysis.insides.ratios,
        losses=analysis.insides.losses,
    )


def _blank(case: Case, cues: list[Cue], index: int) -> tuple[Picture, Sample]:
    entry = _entry(case.dataset, index)
    picture = Picture(index, entry.name, entry.label)
    for image in np.flatnonzero(case.rows == index):  # a copy may be of a class that was not audited
        picture.lesion = outline(case.images.seen[image].lesion)
        picture.marks = marks_on(case.images, cues, int(image))
    return picture, case.dataset.samples[index]


def _skipped(case: Case, album: Album) -> list[tuple[Entry, str]]:
    """Those that were read can be shown. The others have no place in the dataset."""
    places = {sample.name: index for index, sample in enumerate(case.dataset.samples)}
    found = []
    for file in case.skipped[:_SKIPPED]:
        index = places.get(file.image, -1)
        found.append((Entry(index, clipped(file.image, 160), file.label[:80], ""), clipped(file.reason, 300)))
        if index >= 0 and len(found) <= _PICTURED_SKIPPED:
            album.add(index)
    return found


def _all_rows(case: Case, scores: np.ndarray, cues: list[Cue], listed: list[int]) -> list[list[object]]:
    """For the page's script: the listed images, then as many others as there is room for."""
    rows: list[list[object]] = []
    room = _ROWS_BYTES
    flags = sum((cue.flags.astype(int) << at for at, cue in enumerate(cues)), np.zeros(len(case), int))
    for image in dict.fromkeys(chain(listed, range(len(case)) if listed else ())):
        row = int(case.rows[image])
        own = [*key_of(case.dataset.samples[row]), case.dataset.labels[row]]
        if (room := room - len(json.dumps(own)) - 24) < 0 and len(rows) >= len(listed):
            break
        rows.append([row, *own, int(case.study.y[image]), round(float(scores[image]), 3), int(flags[image])])
    return rows


def _pooled(case: Case) -> dict[str, str]:
    """What each class holds, where its name in the sentences does not say."""
    labels = np.array(case.dataset.labels, object)[case.rows]
    return {
        name: some(sorted(set(labels[case.study.y == side])), 30)
        for side, name in enumerate(case.names)
        if case.classes[side] not in name
    }


def _listed(case: Case, scores: np.ndarray, cues: list[Cue], image: int) -> Listed:
    own = [(cue.scores[image], cue.scores[image] > cue.threshold) for cue in cues]
    return Listed(_entry(case.dataset, case.rows[image]), case.study.y[image], scores[image], own)


def _entry(dataset: Dataset, index: int) -> Entry:
    split = dataset.splits[index] if dataset.splits else ""
    return Entry(int(index), display_name(dataset.samples[index]), dataset.labels[index][:80], split[:40])


def _unlike_first(dataset: Dataset, members: list[int]) -> list[int]:
    """A few of a set of copies, among them those whose label or split differs."""
    kinds = {(dataset.labels[i], dataset.splits and dataset.splits[i]): i for i in reversed(members)}
    return list(dict.fromkeys([*sorted(kinds.values()), *members[:_COPIES_IN_SET]]))[:_COPIES_IN_SET]


def _hidden(case: Case, image: int) -> tuple[list[Box], str]:
    background = case.background
    unused = background.images.boxes(image)[~background.kept[image]]
    paint = background.images.jobs[image].paint
    return list(map(as_box, unused)), "" if paint is None else filled(paint)


def _roc(y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    points = np.array(roc_curve(y, scores)[:2])
    return points[:, np.unique(np.linspace(0, points.shape[1] - 1, _ROC_POINTS).astype(int))]
