"""Whether a rule holds at every site or period."""

from dataclasses import replace

import numpy as np
from scipy import special

from sidelong.results.rules_records import Rule, SiteEffect, Sites
from sidelong.tabular.candidates import Candidate
from sidelong.tabular.models import Model, Models
from sidelong.tabular.variables import Variable

_LEVEL = 0.05
_UNLIKE = 0.01  # the p-value of heterogeneity below which a site may be said to lack the effect
_TRACE = 0.5  # of the other sites' effect; a site that surely has less, and perhaps none, lacks it


def replicated(rule: Rule, candidate: Candidate, models: Models, sites: Variable) -> Rule:
    model = _by_site(candidate, _scores(rule, candidate), models, sites)
    if model is None:
        return rule
    fit, own = model.fit, _own(model, sites)
    known, effects, errors = fit.estimable(own), own @ fit.coefficients, fit.error(own, cautious=True)
    rows = np.bincount(sites.codes[model.rows], minlength=sites.size)
    half = fit.z95 * fit.error(own)
    shown = np.column_stack([effects, effects - half, effects + half])
    shown = shown if models.scale else np.exp(shown.clip(-50, 50))
    records = tuple(
        SiteEffect(site, int(count), *((effect, (low, high)) if is_known else (None, None)))
        for site, count, is_known, (effect, low, high) in zip(
            sites.levels, rows, known, shown.tolist(), strict=True
        )
    )
    if known.sum() < 2:
        return replace(rule, sites=Sites(models.measure, records, None, ()))
    heterogeneity = fit.p_value(own[known][1:] - own[known][0])
    effects, errors = (candidate.sign or 1) * effects[known], errors[known]
    z, precision = effects / errors, errors**-2.0
    elsewhere = (precision @ effects - precision * effects) / np.maximum(precision.sum() - precision, 1e-300)
    one, among_all = (-special.stdtrit(fit.freedom, _LEVEL / tries) for tries in (1, len(z)))
    lacks = (heterogeneity < _UNLIKE) & (z < one) & (effects + one * errors < _TRACE * elsewhere)
    against = (z < -among_all) | lacks
    rests_on_none = (elsewhere * np.sqrt(precision.sum() - precision) > one).all()
    holds = (z > one).all() or (heterogeneity > _LEVEL and rests_on_none)
    names = tuple(sites.levels[at] for at in np.flatnonzero(known)[against])
    replicates = False if names else True if holds else None
    return replace(rule, replicates=replicates, sites=Sites(models.measure, records, heterogeneity, names))


def heterogeneity(variable: Variable, models: Models, sites: Variable) -> float:
    """The p-value for a column's trend being the same at every site. Opposite trends can cancel out."""
    candidate = Candidate("monotonic", (variable,), models.cohort.target, np.empty(0))
    if (model := _by_site(candidate, [variable.codes / (variable.size - 1)], models, sites)) is None:
        return 1.0
    own = _own(model, sites)
    own = own[model.fit.estimable(own)]
    return model.fit.p_value(own[1:] - own[0]) if len(own) > 1 else 1.0


def _scores(rule: Rule, candidate: Candidate) -> list[np.ndarray]:
    """The rule as a number from 0 to 1 for each row, and then what it must be taken beyond."""
    if candidate.kind == "synergy":
        first, second = (
            each.codes >= cut for each, cut in zip(candidate.variables, candidate.halves, strict=True)
        )
        return [first & second, first, second]
    variable = candidate.variables[0]
    if candidate.sign:
        return [variable.codes / (variable.size - 1)]
    risks = np.array([cell.risk for cell in rule.risks], float)
    return [
        np.nan_to_num((risks - np.nanmin(risks)) / (np.nanmax(risks) - np.nanmin(risks) or 1))[variable.codes]
    ]


def _by_site(candidate: Candidate, scores: list[np.ndarray], models: Models, sites: Variable) -> Model | None:
    """One model for all, in which each site has its own level of risk and its own effect of each score."""
    terms = models.terms(sites, *candidate.variables)
    if len(scores) == 1:
        del terms[candidate.names[0]]
    members = sites.codes[:, None] == np.arange(sites.size)
    extra = np.hstack([members * score[:, None].astype(np.float32) for score in scores])
    extra[~models.complete(candidate.variables)] = np.nan
    return models.fitted(terms, extra)


def _own(model: Model, sites: Variable) -> np.ndarray:
    extra = model.places[""]
    return model.contrast("", np.eye(sites.size, extra.stop - extra.start))
