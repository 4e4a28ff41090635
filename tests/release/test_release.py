"""What a release promised still holds. pin.py made the fixtures, with that release."""

import json
from pathlib import Path

import pandas as pd
import pytest
from pin import attributes, surface

import sidelong
from sidelong.cli import run

SCREENS = [f"{audit}-{masks}" for audit in ("fast", "mark", "klotskinet") for masks in ("masked", "unmasked")]


def again(release, name, *flags):
    assert run([*release["commands"][name].split(), *flags, "--out", f"again/{name}"]) == 0
    return Path(name), Path("again", name)


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def leaves(value, path=()):
    """Each plain value of a JSON document, with the keys and indices that lead to it."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def keys(document):
    """Every path of keys. Those under a cue's id are left out: which cues are found may improve."""
    paths = (tuple(key for key in path if isinstance(key, str)) for path, _ in leaves(document))
    return {path[:end] for path in paths for end in range(len(path) + 1) if "a2" not in path[:end]}


def test_every_name_argument_and_flag_is_still_there(release):
    now = surface()
    assert set(release["names"]) <= set(now["names"])
    for command, flags in release["flags"].items():
        assert set(flags) <= set(now["flags"][command])
    for function, old in release["arguments"].items():
        new = now["arguments"][function]
        assert new["positional"][: len(old["positional"])] == old["positional"]
        assert set(old["keywords"]) <= set(new["keywords"])


def test_results_keep_their_attributes(release):
    for name, found in attributes().items():
        assert set(release["attributes"][name]) <= set(found)


@pytest.mark.parametrize("name", SCREENS)
def test_a_saved_audit_scores_as_it_did(release, name):
    old, new = again(release, name, "--backbone", "backbone")
    before, after = (pd.read_csv(folder / "images.csv") for folder in (old, new))
    assert "a1" in before
    pd.testing.assert_frame_equal(before, after[before.columns], atol=5e-3)
    before, after = (read(folder / "result.json") for folder in (old, new))
    assert keys(before) <= keys(after) and after["overlap"] == {"images": None}
    for was, now in zip(before["attributes"], after["attributes"], strict=True):
        assert (was["change"], was["share"], was["goes_with"]) == (
            now["change"],
            now["share"],
            now["goes_with"],
        )


@pytest.mark.parametrize("name", ["fast", "klotskinet", "two-labels", "inspect", "rules", "network"])
def test_a_command_still_writes_every_file_key_and_column(release, name):
    old, new = again(release, name)
    # Which of several comparisons comes first is a result, and their folders are named by it.
    for file in [*old.glob("*.*"), *old.glob("saved/*"), *old.glob("debiased/*")]:
        twin = new / file.relative_to(old)
        assert twin.is_file()
        if file.suffix == ".json" and not file.name.startswith(".") and name != "two-labels":
            assert keys(read(file)) <= keys(read(twin))
        elif file.suffix == ".csv":
            columns = {column for column in pd.read_csv(file) if not column.startswith("a2")}
            assert columns <= set(pd.read_csv(twin))
    if name == "two-labels":
        before, after = (read(folder / "result.json")["comparisons"] for folder in (old, new))
        assert keys(before) <= keys(after) and len(before) == len(after)


@pytest.mark.parametrize("name", ["rules", "network"])
def test_rules_gives_the_same_figures(release, name):
    before, after = (dict(leaves(read(folder / "result.json")["rules"])) for folder in again(release, name))
    assert before == pytest.approx({path: after[path] for path in before})


@pytest.mark.parametrize("name", ["fast", "klotskinet"])
def test_an_old_audit_serves_the_commands_that_edit(release, name):
    flags = {"backbone": "backbone", "no_images": True}
    challenged = sidelong.challenge(name, "data/new.csv", model=lambda images: [0.5] * len(images), **flags)
    cleaned = sidelong.clean(name, "data/new.csv", f"again/clean-{name}", **flags)
    assert [cue.id for cue in challenged.cues] == [cue.id for cue in sidelong.load(name).attributes]
    assert len(pd.read_csv(cleaned.manifest)) == len(pd.read_csv("data/new.csv"))
    assert all("saved by an earlier sidelong" in " ".join(each.notes) for each in (challenged, cleaned))
