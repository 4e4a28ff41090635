import inspect
import re
import subprocess
import sys
from dataclasses import fields

import pytest

import sidelong
from sidelong.cli import app, run
from sidelong.io.options import ReadOptions

FUNCTIONS = [name for name in sidelong.__all__ if name.islower()]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_argument_is_explicit_and_documented(name):
    function = getattr(sidelong, name)
    for argument in inspect.signature(function).parameters.values():
        assert argument.kind not in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL)
        assert re.search(rf" {argument.name}: |`{argument.name}`", function.__doc__)


@pytest.mark.parametrize("name", ["audit", "screen", "inspect", "challenge", "clean", "compare"])
def test_every_command_on_images_takes_every_option_for_reading(name):
    keywords = inspect.signature(getattr(sidelong, name)).parameters
    flags = app[name].assemble_argument_collection(default_parameter=app.default_parameter)
    for each in fields(ReadOptions):
        assert each.name in keywords
        assert any(f"--{each.name.replace('_', '-')}" in flag.names for flag in flags)


def test_a_misspelt_keyword_is_named_with_the_right_one():
    with pytest.raises(TypeError, match=r"audit\(\).*'postive'.*'positive'"):
        sidelong.audit("data", postive="ill")


@pytest.mark.parametrize(("flags", "margin"), [([], 0), (["--margin", "0.02"], 0.02)])
def test_a_given_value_is_kept_though_it_is_the_default(flags, margin, monkeypatch):
    def stop(source, options):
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
