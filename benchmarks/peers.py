"""cleanlab's Datalab and DataEval on the trap sets that traps.py audits.

python3 -m venv peers && peers/bin/pip install "cleanlab[all]" dataeval
python benchmarks/peers.py peers/bin/python DATA
"""

import json
import subprocess
from pathlib import Path

import cyclopts
import numpy as np
from harness import header, row, scratch
from trap_sets import TRAPS, trap_set

from sidelong.cues.cue import ALPHA

DEFAULT_THRESHOLDS = {"cleanlab": 0.7, "DataEval": 0.3}


def peer_scores(python, labelled):
    """By tool, a score for each pair of pictures and labels."""
    files = {}
    sets = [
        {"images": [files.setdefault(str(each.path), len(files)) for each in pictures], "y": y.tolist()}
        for pictures, y in labelled
    ]
    with scratch() as folder:
        (folder / "sets.json").write_text(json.dumps({"paths": list(files), "sets": sets}))
        script = Path(__file__).with_name("peer_scores.py")
        subprocess.run([python, script, folder], check=True, stdout=subprocess.DEVNULL)
        return json.loads((folder / "scores.json").read_text())


def main(python: Path, data: Path, *, draws: int = 10, shuffles: int = 10):
    """`python` runs the peers. Each draw's labels are also shuffled, to match a threshold to each trait."""
    rng = np.random.default_rng(0)
    sets = [trap_set(trap, data, seed)[:2] for trap in TRAPS.values() for seed in range(draws)]
    labelled = [
        (pictures, rng.permutation(y) if at else y) for pictures, y in sets for at in range(1 + shuffles)
    ]
    columns = {}
    for tool, scores in peer_scores(python, labelled).items():
        trapped, shuffled = np.split(np.reshape(scores, (len(TRAPS), draws, -1)), [1], axis=2)
        matched = np.quantile(shuffled, 1 - ALPHA, axis=(1, 2), method="lower", keepdims=True)
        for name, threshold in (("default", DEFAULT_THRESHOLDS[tool]), ("matched", matched)):
            hits = [f"{count}/{draws}" for count in (trapped > threshold).sum(axis=(1, 2))]
            columns[f"{tool}, {name}"] = [*hits, f"{(shuffled > threshold).sum()}/{shuffled.size}"]
    header("Trait", *columns)
    for cells in zip([*TRAPS, "False alarms"], *columns.values(), strict=True):
        row(*cells)


if __name__ == "__main__":
    cyclopts.run(main)
