"""Time and memory of `sidelong rules`, from a CSV file to its report (docs/validation/rules.md)."""

import cyclopts
import numpy as np
import pyarrow as pa
import pyarrow.csv
from harness import header, row, scratch, timed

from sidelong.synthetic import tables


def measure(rows, *flags):
    if "--time" in flags:
        data = tables.censored(rows, seed=0, columns=49, planted=20).data
    else:
        data = tables.monotonic(rows, seed=0, columns=50, planted=20).data
    if "--group" in flags:
        data = data.append_column("patient", pa.array(np.arange(rows) // 4))
    with scratch() as folder:
        pyarrow.csv.write_csv(data, folder / "table.csv")
        run = timed("rules", folder / "table.csv", "--target", "y", "--out", folder / "out", *flags)
    row(f"{rows:,}", " ".join(flags), run.seconds, run.cpu_seconds, run.peak_gb)


def main(*, rows: int = 1_000_000, only: str = ""):
    """Test all pairs of 50 columns in so many rows. `only` names some of the runs, as in plain,adjust."""
    runs = {
        "plain": (),
        "adjust": ("--adjust",),
        "group": ("--group", "patient"),
        "time": ("--time", "time"),
        "time-adjust": ("--time", "time", "--adjust"),
    }
    header("Rows", "Flags", "Seconds", "CPU seconds", "Peak GB")
    for name in only.split(",") if only else runs:
        measure(rows, *runs[name])


if __name__ == "__main__":
    cyclopts.run(main)
