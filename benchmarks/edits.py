"""What the edits do to anatomy, and how well they remove a cue or prove its use (validation/edits.md)."""

import json
import warnings
from itertools import product
from pathlib import Path

import cyclopts
import numpy as np
import pandas as pd
import trap_sets
from editing import scenes
from editing.learners import close_look, features, head
from harness import DATA, header, row, scratch, share
from PIL import Image
from scipy import ndimage
from sklearn.metrics import roc_auc_score

import sidelong
from sidelong.commands.challenge.verdict import Scored, blindness, judged
from sidelong.edits import Subject, Treatment, learn_edits
from sidelong.features.held import Held
from sidelong.features.marks import find_marks
from sidelong.results.challenge import ChallengedCue
from sidelong.stats.study import Study
from sidelong.synthetic.cues import PLACES

app = cyclopts.App(help=__doc__)
NAMES = {"cross": "caliper", "square": "other", "corners": "dark_corners"}  # of what is planted, in an audit
CHANGED = 10  # grey levels
TRAP, EVEN, SEEDS = (0.1, 0.8), (0.45, 0.45), range(5)
USES, IGNORES, FOOLED = 0.1, 0.01, 0.1  # exact effects; and the least loss of AUC that is worth winning back


@app.command
def busi(data: Path, audit: Path):
    """Lesions under a default `clean`. `audit` is made, without masks, unless it is there already."""
    files = sorted((data / "busi" / "data").glob("*/images/*.png"))
    if not audit.exists():
        labels = ["normal" if file.parts[-3] == "normal" else "lesion" for file in files]
        sidelong.audit(
            pd.DataFrame({"image": list(map(str, files)), "label": labels}), audit, positive="lesion"
        )
    treatment, listed = treatment_of(audit), listed_marks()
    print("Treated:", {cue: getattr(edit, "kinds", edit.name) for cue, edit in treatment.edits.items()})
    rows = []
    for file in (file for file in files if file.parts[-3] != "normal"):
        before, own = read(file), listed.get(file.stem, set())
        after = treatment.levelled(before).pixels
        masks = (file.parents[1] / "mask").glob(f"{file.stem}_mask*.png")
        lesion = np.any([read(mask)[..., 0] > 0 for mask in masks], axis=0)
        moved = np.abs(before.astype(int) - after).max(axis=2) > CHANGED
        gone = "caliper" in own and moved.any() and "caliper" not in find_marks(after).kinds
        rows.append(("caliper" in own, not own, moved[lesion].mean(), gone))
    marked, bare, changed, erased = map(np.array, zip(*rows, strict=True))
    header("BUSI", "Measured")
    row("Share of a lesion with calipers that changes, on average", f"{changed[marked].mean():.1%}")
    row(
        "Lesions without calipers that change by over 5%",
        share((changed[~marked] > 0.05).sum(), (~marked).sum()),
    )
    row("The same, where no mark at all is listed", share((changed[bare] > 0.05).sum(), bare.sum()))
    row("Lesions that change by over a quarter", share((changed > 0.25).sum(), len(changed)))
    row("Listed calipers that are erased", share(erased.sum(), marked.sum()))
    pictures, _, has = trap_sets.trap_set(trap_sets.TRAPS["BUSI calipers"], data, 1)
    originals = [read(each.path) for each in pictures]
    copies = (treatment.levelled(pixels).pixels for pixels in originals)
    row("AUC for telling which scans had calipers, before", told(features(originals), has))
    row("The same, after", told(features(copies), has))


@app.command
def copies(*folders: Path):
    """Fine detail in the copies that `clean` wrote, measured from the files. Give SOURCE COPY pairs."""
    header("Dataset", "Cues treated", "Images changed", "Fine detail: mean", "Least", "Most pixels changed")
    for source, copy in zip(folders[::2], folders[1::2], strict=True):
        result, log = sidelong.load(copy), pd.read_csv(copy / "edits.csv").drop_duplicates("image")
        pairs = ((read(source / each.original), read(copy / each.image)) for each in log.itertuples())
        measured = np.array([compared(*pair) for pair in pairs if pair[0].shape == pair[1].shape] or [(1, 0)])
        treated, (detail, changed) = sum(cue.treated for cue in result.cues), measured.T
        row(
            source.name,
            treated,
            f"{(changed > 0).sum()} of {result.images}",
            detail.mean(),
            detail.min(),
            f"{changed.max():.1%}",
        )


@app.command
def planted(data: Path, log: Path, *cases: str, seed: int = 0):
    """Add a line to `log` for each case, such as ultrasound:text."""
    for case in cases:
        record = trial(*case.split(":"), data, seed)
        with log.open("a") as file:
            file.write(json.dumps(record) + "\n")


