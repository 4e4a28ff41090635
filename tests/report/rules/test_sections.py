import re

import numpy as np
import pytest

import sidelong
from sidelong.report.rules.page import rules_page

HOSTILE = "<script>alert(1)</script> $x^$"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, b, u, idle = rng.random((4, 3_000))
    risk = 0.05 + 0.6 * (a > 0.5) * (b > 0.5) + 0.3 * (abs(u - 0.5) > 0.25)
    return {HOSTILE: a, "b": b, "u": u, "idle": idle, "y": rng.random(3_000) < risk}


def test_the_page_holds_every_part(table):
    page = rules_page(sidelong.rules(table, "y", adjust=True, expect={"b": "-"})).html
    assert (page.count('class="risks"'), page.count('class="heat"')) == (3, 1)
    for text in (
        "associations, not causes",
        "--time",
        "Table 1",
        "Odds ratios",
        "Contradicts",
        "not monotone",
        "Odds scale",
    ):
        assert text in page
    assert "<td>idle</td><td>could be chance</td>" in page


def test_a_network_is_drawn_and_names_stay_text(table):
    page = rules_page(sidelong.rules(table, "y", model="pc")).html
    assert "data:image/svg+xml" in page
    assert "&lt;script&gt;" in page
    assert page.count("<script") == 1
    assert all(address.startswith(("#", "data:")) for address in re.findall(r'(?:src|href)="([^"]*)', page))


def test_finding_nothing_is_not_called_proof(table):
    page = rules_page(sidelong.rules({name: table[name] for name in ("idle", "y")}, "y")).html
    assert "No rule for y" in page
    assert "does not show that there is none" in page
