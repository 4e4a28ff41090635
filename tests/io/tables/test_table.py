import csv

import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sidelong import InputError
from sidelong.io.tables import storage
from sidelong.io.tables.table import read_table

HEADER = ["id", "age", "mass", "site"]
ROWS = [[f"00{i}", str(40 + i), f"6{i}.5", ["Zürich", "Genève"][i % 2]] for i in range(8)]
HEAD, *BODY = LINES = [",".join(row) for row in [HEADER, *ROWS]]
CLEAN = "\n".join(LINES) + "\n"


def cells(source):
    table = read_table(source)
    columns = [table.text(name).to_pylist() for name in table.data.column_names]
    return [table.data.column_names, *map(list, zip(*columns, strict=True))]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        content = "\n".join(content) if isinstance(content, list) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


SILENT = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "padding": CLEAN.replace(",", " , "),
    "nul padding": CLEAN.replace("Zürich", "Zürich\0"),
    "quotes": ['"' + line.replace(",", '", "') + '"' for line in LINES],
    "blank rows": [HEAD, "", *BODY[:3], ",,,", "  ", *BODY[3:], ""],
    "formulas that keep zeros": [HEAD, *('"=""' + line.replace(",", '""",', 1) for line in BODY)],
    "bytes as pandas prints them": [HEAD, *("b'" + line.replace(",", "',", 1) for line in BODY)],
    "spaces": CLEAN.replace(",", " "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
}
NOTED = {
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": ["Cohort of 2020,,,", ",,,", *LINES],
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names": ["Patient,,Visit,", *LINES],
    "units": [HEAD, ",years,kg,", *BODY],
    "units as signs": [HEAD, ",-,%,", *BODY],
    "descriptions": [HEAD, "Identifier,Age at scan,Body mass,Hospital", *BODY],
    "repeated header": [HEAD, *BODY[:4], HEAD, *BODY[4:]],
    "totals": [*LINES, "Total,348,512,"],
    "footnotes": [*LINES, "Total,348,512,", "", "Source: registry", "Mass is in kilograms"],
    "comments as wide as the header": [
        "#Patient,Age,Mass,Site",
        "#STRING,NUMBER,NUMBER,STRING",
        "#1,1,1,1",
        *LINES,
    ],
    "one wide comment": ["#Exported by A, on Monday, from B, for C", *LINES],
    "many comments": [*(f"##key{i}=a;b;c" for i in range(450)), *LINES],
    "comments among the rows": [HEAD, *BODY[:4], "# second batch, of a, b, c, d", *BODY[4:], "# end"],
    "three header rows": [HEAD, "id,age_at_scan,weight,centre", "CDE_ID:1,CDE_ID:2,CDE_ID:,CDE_ID:4", *BODY],
    "code fence": ["```csv", *LINES, "```"],
}


@pytest.mark.parametrize("form", SILENT | NOTED)
def test_every_form_reads_as_the_clean_one(saved, form):
    path = saved((SILENT | NOTED)[form])
    assert cells(path) == [HEADER, *ROWS]
    assert bool(read_table(path).notes) == (form in NOTED)


@pytest.mark.parametrize("first", ["x.png,?,NA,Zürich", "x.png,unknown,,Basel", "x.png,,,", ",n/a,?,Zürich"])
def test_a_first_row_with_missing_numbers_is_not_taken_for_units(saved, first):
    assert len(cells(saved([HEAD, first, *BODY]))) == 10


@pytest.mark.parametrize("last", ["009", "scan of left breast.png", "C:\\scans\\9.png", "left side 9.nii.gz"])
def test_a_last_row_with_only_a_name_is_not_taken_for_a_remark(saved, last):
    assert cells(saved([*LINES, last]))[-1] == [last, None, None, None]


@given(st.text(st.characters(categories=["Lo", "Ll", "So"]), min_size=1, max_size=8))
@example("既凡毕脚")
def test_utf8_is_never_taken_for_another_encoding(tmp_path_factory, word):
    path = tmp_path_factory.getbasetemp() / "short.csv"
    path.write_text(f"image,label\na.png,mass {word}\n", encoding="utf-8")
    assert cells(path)[1] == ["a.png", f"mass {word}"]


@pytest.mark.parametrize("mark", ["#", "# "])
@pytest.mark.parametrize("above", [[], ["##version=2"], ["#Made,by,hand,today"]])
def test_a_header_may_itself_be_a_comment(saved, mark, above):
    table = read_table(saved([*above, mark + HEAD, *BODY]))
    assert table.text("id").to_pylist() == [row[0] for row in ROWS]


def test_rows_that_start_with_a_hash_are_data(saved):
    assert cells(saved(["#,age", "#1,40", "#2,41"])) == [["#", "age"], ["#1", "40"], ["#2", "41"]]


@pytest.mark.parametrize(
    ("delimiter", "quoting"), [(",", csv.QUOTE_ALL), (" ", csv.QUOTE_ALL), ("\t", csv.QUOTE_MINIMAL)]
)
@pytest.mark.parametrize("columns", [slice(0, 4), slice(1, 4), slice(1, 3)])
def test_a_header_one_cell_short_stands_above_row_names(tmp_path, delimiter, quoting, columns):
    header, rows = HEADER[columns], [[str(i), *row[columns]] for i, row in enumerate(ROWS, 1)]
    with (tmp_path / "r.txt").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([header, *rows])
    assert cells(tmp_path / "r.txt") == [["row names", *header], *rows]


def test_row_names_are_found_after_a_spreadsheet_has_padded_the_header(saved):
    rows = [[str(i), *row[1:]] for i, row in enumerate(ROWS, 1)]
    assert cells(saved(["age,mass,site,", *map(",".join, rows)])) == [["row names", *HEADER[1:]], *rows]


