"""Ratios, errors and risks beside those of R's survival, rms and survey (docs/validation/rules.md)."""

import io
import subprocess
from pathlib import Path

import cyclopts
import numpy as np
import pandas as pd
from harness import header, row

import sidelong

COX = "coxph(Surv({time}, y) ~ TERMS, d)"
SURVEY = {"weights": "WTMEC2YR", "strata": "SDMVSTRA", "group": "SDMVPSU"}
DESIGN = "svydesign(~SDMVPSU, strata=~SDMVSTRA, weights=~WTMEC2YR, nest=TRUE, data=d)"
# Each study's table, its outcome in R, its columns, its flags, and its model in R.
STUDIES = {
    "GBSG, Cox": ("gbsg", "status", "age meno size grade nodes pgr er hormon", {"time": "rfstime"}, COX),
    "Lung, Cox": ("lung", "status - 1", "age sex ph.karno wt.loss", {"time": "time"}, COX),
    "flchain, Cox": ("flchain", "death", "age sex kappa lambda creatinine", {"time": "futime"}, COX),
    "Rotterdam, Cox": ("rotterdam", "death", "age meno nodes pgr hormon chemo", {"time": "dtime"}, COX),
    "nafld1, Cox": ("nafld1", "status", "age male bmi", {"time": "futime"}, COX),
    "Retinopathy, Cox by patient": (
        *("retinopathy", "status", "trt age risk", {"time": "futime", "group": "id"}),
        "coxph(Surv(futime, y) ~ TERMS, d, cluster=id)",
    ),
    "Heart, start and stop": (
        *("heart", "event", "age year surgery transplant", {"time": "stop", "start": "start", "group": "id"}),
        "coxph(Surv(start, stop, y) ~ TERMS, d, cluster=id)",
    ),
    "PBC, logistic (rms)": (
        "pbc",
        "1 * (status == 2)",
        "age sex bili albumin",
        {},
        "lrm(y ~ TERMS, d, eps=1e-9)",
    ),
    "PBC, ordinal (rms)": (
        "pbc",
        "stage",
        "age sex bili albumin platelet",
        {},
        "lrm(y ~ TERMS, d, eps=1e-9)",
    ),
    "PBC, linear (rms)": (
        *("pbc", "albumin", "age sex bili", {}),
        "{{g <- robcov(ols(y ~ TERMS, d, x=T, y=T)); g$var <- g$var * g$stats['n'] / g$df.residual; g}}",
    ),
    "nwtco, weighted Cox (survey)": (
        "transform(subset(nwtco, rel | in.subcohort), w=ifelse(rel == 1, 1, 5.9))",
        *("rel", "histol age study", {"time": "edrel", "weights": "w", "strata": "instit"}),
        "svycoxph(Surv(edrel, y) ~ TERMS, svydesign(~1, strata=~instit, weights=~w, data=d))",
    ),
    "NHANES, logistic (survey)": (
        *("NHANESraw", "1 * (Diabetes == 'Yes')", "Age Gender BMI TotChol", SURVEY),
        f"svyglm(y ~ TERMS, {DESIGN}, family=quasibinomial, epsilon=1e-12)",
    ),
    "NHANES, linear (survey)": (
        "NHANESraw",
        "BPSysAve",
        "Age Gender BMI",
        SURVEY,
        f"svyglm(y ~ TERMS, {DESIGN})",
    ),
}


def in_r(rscript, code, table=None):
    start = "suppressMessages({library(survival); library(rms); library(survey)}); "
    start += 'd <- read.csv("stdin", na.strings=""); ' * (table is not None)
    command = [rscript, "-e", f"{start}write.csv({{{code}}}, row.names=FALSE)"]
    given = None if table is None else table.to_csv(index=False)
    return pd.read_csv(
        io.StringIO(subprocess.run(command, input=given, text=True, check=True, stdout=-1).stdout)
    )


def ratios_in_r(rscript, table, result, model):
    """Each column's coefficient and error, alone and beside the others with the knots that sidelong used."""
    columns, knots = [term.column for term in result.ratios.terms], result.ratios.knots

    def held(name):
        if knots.get(name):
            return f"rcs({name}, c{knots[name]})"
        return name if name in knots or table[name].nunique() == 2 else f"factor({name})"

    formulas = [
        [name, *(held(other) for other in columns if other != name and full)]
        for name in columns
        for full in (0, 1)
    ]
    first = "i <- which(!grepl('Intercept|y>=', names(coef(f))))[1]; c(coef(f)[i], sqrt(vcov(f)[i, i]), PH)"
    first = first.replace("PH", "cox.zph(f)$table[1, 'p']" if model.endswith(", d)") else "NA")
    fits = (f"{{f <- {model.replace('TERMS', ' + '.join(terms))}; {first}}}" for terms in formulas)
    return in_r(rscript, f"rbind({', '.join(fits)})", table).to_numpy()


def risks_in_r(rscript, table, time, result):
    """How far the Kaplan-Meier risks of each column of two values, and their limits, are from R's."""
    gaps = []
    for rule in (rule for rule in result.rules if len(rule.risks) == 2):
        fit = f'survfit(Surv({time}, y) ~ {rule.variables[0]}, d, conf.type="log-log")'
        code = f"s <- summary({fit}, times={result.follow_up.horizon}); 1 - cbind(s$surv, s$upper, s$lower)"
        gaps.append(
            np.abs(
                [[each.risk, *each.interval] for each in rule.risks] - in_r(rscript, code, table).to_numpy()
            ).max()
        )
    return f"{max(gaps):.0e}" if gaps else ""


def main(rscript: str = "Rscript", nhanes: Path | None = None, *, only: str = ""):
    """`rscript` is R's program, and `nhanes` a CSV copy of NHANESraw. The rest come with survival.

    `only` keeps the studies whose names start with it.
    """
    header("Cohort and model", "Ratios", "Errors", "Proportional hazards: p", "Risks")
    for name, (source, outcome, columns, flags, model) in STUDIES.items():
        if (source == "NHANESraw" and not nhanes) or not name.startswith(only):
            continue
        source = f"read.csv('{nhanes}')" if source == "NHANESraw" else source
        table = in_r(
            rscript, f"transform({source}, y={outcome})[c{('y', *columns.split(), *flags.values())}]"
        )
        result = sidelong.rules(table, "y", adjust=columns.split(), synergy=False, **flags)
        theirs = ratios_in_r(rscript, table, result, model.format(**flags))
        ours = np.array(
            [[each.ratio, each.error] for term in result.ratios.terms for each in (term.crude, term.adjusted)]
        )
        ratios = theirs[:, 0] if result.ratios.kind == "mean difference" else np.exp(theirs[:, 0])
        cells = [
            f"{np.abs(own / other - 1).max():.0e}"
            for own, other in zip(ours.T, (ratios, theirs[:, 1]), strict=True)
        ]
        if model == COX:
            cells.append(
                f"{np.abs([term.proportional for term in result.ratios.terms] - theirs[1::2, 2]).max():.0e}"
            )
            cells.append(
                risks_in_r(rscript, table, flags["time"], sidelong.rules(table, "y", synergy=False, **flags))
            )
        row(name, *cells, *[""] * (4 - len(cells)))


if __name__ == "__main__":
    cyclopts.run(main)
