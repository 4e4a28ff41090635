"""From the working state of one comparison to the plain records that outlive it."""

from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from sidelong.commands.audit import training
from sidelong.commands.audit.examining import Examined
from sidelong.commands.audit.options import AuditOptions
from sidelong.copies.signatures import signatures
from sidelong.explain import power
from sidelong.explain.design import design_sentence
from sidelong.explain.routes import route_sentence
from sidelong.hiding.case import Case
from sidelong.known.records import records, sources_sentence
from sidelong.methods import unmasked
from sidelong.methods.protocol import cue_id
from sidelong.results.documents import as_stored
from sidelong.results.findings import Auc, AucAtMargin, Findings, NamedLeaks, ReportedCue, TaughtCue
from sidelong.results.saved import SIGNATURES, SavedAudit, SavedClass, SavedCue, SavedFeatures, SavedTiling
from sidelong.stats.metrics import METRICS
from sidelong.stats.prevalence import Rate

_HIDING = {
    "dropped": "tiles that touch a lesion, or one borrowed from the other class, are dropped",
    "border": "no masks; only the outer border is used",
}
_UNMATCHED = "tiles that touch an image's own lesion are dropped, as published"


def findings(examined: Examined) -> Findings:
    case, analysis, explanation = examined.case, examined.analysis, examined.explanation
    reviewed = examined.reviewed
    auc, split, cost, leaks = analysis.auc, analysis.split_auc, examined.cost, explanation.leaks

    def named(sets: list[list[int]]) -> list[list[str]]:
        return [[case.dataset.samples[row].name for row in members] for members in sets]

    checked, sources = records(examined.checklist, analysis.cues, case.study.y, case.classes)
    found = Findings(
        method=examined.options.method,
        positive=case.classes[1],
        negative=case.classes[0],
        verdict=examined.verdict.kind,
        auc=auc.value,
        auc_interval=(auc.low, auc.high),
        p_value=analysis.p_value,
        summary=examined.verdict.summary,
        images={name: (case.study.y == y).sum() for y, name in enumerate(case.classes)},
        patients={name: case.study.patients(y) for y, name in enumerate(case.classes)},
        lesions=case.background.mode,
        adjusted_for=case.adjusted,
        split=Auc(split.value, (split.low, split.high)) if split else None,
        by_margin=[
            AucAtMargin(each.value, (each.low, each.high), margin) for margin, each in examined.by_margin
        ],
        weakest_cue=power.weakest_cue(case),
        design=design_sentence(case, np.random.default_rng(examined.options.seed)),
        source=sources_sentence(sources, case.names),
        route=route_sentence(explanation.columns),
        attributes=tuple(_cue(examined, at) for at in range(len(analysis.cues)) if at not in reviewed.taught),
        taught=tuple(_taught(examined, at) for at in reviewed.taught) or None,
        review=tuple(reviewed.changes) or None,
        audit_id=examined.searched.id,
        checklist=checked or None,
        hidden_sources=sources or None,
        columns=explanation.columns or None,
        drop={name: getattr(cost.price.overall, name).value for name in METRICS} if cost.price else None,
        cost=cost.price,
        unpriced=cost.unpriced,
        debiased=cost.remedies.record if cost.remedies else None,
        skipped=tuple(case.skipped),
        duplicates=tuple(dict.fromkeys(tuple(dict.fromkeys(names)) for names in named(case.copies))),
        next_steps=explanation.steps,
        reach=explanation.distance.kind if explanation.distance else None,
        trace=explanation.trace.links,
        leaks=NamedLeaks(
            named(leaks.conflicting_labels), named(leaks.copies_across_splits), leaks.groups_across_splits
        ),
        notes=tuple(case.notes),
        settings=_settings(case, examined.options),
        provenance=examined.searched.run.provenance,
    )
    return as_stored(found)


