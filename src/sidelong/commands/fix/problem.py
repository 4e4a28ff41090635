"""What there is to remedy: the images with their causes, and an exam in which those tell nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from sidelong import copies
from sidelong.commands.audit.cases import Surveyed, survey_dataset
from sidelong.commands.audit.covariates import named_columns, to_balance
from sidelong.commands.audit.scenes import hide, scene_of
from sidelong.commands.fix import FixOptions
from sidelong.commands.fix.remedies import Showing, effective, usable
from sidelong.commands.fix.trial import Exam
from sidelong.commands.saved import opening
from sidelong.cues.cue import Cue
from sidelong.cues.detectors import Forest
from sidelong.cues.store import cues_of
from sidelong.edits import Edit
from sidelong.edits.marks import MarkEdit
from sidelong.errors import InputError
from sidelong.features.described import Described, Extractor
from sidelong.io.dataset import Dataset, train_and_test
from sidelong.results.saved import SavedAudit
from sidelong.stats import balance, forest
from sidelong.stats.balance import Cues
from sidelong.stats.study import FEWEST_PATIENTS, Study
from sidelong.wording import count, quoted, tally

_TRIED = 1500  # images, at most, are edited for each remedy
_AMPLE = 75  # images' worth of each class, under the weights


@dataclass(frozen=True)
class Labelled:
    """The readable images of the audit's two classes. Everything has a row for each."""

    dataset: Dataset  # its groups are patients, joined where copies link them; its split does not leak
    images: Described
    study: Study
    pictures: np.ndarray  # a code for each set of copies
    test: np.ndarray  # whether the user set it aside for testing

    @property
    def files(self) -> np.ndarray:
        """A code for the images of one file and one class, which count alike."""
        names = np.unique([sample.name for sample in self.dataset.samples], return_inverse=True)[1]
        return np.unique(2 * names + self.study.y, return_inverse=True)[1]

    @property
    def is_by_file(self) -> bool:
        """Whether each file has one label, so that a manifest of the originals can say what to train on."""
        pairs = set(zip((each.path for each in self.dataset.samples), self.dataset.labels, strict=True))
        return len(pairs) == len({path for path, _ in pairs})

    def tried(self, seed: int) -> np.ndarray:
        """The rows that the remedies are tried on. The user's test set takes no part in choosing one."""
        rows = np.flatnonzero(~self.test)
        return rows[self.study.take(rows).sample(_TRIED, np.random.default_rng(seed))]


def listed(saved: SavedAudit, source: Any, options: FixOptions, what: str) -> tuple[Dataset, np.ndarray]:
    """The images of the audit's two classes, and the class of each."""
    dataset = opening.images_under(saved, source, options)
    y = opening.sides(dataset.labels, saved, options)
    for side, each in enumerate(saved.classes):
        if (patients := len({dataset.groups[row] for row in np.flatnonzero(y == side)})) < FEWEST_PATIENTS:
            raise InputError(
                f"{what} has {count(patients, 'patient')} of the class {quoted(each.name)}, and "
                f"{FEWEST_PATIENTS} are needed. Its labels are: {tally(dataset.labels)}. "
                "Name its classes as the audit's are named."
            )
    if others := [dataset.labels[row] for row in np.flatnonzero(y < 0)]:
        note = f"In neither of the audit's classes, and left out: {tally(others)}."
        dataset = replace(dataset, notes=[*dataset.notes, note])
    return part(dataset, np.flatnonzero(y >= 0)), y[y >= 0]


def labelled(dataset: Dataset, y: np.ndarray, extractor: Extractor, seed: int) -> Labelled:
    surveyed = survey_dataset(dataset, extractor)
    rows, pictures = surveyed.readable, np.arange(len(y))
    for alike in surveyed.copies:
        pictures[alike] = alike[0]
    first = np.unique(surveyed.units, return_index=True)[1]
    splits, test, notes = _split(surveyed, y, seed)
    dataset = replace(
        dataset,
        groups=[dataset.groups[row] for row in first[surveyed.units]],
        splits=splits,
        skipped=opening.left_out(dataset, surveyed.reasons, len(y)),
        notes=[*dataset.notes, *notes],
    )
    study = Study(y, surveyed.units).take(rows)
    if min(map(study.patients, (0, 1))) < FEWEST_PATIENTS:
        raise InputError(
            f"Once copies are counted once, a class has fewer than {FEWEST_PATIENTS} patients, so no remedy "
            "can be tried. Collect images of more patients."
        )
    return Labelled(part(dataset, rows), surveyed.images, study, pictures[rows], test[rows])


def part(dataset: Dataset, rows: np.ndarray, columns: Mapping[str, np.ndarray] | None = None) -> Dataset:
    """Some of its samples, with further `columns` for them."""
    table = dataset.metadata
    cells = {name: table[name].take(rows) for name in table.column_names}
    cells |= {name: pa.array([f"{each:.6g}" for each in own]) for name, own in (columns or {}).items()}
    lists = {
        name: [own[row] for row in rows]
        for name in ("samples", "lesions", "labels", "groups", "splits")
        if (own := getattr(dataset, name))
    }
    return replace(dataset, **lists, metadata=pa.table(cells), manifest=None)  # type: ignore[arg-type]


