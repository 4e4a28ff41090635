"""Timing a command as a user would run it."""

import os
import subprocess
import sys
import time


def timed(*arguments, cache, threads=None):
    """Seconds and peak gigabytes of one `sidelong` command."""
    settings = {"SIDELONG_CACHE": str(cache)} | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    start = time.perf_counter()
    command = [sys.executable, "-m", "sidelong", *map(str, arguments)]
    with subprocess.Popen(
        command, env=os.environ | settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6