@app.command
def named(data: Path, *cases: str, seed: int = 0):
    """Without an audit: the edit is learned by name, and a verdict is given on the exact counterfactuals."""
    header(
        "Case",
        "AUC lost",
        "Won back",
        "Share",
        "`relies`, from 0.1",
        "`relies`, under 0.01",
        "`ignores`, under 0.01",
    )
    for source, kind in (case.split(":") for case in cases):
        training, testing = scenes.scenes(source, data, seed)
        y, rng = np.array([each.y for each in training + testing]), np.random.default_rng(seed)
        train, test = np.split(np.arange(len(y)), [len(training)])
        has = np.append(scenes.carriers(y[train], TRAP, rng), scenes.carriers(y[test], TRAP[::-1], rng))
        versions = [
            [pixels for pixels, _ in scenes.shown(training + testing, kind, [own] * len(y))]
            for own in (False, True)
        ]
        x, shown = (
            np.array(list(map(features, versions))),
            [versions[int(own)][at] for at, own in enumerate(has)],
        )
        cue = Subject(
            "a1",
            (NAMES.get(kind, kind),),
            False,
            None,
            has[train] * 1.0,
            has[train],
            np.zeros((len(y), 4), int),
        )
        (learned,) = learn_edits([cue], [Held(shown[at]) for at in train]).values()
        treatment = Treatment({} if learned.harm.excess else {"a1": learned.edit})
        honest, fooled, cleaned = (
            np.mean([roc_auc_score(y[test], head(own[train], y[train], each)(own[test])) for each in SEEDS])
            for own in (
                x[0],
                x[has * 1, np.arange(len(y))],
                features(treatment.levelled(each).pixels for each in shown),
            )
        )
        rows, yes, verdicts = np.arange(len(test)), np.ones(len(test), bool), []
        for own, each in product(
            (has[train], scenes.carriers(y[train], EVEN, rng), has[train] & False), SEEDS
        ):
            without, with_it = map(head(x[own * 1, train], y[train], each), x[:, test])
            scored = Scored(rows, ~yes, yes, yes, without, with_it, without)
            said = judged(ChallengedCue("a1", "", "unclear", ""), scored, without, Study(y[test], rows), 0.5)
            verdicts.append((abs(said.effect), said.verdict))
        uses, idle = (
            [own for size, own in verdicts if size >= USES],
            [own for size, own in verdicts if size < IGNORES],
        )
        counts = (
            f"{own.count(word)} of {len(own)}"
            for own, word in ((uses, "relies"), (idle, "relies"), (idle, "ignores"))
        )
        row(
            f"{kind}, {source}",
            honest - fooled,
            cleaned - fooled,
            f"{(cleaned - fooled) / (honest - fooled):.0%}",
            *counts,
        )


@app.command
def tables(*logs: Path):
    """The tables, from the logs that `planted` wrote."""
    runs = pd.concat(pd.read_json(log, lines=True) for log in logs)
    found = runs.dropna(subset="honest")
    print(f"The audit found {len(found)} of {len(runs)} planted cues.")
    header(
        "Cue",
        "Images",
        "Treated",
        "AUC lost",
        "Won back: `clean`",
        "`augment`",
        "Trace: whole",
        "Close up",
        "Detail",
    )
    for _, each in found.iterrows():
        lost = each.honest - each.fooled
        won = [
            f"{(each[name] - each.fooled) / lost:.0%}" if lost >= FOOLED else "–"
            for name in ("clean", "augment")
        ]
        row(each.kind, each.source, each.treated, lost, *won, each.whole, each.close, each.detail)
    tried = pd.DataFrame([each for own in found.challenges for each in own])
    size = tried.exact.abs()
    uses, idle = tried.verdict[size >= USES], tried.verdict[size < IGNORES]
    header("Challenge", "Models")
    row("`relies`, where the exact effect is 0.1 or more", share((uses == "relies").sum(), len(uses)))
    for word in ("relies", "ignores") if len(idle) else ():
        row(f"`{word}`, where it is under 0.01", share((idle == word).sum(), len(idle)))
    near = (tried.effect - tried.exact).abs() <= np.maximum(0.2 * size, 0.02)
    row("The effect is within 20% of the exact one, or within 0.02", share(near.sum(), len(tried)))
    row("The same verdict on rescaled scores", share(tried.steady.sum(), len(tried)))


