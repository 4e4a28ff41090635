"""One audit of a composed dataset, measured against its known truth."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from sidelong.cues.cue import ALPHA
from sidelong.cues.method import Analysis
from sidelong.cues.search.method import analyse
from sidelong.hiding.matching import hide_lesions


@dataclass(frozen=True)
class Trial:
    composed: object
    rows: np.ndarray  # the images with enough background
    analysis: Analysis

    @property
    def found(self):
        return self.analysis.p_value <= ALPHA

    def carriers(self, kind):
        return self.composed.carries[kind][self.rows]

    def best(self, kind):
        """The attribute that best tells the carriers of a cue, its scores, and its AUROC.

        "Sharp" in most negatives is the same finding as "blurred" in most positives, so the scores of an
        attribute that points to the negatives are turned round.
        """
        options = [(cue, cue.scores * (2 * cue.evidence.side - 1)) for cue in self.analysis.cues]
        scored = [(*option, roc_auc_score(self.carriers(kind), option[1])) for option in options]
        return max(scored, key=lambda each: each[2], default=None)

    def auroc(self, kind):
        """The best attribute's, or NaN if there is none."""
        return best[2] if (best := self.best(kind)) else np.nan


def run(library, seed, size, kinds=(), **design):
    rng = np.random.default_rng(seed)
    composed = library.compose(rng, size, kinds, **design)
    background = hide_lesions(composed.images, composed.study, rng)
    rows = np.flatnonzero(background.usable())
    return Trial(composed, rows, analyse(background.take(rows), composed.study.take(rows), rng))
