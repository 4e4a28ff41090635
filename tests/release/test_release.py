"""What users stored with each release, and what its manual showed. That release wrote the fixtures."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from pin import surface, written

import sidelong
from sidelong.cli import run

HERE, LAST = Path(__file__).parent, "dd48047"
COMMANDS = {file.parent.name: json.loads(file.read_text()) for file in sorted(HERE.glob("*/commands.json"))}
PROMISES = json.loads((HERE / LAST / "promises.json").read_text())


def stored(command=""):
    found = ((release, name, line) for release, own in COMMANDS.items() for name, line in own.items())
    return [(release, name) for release, name, line in found if line.startswith(command)]


@pytest.fixture
def within(tmp_path, monkeypatch):
    """Moves into a copy of a release's fixtures."""
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)  # as when they were made
    return lambda release: monkeypatch.chdir(shutil.copytree(HERE / release, tmp_path / release))


def again(release, name, *flags):
    assert run([*COMMANDS[release][name].split(), *flags, "--out", "again"]) == 0
    return Path("again")


def test_every_name_argument_and_flag_is_still_there():
    assert set(PROMISES["surface"]) <= surface()


@pytest.mark.parametrize("name", sorted(PROMISES["results"].keys() - {"cues"}))
def test_a_command_still_gives_the_files_keys_and_attributes_that_the_manual_showed(within, name):
    within(LAST)
    assert set(PROMISES["results"][name]) <= written(again(LAST, name)).keys()


@pytest.mark.parametrize(("release", "name"), stored())
def test_a_stored_result_opens_with_what_it_said(release, name):
    result, file = sidelong.load(HERE / release / name), next((HERE / release / name).glob("[ri]*.json"))
    said = json.loads(file.read_text(encoding="utf-8"))
    facts = [key for key in ("summary", "verdict", "auc", "p_value", "source") if said.get(key)]
    facts = [key for key in facts if hasattr(result, key)]
    assert facts and all(getattr(result, key) == said[key] for key in facts)
    for key in said.keys() & {"attributes", "cues"}:
        assert [cue.id for cue in getattr(result, key)] == [cue["id"] for cue in said[key]]


@pytest.mark.parametrize(("release", "name"), stored("screen"))
def test_a_saved_audit_scores_as_it_did(within, release, name):
    within(release)
    folders = Path(name), again(release, name, "--backbone", "backbone")
    before, after = (pd.read_csv(folder / "images.csv") for folder in folders)
    assert "a1" in before
    pd.testing.assert_frame_equal(before, after[before.columns], atol=5e-3)


def test_an_audit_applies_a_stored_review_and_gives_what_the_manual_showed(within):
    within(LAST)
    marks = pd.read_csv("data/review.csv").query("cue == 'ring'").dropna(subset="image")
    flags = pd.read_csv(again(LAST, "reviewed") / "images.csv").set_index("image")["ring_flag"]
    assert flags[marks.image].tolist() == marks.has.tolist()
    assert set(PROMISES["results"]["cues"]) <= written(Path("again")).keys()


@pytest.mark.parametrize("name", ["fast", "klotskinet"])
def test_an_audit_of_the_first_release_serves_the_commands_that_edit(within, name):
    within("396aa70")
    flags = {"backbone": "backbone", "no_images": True}
    challenged = sidelong.challenge(name, "data/new.csv", model=lambda images: [0.5] * len(images), **flags)
    cleaned = sidelong.clean(name, "data/new.csv", "again", **flags)
    assert [cue.id for cue in challenged.cues] == [cue.id for cue in sidelong.load(name).attributes]
    assert len(pd.read_csv(cleaned.manifest)) == len(pd.read_csv("data/new.csv"))
