"""The command line: flags in, one API call, a summary out.

Command modules import the API inside their function, which keeps `--help` quick.
"""

import ctypes
import gc
import io
import platform
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

import sidelong
from sidelong.cli.audit import audit, cache, demo, weights
from sidelong.cli.cimnist import cimnist
from sidelong.cli.compare import compare
from sidelong.cli.editing import challenge, clean
from sidelong.cli.fix import fix
from sidelong.cli.inspect import inspect
from sidelong.cli.rules import rules
from sidelong.cli.screen import screen
from sidelong.cli.terminal import complain, showing_progress
from sidelong.errors import InputError

_KEPT_MEMORY = ((-1, 2**28), (-3, 2**25))  # M_TRIM_THRESHOLD and M_MMAP_THRESHOLD

app = App(
    name="sidelong",
    help="See what a model would really learn from a medical dataset, before anyone trains on it.",
    version=sidelong.__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), allow_leading_hyphen=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
app.command(audit)
app.command(cache)
app.command(challenge)
app.command(cimnist)
app.command(clean)
app.command(compare)
app.command(demo)
app.command(fix)
app.command(inspect)
app.command(rules)
app.command(screen)
app.command(weights)


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    try:
        with showing_progress():
            return app(list(arguments), exit_on_error=False) or 0
    except CycloptsError:  # cyclopts has already explained the flag
        return 2
    except InputError as error:
        complain(str(error))
        return 2
    except KeyboardInterrupt:
        complain("Interrupted. Run the same command again to resume.")
        return 130


def tune_memory() -> None:
    """Only for a process that is ours, since the settings last."""
    gc.set_threshold(50_000)  # importing the libraries makes a million objects, none of them garbage
    if platform.libc_ver()[0] == "glibc":  # or it fetches the memory of each large array anew from the system
        for setting, size in _KEPT_MEMORY:
            ctypes.CDLL(None).mallopt(setting, size)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may hold letters that the terminal cannot show
        sys.stdout.reconfigure(errors="replace")
    tune_memory()
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
