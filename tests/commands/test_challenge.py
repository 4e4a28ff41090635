import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import expit

import sidelong
from sidelong.cli import run
from sidelong.commands.challenge.model import load_model
from sidelong.commands.challenge.verdict import Scored, blindness, judged
from sidelong.results.challenge import ChallengedCue
from sidelong.stats.study import Study
from sidelong.synthetic.cues import plant

MODEL = """
def sees_ring(images):
    return [0.1 + 0.8 * min(1, (image[190:, :70] > 200).sum() / 60) for image in images]

def sees_lesion(images):
    return [min(1, (image[70:170, 90:230] < 35).mean() * 4) for image in images]
"""
exec(MODEL, MODELS := {})


@pytest.fixture(scope="module")
def some(phantoms):
    """Enough for a verdict."""
    return (
        pd.read_csv(phantoms)
        .head(20)
        .assign(**{n: lambda t, n=n: str(phantoms.parent) + "/" + t[n] for n in ("image", "mask")})
    )


def test_a_model_that_reads_the_ring_relies_on_it_by_the_exact_amount(phantom_audit, phantoms, tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    arguments = [
        phantom_audit,
        phantoms,
        "--model",
        f"{tmp_path}/model.py:sees_ring",
        "--out",
        tmp_path / "out",
    ]
    assert run(["challenge", *map(str, arguments)]) == 0
    stored = json.loads((tmp_path / "out" / "result.json").read_text())
    (cue,) = stored["cues"]
    plain = np.asarray(Image.open(phantoms.parent / "scans/000.png").convert("RGB")) * 0
    exact = np.ptp(
        MODELS["sees_ring"]([plain[..., :1], plant("ring", plain, np.random.default_rng(0), 1.5)[0][..., :1]])
    )
    assert (stored["format"], cue["id"], cue["verdict"]) == (1, "a1", "relies")
    assert cue["effect"] == pytest.approx(exact, rel=0.1) and cue["effect_interval"][0] < cue["effect"]
    assert cue["flips"] > 0.9 and cue["sham_flips"] < 0.05 and min(cue["added"], cue["removed"]) > 20
    assert stored["without_lesions"]["auc_interval"][0] > 0.6
    loaded = sidelong.load(tmp_path / "out")
    assert loaded.cues[0].effect == cue["effect"] and len(loaded.pairs) >= 70
    assert "data:image" in loaded._page


def test_a_model_that_reads_the_lesion_ignores_it(phantom_audit, some):
    result = sidelong.challenge(phantom_audit, some, model=MODELS["sees_lesion"], no_images=True)
    assert result.cues[0].verdict == "ignores" and "data:image" not in result._page


def test_a_model_elsewhere_gets_the_same_answer(phantom_audit, some, tmp_path):
    first = sidelong.challenge(phantom_audit, some, tmp_path / "export")
    table = pd.read_csv(tmp_path / "export" / "scores.csv")
    assert first.to_score == len(table) > 2 * len(some) and not first.cues
    pictures = [np.atleast_3d(Image.open(tmp_path / "export" / name)) for name in table.image]
    table["score"] = MODELS["sees_ring"](pictures)
    table[::-1].to_csv(tmp_path / "scores.csv", sep=";", decimal=",", index=False)
    direct = sidelong.challenge(phantom_audit, some, model=MODELS["sees_ring"])
    assert sidelong.challenge(phantom_audit, some, scores=tmp_path / "scores.csv").cues == direct.cues
    with pytest.raises(sidelong.InputError, match="lacks 1 picture"):
        sidelong.challenge(phantom_audit, some, scores=table[1:])
    with pytest.raises(sidelong.InputError, match="no usable score"):
        sidelong.challenge(phantom_audit, some, scores=tmp_path / "export" / "scores.csv")


def test_an_interrupted_run_resumes_unless_the_model_has_changed(phantom_audit, some):
    def attempt(stop=np.inf, shift=0):
        calls = []

        def model(images):
            if len(calls) >= stop:
                raise KeyboardInterrupt
            calls.extend(images)
            return [image.mean() / 255 + shift for image in images]

        return sidelong.challenge(phantom_audit, some, model=model, no_images=True).pairs, len(calls)

    with pytest.raises(KeyboardInterrupt):
        attempt(48)
    resumed, few = attempt()
    with pytest.raises(KeyboardInterrupt):
        attempt(48, shift=0.1)
    afresh, every = attempt()
    assert resumed == afresh and few == every - 32


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("raise RuntimeError('no weights')", "raised RuntimeError at line 2 of m.py: no weights"),
        ("raise SystemExit(3)", "raised SystemExit"),
        ("return [[0.2, 0.8]] * len(images)", r"the shape \(3, 2\).*positive class's column"),
        ("return 0.5", "one number for 3 images"),
        ("return [0.5, float('nan'), 0.5]", "NaN or infinity for b"),
        ("return", "not a list of numbers"),
        ("return ['x'] * 3", "not a list of numbers"),
        ("return (", "being loaded.*SyntaxError"),
    ],
)
def test_a_faulty_model_is_told_from_a_fault_of_ours(body, message, tmp_path):
    (tmp_path / "m.py").write_text(f"def predict(images):\n    {body}\n")
    with pytest.raises(sidelong.InputError, match=message) as caught:
        load_model(f"{tmp_path}/m.py:predict")([np.zeros((4, 4, 1), np.uint8)] * 3, list("abc"))
    assert "not in sidelong" in str(caught.value)


