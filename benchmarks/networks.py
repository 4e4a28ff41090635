"""What the benchmarks of trained networks share: sizes that suit a CPU, and the audit's steps one by one."""

from dataclasses import replace

import numpy as np

from sidelong.cache import Cache
from sidelong.commands.audit import replication
from sidelong.commands.audit.cases import prepare, survey_dataset
from sidelong.commands.audit.options import AuditOptions
from sidelong.cues.acceptance import accept
from sidelong.cues.search.method import Fast
from sidelong.features.described import Extractor
from sidelong.features.describer import DEFAULT_BACKBONE, Describer, Request
from sidelong.paper import mil
from sidelong.paper.assessment import assess
from sidelong.paper.klotskinet import KlotskiNet
from sidelong.paper.tiles import Cutter
from sidelong.stats.study import Study

FAST = AuditOptions(no_images=True)
SMALL = replace(FAST, method="klotskinet", epochs=4)


def survey(dataset):
    describer = Describer.create(Request(DEFAULT_BACKBONE, FAST.tiling()))
    return survey_dataset(dataset, Extractor(describer, Cache.default()))


def analyse(surveyed, options, match=True):
    rng = np.random.default_rng(options.seed)
    case = prepare(surveyed, surveyed.dataset.comparisons[0], (), options.margin * match, rng, match)
    method = Fast() if options.method == "fast" else KlotskiNet(replication.plan(options))
    analysis = method.analyse(case, rng)
    return case, replace(analysis, cues=accept([analysis], case.study, case.masked))


def cost_to(model, case, analysis):
    return assess(case, analysis, analysis.cues, model, None, pictured=False, seed=0, source="")


def whole_tiles(surveyed):
    assert not surveyed.reasons
    return Cutter(surveyed.images)


def train_mil(surveyed, tiles):
    study = Study(surveyed.dataset.comparisons[0].y.astype(int), surveyed.units)
    trainer = replication.plan(SMALL).trainer(mil.RULE, tiles, study, Cache.default())
    return mil.Mil.train(trainer)