def test_a_last_column_with_no_name_is_not_taken_for_row_names(saved):
    rows = [f"{i},{40 + i % 3},note" for i in range(1, 9)]
    assert cells(saved(["id,age,", *rows]))[0] == ["id", "age", "column 3"]
    with pytest.raises(InputError, match="name every column"):
        read_table(saved(["id,age,sex", *(row + ",f" for row in rows)]))


def test_one_column_is_not_parted_at_its_spaces(saved):
    assert cells(saved(["file name", "scan 1.png", "scan 2.png"]))[1] == ["scan 1.png"]


def test_a_very_long_cell_is_read(saved):
    runs = " ".join(["12345 6"] * 200_000)
    assert cells(saved(["image,runs", f"a.png,{runs}", "b.png"]))[1] == ["a.png", runs]


def test_identifiers_that_a_spreadsheet_cut_short_are_warned_of(saved):
    assert "numbers in id" in read_table(saved(["id,age", "1.23457E+15,40", "1.23457E+15,50"])).warnings[0]


@given(st.binary(max_size=60) | st.text('a1#,;" \n', max_size=60).map(str.encode))
def test_any_bytes_give_a_table_or_a_short_plain_refusal(tmp_path_factory, content):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(content)
    try:
        assert read_table(path).data.num_rows
    except InputError as error:
        assert str(path) in str(error) and str(error).isprintable() and "codec" not in str(error)


def test_decimal_commas_do_not_hide_the_semicolons(saved):
    assert cells(saved(["a;b", "1,5;2,5", "3,5;4,5"])) == [["a", "b"], ["1,5", "2,5"], ["3,5", "4,5"]]


@given(
    st.lists(st.lists(st.text('ab1é,;\t" \n', max_size=6), min_size=2, max_size=2), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
)
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, rows, delimiter):
    rows = [["key", "first", "second"], *([str(i), *(f"<{c}>" for c in row)] for i, row in enumerate(rows))]
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert cells(path) == rows


def test_a_workbook_gives_its_largest_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [
        ["Cohort"],
        [],
        HEADER,
        *([key, int(age), float(mass), site] for key, age, mass, site in ROWS),
    ]:
        sheet.append(row)
    book.save(tmp_path / "table.xlsx")
    assert cells(tmp_path / "table.xlsx") == [HEADER, *ROWS]
    with pytest.raises(InputError, match="largest sheet, 'Data'"):
        read_table(tmp_path / "table.xlsx").column("outcome")


def test_parquet_and_dataframes(tmp_path):
    frame = pd.DataFrame(ROWS, columns=HEADER).astype({"age": float, "mass": float, "site": "category"})
    frame.to_parquet(tmp_path / "misnamed.csv")
    assert cells(tmp_path / "misnamed.csv") == cells(frame.set_index("id")) == [HEADER, *ROWS]


def test_columns_are_found_whatever_their_case_and_none_is_lost(saved):
    table = read_table(saved([" Body Mass ,a,a,", "1,2,3,4"]))
    assert table.data.column_names == ["Body Mass", "a", "a (2)", "column 4"]
    assert table.column("body_mass") == "Body Mass"
    with pytest.raises(InputError, match="Did you mean 'Body Mass'"):
        table.column("mass")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEAD, "no rows"),
        ([HEAD, *BODY[:4], "9,1,2,Basel,Switzerland", *BODY[4:]], "Line 6 .* has 5 cells"),
        ([HEAD, '9,1,2,"Basel', *BODY], "Line 2 .* quote"),
        ([HEAD, '9,1,2,"Basel', *BODY[:5], '9,1,2,Bern"', *BODY[5:]], "Line 2 .* quote"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\x01\x02", "Save it"),
        (b"PK\x03\x04 cut short", "cannot be read"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content))


def test_absent_and_oversized_files(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "MAX_BYTES", 10)
    for path, message in ((tmp_path / "no.csv", "not exist"), (tmp_path, "folder"), (saved(CLEAN), "limit")):
        with pytest.raises(InputError, match=message):
            read_table(path)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", "id,возраст,y"),
        ("gbk", "id,年龄,血压"),
        ("shift_jis", "年齢,性別,診断"),
        ("cp949", "나이,성별,진단"),
        ("cp1250", "věk,pohlaví,diagnóza"),
        ("cp1252", "dose µg,temp °C,y"),
        ("cp1252", "Größe,Alter,y"),
        ("utf-16-le", "âge,b,y"),
    ],
)
def test_names_come_back_whatever_the_encoding(saved, encoding, names):
    assert cells(saved((names + "\n2,50,1" * 200).encode(encoding)))[0] == names.split(",")


@pytest.mark.parametrize(
    "header",
    [
        ["No.,Before,,After,,Ill", ",Hb,CRP,Hb,CRP,"],
        ["No.,Before,Before,After,After,Ill", "No.,Hb,CRP,Hb,CRP,Ill"],
        [",Before,,After,,", "No.,Hb,CRP,Hb,CRP,Ill"],
        ["A title", "No.,Before,,After,,Ill", ",Hb,CRP,Hb,CRP,"],
    ],
)
def test_a_header_of_two_rows_is_joined(saved, header):
    names, *rows = cells(
        saved([*header, *(f"{i},13.{i},4,11.{i},50,{'yes' if i % 2 else 'no'}" for i in range(9))])
    )
    assert names == ["No.", "Before Hb", "Before CRP", "After Hb", "After CRP", "Ill"] and len(rows) == 9
