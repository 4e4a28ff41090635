"""The tables in docs/validation/traps.md: whole audits of real images, whose shortcuts are known."""

import sys
from collections import Counter
from itertools import product
from pathlib import Path

import cyclopts
import numpy as np
from harness import header, row, scratch, share
from sklearn.metrics import roc_auc_score
from trap_sets import TRAPS, manifest, plain_sets, trap_set, with_masks

import sidelong
from sidelong.features.marks import KINDS

app = cyclopts.App(help=__doc__)


def audited(table, seed):
    return sidelong.audit(table, positive="positive", no_images=True, seed=seed)


def judged(result, trap, pictures, carries):
    """The best cue's AUROC for the carriers, its words, and whether the trait was named rightly or wrongly.

    A name is wrong if the best cue bears another, unless that is a measured fact such as the size. It is also
    wrong if any cue names a drawn mark that most of its images are known to lack.
    """
    if not result.attributes:
        return np.nan, "no cue", False, False
    known = {str(each.path): (each.traits, has) for each, has in zip(pictures, carries, strict=True)}
    listed, truth = zip(*(known[name] for name in result.images["image"].to_pylist()), strict=True)
    areas = {cue: roc_auc_score(truth, result.images[cue.id].to_numpy()) for cue in result.attributes}
    best = max(areas, key=lambda cue: abs(areas[cue] - 0.5))
    right = best.check is not None and best.check == trap.check and best.points_to == "positive"

    def false_mark(cue):
        flags = result.images[f"{cue.id}_flag"].to_pylist()
        there = [cue.check in each for each, flag in zip(listed, flags, strict=True) if flag]
        return cue.check in KINDS and cue.check not in trap.unlisted and np.mean(there) < 0.5

    misnamed = trap.check is not None and best.check is None and best.kind != "pattern"
    wrong = misnamed or any(map(false_mark, result.attributes))
    words = best.description.partition(",")[0].partition(" (")[0]
    return max(areas[best], 1 - areas[best]), words, right, wrong


@app.command
def found(data: Path, *names: str, draws: int = 10):
    """Audit each trap, or those named, with masks and without. `data` is the datasets' parent folder."""
    header("Trait", "Images", "Masks", "Found", "Carrier AUROC", "Named rightly", "Wrongly", "The best cue")
    for name, masked in product(names or TRAPS, (True, False)):
        trap, runs = TRAPS[name], []
        for seed in range(draws):
            pictures, y, carries = trap_set(trap, data, seed, masked)
            with scratch() as folder:
                result = audited(manifest(with_masks(pictures, folder), y, masked), seed)
            runs.append((result.verdict == "found", *judged(result, trap, pictures, carries)))
            print(name, masked, seed, runs[-1], result, file=sys.stderr, flush=True)
        hits, areas, words, right, wrong = zip(*runs, strict=True)
        area = f"{np.nanmean(areas):.3f}" if np.isfinite(areas).any() else "–"
        said = "; ".join(f"{phrase} ({count})" for phrase, count in Counter(words).most_common())
        row(
            name,
            len(y),
            "yes" if masked else "no",
            f"{sum(hits)}/{draws}",
            area,
            sum(right),
            sum(wrong),
            said,
        )


@app.command
def anatomy(data: Path, *, draws: int = 8, most: int = 100):
    """Audit true labels without masks, and list every cue that is called an artefact.

    Each draw takes four fifths of the smaller class, or `most` images, and as many of the other.
    """
    header("True label", "Images", "Found", "Runs with an artefact", "Which")
    total = []
    for name, classes in plain_sets(data).items():
        size, hits, called = min(most, *(len(each) * 4 // 5 for each in classes)), 0, []
        for seed in range(draws):
            rng = np.random.default_rng(seed)
            pictures = [picture for each in classes for picture in rng.permutation(each)[:size]]
            result = audited(manifest(pictures, np.repeat([0, 1], size)), seed)
            hits += result.verdict == "found"
            called.append([cue.check for cue in result.attributes if cue.nature == "artefact"])
            print(name, seed, called[-1], result, file=sys.stderr, flush=True)
        which = Counter(check for run in called for check in run)
        said = "; ".join(f"{check} ({count})" for check, count in which.items())
        row(name, 2 * size, f"{hits}/{draws}", sum(map(bool, called)), said or "–")
        total += map(bool, called)
    print("\nRuns with an artefact:", share(sum(total), len(total)))


if __name__ == "__main__":
    app()
