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
    assert page.count('class="tile ') == 3
    for part in ("synergy", "expected", "table-one", "ratios", "rejected", "columns", "publish"):
        assert f'id="{part}"' in page


def test_a_network_is_drawn_and_names_stay_text(table):
    page = rules_page(sidelong.rules(table, "y", model="pc")).html
    assert "data:image/svg+xml" in page
    assert "&lt;script&gt;" in page
    assert page.count("<script") == 1
    assert all(address.startswith(("#", "data:")) for address in re.findall(r'(?:src|href)="([^"]*)', page))


def test_a_table_with_forty_rules_opens_ten_and_few_words():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(40, 4_000))
    table = {f"x{at}": column for at, column in enumerate(columns)} | {"y": columns.sum(axis=0) > 0}
    result = sidelong.rules(table, "y")
    page = re.sub(r"(?s)<(style|script)>.*?</\1>|</summary>.*?</details>", " ", result._page)
    assert len(result.rules) >= 40 and page.count('class="tile ') == page.count('class="sketch"') == 10
    assert len(re.sub("<[^>]*>", " ", page).split()) < 1_000
