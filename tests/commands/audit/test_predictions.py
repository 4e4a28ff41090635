from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from sidelong import InputError
from sidelong.commands.audit.predictions import read_predictions
from sidelong.io.dataset import Comparison, Dataset, Skipped

NAMES = ["sick/a.png", "sick/b.png", "well/a.png", "well/c.png"]
SCORES = [0.9, 0.75, 0.0, 0.25]


@dataclass
class Sample:
    name: str
    path: Path
    frame: int | None = None
    region = None


@pytest.fixture
def dataset(tmp_path):
    samples = [Sample(name, tmp_path / name) for name in NAMES]
    comparison = Comparison("sick", "well", np.array([1, 1, 0, 0]))
    return Dataset(samples, [None] * 4, [""] * 4, NAMES, None, pa.table({}), [comparison])


def read(dataset, names=NAMES, scores=SCORES, **more):
    return read_predictions(dataset, {"image": names, "score": scores, **more})


@pytest.mark.parametrize(
    "spell",
    [
        str,
        str.upper,
        lambda name: "./" + name,
        lambda name: "C:\\data\\" + name.replace("/", "\\"),
        lambda name: "/mnt/other/" + name,
        lambda name: name.removesuffix(".png"),
        lambda name: name if "a." in name else name[5:],
    ],
)
def test_any_spelling_and_order_of_the_names_gives_the_same_scores(dataset, spell):
    assert read(dataset, [spell(name) for name in NAMES[::-1]], SCORES[::-1]).scores.tolist() == SCORES


def test_a_table_as_a_spreadsheet_saves_it(dataset, tmp_path):
    cells = ["0,9", "75%", "0", "2,5E-1"]
    lines = ["Image; Score ", *map(";".join, zip(NAMES, cells, strict=True)), ";"]
    (tmp_path / "p.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert read_predictions(dataset, tmp_path / "p.csv").scores.tolist() == SCORES


def test_every_mismatch_is_listed_at_once(dataset):
    with pytest.raises(InputError) as error:
        read(dataset, ["a.png", "sick/b.png", "sick/b.png", "zebra.png"], SCORES)
    for part in (
        "dataset (1): zebra.png",
        "does) (1): a.png",
        "(1): sick/b.png",
        "(3): sick/a.png, well/a",
    ):
        assert part in str(error.value)


@pytest.mark.parametrize("score", ["2.3", "-0.1", "nan", "", "sick", "inf"])
def test_a_score_that_is_no_probability_is_refused(dataset, score):
    with pytest.raises(InputError, match=r"probability of sick.*well/c\.png"):
        read(dataset, scores=["0.1", "0.2", "0.3", score])


def test_one_whole_split_is_enough_and_part_of_one_is_not(dataset):
    dataset = replace(dataset, splits=["train", "test", "train", "test"])
    assert np.isnan(read(dataset, NAMES[1::2], SCORES[1::2]).scores).tolist() == [True, False, True, False]
    assert "training images" in read(dataset).notes[0]
    with pytest.raises(InputError, match=r"Without a row \(1\): well/c\.png"):
        read(dataset, NAMES[1:2], SCORES[1:2])


def test_scores_of_images_that_are_not_audited_are_left_aside(dataset, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "b.png").touch()
    dataset = replace(dataset, skipped=[Skipped("well/broken.png", "damaged")])
    model = read(dataset, [*NAMES, "well/broken.png", "other/b.png"], [*SCORES, 0.5, 0.5])
    assert model.scores.tolist() == SCORES and "2 predictions" in model.notes[0]


def test_a_file_that_is_not_audited_never_lends_its_score_to_a_namesake(dataset, tmp_path):
    (tmp_path / "old" / "well").mkdir(parents=True)
    (tmp_path / "old" / "well" / "c.png").touch()
    for name in ("old/well/c.png", str(tmp_path / "old/well/c.png")):
        with pytest.raises(InputError, match="Without a row"):
            read(dataset, [*NAMES[:3], name])


def test_frames_are_scored_one_by_one_or_by_their_file(dataset, tmp_path):
    dataset = replace(dataset, samples=[Sample(n, tmp_path / n, frame) for n in "vw" for frame in (0, 5)])
    model = read(dataset, list("vvvw"), [0.1, 0.2, 0.3, 0.4], frame=[5, 0, 3, None])
    assert model.scores.tolist() == [0.2, 0.1, 0.4, 0.4]


def test_several_comparisons_cannot_share_one_score(dataset):
    with pytest.raises(InputError, match="--positive"):
        read(replace(dataset, comparisons=dataset.comparisons * 2))
