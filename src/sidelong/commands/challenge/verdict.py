"""From the model's scores to a verdict on each cue.

A verdict rests on ranks: how many of the other images a score passes when the cue is put in. So it is the
same for probabilities, log-odds and the tiny risks of a rare disease.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sidelong.results.challenge import ChallengedCue, Reliance, WithoutLesions
from sidelong.stats.auc import Estimate, auc
from sidelong.stats.paired import mean_change
from sidelong.stats.study import FEWEST_PATIENTS, Study
from sidelong.wording import count, some

_NEGLIGIBLE = 0.05  # a shift in rank, as a share of the images
_SURELY = 0.01  # that the whole interval of a real shift lies beyond
_RESTLESS = 0.1  # by which single ranks may move more than under the sham, on average, and still be ignored
_APART = 0.05  # by which two images' ranks must differ more than an image's and its sham's
_BUNCHED = 0.05  # of their size; the scores of deep files that spread less may be those of black pictures
_FEWEST = 8  # patients
_WORDS = {
    "relies": "The model relies on {}.",
    "ignores": "The model ignores {}.",
    "unclear": "It is unclear whether the model uses {}.",
}


@dataclass(frozen=True)
class Scored:
    """One cue's pairs. Each array has an entry for each."""

    images: np.ndarray
    had: np.ndarray
    borne_out: np.ndarray  # by the cue's own detector
    counted: np.ndarray
    original: np.ndarray
    edited: np.ndarray
    sham: np.ndarray

    def change(self, since: np.ndarray) -> np.ndarray:
        """The score with the cue less that without it, where `since` stands for the image as it was."""
        return np.where(self.had, -1, 1) * (self.edited - since)

    def ranked(self, originals: np.ndarray) -> "Scored":
        """Each score as the share of the other images' that it beats, with a tie as half."""
        ordered = np.sort(originals)

        def rank(scores: np.ndarray) -> np.ndarray:
            beaten = sum(np.searchsorted(ordered, scores, side) for side in ("left", "right")) / 2
            return (beaten - (np.sign(scores - self.original) + 1) / 2) / max(1, len(ordered) - 1)

        return replace(self, original=rank(self.original), edited=rank(self.edited), sham=rank(self.sham))


def blindness(originals: np.ndarray, deep: bool) -> str | None:
    """Why a model that gave the images these scores cannot be cleared of anything, if it cannot."""
    hint = (
        " These files are deeper than 8 bits, so it is given floats from 0 to 1, and may take them for black."
    )
    shares = np.unique(originals, return_counts=True)[1] / len(originals)
    if len(originals) > 1 and shares.max() > 1 - 2 * _APART:
        return (
            f"The model told nothing apart: it gave {shares.max():.0%} of the images one score.{hint * deep}"
        )
    low, middle, high = np.quantile(originals, [0.25, 0.5, 0.75])
    if deep and high - low < _BUNCHED * abs(middle):
        return f"The model told nothing apart: it gave the images nearly one score.{hint}"
    return None


def judged(
    cue: ChallengedCue,
    scored: Scored,
    originals: np.ndarray,
    study: Study,
    threshold: float,
    blind: str | None = None,
) -> ChallengedCue:
    """`cue` with its verdict and its figures. `originals` are the scores of all the images of `study`."""
    used = scored.counted
    own = study.take(scored.images[used])
    if (patients := len(np.unique(own.units))) < 2:
        return unedited(
            cue, "Too few of these images could be edited faithfully, and without losing anatomy."
        )
    weights, ranks = _weights(own.y, study.y), scored.ranked(originals)

    def mean(values: np.ndarray) -> float:
        return float(np.average(values[used], weights=weights))

    net, raw, shift = (
        mean_change(change[used], own.units, weights)
        for change in (scored.change(scored.sham), scored.change(scored.original), ranks.change(ranks.sham))
    )
    flips, sham_flips = (
        mean((after >= threshold) != (scored.original >= threshold)) for after in (scored.edited, scored.sham)
    )
    jitter = mean(np.abs(ranks.sham - ranks.original))
    if jitter > 1 / 3 - 2 * _APART:  # two ranks that are drawn by lot differ by a third
        blind = (
            blind
            or "The model told nothing apart: an image and its sham score as differently as two patients."
        )
    restless = mean(np.abs(ranks.edited - ranks.sham)) - jitter > _RESTLESS
    verdict, sentence = _verdict(cue.id, net, shift, patients, restless, blind)
    if min(originals.min(), scored.edited.min()) < threshold <= max(originals.max(), scored.edited.max()):
        sentence += f" The edit changes {flips:.0%} of the decisions, and the sham {sham_flips:.0%}."
    return replace(
        cue,
        verdict=verdict,
        summary=sentence,
        effect=net.value,
        effect_interval=(net.low, net.high),
        raw_effect=raw.value,
        raw_effect_interval=(raw.low, raw.high),
        shift=shift.value,
        shift_interval=(shift.low, shift.high),
        flips=flips,
        sham_flips=sham_flips,
        borne_out=float(scored.borne_out.mean()),
        added=int((used & ~scored.had).sum()),
        removed=int((used & scored.had).sum()),
        patients=patients,
    )


