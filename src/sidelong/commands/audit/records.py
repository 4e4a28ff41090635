"""From the working state of an audit's comparisons to the plain result that outlives it."""

import posixpath
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from sidelong.commands.audit import manifests
from sidelong.commands.audit.comparison import Examined
from sidelong.commands.saved.edits import with_edits
from sidelong.copies.signatures import signatures
from sidelong.cues import store
from sidelong.cues.checklist import Entry
from sidelong.cues.cue import Cue
from sidelong.cues.sources import SOURCE
from sidelong.exhibits.album import key_of
from sidelong.exhibits.audit import exhibits
from sidelong.exhibits.scores_table import coco, scores_table
from sidelong.explain import advice, causes, margins, sentences
from sidelong.explain.design import design_sentence
from sidelong.explain.routes import route_sentence
from sidelong.explain.subgroups import subgroups
from sidelong.progress import announce
from sidelong.report.images import audit_page
from sidelong.report.page import Page
from sidelong.results import findings as records
from sidelong.results import saved
from sidelong.results.audit import SPLIT, TRAINING, AuditResult, Contents
from sidelong.results.cost import Debiased, Subgroup
from sidelong.results.documents import PUBLISH, REPORT, as_stored
from sidelong.results.exhibits import AuditExhibits, Commands
from sidelong.results.findings import Findings
from sidelong.results.provenance import Provenance
from sidelong.stats.metrics import METRICS
from sidelong.wording import slug

_VERDICTS, _DECISIONS = ("found", "inconclusive", "not_found"), ("unusable", "fixable", "undecided", "usable")
_REFERENCE = 500  # images whose measures are saved, for new ones to be compared with


@dataclass(frozen=True)
class Origin:
    provenance: Provenance
    commands: Commands


def result_of(examined: list[Examined], origin: Origin) -> AuditResult:
    """The comparison that matters most comes first."""
    announce("Drawing the report")
    ranked = sorted(examined, key=_urgency)
    names = (f"{n}-{slug(each.case.classes[1]) or 'class'}" for n, each in enumerate(ranked[1:], 2))
    found = {
        name: findings(each, origin.provenance) for name, each in zip([".", *names], ranked, strict=True)
    }
    if len(found) > 1:
        found["."] = replace(found["."], comparisons=[_listed(*pair) for pair in found.items()])
    split = manifests.split(ranked[0].case, ranked[0].options.seed)
    contents = []
    for (folder, own), each in zip(found.items(), ranked, strict=True):
        case = each.case
        others = [
            (posixpath.relpath(f"/{there}/{REPORT}", f"/{folder}"), other)
            for there, other in found.items()
            if there != folder
        ]
        images = scores_table(case.images, case.dataset, case.rows, each.tested.analysis.scores, each.cues)
        lists = {SPLIT: split} | manifests.subsets(case, each.assessment.kept)
        lists[TRAINING] = manifests.training(case, split, each.leaks, each.cues)
        html, files = page(each, own, origin.commands, others)
        files[f"{PUBLISH}/boxes.coco.json"] = coco(case, images, own.cues)
        contents.append(Contents(own, images, saved_audit(each), lists, html, files))
    return AuditResult._of(*contents)


def page(examined: Examined, found: Findings, commands: Commands, others: list[tuple[str, Findings]]) -> Page:
    return audit_page(found, exhibits_of(examined), commands, others)


def exhibits_of(each: Examined) -> AuditExhibits:
    distance, vectors = margins.distance(each.by_margin), each.given.embeddings
    shown = exhibits(
        each.case,
        each.tested.analysis,
        each.cues,
        each.causes[: causes.MOST],
        each.tested.checklist,
        each.trace,
        each.leaks,
        None if vectors is None else vectors[each.case.rows],
        pictured=not each.options.no_images,
    )
    samples, opinions = each.case.dataset.samples, each.reviewed.opinions.items()
    earlier = [
        [cue, *key_of(samples[row]), int(has)] for cue, own in opinions for row, has in own.marks.items()
    ]
    rulings = {cue: {"name": own.name or "", "nature": own.ruling or ""} for cue, own in opinions}
    return replace(
        shown,
        matched=each.case.masked and not each.options.published,
        distance=distance.sentence if distance and each.tested.verdict.kind == "found" else "",
        activations=each.assessment.activations,
        review={"marks": earlier, "cues": rulings},
    )


