from dataclasses import replace

import numpy as np
import pytest
import torch

from sidelong import InputError, progress
from sidelong.cache import Cache
from sidelong.paper import trainer as training
from sidelong.paper.network import Rule, TileNet, find_keys
from sidelong.paper.schedule import Design, Schedule
from sidelong.stats.study import Study

ROWS = np.arange(90)


class Bags(list):
    digest = "bags"


@pytest.fixture
def trainer(tiny_backbone, device, tmp_path):
    """Ragged bags of noise. The last tile of each positive has a white patch."""
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    bags = Bags(rng.integers(60, 120, (rng.integers(2, 6), 16, 16, 3), np.uint8) for _ in y)
    for image in np.flatnonzero(y):
        bags[image][-1, 4:12, 4:12] = 255
    study = Study(y, np.arange(120))
    design = Design(tiny_backbone, 16, device)
    return training.Trainer(design, Schedule(epochs=3), Rule.MOST_CONFIDENT, bags, study, Cache(tmp_path), 0)


def same_weights(one, other):
    theirs = other.network.arrays()
    return all(np.array_equal(value, theirs[name]) for name, value in one.network.arrays().items())


def test_key_tile_is_the_most_confident_for_klotskinet_and_the_most_positive_for_the_mil():
    log_odds = np.array([0.5, -3.0, 2.0])
    assert [rule.merit(log_odds).argmax() for rule in (Rule.MOST_CONFIDENT, Rule.MOST_POSITIVE)] == [1, 2]


@pytest.mark.parametrize("rule", Rule)
def test_training_finds_the_marked_tile_of_new_images(trainer, rule):
    network, new = replace(trainer, rule=rule).on(ROWS, "").network, np.arange(90, 120)
    keys, y = find_keys(network, trainer.tiles, new, rule), trainer.study.y[new]
    assert np.mean((keys.scores > 0.5) == y) >= 0.9
    assert np.mean((keys.index == [len(trainer.tiles[image]) - 1 for image in new])[y == 1]) >= 0.9


def test_training_moves_the_first_layer_too(trainer):
    before, after = TileNet(trainer.design).arrays(), trainer.on(ROWS, "").network.arrays()
    first = next(iter(before))
    assert not np.array_equal(before[first], after[first])


@pytest.mark.parametrize("published", [False, True])
def test_an_interrupted_run_resumes_to_the_same_weights(trainer, published, tmp_path, monkeypatch):
    trainer = replace(trainer, schedule=Schedule(published, epochs=3))
    unbroken = replace(trainer, cache=Cache(tmp_path / "other")).on(ROWS, "")
    monkeypatch.setattr(training, "_SAVE_SECONDS", -1)
    stages = []

    def interrupt(stage, done, total):
        stages.append(stage)
        if len(stages) == 6:  # within the second epoch
            raise KeyboardInterrupt

    token = progress.listener.set(interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            trainer.on(ROWS, "")
        resumed = trainer.on(ROWS, "")
    finally:
        progress.listener.reset(token)
    assert stages[5].endswith("epoch 2") and stages[6].endswith("epoch 2")
    assert resumed.losses == unbroken.losses
    assert same_weights(resumed, unbroken)


def test_the_result_does_not_depend_on_what_the_cache_holds(trainer, tmp_path):
    def fresh(changed, name):
        return replace(changed, cache=Cache(tmp_path / name)).on(ROWS, "")

    trainer.on(ROWS, "")
    relabelled = replace(trainer, study=replace(trainer.study, y=1 - trainer.study.y))
    shorter, longer = (replace(trainer, schedule=Schedule(epochs=epochs)) for epochs in (1, 4))
    for at, changed in enumerate((longer, shorter, relabelled)):
        assert same_weights(changed.on(ROWS, ""), fresh(changed, str(at)))


@pytest.mark.parametrize(
    ("losses", "last"),
    [
        ([5, 4, 3], None),
        ([5, 4, 4.5, 4], 3),
        ([5, 6, 4, 6], None),
        ([5, 6, 7, 1], 2),
        ([9, 8, 7, 6, 5, 4], 5),
    ],
)
def test_early_stopping(losses, last):
    assert Schedule(epochs=5, patience=2).stops_after(losses) == last


def test_validation_patients_are_not_trained_on(trainer, monkeypatch):
    grouped = replace(trainer, study=Study(trainer.study.y, np.arange(120) // 3))
    monkeypatch.setattr(training.Trainer, "fit", lambda self, train, validation, stage: (train, validation))
    train, validation = grouped.on(ROWS, "")
    assert len(validation) and not set(train // 3) & set(validation // 3)


def test_divergence_is_explained(trainer, monkeypatch):
    monkeypatch.setattr(Schedule, "rate", 1e30)
    with pytest.raises(InputError, match="--learning-rate"):
        trainer.on(ROWS, "")


def test_mixed_precision_trains_too(trainer, monkeypatch):
    monkeypatch.setattr("sidelong.paper.network.pick_precision", lambda device: "float16")
    trained = replace(trainer, schedule=Schedule(epochs=1)).on(ROWS[:30], "")
    assert trained.network.precision == "float16" and np.isfinite(trained.losses).all()
    assert replace(trainer, schedule=Schedule(epochs=1)).on(ROWS[:30], "").losses == trained.losses


def test_a_checkpoint_of_another_arithmetic_is_not_resumed(trainer, tmp_path, monkeypatch):
    """As when an audit that began on the processor is run again on a GPU."""
    trainer = replace(trainer, schedule=Schedule(epochs=1))
    monkeypatch.setattr("sidelong.paper.network.pick_precision", lambda device: "float32")
    trainer.on(ROWS[:30], "")
    monkeypatch.setattr("sidelong.paper.network.pick_precision", lambda device: "float16")
    fresh = replace(trainer, cache=Cache(tmp_path / "other")).on(ROWS[:30], "")
    assert same_weights(trainer.on(ROWS[:30], ""), fresh)


@pytest.mark.parametrize(("name", "side"), [("cimnist", 8), ("cimnist-unpadded", 2)])
def test_the_small_network_is_the_papers_and_its_map_averages_to_its_score(name, side):
    network = TileNet(Design(name, 8, "cpu"))
    assert [each.out_channels for each in network.modules() if type(each) is torch.nn.Conv2d] == [
        64,
        256,
        2048,
    ]
    tiles = np.random.default_rng(0).integers(0, 255, (3, 8, 8, 3), np.uint8)
    maps = network.activation(tiles)
    assert maps.shape == (3, side, side)
    assert maps.mean(axis=(1, 2)) == pytest.approx(network.look(tiles)[1], abs=2e-3)


@pytest.mark.parametrize("name", ["test_vit", "test_convnext", "test_efficientnet", "test_mambaout"])
def test_other_timm_families_embed_and_map(name, monkeypatch):
    import timm

    monkeypatch.setattr(
        "sidelong.paper.network.load_pretrained",
        lambda name, **more: timm.create_model(name, **more),
    )
    network, tiles = TileNet(Design(name, 64, "cpu")), np.zeros((2, 64, 64, 3), np.uint8)
    assert network.look(tiles)[0].shape == (2, network.head.in_features)
    assert np.isfinite(network.activation(tiles)).all()
