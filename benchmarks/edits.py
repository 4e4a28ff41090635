"""challenge, clean and augment, where the exact counterfactual is known (docs/validation/edits.md)."""

import json
from pathlib import Path

import cyclopts
import numpy as np
import pandas as pd
from editing import scenes, trials
from harness import header, row, share
from trap_sets import TRAPS

app = cyclopts.App(help=__doc__)
_USES, _IGNORES, _FOOLED = (
    0.1,
    0.01,
    0.1,
)  # exact effects; and the least loss of AUC that is worth winning back


@app.command
def run(
    data: Path, log: Path, *, source: list[str] | None = None, kind: list[str] | None = None, seed: int = 0
):
    """Add a line to `log` for each planted cue in each source, and for each real trap set (--kind real)."""
    for own in kind or [*scenes.KINDS, "real"]:
        for name in source or (TRAPS if own == "real" else scenes.SOURCES):
            record = trials.real(name, data, seed) if own == "real" else trials.planted(name, own, data, seed)
            with log.open("a") as file:
                file.write(json.dumps(record) + "\n")


@app.command
def tables(*logs: Path):
    """The tables, from the logs that `run` wrote."""
    runs = pd.concat(pd.read_json(log, lines=True) for log in logs)
    planted, real = runs[runs.kind != "real"], runs[runs.kind == "real"]
    found = planted.dropna(subset="cue")
    print(f"The audit found {len(found)} of {len(planted)} planted cues.")
    marks = found.kind.isin(scenes.MARKS)
    columns = [_figures(part) for part in (found[marks], found[~marks], found) if len(part)]
    header("", "Marks", "Properties", "All")
    for name in columns[-1]:
        row(name, *(column[name] for column in columns))
    header(
        "Real trap set",
        "Models of the trait that rely",
        "Balanced models that rely",
        "Audit of the copy",
        "Trait's AUC before",
        "After",
    )
    for _, each in real.dropna(subset="cue").iterrows():
        relies = [own["verdict"] == "relies" for own in each.challenges]
        row(
            each.source,
            sum(relies[:5]),
            sum(relies[5:]),
            each.after,
            each["cue, whole"],
            each["trace, whole"],
        )


def _figures(runs):
    tried = pd.DataFrame([each for own in runs.challenges for each in own])
    size, error = tried.exact.abs(), (tried.effect - tried.exact).abs()
    uses, idle = tried.verdict[size >= _USES], tried.verdict[size < _IGNORES]
    fooled = runs[runs.honest - runs.fooled >= _FOOLED]

    def won(name):
        after = fooled[name].fillna(fooled.fooled)
        return f"{(after - fooled.fooled).sum() / (fooled.honest - fooled.fooled).sum():.0%}"

    return {
        "`relies`, where the exact effect is 0.1 or more": share((uses == "relies").sum(), len(uses)),
        "`relies`, where it is under 0.01": share((idle == "relies").sum(), len(idle)),
        "`ignores`, where it is under 0.01": share((idle == "ignores").sum(), len(idle)),
        "Effect within 20%, or 0.02": share((error <= np.maximum(0.2 * size, 0.02)).sum(), len(tried)),
        "Audit of the copy is not `found`": share((runs.after != "found").sum(), len(runs)),
        **{
            f"AUC: {name}": f"{runs[name].mean():.3f}"
            for name in ("cue, whole", "trace, whole", "trace, close")
        },
        **{
            f"Won back: {name}": won(name)
            for name in ("clean", "clean, raw test", "augment", "weighted", "balanced")
        },
        "AUC lost where the cue was harmless": f"{(runs.harmless - runs['harmless, cleaned']).mean():.3f}",
    }


if __name__ == "__main__":
    app()