def findings(each: Examined, provenance: Provenance) -> Findings:
    case, tested, analysis, cues = each.case, each.tested, each.tested.analysis, each.cues
    auc, split, price, leaks, verdict = (
        analysis.auc,
        analysis.split_auc,
        each.assessment.price,
        each.leaks,
        tested.verdict,
    )

    def named(sets: list[list[int]]) -> list[list[str]]:
        return [[case.dataset.samples[row].name for row in members] for members in sets]

    checked = [_checked(entry, tested.cues, case.classes) for entry in tested.checklist.entries]
    sources = [
        record
        for record, entry in zip(checked, tested.checklist.entries, strict=True)
        if entry.cue.name.check == SOURCE
    ]
    distance, asked = margins.distance(each.by_margin), causes.questions(cues)
    before = each.causes if cues is tested.cues else causes.causes(tested.cues, case.study)
    crossing = bool(leaks.groups_across_splits or leaks.copies_across_splits)
    found = Findings(
        method=each.options.method,
        positive=case.classes[1],
        negative=case.classes[0],
        verdict=verdict.kind,
        decision=each.decision,
        causes=cause_records(each.causes, case.names),
        first_step=sentences.first_step(each.decision, each.causes, each.pressing, case, verdict, crossing),
        questions=tuple(records.Question(cue.id, sentences.question(cue, case)) for cue in asked),
        forecast=each.forecast,
        auc=auc.value,
        auc_interval=(auc.low, auc.high),
        p_value=verdict.p_value,
        summary=sentences.summary(case, verdict, analysis, before),
        images={name: (case.study.y == y).sum() for y, name in enumerate(case.classes)},
        patients={name: case.study.patients(y) for y, name in enumerate(case.classes)},
        grouped=case.grouped,
        lesions=case.background.mode,
        adjusted_for=case.adjusted,
        split=records.Auc(split.value, (split.low, split.high)) if split else None,
        by_margin=[
            records.AucAtMargin(own.value, (own.low, own.high), margin) for margin, own in each.by_margin
        ],
        weakest_cue=sentences.weakest_cue(case),
        design=design_sentence(case, np.random.default_rng(each.options.seed)),
        source=sentences.of_sources(sources, tested.checklist.propose(), case.names),
        route=route_sentence(each.columns),
        attributes=tuple(_reported(cue, each) for cue in cues if not cue.teaching),
        taught=tuple(_taught(cue, each) for cue in cues if cue.teaching) or None,
        review=tuple(each.reviewed.changes) or None,
        audit_id=tested.id,
        checklist=[record for record in checked if record not in sources] or None,
        hidden_sources=sources or None,
        columns=each.columns or None,
        embeddings=each.own_view,
        drop={name: getattr(price.overall, name).value for name in METRICS} if price else None,
        cost=price,
        subgroups=_subgroups(each),
        unpriced=each.assessment.unpriced,
        debiased=Debiased({}, None, None, each.assessment.lists) if each.assessment.lists else None,
        skipped=tuple(case.skipped),
        duplicates=tuple(dict.fromkeys(tuple(dict.fromkeys(names)) for names in named(case.copies))),
        next_steps=advice.steps(case, verdict, cues, each.causes, each.trace, each.columns, leaks),
        reach=distance.kind if distance and verdict.kind == "found" else None,
        trace=each.trace.links,
        leaks=records.NamedLeaks(
            named(leaks.conflicting_labels), named(leaks.copies_across_splits), leaks.groups_across_splits
        ),
        notes=tuple(case.notes),
        settings=_settings(each),
        provenance=provenance,
    )
    return as_stored(found)


def cause_records(
    found: list[causes.Cause], names: tuple[str, str], groups: str = "classes"
) -> tuple[records.Cause, ...]:
    return tuple(
        records.Cause(
            f"c{number}",
            cause.kind,
            sentences.of_cause(cause, names, groups),
            cause.ids,
            cause.auc if cause.evidence else None,
        )
        for number, cause in enumerate(found[: causes.MOST], 1)
    )


