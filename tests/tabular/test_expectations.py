import pytest

import sidelong


@pytest.fixture
def table(exact):
    risks = {(a, b, c): 0.4 + 0.3 * a - 0.3 * b for a in (0, 1) for b in (0, 1) for c in (0, 1)}
    return exact(risks, "abc") | {"ward": ["x", "y", "z", "w"] * 400}


def test_agreements_contradictions_and_precision_over_folds(table, tmp_path):
    path = tmp_path / "known.csv"
    path.write_text("Variable;Direction\nA;rises\nb;+\nc;-\nward;+\nb & a;0\n")
    agreement = sidelong.rules(table, "y", expect=path).agreement
    verdicts = [item.verdict for item in agreement.expectations]
    assert verdicts == ["agrees", "contradicts", "not_found", "no_order", "agrees"]
    assert (agreement.precision, agreement.fold_precisions, agreement.fold_sd) == (0.5, (0.5,) * 5, 0)


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"a": "sideways"}, r"Write \+, - or 0"),
        ({"aa": "+"}, "Did you mean 'a'"),
        ({"a": 1, "A": -1}, "two dir"),
    ],
)
def test_bad_expectations(table, known, message):
    with pytest.raises(sidelong.InputError, match=message):
        sidelong.rules(table, "y", expect=known)