def chosen(audit: opening.Opened, asked: tuple[str, ...]) -> list[Cue]:
    """By default only what cannot be the disease, since to balance that away would harm the model."""
    causes = audit.contents.findings.causes if audit.contents else ()
    named = opening.chosen_cues(audit.saved, asked)
    behind = {cue for cause in causes for cue in cause.attributes}
    return [
        cue
        for cue in cues_of(audit.saved)
        if (cue.id in named if named else cue.is_artefact or cue.id in behind)
    ]


def scored(cues: list[Cue], data: Labelled, saved: SavedAudit, options: FixOptions) -> dict[str, Cues]:
    """Each cue, and each column of --balance, as something to be balanced."""
    metadata, found = data.dataset.metadata, {}
    scene = scene_of(saved, hide(data.images, saved), metadata) if cues else None
    for cue in cues:
        assert scene
        if isinstance(cue.detector, Forest):  # it has seen these images' labels, so it is fitted anew
            values = scene.measures.columns(cue.detector.measures)
            rows, scores = np.flatnonzero(~np.isnan(values).any(axis=1)), np.zeros(len(values))
            if len(rows) >= 4 * FEWEST_PATIENTS:
                rng = np.random.default_rng(options.seed)
                scores[rows] = 2 * forest.cross_fitted(values[rows], data.study.take(rows), rng)[1] - 1
        else:
            scores = cue.on(scene).scores
        flags = (scores > cue.threshold)[:, None]
        # An image has a mark or lacks it. The rest of its score may follow the disease.
        found[cue.id] = Cues(flags * 1.0 if cue.name.cause == "mark" else scores[:, None], flags)
    for name in named_columns(data.dataset, options.balance, "balance") or ():
        found[name] = to_balance(metadata, name)
    return found


def joined(cues: Mapping[str, Cues]) -> Cues | None:
    if not cues:
        return None
    return Cues(*(np.hstack([getattr(each, part) for each in cues.values()]) for part in ("scores", "flags")))


def own_exam(
    data: Labelled, rows: np.ndarray, cues: Mapping[str, Cues], edits: Mapping[str, Edit]
) -> Exam | None:
    """Held-out patients, weighted so that no cause goes with the label, and each picture counts once.

    Where the classes overlap too little for that, the causes that have an edit are taken out and put in
    instead. So are marks where the overlap is merely small, since every patient then counts in full.
    """
    images, study = data.images.take(rows), data.study.take(rows)
    picture = np.unique(data.pictures[rows], return_inverse=True)[1]

    def balanced(on: Mapping[str, Cues]) -> np.ndarray | None:
        if (all_of := joined(on)) is None:
            return 1 / np.bincount(picture)[picture]
        return usable(balance.weights(all_of.take(rows), study.y), study.y)

    weights = balanced(cues)
    only_marks = cues and all(isinstance(edits.get(cue), MarkEdit) for cue in cues)
    if weights is not None and not (
        only_marks and min(effective(weights[study.y == y]) for y in (0, 1)) < _AMPLE
    ):
        return Exam("balanced", images, study, weights)
    if edits and (weights := balanced({id: own for id, own in cues.items() if id not in edits})) is not None:
        both = [Showing(edits, name=f"showing {turned}", turned=turned) for turned in (False, True)]
        return Exam("edited", images, study, weights, tuple(both))
    return None


def external_exam(data: Labelled, other: Labelled, rows: np.ndarray) -> tuple[Exam, list[str]]:
    """Without the patients whose pictures are among the `rows` that are trained on."""
    own = other.study.sample(_TRIED, np.random.default_rng(0))
    both = [*((other.images, at) for at in own), *((data.images, at) for at in rows)]
    sets = copies.find_copies(
        lambda at: both[at][0].unread_thumbnail(both[at][1]), len(both), data.images.extractor.spread
    )
    seen = [own[at] for alike in sets if max(alike) >= len(own) for at in alike if at < len(own)]
    kept = own[~np.isin(other.study.units[own], other.study.units[seen])]
    study = other.study.take(kept)
    if min(map(study.patients, (0, 1))) < FEWEST_PATIENTS:
        raise InputError("--external holds copies of the images to train on. Give it other patients.")
    notes = [f"Left out of --external, as copies of training images: {len(own) - len(kept):,}."] * bool(seen)
    return Exam("external", other.images.take(kept), study, np.ones(len(kept))), notes


def _split(surveyed: Surveyed, y: np.ndarray, seed: int) -> tuple[list[str], np.ndarray, list[str]]:
    """The user's own, unless it leaks; which images they test on, if the rest are enough; and any note."""
    dataset, none = surveyed.dataset, np.zeros(len(y), bool)
    leaks = copies.leaks(dataset.labels, dataset.groups, dataset.splits, surveyed.copies)
    if not dataset.splits or leaks.groups_across_splits or leaks.copies_across_splits:
        notes = ["Your split has a patient or a copy on two sides, so the manifests have a new one."]
        fresh = copies.leak_free_split(dataset.labels, surveyed.units, seed, dataset.splits)
        return fresh, none, notes * bool(dataset.splits)
    test = train_and_test(dataset.splits)[1]
    rest = Study(y, surveyed.units).take(np.flatnonzero(~test))
    if not test.any() or min(map(rest.patients, (0, 1))) < FEWEST_PATIENTS:
        return dataset.splits, none, []
    return dataset.splits, test, ["Your test images take no part in choosing a remedy."]
