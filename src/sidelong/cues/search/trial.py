"""A direction on trial, and keeping one fit of each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from sidelong.cues.cue import ALPHA
from sidelong.stats.permutation import residuals


@dataclass(frozen=True)
class Trial:
    side: int  # the class that carries it
    weights: np.ndarray  # over tile coordinates for a mark, over pooled features otherwise
    offset: float
    is_mark: bool
    scores: np.ndarray  # of the images it was fitted to, each by a fit that left it out
    cut: float
    z: float  # how strongly being above the cut goes with its class
    clean: float  # the share of the scores' variance that the cut explains
    p_value: float = 1.0
    tested: np.ndarray | None = None  # the evidence that its p-value rests on; NaN for the other images

    @property
    def flags(self) -> np.ndarray:
        return self.scores > self.cut

    @cached_property
    def levels(self) -> tuple[float, float]:
        """The typical score without the cue, and with it."""
        return float(np.median(self.scores[~self.flags])), float(np.median(self.scores[self.flags]))

    def presence(self, scores: np.ndarray) -> np.ndarray:
        """From 0 for a score typical of images without the cue, to 1 for one typical of carriers."""
        without, carrying = self.levels
        return ((scores - without) / (carrying - without)).clip(0, 1)

    @property
    def evidence(self) -> np.ndarray:
        """Presence, signed so that higher speaks for the positive class."""
        return self.presence(self.scores) * (2 * self.side - 1)


_SAME = 0.9  # the correlation above which two trials are not worth testing apart
_REPEATS = 0.3  # the share of a trial's variance within the classes that others may explain
_ADDS = 3.0  # the z value that a trial must keep beside the others
_OUTDOES = 0.5  # and, to take the place of one that it repeats, this share of that one's z value
_LESS_CLEAN = 0.08  # any more, and the newcomer is taken for a blend
_VAGUE = 0.6  # any less clean, and its scores do not fall into two groups
_CLEAN_MARK, _NEARLY = 0.7, 0.85  # a mark chooses first if this clean, or nearly as strong as any spread cue


def distinct(trials: list[Trial], most: int) -> list[Trial]:
    """The strongest few, without those that flag the same images as a cleaner one."""
    kept: list[Trial] = []
    for trial in sorted(trials, key=lambda c: -c.clean):
        if all(np.corrcoef(trial.evidence, other.evidence)[0, 1] < _SAME for other in kept):
            kept.append(trial)
    return sorted(kept, key=lambda c: -c.z)[:most]


def merged(trials: list[Trial], target: np.ndarray) -> list[Trial]:
    """Those that are neither a near-copy nor a blend of others, strongest first.

    A blend of two cues predicts the label better than either, but parts the images less cleanly. So the clean
    marks choose first, then the spread cues; whatever a later choice makes needless is dropped again.
    """
    if any(c.p_value <= ALPHA for c in trials):  # beside a sure cue, a vague and doubtful one is no help
        trials = [c for c in trials if c.p_value <= ALPHA or c.clean > _VAGUE]
    kept: list[Trial] = []
    spread = max((c.z for c in trials if not c.is_mark), default=0.0)
    for trial in sorted(trials, key=lambda c: _turn(c, spread)):
        others = [other for other in kept if not _outdoes(trial, other, kept, target)]
        if not others or _stands_alone(trial, others, target):
            kept = [*others, trial]
    while len(kept) > 1:
        adds = [_adds(c, kept[:at] + kept[at + 1 :], target) for at, c in enumerate(kept)]
        if min(adds) > _ADDS - 1:
            break
        del kept[int(np.argmin(adds))]
    return sorted(kept, key=lambda c: -c.z)


def _turn(trial: Trial, spread: float) -> tuple[int, float]:
    if trial.is_mark:
        plain = trial.clean > _CLEAN_MARK or trial.z > _NEARLY * spread
        return (0, -trial.clean) if plain else (2, -trial.z)
    return 1, -trial.z * trial.clean


def _stands_alone(trial: Trial, others: list[Trial], target: np.ndarray) -> bool:
    """A vague mark may have passed by way of another cue, and then been refitted to the labels' noise.

    So it must add to the others on the patients that it was tested on, as it was then.
    """
    if _repeats(trial, others, target) or _adds(trial, others, target) <= _ADDS:
        return False
    if not trial.is_mark or trial.clean > _CLEAN_MARK or trial.tested is None:
        return True
    rows = np.isfinite(trial.tested)
    return _partial_z(trial.tested[rows], [c.evidence[rows] for c in others], target[rows]) > _ADDS - 1


def _outdoes(trial: Trial, rival: Trial, kept: list[Trial], target: np.ndarray) -> bool:
    """Whether the rival is a poorer fit of the trial's cue."""
    return (
        _repeats(trial, [rival], target)
        and _adds(trial, kept, target) > _OUTDOES * rival.z > _adds(rival, [trial], target)
        and trial.clean > rival.clean - _LESS_CLEAN
    )


def _repeats(trial: Trial, others: list[Trial], target: np.ndarray) -> bool:
    """Separate cues go together only through the label, or exclude each other."""
    within = residuals(np.column_stack([c.evidence for c in (trial, *others)]).astype(float), target[:, None])
    _, left = nnls(within[:, 1:], within[:, 0])
    return bool(left**2 <= (1 - _REPEATS) * (within[:, 0] @ within[:, 0]) + 1e-9)


def _adds(trial: Trial, others: list[Trial], target: np.ndarray) -> float:
    return _partial_z(trial.evidence, [c.evidence for c in others], target)


def _partial_z(evidence: np.ndarray, given: list[np.ndarray], target: np.ndarray) -> float:
    """A partial correlation with the target, as a z value."""
    own, left = residuals(np.column_stack([evidence, target]), np.column_stack(given)).T
    return float(own @ left / (np.linalg.norm(own) * np.linalg.norm(left) + 1e-6) * len(own) ** 0.5)
