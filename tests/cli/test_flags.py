import inspect
import re
import subprocess
import sys
from dataclasses import fields

import pytest

import sidelong
from sidelong.cli import run
from sidelong.commands.audit.options import AuditOptions
from sidelong.commands.challenge.options import ChallengeOptions
from sidelong.commands.clean.options import CleanOptions
from sidelong.commands.compare.options import CompareOptions
from sidelong.commands.inspect.options import InspectOptions
from sidelong.commands.saved.options import SavedOptions

FUNCTIONS = [name for name in sidelong.__all__ if name.islower()]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_argument_is_explicit_and_documented(name):
    function = getattr(sidelong, name)
    for argument in inspect.signature(function).parameters.values():
        assert argument.kind not in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL)
        assert re.search(rf" {argument.name}: |`{argument.name}`", function.__doc__)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("audit", AuditOptions),
        ("screen", SavedOptions),
        ("inspect", InspectOptions),
        ("challenge", ChallengeOptions),
        ("clean", CleanOptions),
        ("compare", CompareOptions),
    ],
)
def test_the_keywords_are_the_options_with_their_defaults(name, options):
    arguments = inspect.signature(getattr(sidelong, name)).parameters.values()
    keywords = {each.name: each.default for each in arguments if each.kind is each.KEYWORD_ONLY}
    assert set(keywords) == {each.name for each in fields(options)}
    assert all(keywords[each.name] in (None, each.default) for each in fields(options))


@pytest.mark.parametrize(("flags", "margin"), [([], 0), (["--margin", "0.02"], 0.02)])
def test_a_given_value_is_kept_though_it_is_the_default(flags, margin, monkeypatch):
    def stop(source, out, options):
        assert (options.margin, options.method) == (margin, "klotskinet")
        raise KeyboardInterrupt

    monkeypatch.setattr("sidelong.commands.audit.opening.opened", stop)
    assert run(["audit", "data", "--out", "out", "--published", *flags]) == 130


def test_help_is_grouped_and_loads_no_numpy():
    script = (
        "import sys, sidelong.cli as cli; cli.run(['audit', '--help']); assert 'numpy' not in sys.modules"
    )
    shown = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    order = [
        "Everyday flags",
        "--positive",
        "How the dataset is read",
        "--window",
        "Training a network",
        "--epochs",
    ]
    assert sorted(order, key=shown.index) == order
