"""Risks, ratios and intervals beside those of R's survival package (docs/validation/rules.md)."""

import io
import subprocess

import cyclopts
import numpy as np
import pandas as pd
from harness import header, row

import sidelong

# Name: the time, the status, the event, a competing event, the patient, the horizon and the columns.
COHORTS = {
    "gbsg": ("rfstime", "status", 1, None, None, 1826, "age meno size grade nodes pgr er hormon"),
    "lung": ("time", "status", 2, None, None, 365, "age sex ph.ecog ph.karno wt.loss"),
    "pbc": ("time", "status", 2, 1, None, 1826, "age edema bili albumin protime stage"),
    "retinopathy": ("futime", "status", 1, None, "id", 36, "trt age risk"),
}


def in_r(rscript, code, table=None):
    start = "library(survival); " + 'd <- read.csv("stdin"); ' * (table is not None)
    command = [rscript, "-e", f"{start}write.csv({{{code}}}, row.names=FALSE)"]
    given = None if table is None else table.to_csv(index=False)
    return pd.read_csv(
        io.StringIO(subprocess.run(command, input=given, text=True, check=True, stdout=-1).stdout)
    )


def risks_in_r(rscript, table, time, horizon, competes):
    state, risk = ("factor(end)", "cbind(s$pstate[, 2], s$lower[, 2], s$upper[, 2])")
    if not competes:
        state, risk = "end", "1 - cbind(s$surv, s$upper, s$lower)"
    fit = f'survfit(Surv({time}, {state}) ~ level, d, conf.type="log-log")'
    return in_r(rscript, f"s <- summary({fit}, times={horizon}, extend=TRUE); {risk}", table).to_numpy()


def ratios_in_r(rscript, table, model):
    terms = "[names(coef(f)) != '(Intercept)', , drop=FALSE]"
    code = f"f <- {model}; exp(cbind(coef(f), confint.default(f))){terms}"
    return in_r(rscript, code, table).to_numpy()


def gap(rscript, table, columns, result, model):
    """The largest relative difference among the crude and adjusted ratios and their limits."""
    found = [(t.crude, t.adjusted) for t in result.ratios.terms]
    ours = np.array([[[each.ratio, *each.interval] for each in pair] for pair in found])
    crude = np.vstack([ratios_in_r(rscript, table, model.format(column)) for column in columns])
    theirs = np.stack([crude, ratios_in_r(rscript, table, model.format("+".join(columns)))], axis=1)
    return f"{np.abs(ours / theirs - 1).max():.0e} in {ours.size}"


def main(rscript: str = "Rscript"):
    """`rscript` is R's program. The cohorts come with its survival package."""
    header("Cohort", "Risks: largest difference", "Hazard ratios: relative", "Odds ratios: relative")
    for name, (time, status, event, competing, group, horizon, columns) in COHORTS.items():
        columns = columns.split()
        table = in_r(rscript, name)[[time, status, *columns, *filter(None, [group])]]
        flags = {"positive": event, "adjust": True, "group": group}
        timed = sidelong.rules(table, status, time=time, horizon=horizon, competing=competing or (), **flags)
        plain = sidelong.rules(table, status, ignore=time, **flags)
        table["end"] = (table[status] == event) + 2 * (table[status] == competing)
        differences = []
        for rule in [] if group else (rule for rule in timed.rules if rule.kind == "monotonic"):
            starts = [float(level.split()[0]) for level in rule.levels[0]]
            values = table[rule.variables[0]].map(lambda value: float(f"{value:.4g}"))
            levelled = table.assign(level=np.searchsorted(starts, values, "right"))[values.notna()]
            if list(levelled.groupby("level").size()) == [
                risk.n for risk in rule.risks
            ]:  # labels are rounded
                theirs = risks_in_r(rscript, levelled, time, horizon, competing)
                pairs = zip(rule.risks, theirs, strict=True)
                differences += [[a.risk, *a.interval] - b for a, b in pairs if 0 < (a.risk or 0) < 1 - 1e-9]
        cox = f"coxph(Surv({time}, end == 1) ~ {{}}, d{f', cluster={group}' * bool(group)})"
        row(
            name,
            f"{np.abs(differences).max():.0e} in {np.size(differences)}" if differences else "",
            gap(rscript, table, columns, timed, cox),
            ""
            if group
            else gap(rscript, table, columns, plain, "glm(end == 1 ~ {}, binomial, d, epsilon=1e-14)"),
        )


if __name__ == "__main__":
    cyclopts.run(main)
