import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from sidelong import InputError
from sidelong.cache import Cache
from sidelong.features import tiles
from sidelong.features.describer import DEFAULT_BACKBONE, Describer, Job, Request
from sidelong.features.marks import log_odds
from sidelong.features.network.backbone import Backbone
from sidelong.features.network.devices import pick_device, pick_precision
from sidelong.synthetic.phantoms import phantom

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def cut():
    scans = [phantom(np.random.default_rng(seed), True)[0] for seed in range(2)]
    return np.concatenate([tiles.cut(scan, tiles.grid(*scan.shape[:2]), 64) for scan in scans])


def test_every_precision_follows_float32_and_no_tile_sways_another(cut, device):
    network = Backbone(DEFAULT_BACKBONE, 64, torch.device(device))
    exact = Backbone(DEFAULT_BACKBONE, 64, CPU)(cut, "float32")
    for precision in network.precisions:
        features = network(cut, precision)
        assert np.corrcoef(*((x - x.mean(axis=0)).ravel() for x in (features, exact)))[0, 1] > 0.9
        np.testing.assert_array_equal(network(np.r_[cut[:9], 255 - cut[9:]], precision)[:9], features[:9])


def test_a_tile_that_was_just_seen_is_not_computed_again_and_has_the_same_features(cut):
    network, counts = Backbone(DEFAULT_BACKBONE, 64, CPU), []
    if "int8" not in network.precisions:
        pytest.skip("this processor has no 8-bit arithmetic")
    edited, forward = np.r_[255 - cut[[20, 20, 21]], cut[3:]], network._forward
    network(cut, "int8")
    network._forward = lambda batch, precision: counts.append(len(batch)) or forward(batch, precision)
    np.testing.assert_array_equal(network(edited, "int8"), forward(torch.from_numpy(edited), "int8"))
    assert counts == [2]


@pytest.mark.parametrize(("present", "precision"), [(True, "bfloat16"), (False, "float32")])
def test_bfloat16_is_used_only_where_the_processor_has_it(monkeypatch, present, precision):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: present)
    assert pick_precision(CPU) == precision


def test_a_gpu_gets_batches_of_one_size_so_that_a_tile_is_the_same_in_any_company(tiny_backbone, cut, device):
    network, sizes = Backbone(tiny_backbone, 64, torch.device(device)), set()
    forward, many = network._forward, torch.from_numpy(np.tile(cut, (4, 1, 1, 1)))
    network._forward = lambda batch, precision: sizes.add(len(batch)) or forward(batch, precision)
    network(cut, precision := network.precisions[0])
    sizes.clear()
    together, alone = (network._in_batches(part, precision) for part in (many, many[-3:]))
    assert len(sizes) == 1 and len(together) == len(many) > min(sizes)
    np.testing.assert_array_equal(together[-3:], alone)


def test_features_of_another_precision_or_tiling_are_cached_apart():
    asked = [(tiles.Tiling(), p) for p in Backbone(DEFAULT_BACKBONE, 64, CPU).precisions]
    asked.append((tiles.Tiling(count=16), "float32"))
    job = Job(SimpleNamespace(fingerprint=lambda: "image"))
    keys = {Describer.create(Request(DEFAULT_BACKBONE, tiling, "cpu", p)).key(job, "") for tiling, p in asked}
    assert len(keys) == len(asked)


@pytest.mark.parametrize("fits", [10, 0])
def test_the_batch_is_halved_until_it_fits_in_the_devices_memory(tiny_backbone, cut, fits):
    network = Backbone(tiny_backbone, 64, CPU)
    whole, forward = network(cut, "float32"), network._forward

    def cramped(batch, precision):
        if len(batch) > fits:
            raise torch.OutOfMemoryError
        return forward(batch, precision)

    network._forward = cramped
    if fits:
        np.testing.assert_allclose(network._in_batches(torch.from_numpy(cut), "float32"), whole, atol=1e-4)
    else:
        with pytest.raises(InputError, match="--device cpu"):
            network._in_batches(torch.from_numpy(cut), "float32")


@pytest.mark.parametrize("name", ["tpu", "cuda:99", "cpu:x"])
def test_an_absent_device_is_refused(name):
    with pytest.raises(InputError, match="no device"):
        pick_device(name)


def test_a_describer_is_recalled_until_its_weights_change(tiny_backbone, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny_backbone, tmp_path / "weights")
    asked = Cache(tmp_path), Request(str(folder), tiles.Tiling(), "cpu", "")
    first = Describer.recall(*asked)
    monkeypatch.setattr(Describer, "create", lambda *_: 1 / 0)
    assert Describer.recall(*asked) == first
    (folder / "model.safetensors").write_text("other weights")
    with pytest.raises(ZeroDivisionError):
        Describer.recall(*asked)


def test_unusable_backbones_are_refused(tmp_path):
    with pytest.raises(InputError, match="neither a folder nor a timm model"):
        Backbone("resnet19", 64, CPU)
    with pytest.raises(InputError, match=r"must hold config\.json"):
        Backbone(str(tmp_path), 64, CPU)
    (tmp_path / "config.json").write_text("{")
    (tmp_path / "model.safetensors").write_text("")
    with pytest.raises(InputError, match="Could not load"):
        Backbone(str(tmp_path), 64, CPU)


def test_offline_without_weights_says_how_to_bring_them(phantoms, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub"), "SIDELONG_CACHE": str(tmp_path)}
    command = [sys.executable, "-m", "sidelong", "audit", phantoms, "--out", tmp_path / "out"]
    done = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)
    assert done.returncode == 2
    assert "offline" in done.stderr and "--backbone" in done.stderr and "Traceback" not in done.stderr


def test_marks_are_found_while_another_thread_traces_a_network():
    pixels, found = np.random.default_rng(0).integers(0, 255, (64, 64, 1), np.uint8), []

    class Traced(torch.nn.Module):
        def forward(self, x):
            with ThreadPoolExecutor(1) as other:
                found.append(other.submit(log_odds, pixels).result())
            return x

    alone = log_odds(pixels)
    torch.fx.symbolic_trace(Traced())
    np.testing.assert_allclose(found[0], alone, atol=1e-3)
