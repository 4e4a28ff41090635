import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidelong import InputError
from sidelong.io.tables.numbers import decimal_mark, parse_numbers
from sidelong.tabular.choices import Choice
from sidelong.tabular.columns import type_column


def typed(values, name="x", copies=20, **choice):
    cells = pa.array((values.split("|") if isinstance(values, str) else list(values)) * copies)
    return type_column(name, cells, Choice(**choice), decimal_mark(pa.table({name: cells})))


@pytest.mark.parametrize(
    "scale",
    [
        *("no|yes", "FALSE|TRUE", "benign|malignant", "alive|dead", "no-recurrence|recurrence"),
        *("low|medium|high|Very-High", "none|mild|severe", "low dose|high dose", "1 - mild|2 - severe"),
        *(
            "tested_negative|tested_positive",
            "I|II|IIIa|IV",
            "T1|T2|T4d",
            "IA1|IA2|IB",
            "FALSCH|WAHR",
            "3|4a|4b|5",
            "-|+|++",
        ),
        *("<5|5-9|10–14|100+", "[0-10)|[10-20)|[20-30)", "2|4|more", "Age 5 to 9|Age 10 or older"),
        *("<$9,000|$9,000-$19,999|$20,000+", "under 40|40-49|50 and over"),
    ],
)
def test_values_that_state_an_order_get_it(scale):
    levels = scale.split("|")
    variable = typed(levels[::-1])
    assert (variable.kind, variable.levels) == ("ordinal", tuple(levels))
    assert variable.codes[: len(levels)].tolist() == list(range(len(levels)))[::-1]


@pytest.mark.parametrize(
    "names",
    [
        *("A|B|C", "A+|A-|O+", "red|green|blue", "site 1|site 2|site 3", "site one|site two|site three"),
        *("small|large|other", "lt40|ge40|premeno", "1: white|2: black|3: asian", "0-10|5-20|30-40"),
        *("120/80|130/85|110/70", "250.01|V45|428"),
    ],
)
def test_no_order_is_invented(names):
    assert typed(names).kind == "nominal"


@pytest.mark.parametrize("name", ["race", "study_site", "ScannerID", "hospital"])
@pytest.mark.parametrize("codes", [[1, 2, 3], ["1", "2", "3"]])
def test_numbers_named_as_codes_are_nominal_unless_ordered_by_the_user(name, codes):
    assert typed(codes, name).kind == "nominal"
    assert typed(codes, name, order=()).kind == "ordinal"


def test_other_whole_numbers_are_ordered_with_a_warning():
    assert "--nominal" in typed([3, 6, 7], "thal").warnings[0]
    assert typed([3, 6, 7], "thal", nominal=True).kind == "nominal"
    assert typed(range(1, 30), "days in hospital").kind == "ordinal"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1,5|12,25|-3", [1.5, 12.25, -3]),
        ("1.234,5|2,5", [1234.5, 2.5]),
        ("1,234.5|2.5", [1234.5, 2.5]),
        ("1\u00a0234,5|2,5", [1234.5, 2.5]),
        ("−2|1e3|(4)", [-2, 1000, -4]),
        ("5 mg|7.5mg", [5, 7.5]),
        ("\uff13\uff13.\uff16|2", [33.6, 2]),
    ],
)
def test_numbers_as_people_type_them(cells, values):
    assert parse_numbers(pa.array(cells.split("|")), None).values.tolist() == values


@pytest.mark.parametrize("cells", ["1,234|950", "1.234|950"])
def test_a_mark_that_could_be_either_is_warned_of(cells):
    assert cells[:5] in typed(cells).warnings[0]