def trial(source, kind, data, seed):
    """One cue in one kind of image: audit, challenge, clean, augment and train again."""
    training, testing = scenes.scenes(source, data, seed)
    rng = np.random.default_rng([seed, scenes.KINDS.index(kind)])
    y, y_test = (np.array([each.y for each in part]) for part in (training, testing))
    has, even = scenes.carriers(y, TRAP, rng), scenes.carriers(y, EVEN, rng)
    has_test, reverse, even_test = (scenes.carriers(y_test, own, rng) for own in (TRAP, TRAP[::-1], EVEN))
    versions = [
        [pixels for pixels, _ in scenes.shown(training + testing, kind, [own] * (len(y) + len(y_test)))]
        for own in (False, True)
    ]
    x, train, test = (
        np.array(list(map(features, versions))),
        np.arange(len(y)),
        len(y) + np.arange(len(y_test)),
    )
    models = [head(x[own * 1, train], y, each) for own in (has, even, has & False) for each in SEEDS]
    with scratch() as folder:
        audit = sidelong.audit(scenes.written(folder / "train", scenes.shown(training, kind, has), y))
        agree = {
            each.id: roc_auc_score(has, audit.images[f"{each.id}_flag"].to_numpy()) - 0.5
            for each in audit.attributes
        }
        if not (ids := [cue for cue, own in agree.items() if abs(own) > 0.15]):
            return {"source": source, "kind": kind}
        cue = max(ids, key=lambda cue: abs(agree[cue]))
        tested = scenes.written(folder / "test", scenes.shown(testing, kind, has_test), y_test)
        challenges = challenged(audit, tested, cue, y_test, models)
        for model, own in zip(models, challenges, strict=True):  # the cue may be the want of what was planted
            own["exact"] = float(np.sign(agree[cue]) * (model(x[1, test]) - model(x[0, test])).mean())
        treatment = treatment_of(audit, ids)
    canvases = [[treatment.levelled(pixels) for pixels in own] for own in versions]
    cleaned = np.array([features(each.pixels for each in own) for own in canvases])
    mixed = features(
        treatment.scrambled(versions[int(has[at])][at], rng).pixels for _ in range(2) for at in train
    )

    def auc(trained, tested, labels=y):
        return float(np.mean([roc_auc_score(y_test, head(trained, labels, each)(tested)) for each in SEEDS]))

    carried = np.append(even, even_test)
    copies = [canvases[int(own)][at].pixels for at, own in enumerate(carried)]
    return {
        "source": source,
        "kind": kind,
        "treated": ", ".join(dict.fromkeys(edit.name for edit in treatment.edits.values())) or "no",
        "challenges": challenges,
        "honest": auc(x[0, train], x[0, test]),
        "fooled": auc(x[has * 1, train], x[reverse * 1, test]),
        "clean": auc(cleaned[has * 1, train], cleaned[reverse * 1, test]),
        "augment": auc(mixed, x[reverse * 1, test], np.tile(y, 2)),
        "whole": roc_auc_score(
            even_test, head(cleaned[even * 1, train], even, 0)(cleaned[even_test * 1, test])
        ),
        "close": close_look(copies, carried, PLACES.get(kind, (0.15, 0.3)), len(y)),
        "detail": float(np.mean([each.harm().detail for own in canvases for each in own[:40]])),
    }


def challenged(audit, source, cue, y, models):
    """One challenge serves all the models: it is run with a stand-in whose score is each picture's number."""
    seen = []

    def number(images):
        seen.extend(features(images))
        return np.arange(len(seen) - len(images), len(seen))

    table = pd.read_csv(source).drop(columns="mask")
    pairs = sidelong.challenge(
        audit, table, root=source.parent, model=number, cues=cue, no_images=True
    ).pairs.to_pandas()
    images = pd.Index(table.image).get_indexer(pairs.image)
    flags = (pairs.edit == "removed").to_numpy(), pairs.borne_out.to_numpy() > 0, pairs.counted.to_numpy() > 0
    whole, found = features(read(source.parent / name) for name in table.image), []

    def verdict(scores, originals):
        originals[images] = scores[:, 0]
        scored, study = Scored(images, *flags, *scores.T), Study(y, np.arange(len(y)))
        return judged(
            ChallengedCue(cue, "", "unclear", ""), scored, originals, study, 0.5, blindness(originals, False)
        )

    for model in models:
        scores = model(np.array(seen)).astype(float)[
            pairs[["score", "edited_score", "sham_score"]].to_numpy(int)
        ]
        own, *others = (
            verdict(scale(scores), scale(model(whole).astype(float)))
            for scale in (np.copy, lambda p: p / 1000, lambda p: p**8, np.log)
        )
        steady = all(each.verdict == own.verdict for each in others)
        found.append(
            {"verdict": own.verdict, "effect": own.effect, "shift": own.shift_interval, "steady": steady}
        )
    return found


def listed_marks():
    """By a BUSI scan's name, what Pawłowska, Karwat and Żołek found in it or in a duplicate of it."""
    table = pd.read_csv(next((DATA / "busi-flaws").glob("*.csv")), sep=";", encoding="utf-8-sig").fillna("")
    return {
        name: set(filter(None, each.Annotation.replace("measurement", "caliper").split("&")))
        for each in table.itertuples()
        for name in each.Filename.strip("{}").split("&")
    }


def treatment_of(audit, cues=()):
    """The edits that `clean` makes."""
    with warnings.catch_warnings(action="ignore"):
        return sidelong.augment(audit, cues=cues).treatment


def told(x, has):
    """How well a network that is trained on one half tells the carriers in the other."""
    half = np.arange(len(has)) % 2 == 0
    return np.mean(
        [
            roc_auc_score(has[~part], head(x[part], has[part], seed)(x[~part]))
            for part in (half, ~half)
            for seed in SEEDS
        ]
    )


def compared(before, after):
    """The correlation of fine detail over the whole picture, marks included, and the share that changed."""
    fine = [
        (grey - ndimage.gaussian_filter(grey, 2)).ravel()
        for grey in (before.mean(axis=2), after.mean(axis=2))
    ]
    return np.corrcoef(*fine)[0, 1], (np.abs(before.astype(int) - after).max(axis=2) > CHANGED).mean()


def read(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))


if __name__ == "__main__":
    app()