def saved_audit(each: Examined) -> saved.SavedAudit:
    case, describer = each.case, each.case.images.extractor.describer
    cues, arrays = store.packed(each.cues)
    if fitted := each.tested.analysis.fitted | arrays:
        fitted[saved.SIGNATURES] = case.images.extractor.cache.recalled(
            np.ndarray,
            ("signatures", [seen.content for seen in case.images.seen]),
            lambda: signatures(
                map(case.images.unread_thumbnail, range(len(case))), case.images.extractor.spread
            ),
        )
        rows = np.random.default_rng(0).permutation(np.unique(case.study.units, return_index=True)[1])
        fitted |= case.images.measures().take(rows[:_REFERENCE]).arrays()
    audit = saved.SavedAudit(
        source=each.given.source,
        method=each.options.method,
        network=each.options.backbone,
        classes=[
            saved.SavedClass(name, sorted({case.dataset.labels[row] for row in case.rows[case.study.y == y]}))
            for y, name in enumerate(case.classes)
        ],
        features=saved.SavedFeatures(
            describer.recipe,
            describer.backbone,
            describer.weights,
            describer.precision,
            saved.SavedTiling(**vars(describer.tiling)),
        ),
        scale=case.dataset.scale,
        lesions=case.background.mode,
        margin=each.options.margin,
        cues=cues,
        fitted=fitted,
        most_auc=each.options.most_auc,
    )
    return with_edits(
        audit, case.images.take(_examples(each.cues, len(case))), pixels=not each.options.no_images
    )


def _examples(cues: list[Cue], count: int) -> np.ndarray:
    """The images that edits are learned from: some by lot, and some more with each cue and without it."""
    order = np.random.default_rng(0).permutation(count)
    own = (order[cue.flags[order] == has][: _REFERENCE // 10] for cue in cues for has in (False, True))
    return np.unique(np.concatenate([order[:_REFERENCE], *own]))


def _subgroups(each: Examined) -> list[Subgroup] | None:
    if (model := each.given.predictions) is None:
        return None
    case, rng = each.case, np.random.default_rng(each.options.seed)
    scores = model.scores[case.rows]
    return subgroups(scores, case.study, each.causes, each.tested.checklist, each.trace, rng) or None


def _checked(entry: Entry, cues: list[Cue], classes: tuple[str, str]) -> records.Checked:
    own = entry.cue
    attribute = next(
        (cue.id for cue in cues if any(each.scores is own.scores for each in (cue, *cue.also))), None
    )
    shares = dict(zip(classes, own.evidence.shares, strict=True))
    return records.Checked(own.id, own.name.text, shares, own.evidence.p_value, entry.outcome, attribute)


def _reported(cue: Cue, each: Examined) -> records.ReportedCue:
    return records.ReportedCue(
        id=cue.id,
        points_to=each.case.classes[cue.evidence.side],
        p_value=cue.evidence.p_value,
        description=sentences.description(cue, each.case.names),
        kind=cue.name.kind,
        place=cue.name.place,
        sources=tuple(each.trace.sources(cue.id)),
        local=cue.name.local,
        threshold=cue.threshold,
        flagged=dict(zip(each.case.classes, cue.evidence.shares, strict=True)),
        nature=cue.name.nature,
        check=cue.name.check,
        ruled_out=None if cue.ruling == "artefact" else cue.ruling,
    )


def _taught(cue: Cue, each: Examined) -> records.TaughtCue:
    own = cue.teaching
    assert own
    return records.TaughtCue(
        **vars(_reported(cue, each)),
        passed=own.passed,
        finding=sentences.of_teaching(cue, each.case.names),
        examples=own.examples,
        counter_examples=own.counter_examples,
        tested=sum(rate.images for rate in own.tested or ()),
    )


def _settings(each: Examined) -> dict[str, str]:
    case, options, describer = each.case, each.options, each.case.images.extractor.describer
    training = {}
    if options.trains:
        from sidelong.commands.audit import replication

        training = {"Training": replication.training(options)}
    hiding = "tiles that touch a lesion, or one borrowed from the other class, are dropped"
    if options.published:
        hiding = "tiles that touch an image's own lesion are dropped, as published"
    return {
        "Method": options.method,
        "Backbone": f"{Path(describer.backbone).name}, {describer.precision} on {describer.device}",
        **training,
        "Tiles": f"{options.grid or f'about {describer.tiling.count}'} an image, seen at "
        f"{describer.tiling.size} px",
        "Lesions": hiding if case.masked else "no masks; only the outer border is searched",
        "Margin": f"{options.margin:.0%} of the image's side",
        "Adjusted for": ", ".join(case.adjusted) or "nothing",
        "Comparisons corrected for": str(case.comparisons),
        "Seed": str(options.seed),
    }


def _urgency(each: Examined) -> tuple[int, int, float, float]:
    worst = max((cause.auc for cause in each.causes if cause.evidence), default=0.5)
    return (
        _VERDICTS.index(each.tested.verdict.kind),
        _DECISIONS.index(each.decision),
        -worst,
        -each.tested.analysis.auc.value,
    )


def _listed(folder: str, found: Findings) -> records.Comparison:
    return records.Comparison(
        folder=folder, **{each.name: getattr(found, each.name) for each in fields(records.Headline)}
    )
