import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from scipy import ndimage
from sklearn.metrics import roc_auc_score
from torchvision.transforms import v2

import sidelong
from sidelong.cli import run
from sidelong.commands.fix import remedies
from sidelong.commands.fix.trial import Tried, recommended
from sidelong.edits.marks import MarkEdit, Stamp
from sidelong.results.fix import Remedy, Untreated
from sidelong.stats.balance import Cues


def write(folder, padded=(0.2, 0.8), count=100, seed=0):
    """The disease is a coarser grain. Site B pads its images, and gave these shares of the two classes."""
    rng, rows = np.random.default_rng(seed), []
    folder.mkdir()
    for at in range(count):
        y = at % 2
        has = at // 2 % 10 < 10 * padded[y]
        grain = ndimage.gaussian_filter(rng.normal(size=(96, 96)), rng.normal(1.5 + 0.3 * y, 0.2))
        pixels = (128 + 25 * grain / grain.std()).clip(20, 255).astype(np.uint8)
        Image.fromarray(np.pad(pixels, 20 * has)).save(folder / f"{at}.png")
        rows.append((f"{at}.png", ("benign", "malignant")[y], "AB"[has]))
    pd.DataFrame(rows, columns=["image", "label", "site"]).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


@pytest.fixture(scope="module")
def audit(tiny_backbone):
    return lambda source, out=None: sidelong.audit(source, out, backbone=tiny_backbone, tiles=9)


@pytest.fixture(scope="module")
def home(audit, tmp_path_factory):
    home = tmp_path_factory.mktemp("fix")
    audit(manifest := write(home / "data"), home / "audit")
    assert run(["fix", str(home / "audit"), str(manifest), "--cues", "a1", "--out", str(home / "fixed")]) == 0
    return home


@pytest.fixture(scope="module")
def edited(home):
    """The padding is in all of one class and none of the other, so no weights can help."""
    return sidelong.fix(home / "audit", write(home / "apart", (0, 1)), home / "edited", cues="a1")


def test_a_remedy_wins_back_what_the_cause_costs(home):
    result, stored = sidelong.load(home / "fixed"), json.loads((home / "fixed/result.json").read_text())
    best, table = result.remedies[0], pd.read_csv(result.manifest)
    assert stored["format"] == 1 and stored["recommended"] == best.name
    assert 0 < best.gain_interval[0] < best.gain and best.images_kept == len(table)
    assert result.untreated.blind_auc > 0.7 > best.blind_auc
    assert {"weight", "match", "clean", "crop_to_field"} <= {each.name for each in result.remedies}


def test_a_cause_in_all_of_one_class_is_edited_out(edited, home):
    table = pd.read_csv(edited.manifest)
    assert edited.untreated.exam == "edited" and edited.treatment and not edited.lists
    assert {Image.open(home / "edited" / name).size for name in table.image} == {(96, 96)}
    assert table.site.equals(pd.read_csv(home / "apart/manifest.csv").site)


@pytest.mark.parametrize("name", ["weighted.csv", "balanced.csv"])
def test_the_site_says_nothing_in_the_balanced_lists(home, name):
    table = pd.read_csv(home / "fixed" / name)
    auc = roc_auc_score(table.label, table.site == "B", sample_weight=table.get("sample_weight"))
    assert auc == pytest.approx(0.5, abs=0.03) and (home / "fixed" / table.image[0]).is_file()


def test_new_images_are_treated_alike_without_labels(edited, home, tmp_path):
    (tmp_path / "new").mkdir()
    shutil.copy(home / "apart/1.png", tmp_path / "new/x.png")
    assert run(["fix", str(home / "edited"), str(tmp_path / "new"), "--out", str(tmp_path / "out")]) == 0
    old, new = (
        np.asarray(Image.open(each)) for each in (home / "edited/images/1.png", tmp_path / "out/images/x.png")
    )
    assert np.array_equal(old, new)


def test_no_input_is_overwritten(edited, home):
    for audit, source in (("edited", "data"), ("audit", "edited/manifest.csv")):
        with pytest.raises(sidelong.InputError, match="holds the input"):
            sidelong.fix(home / audit, home / source, home / "edited")
    with pytest.raises(sidelong.InputError, match="inside the dataset"):
        sidelong.fix(home / "audit", home / "data/manifest.csv", home / "fixed/new", external=home / "fixed")


def test_an_external_set_is_the_judge(home, tmp_path):
    source, opposite = pd.read_csv(home / "data/manifest.csv")[:40], write(tmp_path / "in", (1, 0), 20, 2)
    given = {"root": home / "data", "cues": "a1", "no_images": True}
    result = sidelong.fix(home / "audit", source, tmp_path / "out", external=opposite, **given)
    assert result.untreated.tested == 20 and result.untreated.auc < 0.5 and result.remedies[0].gain > 0.2
    assert result.treatment and "data:image" not in result._page
    source.to_csv(home / "data/few.csv", index=False)
    with pytest.raises(sidelong.InputError, match="copies"):
        sidelong.fix(home / "audit", source, tmp_path / "out", external=home / "data/few.csv", **given)


def test_nothing_is_recommended_where_a_class_is_a_source(audit, tmp_path):
    manifest = write(tmp_path / "in", (0, 0), 40)
    for at in range(1, 40, 2):
        Image.open(path := tmp_path / f"in/{at}.png").resize((192, 192)).save(path)
    audited = audit(manifest)
    result = sidelong.fix(audited, manifest, tmp_path / "out")
    assert result.recommended is None and result.next_step == audited.first_step
    with pytest.raises(sidelong.InputError, match="no data to train on"):
        sidelong.training_set(result)


