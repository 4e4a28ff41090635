"""Time and memory of `sidelong rules` from a CSV file to its report: 50 columns, all pairs.

python benchmarks/rules_speed.py [rows] [options]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

from sidelong.synthetic import tables

COLUMNS = 50


def measure(rows, *flags):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "table.csv"
        data = tables.monotonic(rows, seed=0, columns=COLUMNS, planted=20).data
        if "--group" in flags:
            data = data.append_column("patient", pa.array(np.arange(rows) // 4))
        pyarrow.csv.write_csv(data, path)
        command = [
            sys.executable,
            "-m",
            "sidelong",
            "rules",
            path,
            "--target",
            "y",
            "--out",
            f"{scratch}/out",
        ]
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([*command, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise SystemExit(f"sidelong rules ended with status {process.returncode}")
    print(f"| {rows:,} | {' '.join(flags)} | {seconds:.1f} | {cpu:.1f} | {peak / 1e9:.2f} |", flush=True)


def rows():
    for count in (100_000, 250_000, 500_000, 1_000_000):
        measure(count)


def options():
    measure(1_000_000, "--adjust")
    measure(1_000_000, "--group", "patient")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rows, options)}
    print("| Rows | Flags | Seconds | CPU seconds | Peak GB |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or parts:
        parts[name]()
