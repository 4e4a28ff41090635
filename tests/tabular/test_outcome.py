import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidelong.io.tables.events import event_among
from sidelong.tabular.choices import Choice
from sidelong.tabular.outcome import type_target

PAIRS = [
    *("0:DiseaseFree|1:Recurred/Progressed", "0:LIVING|1:DECEASED", "0:CENSORED|1:PROGRESSION"),
    *("0:NOT_RECURRED|1:RECURRED", "0:ALIVE OR DEAD TUMOR FREE|1:DEAD WITH TUMOR", "0 = kept|1 = lost graft"),
    *("2=No|1=Yes", "1:Alive|0:Dead", "Home (0)|Hospice (1)", "Unchecked|Checked", "Survivor|Non-survivor"),
    *(
        "Survived|Did not survive",
        "censored|transplant",
        "Discharged|Expired",
        "NED|Relapse",
        "normal|nodule",
    ),
    *(
        "Alive with disease|Dead of disease",
        "TUMOR FREE|WITH TUMOR",
        "non-fatal|fatal",
        "no|yes",
        "Success|Failure",
    ),
]


def target(values, **choice):
    """The last value is the commonest."""
    values = values.split("|")
    return type_target("y", pa.chunked_array([(values + values[-1:]) * 20]), Choice(**choice), None)


@pytest.mark.parametrize("pair", PAIRS)
def test_words_or_codes_say_which_value_is_the_event_though_it_is_the_commoner(pair):
    typed = target(pair)
    assert (typed.levels, typed.warnings) == (tuple(pair.split("|")), ())


@pytest.mark.parametrize("pair", ["left|right", "1: north|2: south", "dead of disease|dead of other cause"])
def test_where_nothing_says_so_the_rarer_is_taken_with_a_warning(pair):
    assert "the rarer" in target(pair).warnings[0]


@given(
    st.lists(
        st.sampled_from("|".join(PAIRS).split("|")) | st.text(max_size=8), min_size=2, max_size=2, unique=True
    )
)
def test_the_event_does_not_depend_on_the_order_of_the_rows(values):
    assert event_among(values) == event_among(values[::-1])


@pytest.mark.parametrize("given_positive", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        *(".a|0|1", "A|0|1", "9|0|1", "-99|0|1", "9|1|2", "see notes|0|1", "U|N|Y", "99|no|yes", "NI|no|yes"),
        *(
            "Lost to follow-up|Alive|Dead",
            "7 (Refused)|2 (No)|1 (Yes)",
            "N/A not first tumor|Alive or dead of other cause|Dead (attributable to this cancer dx)",
            "NSP|Non|Oui",
            "[Not Available]|0:LIVING|1:DECEASED",
            "9.0|5.397605346934028e-79|1.0",
        ),
    ],
)
def test_an_unknown_outcome_is_never_a_non_event(values, given_positive):
    typed = target(values, positive=values.split("|")[-1] if given_positive else None)
    assert typed.codes[:3].tolist() == [-1, 0, 1]


def test_minus_one_is_a_level_unless_it_would_pass_for_a_non_event():
    assert target("-1|0|1").size == target("9|0|1", order=("0", "1", "9")).size == 3
    assert "If -1 means" in target("-1|0|1").warnings[0]
    assert target("-1|0|1", positive="1").codes[:3].tolist() == [-1, 0, 1]
    assert target("-1|0|1", positive="-1").codes[:3].tolist() == [1, 0, 0]
    assert target("-1|1").missing == target("A|B|C", positive="C").missing == 0


@pytest.mark.parametrize("positive", ["1", "recurred", "1:RECURRED"])
def test_positive_may_give_the_code_or_the_words(positive):
    assert target("0:FREE|1:RECURRED", positive=positive).levels == ("0:FREE", "1:RECURRED")


def test_positive_takes_in_other_spellings_and_says_what_it_is_set_against():
    assert np.array_equal(target("no|N|Y|1|yes", positive="yes").codes[:5], [0, 0, 1, 1, 1])
    assert "'maybe', 'no'" in target("no|maybe|yes", positive="yes").warnings[0]