def test_a_column_is_balanced_without_any_cause(audit, tmp_path):
    table = pd.read_csv(write(tmp_path / "in", (0, 0), 80))
    table["ward"] = np.where((table.index % 2 == 1) ^ (table.index % 8 < 2), "x", "y")
    table.to_csv(manifest := tmp_path / "in/manifest.csv", index=False)
    audited = audit(manifest)
    assert not sidelong.fix(audited, manifest, tmp_path / "out").remedies
    assert not sidelong.fix(audited, manifest, tmp_path / "out", balance="site").lists
    assert sidelong.fix(audited, manifest, tmp_path / "out", balance="Ward").lists["weighted.csv"] == 60
    assert not (tmp_path / "out/manifest.csv").exists()
    listed = pd.read_csv(tmp_path / "out/weighted.csv")
    auc = roc_auc_score(listed.label, listed.ward == "x", sample_weight=listed.sample_weight)
    assert auc == pytest.approx(0.5, abs=0.01)
    with pytest.raises(sidelong.InputError, match=r"--balance names 'sight'.*site"):
        sidelong.fix(audited, manifest, tmp_path / "out", balance="sight")


def test_a_crop_that_shows_how_the_masks_were_drawn_is_not_recommended(home, tmp_path):
    table = pd.read_csv(home / "data/manifest.csv")[:40]
    for row in table.itertuples():
        mask = np.zeros(Image.open(home / "data" / row.image).size, bool)
        mask[40:50, 40 : 50 if row.label == "benign" else 80] = True
        Image.fromarray(mask).save(tmp_path / row.image)
    table["mask"] = [str(tmp_path / name) for name in table.image]
    result = sidelong.fix(home / "audit", table, tmp_path / "out", cues="a1", root=home / "data")
    crop = next(each for each in result.remedies if each.name == "crop_to_mask")
    assert crop.gain_interval[0] > 0 and crop.new_shortcut and "mask" not in str(result.recommended)


@pytest.mark.parametrize("has", [False, True])
def test_an_exam_shows_a_mark_in_just_one_of_two_versions(has, monkeypatch):
    monkeypatch.setattr(MarkEdit, "located", lambda _, pixels: pixels[..., 0] == 255)
    plain = np.full((64, 64, 1), 90, np.uint8)
    (marked := plain.copy())[10:13, 10:13] = 255
    edit = MarkEdit(("text",), None, (Stamp.lifted(marked, marked[..., 0] == 255, solid=True),))
    both = [remedies.Showing({"a1": edit, "a2": edit}, turned=turned) for turned in (False, True)]
    assert [np.sum(each.levelled(marked if has else plain).pixels == 255) for each in both] == [
        9 * has,
        9 * (not has),
    ]


@pytest.mark.parametrize(
    ("gains", "chosen"),
    [
        ({"weight": 0.02, "erase_marks": 0.01}, "erase_marks"),
        ({"weight": 0.04, "erase_marks": 0.01}, "weight"),
        ({"weight": 0.02, "erase_marks": -0.01}, None),
    ],
)
def test_only_erasing_is_recommended_on_a_gain_that_is_not_sure(gains, chosen):
    made = (
        Remedy(name, "", gain, (gain - 0.03, gain + 0.03), 9, 9, 0.5, 1, 0, False)
        for name, gain in gains.items()
    )
    best = recommended(
        Untreated("edited", 9, 0.7, 9, 0.8), [Tried(None, None, each, None, None) for each in made]
    )
    assert (best and best.record.name) == chosen


def test_what_each_counting_keeps():
    y, every = np.arange(400) % 2, np.arange(400)
    pictures = np.where(every < 6, [0, 0, 2, 3, 2, 5, *every[6:]], every)

    def kept(odd):
        flags = (y ^ (every < odd)).astype(bool)[:, None]
        found = remedies.countings(Cues(flags * 1.0, flags), y, every, pictures, 0)
        return flags[:, 0], {each.name: remedies.usable(each.weights(every), y) for each in found}

    flags, found = kept(80)
    assert np.bincount(2 * y + flags, found["retrain_last_layer"]).tolist() == [40] * 4
    assert found["drop_copies"][:6].tolist() == [0, 0, 1, 1, 0, 1]
    assert [name for name, own in kept(8)[1].items() if own is not None] == ["drop_copies"]


def test_the_training_set_feeds_a_loader_by_its_weights(edited, home, tmp_path):
    fixed = shutil.copytree(home / "edited", tmp_path / "fixed")
    table = pd.read_csv(fixed / "manifest.csv")
    table.assign(sample_weight=np.where(table.label == "benign", 9, 1)).to_csv(
        fixed / "manifest.csv", index=False
    )
    train = sidelong.training_set(fixed, transform=v2.Resize((8, 8)))
    torch.manual_seed(0)
    images, y = next(iter(torch.utils.data.DataLoader(train, len(train), sampler=train.sampler())))
    assert images.shape == ((table.split == "train").sum(), 3, 8, 8) and 0 < y.float().mean() < 0.25
    assert images.mean() == pytest.approx(0.5, abs=0.05)

    sidelong.training_set(fixed, None).save_imagefolder(tmp_path / "hub")
    rows = pd.read_json(tmp_path / "hub/test/metadata.jsonl", lines=True)
    assert rows.label.tolist() == (table.query("split == 'test'").label == "malignant").tolist()
    assert (tmp_path / "hub/test" / rows.file_name[0]).is_file()