@given(st.lists(st.integers(-(10**7), 10**7), min_size=1), st.booleans())
def test_both_conventions_give_the_same_numbers(hundredths, continental):
    text = [f"{value / 100:,.2f}" for value in hundredths]
    text = [cell.translate(str.maketrans(",.", ".,")) for cell in text] if continental else text
    assert parse_numbers(pa.array(text), None).values == pytest.approx(np.array(hundredths) / 100)


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "?",
            "NA",
            "n/a",
            "Not available",
            "#N/A",
            "",
            " ",
            ".a",
            ".Z",
            "._",
            "[Not Available]",
            "[Discrepancy]",
        ),
        *(
            "'--",
            "Blank(s)",
            "(Missing)",
            "9: Unknown",
            "Unknown or Not Reported",
            "Don't know",
            "not_reported",
        ),
        *("Unknown; not stated in the record", "N/A (male)", "k.A.", "NASK", "NI", "ND", "Refused"),
    ],
)
def test_missing_values_are_counted(spelling):
    for values in (["1.5", "2.5"], ["low", "high"]):
        variable = typed([*values, spelling])
        assert (variable.kind, variable.size, variable.missing) == ("ordinal", 2, 20)


@pytest.mark.parametrize(
    ("categories", "levels"),
    [(["z", "a", "b", "Unknown"], ("z", "a", "b")), (["Yes", "No", "Refused"], ("No", "Yes"))],
)
def test_an_ordered_category_keeps_its_order_but_not_its_missing_values(categories, levels):
    cells = pa.DictionaryArray.from_arrays(np.arange(120) % len(categories), categories, ordered=True)
    assert type_column("x", cells).levels == levels


def test_spellings_of_one_value_are_one_level():
    assert typed("left|Left| LEFT |left.|\uff4c\uff45\uff46\uff54|caf\u00e9|cafe\u0301").size == 2


@pytest.mark.parametrize("values", [["yes", "no"], ["1.5", "2.5"]])
def test_one_slip_of_typing_does_not_cost_a_column_its_order(values):
    variable = typed([*values * 100, "yse"], copies=1)
    assert (variable.kind, variable.missing) == ("ordinal", 1)
    assert "'yse'" in variable.warnings[0]


@pytest.mark.parametrize(
    ("name", "values", "decision"),
    [
        ("x", [7] * 40, "constant"),
        ("x", [None] * 40, "empty"),
        ("x", range(1, 41), "an identifier"),
        ("patient_id", range(900, 0, -7), "an identifier"),
        ("__index_level_0__", range(900, 0, -7), "an identifier"),
        ("x", np.random.default_rng(0).permutation(np.arange(5_000, 5_400))[:300], "an identifier"),
        ("x", [*range(1_010, 1_300, 10), *range(2_010, 2_300, 10), None], "an identifier"),
        ("x", np.cumsum(np.random.default_rng(0).integers(1, 60, 200))[::-1], "an identifier"),
        ("x", np.repeat(np.arange(700, 900), 3), "an identifier"),
        ("x", np.random.default_rng(0).integers(10**7, 10**8, 50), "an identifier"),
        ("SEQN", np.repeat(np.arange(83_732, 84_000, 7), 2), "an identifier"),
        ("Sl. No.", [i * i for i in range(30)], "an identifier"),
        ("hhid", [i * i for i in range(30)], "an identifier"),
        ("x", [f"note {i}" for i in range(40)], "an identifier or free text"),
        ("x", [datetime.date(2020, 1, day) for day in range(1, 9)], "dates"),
        ("x", ["3-Mar-2021", "14-Jan-2020"], "dates"),
    ],
)
def test_columns_that_cannot_carry_a_rule(name, values, decision):
    variable = typed(values, name, copies=1)
    assert variable.kind == "unused"
    assert variable.decision.startswith(decision)


@given(
    st.integers(0, 2**32),
    st.sampled_from([30, 100, 1_000]),
    st.sampled_from([10, 300, 50_000]),
    st.booleans(),
)
def test_a_measurement_in_whole_numbers_is_no_identifier(seed, rows, spread, in_order):
    values = np.rint(np.random.default_rng(seed).gamma(3, spread, rows))
    assert typed(np.sort(values) if in_order else values, "ferritin", copies=1).kind == "ordinal"


@pytest.mark.parametrize(("name", "values"), [("year", range(1980, 2020)), ("lipid", [*range(40)] * 2)])
def test_a_name_can_keep_numbers_from_being_identifiers(name, values):
    assert typed(values, name, copies=1).kind == "ordinal"


