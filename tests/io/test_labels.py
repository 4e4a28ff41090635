import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saving import load, said, table, tree

from sidelong.errors import InputError
from sidelong.io.labels import compare, findings_of
from sidelong.io.options import ReadOptions
from sidelong.io.records import Log


@pytest.fixture
def root(tmp_path):
    return tree(tmp_path, *(f"scans/{n}.png" for n in range(1, 7)))


def listed(root, header, *cells):
    rows = ((f"scans/{n}.png", *row.split(";")) for n, row in enumerate(cells, 1))
    return table(root / "m.csv", f"image,{header}", *rows)


def compared(*labels, log=None, **options):
    found = compare(labels, ReadOptions(**options), "m.csv", log or Log())
    return {(each.positive, each.negative): each.y.tolist() for each in found}


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        ("0", "1"),
        ("no", "yes"),
        ("normal", "cancer"),
        ("benign", "malignant"),
        ("non-covid", "covid"),
        ("2", "10"),
        ("B", "M"),
        ("a", "b"),
    ],
)
def test_the_usual_class_is_positive(root, negative, positive):
    assert load(listed(root, "label", positive, negative)).comparisons[0].y.tolist() == [1, 0]


def test_spellings_of_one_label_are_one_class(root):
    dataset = load(listed(root, "label", "bénin", "BE\u0301NIN", "1", "1.0", "1,0"))
    assert dataset.labels == ["bénin"] * 2 + ["1"] * 3


def test_several_labels_on_a_side_and_the_rest_counted(root):
    dataset = load(
        listed(root, "label", "2", "3", "4a", "5", "0", ""), positive="4A,5", negative=["2", "3.0"]
    )
    assert dataset.comparisons[0].y.tolist() == [0, 0, 1, 1]
    assert "left out: 2 images, 0 (1), unlabelled (1)" in said(dataset)


def test_each_class_against_the_rest(root):
    dataset = load(listed(root, "label", "a", "b", "c", "a|b", "NA"), one_vs_rest=True)
    assert {each.positive: each.y.tolist() for each in dataset.comparisons} == {
        "a": [1, 0, 0, 1],
        "b": [0, 1, 0, 1],
        "c": [0, 0, 1, 0],
    }


def test_columns_of_findings_leave_out_the_uncertain_unless_asked(root):
    manifest = listed(root, "Edema,Pleural Effusion", "1.0;0.0", "0.0;1.0", "-1.0;1.0", ";0.0")
    dataset = load(manifest, label="Edema,Pleural Effusion")
    assert [each.y.tolist() for each in dataset.comparisons] == [[1, 0, -1, -1], [0, 1, 1, 0]]
    assert "Edema: -1.0 (1), blank (1)" in said(dataset)
    asked = load(manifest, label=["Edema", "Pleural Effusion"], positive="1,-1", negative="0,blank")
    assert asked.comparisons[0].y.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize(
    "pair",
    [
        "nevus melanoma",
        "nv mel",
        "seborrheic_keratosis melanoma",
        "NORMAL PNEUMONIA",
        "1_Normal 0_Glaucoma",
        "notumor glioma",
        "NoFinding Effusion",
        "Uninfected Parasitized",
        "other COVID-19",
        "pneumonia lung_cancer",
        "LGG HGG",
        "low_grade high_grade",
        "CN AD",
        "normal abnormal",
        "non-melanoma melanoma",
        "survived died",
    ],
)
def test_the_diseased_class_is_positive(pair):
    negative, positive = pair.split()
    assert compared(negative, positive, log=(log := Log())) == {(positive, negative): [0, 1]}
    assert "the names say" in log.notes[0]


@pytest.mark.parametrize(("pair", "why"), [("left right", "alphabet"), ("2 10", "higher number")])
def test_otherwise_a_note_says_how_it_was_chosen(pair, why):
    assert list(compared(*pair.split(), log=(log := Log()))) == [tuple(pair.split()[::-1])]
    assert why in log.notes[0]


def test_three_to_ten_classes_need_no_flag():
    for labels in ("abc", "abcdefghij"):
        assert compared(*labels) == compared(*labels, one_vs_rest=True)
    with pytest.raises(InputError, match=r"11 labels.*--positive.*--one-vs-rest"):
        compared(*"abcdefghijk")


def test_a_side_that_is_not_named_is_the_rest():
    labels = ("benign", "malignant", "normal")
    assert compared(*labels, negative="normal") == {("benign or malignant", "normal"): [1, 1, 0]}
    assert compared(*"abcde", positive="b") == {("b", "not b"): [0, 1, 0, 0, 0]}


