"""What the remedy that `fix` recommends is worth (docs/validation/fix.md).

`data` is the parent folder of the public datasets, and `work` keeps each run, so that a benchmark resumes.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import cyclopts
import numpy as np
import pandas as pd
import traits
from harness import header, row, scratch, timed
from PIL import Image
from sklearn.metrics import roc_auc_score
from suite.catalogue import CATALOGUE

import sidelong
from sidelong.commands.fix import FixOptions
from sidelong.commands.saved import opening
from sidelong.features.describer import Job
from sidelong.forecast import plain_model, whole_images
from sidelong.synthetic.cues import plant

app = cyclopts.App(help=__doc__)
SIDE, LINK = 320, 0.9  # of a planted image; and the share of a class that has, or lacks, the trait
REAL = {  # the images, the positive and the negative class, and the trait
    "calipers": (traits.busi, "malignant", "benign", "caliper"),
    "rulers": (traits.isic, "malignant", "benign", "ruler"),
}


def features(audit, manifest):
    """What the plain model sees of a manifest, with its classes and weights."""
    saved, options = opening.saved_audit(audit), FixOptions()
    dataset = opening.images_under(saved, manifest, options)
    with opening.extractor_for(saved, options) as extractor:
        bare = replace(extractor, describer=replace(extractor.describer, measuring=False))
        x = whole_images(bare.again(list(map(Job, dataset.samples)), "Describing"))
    columns = dataset.metadata.to_pydict()
    weights = np.array(columns.get("sample_weight") or columns.get("last_layer") or [1] * len(x), float)
    return x, opening.sides(dataset.labels, saved, options), weights


def auc(audit, training, test):
    x, y, weights = features(audit, training)
    model = plain_model(x[weights > 0], y[weights > 0], weights[weights > 0])
    x, y, weights = features(audit, test)
    return roc_auc_score(y, model.decision_function(x), sample_weight=weights)


def once(command, *arguments, out, **flags):
    if (out / "result.json").exists():
        return sidelong.load(out)
    start, result = time.process_time(), command(*arguments, out, **flags)
    print(f"{out.parent.name}/{out.name}: {time.process_time() - start:.0f} s of CPU", file=sys.stderr)
    return result


def before_and_after(training, test, folder, treated="treated", **flags):
    """The test's AUC without a remedy and with the recommended one, which is chosen without sight of it."""
    audit = once(sidelong.audit, training, out=folder / "audit", **flags)
    fixed = once(sidelong.fix, audit, training, out=folder / "fixed")
    before = after = auc(audit, training, test)
    if fixed.treatment:
        test = once(sidelong.fix, fixed, test, out=folder / treated).manifest
    if fixed.recommended:
        after = auc(audit, fixed.manifest, test)
    return audit, fixed, before, after


def planted(kind, data, folder, rng):
    """BUSI's unmarked scans under their true labels. The test has every scan with the mark and without."""
    scans = [each for each in traits.busi(data) if each.label != "normal" and "caliper" not in each.traits]
    sets = {"linked": [], "fair": [], "test": []}
    for y, label in enumerate(("benign", "malignant")):
        own = rng.permutation([each for each in scans if each.label == label])[:140]
        for at, scan in enumerate(own):
            image = Image.open(scan.path).convert("RGB")
            image.thumbnail((SIDE, SIDE))
            files = [folder / f"{label}-{at}-{has}.png" for has in (0, 1)]
            image.save(files[0])
            Image.fromarray(plant(kind, np.asarray(image), rng, 2)[0]).save(files[1])
            if at >= 100:
                sets["test"] += [(file, label, 1) for file in files]
            else:
                sets["linked"].append((files[(at < 100 * LINK) == y], label, 1))
                sets["fair"].append((files[at % 2], label, 1))
    return sets