@pytest.mark.parametrize(
    "values", ["0|1|2|A", "0|1|2|_", "T1|T2|T3|TX", "Y|N|Y|U", "0|1|2|None", "no|yes|None", "1|2|3|*"]
)
def test_a_short_code_is_missing_where_the_rest_have_an_order(values):
    variable = typed(values)
    assert (variable.kind, variable.missing) == ("ordinal", 20)


@pytest.mark.parametrize(
    "values", ["done|not done", "known|unknown", "accepted|refused", "TX|NY|CA", "A|B|U"]
)
def test_a_spelling_of_missing_is_a_value_where_the_rest_say_so(values):
    assert typed(values).missing == 0


@pytest.mark.parametrize("zero", [5.397605346934028e-79, -2.2e-16, 1.49e-8])
@pytest.mark.parametrize("form", [float, repr])
def test_rounding_makes_no_level_of_its_own(zero, form):
    values = [form(value) for value in (0.0, zero, 0.3, 0.1 + 0.2, 1.0, 0.9999999999999999)]
    assert typed(values).levels == ("0", "0.3", "1")
    assert typed(values, nominal=True).size == 3


@pytest.mark.parametrize("values", [[0, 1e-12, 1e-10, 1e-8], [1e-40, 1e-20, 1e-3, 0.5], [0, 1e-9, 1e-6, 1]])
def test_small_doses_and_p_values_are_kept(values):
    assert typed(values).size == 4


def test_ranges_that_a_spreadsheet_made_into_dates_are_warned_of():
    assert "'9-May'" in typed("0-4|9-May|Oct-14|15-19").warnings[0]


def test_repeated_identifiers_suggest_grouping():
    assert "--group" in typed([f"P{i}" for i in range(30)], "Patient ID", copies=6).warnings[0]


@pytest.mark.parametrize("sentinel", [0, -1])
def test_a_sentinel_is_warned_of_and_can_be_declared(sentinel):
    values = [*range(60, 120), sentinel]
    assert f'--missing "x={sentinel}"' in typed(values).warnings[0]
    declared = typed(values, missing=(str(sentinel),))
    assert (declared.warnings, declared.missing) == ((), 20)


@pytest.mark.parametrize("codes", [[999], [-999], [7777, 9999]])
def test_a_code_far_from_the_rest_is_missing_unless_the_user_keeps_it(codes):
    values = [*range(60, 120), *codes]
    assert (typed(values).missing, typed(values, order=()).missing) == (20 * len(codes), 0)


def test_masked_ages_are_read_as_the_oldest():
    values = [*range(18, 90), 300, 301, 310]
    assert (typed(values, "AGE").values.max(), typed(values, "dose").values.max()) == (90, 310)


def test_the_zero_of_a_count_is_no_sentinel():
    assert typed([0] * 30 + list(range(1, 20))).warnings == ()


def test_bins_by_quantile_and_at_cut_points():
    values = np.arange(100) + 0.5
    assert np.bincount(typed(values, copies=1, bins=5).codes).tolist() == [20] * 5
    cut = typed([24.9, 25, 29.9, 30], cuts=(25, 30))
    assert cut.levels == ("under 25", "25 to under 30", "30 or more")
    assert cut.codes[:4].tolist() == [0, 1, 1, 2]


@given(st.lists(st.floats(-1e9, 1e9), min_size=2, max_size=80, unique=True), st.integers(1, 30))
def test_bins_keep_the_order_and_none_is_empty(values, copies):
    variable = typed(sorted(values), copies=copies, order=())
    assert (np.diff(variable.codes[: len(values)]) >= 0).all()
    assert set(variable.codes) == set(range(variable.size))
    assert len(set(variable.levels)) == variable.size > 1


def test_a_given_order_must_cover_every_value():
    assert typed("a|b|c", order=("c", "A", "b")).levels == ("c", "a", "b")
    with pytest.raises(InputError, match="leaves out 'c'"):
        typed("a|b|c", order=("a", "b"))
