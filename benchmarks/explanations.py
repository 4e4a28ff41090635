"""The figures in docs/validation/explanations.md, and one in docs/validation/copies.md."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import cyclopts
import numpy as np
import pyarrow as pa
import trials
from harness import BREAST, from_tests, header, row
from library import Composed, open_library
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from sidelong import copies
from sidelong.cues.cue import ALPHA
from sidelong.cues.descriptions import by_traits
from sidelong.cues.detectors import Scene, Searched
from sidelong.cues.search import twins
from sidelong.cues.search.method import analyse
from sidelong.explain.trace import trace
from sidelong.features import regions
from sidelong.features.describer import Job
from sidelong.hiding.background import background, whole
from sidelong.hiding.matching import MARGIN, hide_lesions
from sidelong.io.sample import Sample
from sidelong.stats import prevalence
from sidelong.stats.prevalence import Rate
from sidelong.stats.study import Study
from sidelong.synthetic import cues

app = cyclopts.App(help=__doc__)
scenes = from_tests("copies/scenes.py")

# What a description must say of each planted cue. A gamma curve changes both brightness and contrast.
RIGHT = {
    "square": ({"mark"}, "top left"),
    "cross": ({"mark"}, "bottom right"),
    "ring": ({"mark"}, "bottom left"),
    "text": ({"mark"}, "top right"),
    "ruler": ({"mark"}, "right"),
    "colour": ({"colour"}, "spread"),
    "blur": ({"sharpness"}, "spread"),
    "compression": ({"blockiness"}, "spread"),
    "contrast": ({"contrast"}, "spread"),
    "gamma": ({"brightness", "contrast"}, "spread"),
    "vignetting": ({"shading"}, "spread"),
    "noise": ({"noise"}, "spread"),
    "stripes": ({"stripes"}, "spread"),
    "slanted_stripes": ({"stripes"}, "spread"),
}


@app.command
def descriptions(*kinds: str, source: Path = BREAST, runs: int = 3, size: int = 250, seed: int = 0):
    """Audit datasets with one planted cue, and check the description of the attribute that finds it."""
    library, total = open_library(source), Counter()
    header("Cue", "Singled out", "Right kind", "Right place", "Both", "Commonest description")
    for kind in kinds or cues.KINDS:
        tally, said = Counter(runs=runs), Counter()
        for run in range(runs):
            rng = np.random.default_rng([seed, run, cues.KINDS.index(kind)])
            composed = library.compose(rng, size, (kind,))
            hidden, trial = audited(composed, rng)
            if best := trial.best(kind):
                told = by_traits(best[0], hidden).name
                what, where = told.kind in RIGHT[kind][0], told.place == RIGHT[kind][1]
                tally.update(found=1, kind=int(what), place=int(where), both=int(what and where))
                said[told.what] += 1
        total += tally
        row(kind, *counted(tally), max(said, key=said.get, default=""))
    row("all", *counted(total), "")


def counted(tally):
    return [f"{tally[key]}/{tally['runs']}" for key in ("found", "kind", "place", "both")]


def audited(composed, rng):
    hidden = hide_lesions(composed.images, composed.study, rng)
    rows = np.flatnonzero(hidden.usable())
    hidden = hidden.take(rows)
    return hidden, trials.Trial(composed, rows, analyse(hidden, composed.study.take(rows), rng))


def metadata(rng, units):
    """Ten columns with a value for each patient: four nominal, two of two values, and four numeric."""
    patients = units.max() + 1
    columns = {f"site{n}": rng.choice(list("ABCDEFGH"[:n]), patients) for n in (3, 4, 5, 8)}
    columns |= {
        "sex": rng.choice(["F", "M"], patients),
        "portable": rng.choice(["no", "yes"], patients, p=[0.7, 0.3]),
    }
    columns |= {"age": rng.integers(20, 90, patients), "dose": rng.lognormal(size=patients).round(2)}
    columns |= {"bmi": rng.normal(27, 4, patients).round(1), "year": rng.integers(2015, 2021, patients)}
    return {name: values[units] for name, values in columns.items()}


def as_table(columns):
    return pa.table({name: values.astype(str) for name, values in columns.items()})


@app.command
def tracing(*, runs: int = 500, patients: int = 250, seed: int = 0):
    """Simulated flags. A planted cue is in about 80% of the images at some values of a column, else 10%."""
    header("Most images a patient", "Planted column named first", "A column named when all are noise")
    for most in (1, 4):
        first = false = 0
        for run in range(runs):
            rng = np.random.default_rng([seed, most, run])
            units = np.repeat(np.arange(patients), rng.integers(1, most + 1, patients))
            columns = metadata(rng, units)
            name = list(columns)[run % len(columns)]
            values = columns[name]
            through = values == values[0] if values.dtype.kind == "U" else values > np.quantile(values, 0.65)
            luck = rng.random((3, patients))[:, units]
            flags = luck[0] < np.where(through, 0.8, 0.1)
            study = Study((luck[1] < expit(2.5 * flags - 0.9)).astype(int), units)
            traced = {"a1": flags ^ (rng.random(len(units)) < 0.03), "a2": luck[2] < 0.1 + 0.4 * study.y}
            first += trace(as_table(columns), study, "positive", traced).sources("a1")[:1] == [name]
            false += bool(trace(as_table(metadata(rng, units)), study, "positive", traced).links)
        row(most, f"{first}/{runs}", f"{false}/{runs}")


@app.command
def screening(*kinds: str, source: Path = BREAST, runs: int = 2, audited_size: int = 170, seed: int = 0):
    """Audit some patients with a planted cue, then score the others, with their masks and without."""
    library = open_library(source)
    header("Cue", "Singled out", "AUROC with masks", "AUROC without", "Wrongly called a change")
    for kind in kinds or cues.KINDS:
        aurocs, changes = [], []
        for run in range(runs):
            rng = np.random.default_rng([seed, run, cues.KINDS.index(kind)])
            everyone = library.compose(rng, 2 * audited_size, (kind,))
            old, new = (
                part(everyone, rows) for rows in np.split(np.arange(len(everyone.study)), [audited_size])
            )
            hidden, trial = audited(old, rng)
            if not (best := trial.best(kind)):
                continue
            cue = best[0]
            study = old.study.take(trial.rows)
            lesions = regions.grow(np.stack([seen.lesion for seen in new.images.seen]), MARGIN)
            own = background(new.images, lesions, hidden.mode, MARGIN)
            rows = np.flatnonzero(own.usable())
            [twin] = twins.fit(old.images.take(trial.rows), study, [cue])
            both = (
                cue.on(Scene(own.take(rows))).scores,
                Searched(twin)(Scene(whole(new.images.take(rows))))[0],
            )
            aurocs.append(
                [
                    roc_auc_score(new.carries[kind][rows], scores * (2 * cue.evidence.side - 1))
                    for scores in both
                ]
            )
            before = Rate.of(cue.flags, study.units)
            changes += [
                prevalence.change(before, Rate.of(scores > cue.threshold, rows), ALPHA) for scores in both
            ]
        means = np.mean(aurocs or [[np.nan] * 2], axis=0)
        wrong = sum(change.endswith("common") for change in changes)
        row(kind, f"{len(aurocs)}/{runs}", *means, f"{wrong}/{len(changes)}")


@dataclass(frozen=True)
class Copy:
    """A scan, resized, recompressed, brightened, cropped or annotated."""

    scan: Sample
    index: int
    frame = region = None

    @property
    def name(self):
        return f"copy of {self.scan.name}"

    def read(self):
        edit = scenes.EDITS[self.index % len(scenes.EDITS)]
        return edit(self.scan.read()[..., 0], np.random.default_rng(self.index))[..., None]

    def fingerprint(self):
        return hashlib.sha256(self.read().tobytes()).hexdigest()


@app.command
def copied(*, source: Path = BREAST, runs: int = 50, originals: int = 168, seed: int = 0):
    """Coin-flip labels, no patient column, and a third of the images copies that keep their label."""
    library, rng = open_library(source), np.random.default_rng(seed)
    scans = library.scans.take(rng.permutation(len(library))[:originals])
    origin = np.append(np.arange(originals), rng.integers(originals // 4, size=originals // 2))
    edited, _ = library.extractor.describe(
        [Job(Copy(scans.sample(scan), at)) for at, scan in enumerate(origin[originals:])]
    )
    seen = [
        replace(one, lesion=scans.seen[scan].lesion)
        for one, scan in zip(scans.seen + edited.seen, origin, strict=True)
    ]
    images = replace(scans, jobs=scans.jobs + edited.jobs, seen=seen)
    found = copies.units(
        list(map(str, range(len(images)))), copies.find_copies(images.thumbnail, len(images))
    )
    print(f"{len(images)} images of {originals} scans, in {found.max() + 1} units once copies are joined")
    header("Copies", "Bias found")
    for name, units in (("kept together, as the audit does", found), ("ignored", np.arange(len(images)))):
        alarms = 0
        for run in range(runs):
            rng = np.random.default_rng([seed, run])
            study = Study(rng.integers(2, size=originals)[origin], units)
            alarms += audited(Composed(images, study, {}), rng)[1].found
        row(name, f"{alarms}/{runs}")


def part(composed, rows):
    carries = {kind: flags[rows] for kind, flags in composed.carries.items()}
    return Composed(composed.images.take(rows), composed.study.take(rows), carries)


if __name__ == "__main__":
    app()