def real(name, data, rng, most=100):
    """Untouched images under their true labels. The test is weighted so that the trait tells nothing."""
    source, positive, negative, trait = REAL[name]
    pictures, sets = source(data), {"linked": [], "fair": [], "test": []}
    cells = {
        (label, has): list(
            rng.permutation([p for p in pictures if (p.label, trait in p.traits) == (label, has)])
        )
        for label in (negative, positive)
        for has in (False, True)
    }
    tests = {cell: own[: min(40, len(own) // 3)] for cell, own in cells.items()}
    rest = {cell: own[len(tests[cell]) :] for cell, own in cells.items()}
    # The trait goes with the class for which the smaller class can be largest.
    carriers = max(
        (negative, positive),
        key=lambda one: min(len(rest[each, each == one]) for each in (negative, positive)),
    )
    rare = min(len(own) for own in rest.values())
    for (label, has), own in rest.items():
        size = min(most, int(len(rest[label, label == carriers]) / LINK))
        linked = round(size * (LINK if has == (label == carriers) else 1 - LINK))
        marked = min(size // 2, rare)
        sets["linked"] += [(each.path, label, 1) for each in own[:linked]]
        sets["fair"] += [(each.path, label, 1) for each in own[: marked if has else size - marked]]
        sets["test"] += [(each.path, label, 1 / len(tests[label, has])) for each in tests[label, has]]
    return sets


@app.command
def linked(data: Path, work: Path, *names: str, draws: int = 1):
    """The AUC that is won back. Each name is that of a mark to plant, or calipers or rulers."""
    header("Trait", "Trained on", "Tested on", "No link", "Linked", "Remedied", "Won back", "Recommended")
    for name in names:
        aucs, advice = [], []
        for seed in range(draws):
            (folder := work.absolute() / f"{name}-{seed}").mkdir(parents=True, exist_ok=True)
            rng = np.random.default_rng(seed)
            sets = real(name, data.absolute(), rng) if name in REAL else planted(name, data, folder, rng)
            for part, rows in sets.items():
                table = pd.DataFrame(rows, columns=["image", "label", "sample_weight"])
                table.iloc[:, : 3 if part == "test" else 2].to_csv(folder / f"{part}.csv", index=False)
            training, test = folder / "linked.csv", folder / "test.csv"
            audit, fixed, *own = before_and_after(training, test, folder)
            aucs.append([auc(audit, folder / "fair.csv", test), *own])
            advice.append(fixed.recommended or f"nothing ({audit.decision})")
            print(name, seed, np.round(aucs[-1], 3), advice[-1], file=sys.stderr, flush=True)
        fair, before, after = np.mean(aucs, axis=0)
        figures = (f"{each:.3f}" for each in (fair, before, after))
        won = f"{(after - before) / (fair - before):.0%}" if fair > before else "–"
        row(name, len(sets["linked"]), len(sets["test"]), *figures, won, ", ".join(advice))


@app.command
def cost(data: Path, *, images: int = 1000):
    """The time of `fix` beside a cold audit's. Radiographs with a finding mostly get a planted cross."""
    rng, rows = np.random.default_rng(0), []
    with scratch() as folder:
        for at, scan in enumerate(rng.permutation(traits.nih(data))[:images]):
            ill, image = scan.label != "No Finding", Image.open(scan.path).convert("RGB")
            pixels = np.asarray(image.resize((SIDE, SIDE), reducing_gap=3))
            marked = (rng.random() < LINK) == ill
            Image.fromarray(plant("cross", pixels, rng, 2)[0] if marked else pixels).save(
                folder / f"{at}.png"
            )
            rows.append((f"{at}.png", "disease" if ill else "normal", scan.patient))
        pd.DataFrame(rows, columns=["image", "label", "group"]).to_csv(
            source := folder / "m.csv", index=False
        )
        audit = timed("audit", source, "--out", folder / "audit", cache=folder / "cache").cpu_seconds
        fix = timed(
            "fix", folder / "audit", source, "--out", folder / "fixed", cache=folder / "cache"
        ).cpu_seconds
        result = sidelong.load(folder / "fixed")
    header("Images", "Cold audit, CPU seconds", "fix", "Ratio", "Remedies tried", "Recommended")
    row(len(rows), audit, fix, fix / audit, len(result.remedies), result.recommended)


@app.command
def pairs(data: Path, work: Path, *names: str):
    """From each dataset that is named, or from all, to the others of its task."""
    header("Trained on", "Tested on", "Decision", "Recommended", "AUC before", "After")
    for task in CATALOGUE.pairs.values():
        for one, other in ((a, b) for a in task for b in task if a != b and a in (names or task)):
            training, test = (data / "pairs" / name / "manifest.csv" for name in (one, other))
            positive = next(iter(CATALOGUE.datasets[one].classes))
            audit, fixed, *aucs = before_and_after(training, test, work / one, other, positive=positive)
            row(one, other, audit.decision, fixed.recommended or "nothing", *(f"{each:.3f}" for each in aucs))


if __name__ == "__main__":
    app()
