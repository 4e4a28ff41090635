"""One cue in one kind of image: audit, challenge, clean, augment and train again."""

import time
import warnings

import numpy as np
import pandas as pd
import trap_sets
from editing import scenes
from editing.learners import close_look, features, head
from harness import scratch
from PIL import Image
from sklearn.metrics import roc_auc_score

import sidelong
from sidelong.commands.challenge.judging import Scored, judged
from sidelong.stats.study import Study
from sidelong.synthetic.cues import PLACES

TRAP, EVEN = (0.1, 0.8), (0.45, 0.45)
SEEDS, EPOCHS = range(5), 3


def planted(source, kind, data, seed):
    training, testing = scenes.scenes(source, data, seed)
    rng = np.random.default_rng([seed, scenes.KINDS.index(kind)])
    y, y_test = (np.array([each.y for each in part]) for part in (training, testing))
    has, even = scenes.carriers(y, TRAP, rng), scenes.carriers(y, EVEN, rng)
    has_test, reverse = scenes.carriers(y_test, TRAP, rng), scenes.carriers(y_test, TRAP[::-1], rng)
    (plain, cued), (plain_test, cued_test) = (
        [features(_pixels(scenes.shown(part, kind, [own] * len(part)))) for own in (False, True)]
        for part in (training, testing)
    )
    trapped = scenes.shown(training, kind, has)
    models = {
        name: [head(np.where(own[:, None], cued, plain), y, each) for each in SEEDS]
        for name, own in (("trap", has), ("even", even), ("none", has & False))
    }
    with scratch() as folder:
        manifest = scenes.written(folder / "train", trapped, y)
        started = time.perf_counter()
        audit = sidelong.audit(manifest, folder / "audit", no_images=True)
        record = {"source": source, "kind": kind, "audit_seconds": time.perf_counter() - started}
        if not (found := _best(audit, has)):
            return record
        cue, ids = found
        record |= {"cue": cue.description, "nature": cue.nature, "treated": ids}
        tested = scenes.written(folder / "test", scenes.shown(testing, kind, has_test), y_test)
        exact = [
            float((model(cued_test) - model(plain_test)).mean())
            for group in models.values()
            for model in group
        ]
        side = (
            1 if roc_auc_score(has, audit.images[cue.id].to_numpy()) > 0.5 else -1
        )  # its opposite may be the cue
        record["challenges"] = [
            {"exact": side * truth, **own}
            for truth, own in zip(
                exact,
                challenged(audit, tested, cue.id, y_test, [m for g in models.values() for m in g]),
                strict=True,
            )
        ]
        started = time.perf_counter()
        cleaned = sidelong.clean(audit, manifest, folder / "clean", cues=ids, no_images=True)
        record |= {
            "clean_seconds": time.perf_counter() - started,
            "after": cleaned.after.verdict,
            "edits": [each.edit[:60] for each in cleaned.cues if each.id in ids],
        }
        record["touched"] = cleaned.lesions.mean
        copies = read(cleaned.manifest)
        with warnings.catch_warnings(action="ignore"):
            transform = sidelong.augment(audit, cues=ids)
        sets = {name: weights_of(folder / "audit", name, len(y)) for name in ("weighted", "balanced")}

    def levelled(pictures):
        return [transform.toolkit.levelled(pixels, None, 0)[0].pixels for pixels in _pixels(pictures)]

    reversed_copies = levelled(scenes.shown(testing, kind, reverse))
    x, x_clean, x_reverse_clean = (
        np.where(has[:, None], cued, plain),
        features(copies),
        features(reversed_copies),
    )
    x_reverse = np.where(reverse[:, None], cued_test, plain_test)
    x_augmented = features(transform(pixels) for _ in range(EPOCHS) for pixels in _pixels(trapped))

    def auc(train, test, labels=y, weights=None):
        return float(
            np.mean([roc_auc_score(y_test, head(train, labels, each, weights)(test)) for each in SEEDS])
        )

    # Who carried the cue must be told apart from the lesion, so the traces are sought in the even set.
    even_copies = levelled(scenes.shown(training, kind, even))
    even_test = scenes.carriers(y_test, EVEN, rng)
    even_test_copies = levelled(scenes.shown(testing, kind, even_test))
    x_even, x_even_test = features(even_copies), features(even_test_copies)
    place, carried = PLACES.get(kind, (0.15, 0.3)), np.append(even, even_test)
    return record | {
        "honest": auc(plain, plain_test),
        "fooled": auc(x, x_reverse),
        "clean": auc(x_clean, x_reverse_clean),
        "clean, raw test": auc(x_clean, x_reverse),
        "augment": auc(x_augmented, x_reverse, np.tile(y, EPOCHS)),
        **{name: auc(x, x_reverse, y, own) for name, own in sets.items() if own is not None},
        "harmless": auc(
            np.where(even[:, None], cued, plain), np.where(even_test[:, None], cued_test, plain_test)
        ),
        "harmless, cleaned": auc(x_even, x_even_test),
        "trace, whole": roc_auc_score(even_test, head(x_even, even, 0)(x_even_test)),
        "trace, close": close_look([*even_copies, *even_test_copies], carried, place, len(y)),
        "cue, whole": roc_auc_score(
            even_test,
            head(np.where(even[:, None], cued, plain), even, 0)(
                np.where(even_test[:, None], cued_test, plain_test)
            ),
        ),
    }