def test_weights_are_never_unpickled():
    with pytest.raises(sidelong.InputError, match="pickle"):
        load_model("model.pkl")


def verdict_on(original, edited, sham, deep=False):
    yes, images = np.ones(len(original), bool), np.arange(len(original))
    scored, study = Scored(images, ~yes, yes, yes, original, edited, sham), Study(images * 0, images)
    return judged(
        ChallengedCue("a1", "", "unclear", ""), scored, original, study, 0.5, blindness(original, deep)
    ).verdict


@pytest.mark.parametrize("scale", [lambda x: x, expit, lambda x: 1e-4 * expit(x - 9), lambda x: 1e3 * x**3])
@pytest.mark.parametrize(
    ("edited", "sham", "count", "verdict"),
    [
        (1, 0, 40, "relies"),
        (-1, 0, 40, "relies"),
        (0.5, 0.5, 40, "ignores"),  # it answers to being edited
        (0.03, 0, 40, "ignores"),
        (1, 0, 4, "unclear"),
        (np.tile([1, -1], 500), 0, 1000, "unclear"),  # both ways, which is not ignoring
    ],
)
def test_a_verdict_is_the_same_on_any_rising_scale(edited, sham, count, verdict, scale):
    original = np.random.default_rng(0).normal(size=count)
    assert verdict_on(*map(scale, (original, original + edited, original + sham))) == verdict


def test_a_model_that_tells_nothing_apart_is_never_cleared():
    constant, jitter = np.full(400, 0.3), 1e-7 * np.random.default_rng(0).normal(size=(3, 400))
    assert verdict_on(constant, constant, constant) == verdict_on(*(constant + jitter)) == "unclear"
    assert verdict_on(constant, constant + 0.1, constant) == "relies"
    bunched = constant + 1e4 * jitter[0]
    assert [verdict_on(bunched, bunched, bunched, deep) for deep in (False, True)] == ["ignores", "unclear"]


def test_a_function_that_sees_deep_files_as_black_is_not_cleared(phantom_audit, some, tmp_path):
    for at, name in enumerate(some.image[:16]):
        Image.fromarray(np.asarray(Image.open(name)).astype(np.uint16) * 257).save(tmp_path / f"{at}.png")

    def careless(images):
        return MODELS["sees_ring"](
            [np.atleast_3d(Image.fromarray(each[..., 0]).convert("L")) for each in images]
        )

    def careful(images):
        return MODELS["sees_ring"]([each if each.dtype == np.uint8 else 255 * each for each in images])

    verdicts = [
        sidelong.challenge(phantom_audit, tmp_path, model=each).cues[0].verdict
        for each in (careless, careful)
    ]
    assert verdicts == ["unclear", "relies"]
