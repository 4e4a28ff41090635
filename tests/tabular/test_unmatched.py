import numpy as np
import pytest

import sidelong
from sidelong.cli import run

TABLE = {
    "id": np.arange(800, 920),
    "dose": np.tile([1.5, 2.5, 3.5, 999], 30),
    "arm": np.tile(["a", "b", "gone"], 40),
    "fixed": np.ones(120),
    "y": np.tile([0, 1, 1, 0, 1], 24),
}


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ({"missing": [999, 888]}, "--missing '888' matches no value"),
        ({"missing": {"arm": 999}}, "--missing names '999', which 'arm' never is"),
        ({"order": {"arm": ["a", "b", "c", "gone"]}}, "--order names 'c'"),
        ({"bins": {"arm": 3}}, "--bins does nothing for 'arm'"),
        ({"bins": {"dose": [2, 5_000]}}, "--bins cuts 'dose' at 5000"),
        ({"nominal": "fixed"}, "--nominal does nothing for 'fixed'"),
        ({"sheet": "Data"}, "--sheet 'Data' matches nothing"),
    ],
)
def test_a_flag_that_matches_nothing_is_warned_of_above_the_headline(flags, warning):
    result = sidelong.rules(TABLE, "y", **flags)
    assert len(result.warnings) == 1 and result.cautions[0].startswith(warning)
    assert result._page.index(warning.split()[0]) < result._page.index("<h1>")


def test_flags_that_match_are_not_warned_of():
    flags = {"missing": ["999.0", "GONE"], "order": {"arm": ["b", "A"]}, "bins": {"dose": [2]}}
    assert sidelong.rules(TABLE, "y", **flags).warnings == ()


def test_the_terminal_shows_the_warning_first(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("x,y\n" + "1.5,0\n2.5,1\n" * 20)
    flags = ["--target", "y", "--missing", "999", "--out", str(tmp_path / "out")]
    assert run(["rules", str(tmp_path / "t.csv"), *flags]) == 0
    assert capsys.readouterr().out.split()[:3] == ["Warnings", "--missing", "'999'"]
