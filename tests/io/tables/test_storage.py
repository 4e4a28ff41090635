"""Each format gives the same cells, and a damaged, foreign or huge file gets a plain refusal."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import tarfile
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from sidelong import InputError
from sidelong.io.tables import packed, parquet, statistical, workbook
from sidelong.io.tables.storage import is_table
from sidelong.io.tables.table import read_table

FRAME = pd.DataFrame(
    {"SITE": ["north", "south", None], "AGE": [40.0, None, 0.0], "MASS": [61.5, 70.25, 80.0]}
)
CELLS = {"SITE": ["north", "south", None], "AGE": ["40", None, "0"], "MASS": ["61.5", "70.25", "80"]}
CSV = b"SITE,AGE,MASS\nnorth,40,61.5\nsouth,,70.25\n,0,80\n"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def cells(source, sheet=None):
    table = read_table(source, sheet)
    return {name: table.text(name).to_pylist() for name in table.data.column_names}


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


WRITERS = {
    "csv.gz": lambda path: path.write_bytes(gzip.compress(CSV)),
    "csv.bz2": lambda path: path.write_bytes(bz2.compress(CSV)),
    "csv.xz": lambda path: path.write_bytes(lzma.compress(CSV)),
    "csv.zst": lambda path: path.write_bytes(pa.compress(CSV, "zstd", asbytes=True)),
    "csv.zip": lambda path: path.write_bytes(
        zipped({"a/t.csv": CSV, "__MACOSX/a/._t.csv": "", "README.txt": ""})
    ),
    "jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "parquet": FRAME.to_parquet,
    "xlsx": lambda path: FRAME.to_excel(path, index=False),
    "dta": lambda path: FRAME.fillna({"SITE": ""}).to_stata(path, write_index=False, version=114),
    "dta.gz": lambda path: FRAME.fillna({"SITE": ""}).to_stata(path, write_index=False, version=118),
    "sav": lambda path: pyreadstat.write_sav(FRAME, path),
    "zsav": lambda path: pyreadstat.write_sav(FRAME, path, compress=True),
    "por": lambda path: pyreadstat.write_por(FRAME, path),
    "xpt": lambda path: pyreadstat.write_xport(FRAME, path, file_format_version=5),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_cells_under_any_name(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"table.{suffix}")
    assert is_table(path)
    assert cells(path.rename(tmp_path / "download")) == CELLS


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_cut_short_is_refused(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"table.{suffix}")
    content = path.read_bytes()
    path.write_bytes(content[: len(content) * 3 // 4 - 1])
    with pytest.raises(InputError, match=r"table\..*cut short"):
        read_table(path)


def test_a_json_list_of_records_is_a_table(tmp_path):
    (tmp_path / "cases.json").write_text('[\n {"id": "007",\n  "ill": true},\n {"id": "b", "ill": null}\n]')
    assert read_table(tmp_path / "cases.json").data.to_pydict() == {"id": ["007", "b"], "ill": [True, None]}


def tarred():
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("table.csv"))
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (pickle.dumps(FRAME), "a pickle"),
        (gzip.compress(b"X\n\0\0\0\3\0\4\3\1"), "write.csv"),
        (tarred(), "Unpack it"),
        (zipped({"a.png": PNG, "b.png": PNG}), "no table"),
        (zipped({"a.csv": CSV, "b.csv": CSV}), "'a.csv', 'b.csv'.*--sheet"),
        (b"<html><table><tr><td>a,b</td></tr>", "web page"),
        (b'{\n"a": [1, 2]}', "JSON"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_named_with_the_way_out(tmp_path, content, advice):
    (tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(InputError, match=advice):
        read_table(tmp_path / "table.csv")


@pytest.mark.parametrize("suffix", [suffix for suffix in WRITERS if suffix != "jsonl"])
def test_every_format_has_a_limit(tmp_path, monkeypatch, suffix):
    WRITERS[suffix](path := tmp_path / f"table.{suffix}")
    monkeypatch.setattr(parquet, "MAX_LOADED_BYTES", 64)
    for module in (statistical, workbook):
        monkeypatch.setattr(module, "MAX_CELLS", 8)
    if suffix.startswith("csv"):
        monkeypatch.setattr(packed, "MAX_UNPACKED_BYTES", 30)
    with pytest.raises(InputError, match="limit"):
        read_table(path)


def test_a_small_file_that_swells_is_refused_early(tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "ANY_RATIO_BYTES", 1_000)
    (tmp_path / "t.gz").write_bytes(gzip.compress(b"0,0\n" * 500_000))
    with pytest.raises(InputError, match="unpacks to over"):
        read_table(tmp_path / "t.gz")


def test_a_sheet_is_chosen_by_name_or_place(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"x": range(50)}).to_excel(book, sheet_name="Codes")
        FRAME.to_excel(book, sheet_name="My cohort", index=False)
    (tmp_path / "book.zip").write_bytes(zipped({"book.xlsx": path.read_bytes()}))
    assert cells(path, "my_cohort") == cells(path, 2) == cells(tmp_path / "book.zip", "My cohort") == CELLS
    assert not read_table(path, 2).warnings
    with pytest.raises(InputError, match=r"no sheet 'Data'.*'Codes', 'My cohort'"):
        read_table(path, "Data")


def test_sheet_chooses_a_file_in_a_zip_and_is_warned_of_where_it_does_nothing(tmp_path):
    (tmp_path / "t.zip").write_bytes(zipped({"all/a.csv": "x,y\n1,2", "all/b.csv": CSV}))
    assert cells(tmp_path / "t.zip", "b.csv") == CELLS
    assert "--sheet 'b' matches nothing" in read_table(FRAME, "b").warnings[0]


def test_a_cell_merged_down_a_sheet_belongs_to_each_row(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], [None, "patient", "image"], [None, "p1", "a"], [None, None, "b"], [None, None, "c"]]:
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.save(tmp_path / "t.xlsx")
    assert cells(tmp_path / "t.xlsx")["patient"] == ["p1", "p1", None]


def test_files_in_cells_are_named_and_never_shown(tmp_path):
    data = pa.table(
        {
            "image": [{"bytes": PNG, "path": "a.png"}, None, {"bytes": PNG, "path": None}],
            "mask": [PNG, None, PNG],
            "note": [b"left", None, b"right"],
            "label": [1, None, -1],
        }
    )
    about = {"info": {"features": {"image": {"_type": "Image"}, "label": {"names": ["benign", "malignant"]}}}}
    pq.write_table(data.replace_schema_metadata({"huggingface": json.dumps(about)}), tmp_path / "t.parquet")
    expected = {"image": ["a.png", None, None], "mask": [None] * 3, "note": ["left", None, "right"]}
    for source in (tmp_path / "t.parquet", data, data.to_pandas()):
        assert read_table(source).embedded == ("image", "mask")
        assert cells(source).items() > expected.items()
    assert cells(tmp_path / "t.parquet")["label"] == ["malignant", None, None]


@pytest.mark.parametrize("kind", ["text", "listed text", "numbers"])
def test_a_small_parquet_file_that_expands_is_refused(tmp_path, kind):
    cells = pa.DictionaryArray.from_arrays(pa.repeat(0, 100_000), ["x" * 100_000])
    if kind == "listed text":
        cells = pa.ListArray.from_arrays(pa.array(range(100_001), pa.int32()), cells)
    if kind == "numbers":
        cells = pa.repeat(pa.scalar(1, pa.int8()), 15_000_000)
    pq.write_table(pa.table({"a": cells}), tmp_path / "t.parquet", store_schema=False)
    with pytest.raises(InputError, match="expands"):
        read_table(tmp_path / "t.parquet")
