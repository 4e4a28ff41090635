"""The pairs that a challenge lists and shows."""

import numpy as np
import pyarrow as pa

from sidelong.commands.challenge.judging import Scored
from sidelong.commands.challenge.trial import Trial
from sidelong.exhibits.album import display_name
from sidelong.exhibits.versions import side_by_side
from sidelong.features.describer import painted
from sidelong.results.challenge import PAIR_COLUMNS
from sidelong.results.exhibits import SideBySide

_PAIRS, _PAIRS_IN_ALL, _HIDDEN = 6, 36, 4


def table(trial: Trial, scored: dict[int, Scored], labels: list[str], groups: list[str]) -> pa.Table:
    rows = [
        (
            *(display_name(trial.images.sample(image)), labels[image], groups[image], trial.id_of(at)),
            "removed" if own.had[pair] else "added",
            *(float(scores[pair]) for scores in (own.original, own.edited, own.sham)),
            *(int(own.borne_out[pair]), int(own.counted[pair])),
        )
        for at, own in scored.items()
        for pair, image in enumerate(own.images)
    ]
    return pa.Table.from_pylist(
        [dict(zip(PAIR_COLUMNS.names, row, strict=True)) for row in rows], PAIR_COLUMNS
    )


def largest(trial: Trial, scored: dict[int, Scored], labels: list[str]) -> dict[str, list[SideBySide]]:
    shown: dict[str, list[SideBySide]] = {}
    for at, own in scored.items():
        shown[trial.id_of(at)] = []
        order = np.argsort(-np.abs(own.raw), kind="stable")
        for pair in order[own.counted[order]][: max(2, min(_PAIRS, _PAIRS_IN_ALL // len(scored)))]:
            image = own.images[pair]
            pixels = trial.images.sample(image).read()
            if flipped := trial.flipped(image, at, pixels):
                versions = {
                    f"As it is: {own.original[pair]:.2f}": pixels,
                    f"Cue {'removed' if own.had[pair] else 'added'}: {own.edited[pair]:.2f}": flipped.edited,
                    f"Sham: {own.sham[pair]:.2f}": flipped.sham,
                }
                shown[trial.id_of(at)].append(
                    side_by_side(trial.images.sample(image), labels[image], versions, flipped.box)
                )
    return shown


def hidden(trial: Trial, whole: np.ndarray, without: np.ndarray, labels: list[str]) -> list[SideBySide]:
    """The images that score highest without their lesions. The scores are in the order of `trial.hidden`."""
    images, shown = sorted(trial.hidden), []
    for at in np.argsort(-without, kind="stable")[:_HIDDEN]:
        sample = trial.images.sample(images[at])
        pixels = sample.read()
        versions = {
            f"As it is: {whole[at]:.2f}": pixels,
            f"Lesions hidden: {without[at]:.2f}": painted(pixels, trial.hidden[images[at]]),
        }
        shown.append(side_by_side(sample, labels[images[at]], versions))
    return shown
