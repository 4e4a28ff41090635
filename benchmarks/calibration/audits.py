"""The steps of an audit that decide its verdict, on a drawn study."""

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
from calibration.designs import Drawn, Rng

from sidelong.commands.audit.options import AuditOptions
from sidelong.cues.acceptance import accept
from sidelong.cues.checklist import Checklist, check
from sidelong.cues.cue import ALPHA, METHOD_SHARE
from sidelong.cues.method import Analysis
from sidelong.cues.search.method import analyse
from sidelong.cues.search.overall import examine
from sidelong.explain import verdict
from sidelong.features.described import Described
from sidelong.features.describer import Job
from sidelong.features.measures import Measures
from sidelong.hiding.background import Background
from sidelong.hiding.matching import hide_lesions, tiled_for_masks
from sidelong.stats.study import Study


@dataclass(frozen=True)
class Hidden:
    background: Background
    study: Study
    measures: Measures
    rows: np.ndarray  # the images that have any background

    @property
    def masked(self) -> bool:
        return self.background.mode != "border"

    def checklist(self, rng: Rng) -> Checklist:
        return check(self.measures, self.study, rng)

    def tests(self, rng: Rng) -> dict:
        """All that `found` rests on, at a fraction of the cost of `analysed`."""
        blind = examine(self.background, self.study, rng).p_value
        passed = [cue for cue in self.checklist(rng).propose() if self.masked or cue.is_artefact]
        p_value = min([blind / METHOD_SHARE if self.masked else 1, *(cue.evidence.p_value for cue in passed)])
        return {"p": p_value, "blind": blind, "known": [cue.name.check for cue in passed]}

    def quick(self, rng: Rng) -> dict:
        """The tests, and the verdict. The AUC is fitted only where the verdict could turn on it."""
        again, seen = deepcopy(rng), self.tests(rng)
        if seen["p"] <= ALPHA:
            return seen | {"verdict": "found"}
        open_ = seen["blind"] > verdict.DOUBT and verdict.weakest_share(self.study)
        return seen | {"verdict": self.analysed(again)[0] if open_ else "inconclusive"}

    def analysed(self, rng: Rng) -> tuple[str, Analysis]:
        blind, known = analyse(self.background, self.study, rng), self.checklist(rng)
        p_value = verdict.p_value(blind, known, blind.cues, self.masked)
        analysis = replace(blind, p_value=p_value, cues=accept([known, blind], self.study, self.masked))
        return verdict.kind_of(p_value, blind, self.study, AuditOptions.most_auc), analysis

    def described(self, drawn: Drawn) -> Described:
        """Other scans, in the tiles that this audit used."""
        images = self.background.images.extractor.again([Job(scan) for scan in drawn.scans], "Describing")
        pairs = zip(images.seen, drawn.masks, strict=True)
        return replace(images, seen=[replace(seen, lesion=mask) for seen, mask in pairs])


def hidden(drawn: Drawn, rng: Rng) -> Hidden:
    images = tiled_for_masks(drawn.images(), drawn.study)
    background = hide_lesions(images, drawn.study, rng)
    rows = np.flatnonzero(background.visible())
    return Hidden(background.take(rows), drawn.study.take(rows), images.take(rows).measures(), rows)
