import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import sidelong
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions

RELEASE = Path(__file__).parents[1] / "release" / "396aa70"
FOLDERS = ["fast", "klotskinet", "two-labels", "fast-masked", "inspect", "rules", "network"]


def files(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if not path.name.startswith(".")}


def within(old, new):
    if isinstance(old, dict):
        return all(key in ("version", "format") or within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


@pytest.mark.parametrize("name", FOLDERS)
def test_a_released_folder_loads_with_all_that_it_holds(name, tmp_path):
    old = shutil.copytree(RELEASE / name, tmp_path / "old")
    sidelong.load(old).save(new := tmp_path / "new")
    assert files(new) == files(old)
    for file in files(old):
        before, after = (folder.joinpath(file).read_bytes() for folder in (old, new))
        if file.suffix == ".json":
            assert within(json.loads(before), json.loads(after)), file
        elif file.suffix == ".csv":  # a table may gain columns, after those that it had
            was, now = (pd.read_csv(folder / file, dtype=str) for folder in (old, new))
            assert was.equals(now.iloc[:, : was.shape[1]]), file
        else:
            assert before == after, file


def test_loading_needs_no_torch_cache_or_images(tmp_path):
    script = (
        "import sidelong, sys\n"
        "for folder in sys.argv[1:]: assert '<iframe' in sidelong.load(folder)._repr_html_()\n"
        "assert not {'torch', 'timm'} & set(sys.modules)"
    )
    folders = [shutil.copytree(RELEASE / name, tmp_path / name) for name in FOLDERS]
    subprocess.run([sys.executable, "-c", script, *folders], check=True)


def test_a_result_outlives_its_images_and_equals_the_loaded_one(
    phantoms, tiny_backbone, tmp_path, monkeypatch
):
    data = shutil.copytree(phantoms.parent, tmp_path / "R&D.v1" / "data")
    table = pd.read_csv(data / "manifest.csv").assign(group=lambda rows: "=" + rows.index.astype(str))
    table["ill"], table["stamped"] = table.pop("label") == "malignant", table.scanner == "B"
    table.to_csv(data / "manifest.csv", index=False)
    result = sidelong.audit(data / "manifest.csv", backbone=tiny_backbone, label=["ill", "stamped"])
    screened = sidelong.screen(result, table[:6], root=data)
    data.rename(data.with_name("away"))
    monkeypatch.setenv("SIDELONG_CACHE", str(tmp_path / "empty"))
    for number, each in enumerate((result, result.others[0], screened)):
        each.save(tmp_path / str(number))
        loaded = sidelong.load(tmp_path / str(number))
        assert loaded == each and loaded.images == each.images
        assert loaded._repr_html_() == each._repr_html_() and "data:image/jpeg" in each._repr_html_()
    assert "The other comparisons" not in (tmp_path / "1" / "report.html").read_text()
    assert not (tmp_path / "empty").exists()

    data.with_name("away").rename(data)
    sidelong.load(tmp_path / "0").save(tmp_path / "further" / "down")
    dataset = load_dataset(tmp_path / "further" / "down" / "split.csv", ReadOptions(), labelled=False)
    assert len(dataset.samples) == 80 and not dataset.skipped


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("result.json", '"verdict": "', '"verdict": "un', r"result.json is damaged.*\$\.verdict"),
        ("result.json", '"format": 1', '"format": 2', "later sidelong"),
        ("result.json", '"folder": "2', '"folder": "../2', r"comparisons\[1\]\.folder"),
        ("images.csv", "score", "mark", "images.csv is damaged"),
        ("images.csv", ",0.", ",x", "does not hold numbers"),
    ],
)
def test_a_damaged_folder_says_where(file, old, new, message, tmp_path):
    path = shutil.copytree(RELEASE / "two-labels", tmp_path / "copy") / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(sidelong.InputError, match=message):
        sidelong.load(path.parent)


def test_a_folder_of_something_else_is_refused(tmp_path):
    with pytest.raises(sidelong.InputError, match="Give the --out folder"):
        sidelong.load(tmp_path)
