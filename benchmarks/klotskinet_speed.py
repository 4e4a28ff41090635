"""Whole audits by both methods, each from the command line with an empty cache (docs/klotskinet.md).

    python benchmarks/klotskinet_speed.py [SOURCE] [--every-epoch]

By default KlotskiNet stops early, as it does for users. That run is the start of a 30-epoch run, so its ratio
to the fast method is a lower bound. --every-epoch trains for all 30.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from library import BREAST


def timed(source, *flags):
    """Seconds of wall time and of CPU time."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "sidelong", "audit", source, "--out", f"{scratch}/out", *flags]
        start, before = time.perf_counter(), os.times()
        run = subprocess.run(
            command, env=os.environ | {"SIDELONG_CACHE": scratch}, capture_output=True, text=True, check=True
        )
        wall, after = time.perf_counter() - start, os.times()
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        result = json.loads(Path(scratch, "out", "result.json").read_text())
    epochs = run.stderr.count(": epoch ")
    print(
        f"{result['method']}: {wall:.0f} s, {cpu:.0f} s of CPU, {epochs} epochs over the "
        f"folds; {result['verdict']}, AUC {result['auc']:.2f}, p = {result['p_value']:.2g}"
    )
    return wall, cpu


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", default=str(BREAST))
    parser.add_argument("--every-epoch", action="store_true")
    asked = parser.parse_args()
    fast = timed(asked.source)
    network = timed(asked.source, "--method", "klotskinet", *["--patience", "30"] * asked.every_epoch)
    print(f"ratio: {network[0] / fast[0]:.1f} in wall time, {network[1] / fast[1]:.1f} in CPU time")