def saved_audit(examined: Examined) -> SavedAudit:
    case, cues, describer = examined.case, examined.analysis.cues, examined.case.images.extractor.describer
    sides, units = [case.study.y == side for side in (0, 1)], case.study.units
    found, lessons = examined.searched.analysis.cues, examined.reviewed.lessons
    origins = dict(
        zip((at for at, cue in enumerate(found) if not cue.known), examined.searched.origins, strict=True)
    )
    blind = [found[at] for at in origins]
    fitted = dict(examined.analysis.fitted)
    if blind and case.background.mode != "border":
        twins = partial(unmasked.fit, case.images, case.study, blind)
        fitted |= case.recalled(dict[str, np.ndarray], ("twins", blind), twins)
    for at, lesson in lessons.items():
        fitted |= lesson.arrays(at)
    if fitted:
        fitted[SIGNATURES] = case.images.extractor.cache.recalled(
            np.ndarray,
            ("signatures", [seen.content for seen in case.images.seen]),
            lambda: signatures(map(case.images.thumbnail, range(len(case)))),
        )

    def saved_cue(at: int) -> SavedCue:
        cue, what = cues[at], examined.explanation.descriptions[at].what
        negative, positive = (Rate.of(cue.flags[side], units[side]) for side in sides)
        rate = Rate.of(cue.flags, units)
        return SavedCue(
            cue.name or cue_id(at),
            1 if cue.side else 0,
            cue.local,
            cue.threshold,
            what,
            rate,
            (negative, positive),
            cue.known.conditions if cue.known else (),
            origins.get(at),
            examined.explanation.descriptions[at].nature,
            taught=bool(cue.name),
            refitted=at in lessons,
            ruled_out=bool(_ruled_out(examined, at)),
        )

    return SavedAudit(
        source=examined.searched.run.priced.source,
        method=examined.options.method,
        network=examined.options.backbone,
        classes=[
            SavedClass(name, sorted({case.dataset.labels[row] for row in case.rows[side]}))
            for name, side in zip(case.classes, sides, strict=True)
        ],
        features=SavedFeatures(
            describer.recipe,
            describer.backbone,
            describer.weights,
            describer.precision,
            SavedTiling(**vars(describer.tiling)),
        ),
        scale=case.dataset.scale,
        lesions=case.background.mode,
        margin=examined.options.margin,
        cues=list(map(saved_cue, range(len(cues)))),
        fitted=fitted,
    )


def _cue(examined: Examined, at: int) -> ReportedCue:
    cue, description = examined.analysis.cues[at], examined.explanation.descriptions[at]
    return ReportedCue(
        id=cue.name or cue_id(at),
        points_to=examined.case.classes[cue.side],
        p_value=cue.p_value,
        description=description.sentence,
        kind=description.kind,
        place=description.place,
        sources=tuple(examined.explanation.trace.sources(cue.name or cue_id(at))),
        local=cue.local,
        threshold=cue.threshold,
        flagged=dict(zip(examined.case.classes, description.shares, strict=True)),
        nature=description.nature,
        check=description.check,
        ruled_out=_ruled_out(examined, at),
    )


def _taught(examined: Examined, at: int) -> TaughtCue:
    own = examined.reviewed.taught[at]
    return TaughtCue(
        **vars(_cue(examined, at)),
        passed=own.passed,
        finding=own.finding,
        examples=int(own.marked.has.sum()),
        counter_examples=int((~own.marked.has).sum()),
        tested=own.tested,
    )


def _ruled_out(examined: Examined, at: int) -> Literal["anatomy", "dismissed"] | None:
    opinion = examined.reviewed.opinions.get(examined.analysis.cues[at].name or cue_id(at))
    return opinion.ruling if opinion and opinion.ruling != "artefact" else None


def _settings(case: Case, options: AuditOptions) -> dict[str, str]:
    describer, mode = case.images.extractor.describer, case.background.mode
    tiles = options.grid or f"about {describer.tiling.count}"
    return {
        "Method": options.method,
        "Backbone": f"{Path(describer.backbone).name}, {describer.precision} on {describer.device}",
        **training.settings(options),
        "Tiles": f"{tiles} an image, seen at {describer.tiling.size} px",
        "Lesions": _UNMATCHED if options.published and mode == "dropped" else _HIDING[mode],
        "Margin": f"{options.margin:.0%} of the image's side",
        "Adjusted for": ", ".join(case.adjusted) or "nothing",
        "Comparisons corrected for": str(case.comparisons),
        "Seed": str(options.seed),
    }