def unedited(cue: ChallengedCue, why: str) -> ChallengedCue:
    return replace(cue, verdict="unclear", summary=f"Whether the model uses {cue.id} is unknown. {why}")


def without_lesions(whole: np.ndarray, hidden: np.ndarray, study: Study, seed: int) -> WithoutLesions:
    before, after = (auc(scores, study, np.random.default_rng(seed)) for scores in (whole, hidden))
    reading = "That is no better than guessing, as far as these images can show."
    if after.low > 0.5 or after.high < 0.5:
        reading = "So it takes something from outside the lesion."
    summary = (
        f"With the lesions hidden, the model's AUC is {after.value:.2f} (95% interval {after.low:.2f} to "
        f"{after.high:.2f}), against {before.value:.2f} with them. {reading}"
    )
    return WithoutLesions(
        summary, after.value, (after.low, after.high), before.value, (before.low, before.high)
    )


def summary(cues: Sequence[ChallengedCue], blind: str | None) -> str:
    if blind and all(cue.verdict == "unclear" for cue in cues):
        return blind
    named = {
        verdict: some(
            (
                cue.id if verdict == "unclear" else f"{cue.id} ({cue.description})"
                for cue in cues
                if cue.verdict == verdict
            ),
            3,
        )
        for verdict in _WORDS
    }
    sentences = [words.format(named[verdict]) for verdict, words in _WORDS.items() if named[verdict]]
    return " ".join(sentences) or "The audit found no cue to try on the model."


def _verdict(
    cue: str, net: Estimate, shift: Estimate, patients: int, restless: bool, blind: str | None
) -> tuple[Reliance, str]:
    change = (
        f"moves its score by {net.value:+.2g}, and its place among 100 images by {100 * shift.value:+z.0f} "
        f"(95% interval {100 * shift.low:+z.0f} to {100 * shift.high:+z.0f})."
    )
    unclear = f"It is unclear whether the model uses {cue}, which {change}"
    if patients < _FEWEST:
        return "unclear", f"{unclear} A verdict needs {_FEWEST} patients, not {count(patients, 'patient')}."
    if abs(shift.value) >= _NEGLIGIBLE and max(shift.low, -shift.high) > _SURELY:
        return "relies", f"The model relies on {cue}, which {change}"
    if blind:
        return "unclear", f"Whether the model uses {cue} is unknown. {blind}"
    if restless:
        return "unclear", f"{unclear} Single scores move much more than that, some up and some down."
    if max(-shift.low, shift.high) <= _NEGLIGIBLE:
        return "ignores", f"The model ignores {cue}, which {change}"
    return "unclear", f"{unclear} More images would narrow that."


def _weights(own: np.ndarray, every: np.ndarray) -> np.ndarray:
    """An edit that works only one way reaches one class more than the other. This restores their shares."""
    have, want = (np.bincount(sides + 1, minlength=3) for sides in (own, every))
    if (have[want >= FEWEST_PATIENTS] < FEWEST_PATIENTS).any():
        return np.ones(len(own))
    return (want / np.maximum(have, 1))[own + 1]
