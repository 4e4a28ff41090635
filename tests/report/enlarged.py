"""An audit's working state, repeated to stand for a far larger one. Shared with benchmarks/report_size.py."""

from dataclasses import replace

import numpy as np

from sidelong.commands.audit.comparison import Tested, examine
from sidelong.cues.checklist import check
from sidelong.cues.method import Insides
from sidelong.io.dataset import Skipped
from sidelong.stats.study import Study


def enlarged(examined, images, cues):
    """Each image is a patient with a long name. A tenth are copies, and as many were skipped."""
    case, analysis, dataset = examined.case, examined.tested.analysis, examined.case.dataset
    take = np.arange(images) % len(case)
    rows, rng = case.rows[take], np.random.default_rng(0)
    samples = [
        replace(dataset.samples[row], name=f"{'a-long-folder/' * 6}{at}.png") for at, row in enumerate(rows)
    ]
    dataset = replace(
        dataset,
        samples=samples,
        lesions=[dataset.lesions[row] for row in rows],
        labels=[dataset.labels[row] for row in rows],
        groups=[sample.name for sample in samples],
        splits=rng.choice(["train", "test"], images).tolist(),
        metadata=dataset.metadata.take(rows),
    )
    described = case.images.take(take)
    case = replace(
        case,
        dataset=dataset,
        rows=np.arange(images),
        study=Study(case.study.y[take], np.arange(images)),
        images=replace(
            described, jobs=[replace(j, sample=s) for j, s in zip(described.jobs, samples, strict=True)]
        ),
        background=case.background.take(take),
        copies=np.arange(images // 40 * 4).reshape(-1, 4).tolist(),
        skipped=[Skipped(sample.name, "the file is cut short", "") for sample in samples[::10]],
    )
    first = examined.cues[0]
    analysis = replace(
        analysis,
        scores=analysis.scores[take] + rng.normal(0, 0.01, images),
        folds=analysis.folds[take],
        insides=Insides(),
    )
    found = [
        replace(
            first,
            id=f"a{at + 1}",
            also=(),
            scores=first.scores[take] + rng.normal(0, 0.05, images),
            boxes=first.boxes[take],
        )
        for at in range(cues)
    ]
    checklist = check(case.images.measures(), case.study, rng, testable=False)
    return examine(
        Tested("", case, analysis, checklist, found, examined.tested.verdict),
        examined.options,
        examined.given,
    )
