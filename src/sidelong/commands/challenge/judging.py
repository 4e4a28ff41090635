"""From the model's scores to a verdict on each cue."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sidelong.commands.challenge.trial import Pair
from sidelong.edits.protocol import Edit
from sidelong.results.challenge import ChallengedCue, Reliance, WithoutLesions
from sidelong.results.saved import SavedCue
from sidelong.stats.auc import Estimate, auc
from sidelong.stats.paired import mean_change
from sidelong.stats.study import FEWEST_PATIENTS, Study
from sidelong.wording import some

NEGLIGIBLE = 0.05  # a change in score
_SURELY = 0.01  # that the whole interval of a real effect lies beyond
_FEWEST = 8  # patients
_FAITHFUL = 0.5  # of the edits in one direction, for the detector to bear out
_RESTLESS = 0.1  # by which single scores may move more than under the sham, on average, and still be ignored


@dataclass(frozen=True)
class Scored:
    """One cue's pairs. Each array has an entry for each."""

    images: np.ndarray
    had: np.ndarray
    borne_out: np.ndarray
    counted: np.ndarray
    original: np.ndarray
    edited: np.ndarray
    sham: np.ndarray

    @classmethod
    def of(cls, pairs: list[Pair], scores: dict[str, float], edit: Edit) -> Self:
        """An edit of a mark works or fails image by image. One of a property is the same in all, though its
        detector may miss it in some, so it is judged as a whole."""
        had, seen = np.array([[pair.had, pair.borne_out] for pair in pairs], bool).reshape(-1, 2).T
        works = np.bincount(had, seen, 2) >= _FAITHFUL * np.bincount(had, minlength=2)
        counted = seen if edit.name == "mark" else works[had.astype(int)]
        values = [[scores[key] for key in (pair.original, pair.edited, pair.sham)] for pair in pairs]
        images = np.array([pair.image for pair in pairs], int)
        return cls(images, had, seen, counted, *np.reshape(values, (-1, 3)).T)

    @property
    def raw(self) -> np.ndarray:
        """The score with the cue less that without it."""
        return np.where(self.had, -1, 1) * (self.edited - self.original)

    @property
    def net(self) -> np.ndarray:
        return np.where(self.had, -1, 1) * (self.edited - self.sham)


def unedited(cue: SavedCue, why: str) -> ChallengedCue:
    return ChallengedCue(
        cue.id, cue.description, "unclear", f"Whether the model uses {cue.id} is unknown. {why}"
    )


def judged(cue: SavedCue, edit: str, scored: Scored, study: Study, threshold: float) -> ChallengedCue:
    used = scored.counted
    own = study.take(scored.images[used])
    if (patients := len(np.unique(own.units))) < 2:
        why = "Too few of these images could be edited in a way that its own detector bore out."
        return replace(unedited(cue, why), edit=edit)
    weights = _weights(own.y, study.y)
    net, raw = (mean_change(change[used], own.units, weights) for change in (scored.net, scored.raw))
    flips, sham_flips = (
        float(np.average(((after >= threshold) != (scored.original >= threshold))[used], weights=weights))
        for after in (scored.edited, scored.sham)
    )
    unrest = np.average((np.abs(scored.net) - np.abs(scored.sham - scored.original))[used], weights=weights)
    verdict, sentence = _verdict(cue.id, net, patients, unrest > _RESTLESS)
    if verdict == "ignores" and flips - sham_flips > NEGLIGIBLE:
        sentence += " That is an average, and single scores still move either way."
    return ChallengedCue(
        id=cue.id,
        description=cue.description,
        verdict=verdict,
        summary=f"{sentence} It changes {flips:.0%} of the decisions.",
        edit=edit,
        effect=net.value,
        effect_interval=(net.low, net.high),
        raw_effect=raw.value,
        raw_effect_interval=(raw.low, raw.high),
        flips=flips,
        sham_flips=sham_flips,
        borne_out=float(scored.borne_out.mean()),
        added=int((used & ~scored.had).sum()),
        removed=int((used & scored.had).sum()),
        patients=patients,
    )


def without_lesions(whole: np.ndarray, hidden: np.ndarray, study: Study, seed: int) -> WithoutLesions:
    before, after = (auc(scores, study, np.random.default_rng(seed)) for scores in (whole, hidden))
    reading = (
        "So it takes something from outside the lesion."
        if after.low > 0.5
        else "That is no better than guessing, as far as these images can show."
    )
    summary = (
        f"With the lesions hidden, the model's AUC is {after.value:.2f} (95% interval {after.low:.2f} to "
        f"{after.high:.2f}), against {before.value:.2f} with them. {reading}"
    )
    return WithoutLesions(
        summary, after.value, (after.low, after.high), before.value, (before.low, before.high)
    )


def summary(cues: list[ChallengedCue]) -> str:
    if not cues:
        return "The audit found no cue to try on the model."
    named = {verdict: some((cue.id for cue in cues if cue.verdict == verdict), 8) for verdict in _WORDS}
    return " ".join(words.format(named[verdict]) for verdict, words in _WORDS.items() if named[verdict])


_WORDS = {
    "relies": "The model relies on {}.",
    "ignores": "The model ignores {}.",
    "unclear": "It is unclear whether the model uses {}.",
}


def _verdict(cue: str, net: Estimate, patients: int, restless: bool) -> tuple[Reliance, str]:
    change = f"{net.value:+.2f} (95% interval {net.low:+.2f} to {net.high:+.2f})"
    unclear = f"It is unclear whether the model uses {cue}, which moves its score by {change}."
    if patients < _FEWEST:
        return "unclear", f"{unclear} A verdict needs {_FEWEST} patients, and there are {patients}."
    if abs(net.value) >= NEGLIGIBLE and max(net.low, -net.high) > _SURELY:
        return "relies", f"The model relies on {cue}, which moves its score by {change}."
    if restless:
        return "unclear", f"{unclear} Single scores move much more than that, some up and some down."
    if max(-net.low, net.high) <= NEGLIGIBLE:
        return "ignores", f"The model ignores {cue}, which moves its score by only {change}."
    return "unclear", f"{unclear} More patients would narrow that."


def _weights(own: np.ndarray, every: np.ndarray) -> np.ndarray:
    """An edit that works only one way reaches one class more than the other. This restores their shares."""
    have, want = (np.bincount(sides + 1, minlength=3) for sides in (own, every))
    if (have[want >= FEWEST_PATIENTS] < FEWEST_PATIENTS).any():
        return np.ones(len(own))
    return (want / np.maximum(have, 1))[own + 1]