@pytest.mark.parametrize(
    ("labels", "options", "y"),
    [
        (["1.0", "0.0", "-1.0", ""], {}, [1, 0, -1, -1]),
        (["1.0", "0.0", "-1.0", ""], {"positive": "1"}, [1, 0, -1, -1]),
        (["1.0", "0.0", "-1.0", ""], {"positive": "1,-1"}, [1, 0, 1, -1]),
        (["1.0", "0.0", "-1.0", ""], {"negative": "0,blank"}, [1, 0, -1, 0]),
        (["1", "-1"], {}, [1, 0]),
        (["1", ""], {"negative": "blank"}, [1, 0]),
        (["malignant", "benign", "indeterminate/benign"], {}, [1, 0, -1]),
    ],
)
def test_uncertain_and_blank_labels_count_only_when_asked(labels, options, y):
    assert list(compared(*labels, **options).values()) == [y]


@pytest.mark.parametrize("both", ["Mass|Effusion", "Mass; effusion", "Mass, Effusion", "Mass&Effusion"])
def test_several_findings_in_a_cell(both):
    labels = ("Effusion", "Mass", both, "No Finding")
    assert compared(*labels, positive="effusion", negative="No Finding") == {
        ("Effusion", "No Finding"): [1, -1, 1, 0]
    }
    assert list(compared(*labels, positive="Effusion").values()) == [[1, 0, 1, 0]]
    assert list(compared(*labels, positive="Effusion", negative="Mass").values()) == [[1, 0, -1, -1]]


def test_a_comma_within_a_name_parts_nothing():
    labels = ["carcinoma, invasive", "carcinoma, in situ", "carcinoma"]
    assert findings_of(labels) == {label: [label] for label in labels}


@settings(derandomize=True, max_examples=50, database=None)
@given(st.lists(st.sampled_from(["mass", "lung, left", "Crohn's", "3"]), min_size=1, unique=True))
def test_a_list_in_a_cell_gives_its_items(items):
    assert findings_of([str(items)]) == {str(items): items}


def test_a_value_that_matches_no_cell_is_warned_of(root):
    dataset = load(listed(root, "a,b", "1;0", "0;1"), label="a,b", negative="0,999")
    assert "--negative 999 matches no cell" in dataset.warnings[0]


@pytest.mark.parametrize("gap", ["[Not Available]", ".a", "9", "-99.0", "ND", "Lost to follow-up", "#N/A"])
@pytest.mark.parametrize("positive", [(), "1"])
def test_an_unknown_outcome_is_never_a_negative(root, gap, positive):
    dataset = load(listed(root, "label", "1", gap, "0", "1"), positive=positive)
    assert dataset.labels == ["1", "0", "1"] and dataset.comparisons[0].y.tolist() == [1, 0, 1]


def test_a_missing_label_is_a_class_only_when_named():
    with pytest.raises(InputError, match=r"only one class.*--negative \.a"):
        compared("ill", ".a")
    assert compared("ill", ".a", negative=".a") == {("ill", ".a"): [1, 0]}


@pytest.mark.parametrize("positive", [(), "1", "recurred"])
def test_a_coded_outcome_is_named_by_its_code_or_its_words(positive):
    found = compared("1:RECURRED", "0:STABLE", positive=positive)
    assert found == {("1:RECURRED", "0:STABLE"): [1, 0]}


def test_value_labels_may_be_named_by_their_codes(root):
    data = pd.DataFrame({"image": ["scans/1.png", "scans/2.png"], "label": [2, 1]})
    data.to_stata(root / "m.dta", value_labels={"label": {1: "ductal", 2: "lobular"}}, write_index=False)
    [found] = load(root / "m.dta", positive=1).comparisons
    assert (found.positive, found.y.tolist()) == ("ductal", [0, 1])


def test_columns_of_findings_in_words_and_with_rounded_zeros(root):
    manifest = listed(root, "a,b", "Checked;5.397605e-79", "Unchecked;1", "NA;0")
    assert [each.y.tolist() for each in load(manifest, label="a,b").comparisons] == [[1, 0, -1], [0, 1, 0]]


def test_labels_from_the_names(tmp_path):
    tree(tmp_path, "CXR_0001_1.png", "CXR_0002_0.png")
    assert load(tmp_path, label_from=r"_(\d)\.").labels == ["1", "0"]
    with pytest.raises(InputError, match="finds no label"):
        load(tmp_path, label_from="(benign)")