def real(name, data, seed):
    """Untouched images, so the exact effect is unknown. The labels are coins, which only the trait tells."""
    pictures, y, has = trap_sets.trap_set(trap_sets.TRAPS[name], data, seed)
    with scratch() as folder:
        manifest = trap_sets.manifest(pictures, y)
        started = time.perf_counter()
        audit = sidelong.audit(manifest, no_images=True)
        record = {"source": name, "kind": "real", "audit_seconds": time.perf_counter() - started}
        if not (found := _best(audit, has)):
            return record
        cue, ids = found
        x = features(np.asarray(Image.open(each.path).convert("RGB")) for each in pictures)
        half = np.arange(len(y)) % 2 == 0
        models = [head(x[half], has[half], each) for each in SEEDS]
        balanced = 1 / np.bincount(2 * y + has)[2 * y + has]
        models += [head(x[half], y[half], each, balanced[half]) for each in SEEDS]
        record["challenges"] = challenged(audit, manifest[~half], cue.id, y[~half], models)
        started = time.perf_counter()
        cleaned = sidelong.clean(audit, manifest, folder / "clean", cues=ids, no_images=True)
        record |= {"clean_seconds": time.perf_counter() - started, "after": cleaned.after.verdict}
        x_clean = features(read(cleaned.manifest))
    traces = [
        np.mean(
            [roc_auc_score(has[~part], head(own[part], has[part], 0)(own[~part])) for part in (half, ~half)]
        )
        for own in (x, x_clean)
    ]
    edits = [each.edit[:60] for each in cleaned.cues if each.id in ids]
    return record | {
        "cue": cue.description,
        "nature": cue.nature,
        "treated": ids,
        "edits": edits,
        "remaining": cleaned.remaining,
        "cue, whole": traces[0],
        "trace, whole": traces[1],
    }


def challenged(audit, source, cue, y, models):
    """One challenge serves all the models: it is run with a stand-in whose score is each picture's number."""
    seen = []

    def number(images):
        seen.extend(features(images))
        return np.arange(len(seen) - len(images), len(seen))

    result = sidelong.challenge(audit, source, model=number, cues=cue, no_images=True)
    pairs = result.pairs.to_pandas()
    if result.cues[0].effect is None:
        return [{"verdict": "unclear", "effect": None}] * len(models)
    rows = {
        name: at
        for at, name in enumerate((source if isinstance(source, pd.DataFrame) else pd.read_csv(source)).image)
    }
    images = np.array([rows[name] for name in pairs.image])
    flags = (
        (pairs.edit == "removed").to_numpy(),
        *(pairs[name].to_numpy() > 0 for name in ("borne_out", "counted")),
    )
    saved, found = audit._contents.saved.cues[int(cue[1:]) - 1], []
    for model in models:
        scores = model(np.array(seen))[pairs[["score", "edited_score", "sham_score"]].to_numpy(int)]
        own = judged(saved, "", Scored(images, *flags, *scores.T), Study(y, np.arange(len(y))), 0.5)
        found.append(
            {"verdict": own.verdict, "effect": own.effect, "raw": own.raw_effect, "borne_out": own.borne_out}
        )
    return found


def read(manifest):
    return [np.asarray(Image.open(manifest.parent / name)) for name in pd.read_csv(manifest).image]


def weights_of(audit, name, count):
    if not (path := audit / "debiased" / f"{name}.csv").exists():
        return None
    table, weights = pd.read_csv(path), np.zeros(count)
    weights[[int(name.rpartition("/")[2][:-4]) for name in table.image]] = table.get("sample_weight", 1)
    return weights


def _best(audit, has):
    """The cue that best tells the carriers, and all that a user would choose: those that mostly agree."""
    if len(audit.images) < len(has):
        raise SystemExit(f"The audit skipped images: {audit.skipped[0]}")
    agreement = {
        cue: abs(roc_auc_score(has, audit.images[f"{cue.id}_flag"].to_numpy()) - 0.5)
        for cue in audit.attributes
    }
    ids = [cue.id for cue, own in agreement.items() if own > 0.15]
    return ids and (max(agreement, key=agreement.get), ids)


def _pixels(pictures):
    return [pixels for pixels, _ in pictures]
