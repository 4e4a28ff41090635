"""What the report of a cleaning says and shows."""

import numpy as np

from sidelong.commands.clean.copying import Copied
from sidelong.commands.saved.choosing import Treatment
from sidelong.exhibits.album import display_name
from sidelong.exhibits.versions import side_by_side
from sidelong.features.described import Described
from sidelong.io.dataset import Dataset
from sidelong.results.audit import AuditResult
from sidelong.results.clean import Touched
from sidelong.results.exhibits import SideBySide
from sidelong.wording import count, some

_SHOWN, _SHOWN_IN_ALL, _LISTED = 4, 24, 10  # images for each kind of edit, and for all; lesions
_MUCH = 0.25  # of a lesion
_VERDICTS = {
    "found": "An audit of the copy still finds a bias.",
    "not_found": "An audit of the copy finds no bias.",
    "inconclusive": "An audit of the copy finds no bias, but cannot rule out a weak one.",
}


def summary(plan: Treatment, images: int, fresh: AuditResult | None, remains: bool) -> str:
    copies = count(images, "image")
    done = (
        f"{copies} were copied and treated for {some(plan.edits, 8)}."
        if plan.edits
        else f"No cue was treated, so {copies} were copied as they are."
    )
    left = f" Not treated: {some(plan.untreated, 8)}." if plan.edits and plan.untreated else ""
    if fresh is None:
        return done + left
    if remains and fresh.verdict != "found":
        return f"{done}{left} A cue still goes with the label."
    return f"{done}{left} {_VERDICTS[fresh.verdict]}"


def touched(dataset: Dataset, copied: dict[int, Copied]) -> Touched | None:
    harms = {
        display_name(dataset.samples[at]): each.harm for at, each in copied.items() if each.harm is not None
    }
    if not harms:
        return None
    worst = sorted((name for name in harms if harms[name] >= 0.005), key=lambda name: -harms[name])[:_LISTED]
    return Touched(
        float(np.mean(list(harms.values()))), max(harms.values()), {name: harms[name] for name in worst}
    )


def warnings(copied: dict[int, Copied]) -> list[str]:
    if not (much := sum((each.harm or 0) > _MUCH for each in copied.values())):
        return []
    return [
        f"In {count(much, 'image')}, over {_MUCH:.0%} of the lesion was painted over or cut off. The column "
        "lesion_touched of edits.csv gives each share. Look at those before you train."
    ]


def notes(dataset: Dataset, fresh: AuditResult | None) -> list[str]:
    found = []
    if fresh is None:
        found.append("The copy was not audited, since it has too few labels of the audit's two classes.")
    if any(sample.frame is not None or sample.region for sample in dataset.samples):
        found.append("Each slice, frame or region that was read became a picture, with a row of its own.")
    return found


def pairs(originals: Described, new: Described, labels: list[str], copied: list[Copied]) -> list[SideBySide]:
    """A few of each thing that was done about each cue, shams included."""
    kinds: dict[tuple[str, str], list[int]] = {}
    for image in np.random.default_rng(0).permutation(len(copied)).tolist():
        for cue, done in copied[image].log.items():
            kinds.setdefault((cue, done.action), []).append(image)
    shown = []
    for (cue, action), images in sorted(kinds.items()):
        for image in images[: max(1, min(_SHOWN, _SHOWN_IN_ALL // len(kinds))) * (action != "unchanged")]:
            versions = {
                "Before": originals.sample(image).read(),
                f"After ({cue}: {action})": new.sample(image).read(),
            }
            shown.append(
                side_by_side(originals.sample(image), labels[image], versions, copied[image].log[cue].box)
            )
    return shown
