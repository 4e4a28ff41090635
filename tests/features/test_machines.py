"""Offline machines, devices that fail, and runs that need no torch."""

import os
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

from sidelong import InputError, progress
from sidelong.cache import Cache
from sidelong.cli import run
from sidelong.features import describer, tiles
from sidelong.features.describer import DEFAULT_BACKBONE, Describer, Request
from sidelong.features.network import devices, int8
from sidelong.features.network.backbone import Backbone

CPU = torch.device("cpu")


@pytest.fixture
def said():
    lines = []
    token = progress.listener.set(lambda stage, *_: lines.append(stage))
    yield lines
    progress.listener.reset(token)


@pytest.fixture
def a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    devices._if_it_works.cache_clear()
    yield
    devices._if_it_works.cache_clear()


def test_a_gpu_that_cannot_compute_gives_way_with_one_line_unless_it_was_named(a_gpu, monkeypatch, said):
    def too_old(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with TORCH_USE_CUDA_DSA")

    monkeypatch.setattr(torch, "ones", too_old)
    assert devices.pick_device("auto") == devices.pick_device("auto") == CPU
    assert said == ["The device cuda failed (CUDA error: no kernel image is available), so the CPU is used."]
    with pytest.raises(InputError, match=r"no kernel image.*--device cpu"):
        devices.pick_device("cuda")


@pytest.mark.parametrize(
    "fault", [NotImplementedError("aten::x is not implemented"), torch.OutOfMemoryError("full")]
)
def test_a_gpu_that_cannot_run_the_backbone_is_tried_again_next_time(
    a_gpu, monkeypatch, said, tiny_backbone, tmp_path, fault
):
    def network(name, size, device):
        if device != "cpu":
            raise fault
        return Backbone(name, size, CPU)

    monkeypatch.setattr(devices, "pick_device", lambda name: torch.device(name.replace("auto", "cuda")))
    monkeypatch.setattr(describer, "_network", network)
    for _ in range(2):
        assert Describer.recall(Cache(tmp_path), Request(tiny_backbone, tiles.Tiling())).device == "cpu"
    assert len(said) == 2 and "so the CPU is used" in said[0]
    with pytest.raises(InputError, match="--device cpu"):
        Describer.create(Request(tiny_backbone, tiles.Tiling(), "cuda"))


@pytest.mark.parametrize(
    ("named", "audited_in", "chosen"),
    [
        ("auto", "", ("cuda", "float16")),
        ("auto", "float16", ("cuda", "float16")),
        ("auto", "int8", ("cpu", "int8")),
        ("auto", "bfloat16", ("cuda", "float32")),
        ("cuda", "int8", ("cuda", "float32")),
        ("cpu", "float16", ("cpu", "float32")),
    ],
)
def test_a_saved_audits_arithmetic_is_matched_as_nearly_as_the_machine_can(
    monkeypatch, named, audited_in, chosen
):
    def network(name, size, device):
        quickest = "int8" if device == "cpu" else "float16"
        return Mock(precisions=[quickest, "float32"], width=8, weights="")

    monkeypatch.setattr(devices, "pick_device", lambda name: torch.device(name.replace("auto", "cuda")))
    monkeypatch.setattr(describer, "_network", network)
    made = Describer.create(Request("any", tiles.Tiling(), named, audited_in))
    assert (made.device, made.precision) == chosen


def test_a_batch_shrinks_when_apples_gpu_runs_out_of_memory(tiny_backbone, monkeypatch):
    def forward(part, _):
        if len(part) > 2:
            raise RuntimeError("other" if 8 in part else "MPS backend out of memory (MPS allocated: 9 GB)")
        return part.numpy()

    monkeypatch.setattr(backbone := Backbone(tiny_backbone, 64, CPU), "_forward", forward)
    with pytest.raises(RuntimeError, match="other"):
        backbone._in_batches(torch.arange(9), "float16")
    assert backbone._in_batches(torch.arange(8), "float16").tolist() == list(range(8))


@pytest.mark.parametrize(("machine", "suits"), [("x86_64", True), ("AMD64", True), ("aarch64", False)])
def test_eight_bits_are_for_x86_whatever_torch_lists(monkeypatch, machine, suits):
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr(torch.backends, "quantized", SimpleNamespace(supported_engines=["fbgemm"]))
    assert int8.suits(SimpleNamespace(pretrained_cfg={"architecture": "resnet18"})) == suits


def test_cached_weights_need_no_network_and_fetched_ones_are_the_same(tmp_path, monkeypatch):
    assert run(["weights", "--out", str(tmp_path / "weights")]) == 0
    calls = []
    monkeypatch.setattr("socket.getaddrinfo", lambda *given, **_: calls.append(given) or [])
    monkeypatch.setattr("timm.models._hub.hf_hub_download", lambda *given, **_: calls.append(given))
    named, carried = (Backbone(name, 64, CPU) for name in (DEFAULT_BACKBONE, str(tmp_path / "weights")))
    assert not calls and (named.weights, named.precisions) == (carried.weights, carried.precisions)
    assert run(["weights", "--backbone", "resnet18.no_such_tag", "--out", str(tmp_path / "none")]) == 2


def test_a_rerun_imports_no_torch_and_survives_a_console_that_is_not_utf8(
    phantoms, tiny_backbone, phantom_audit, tmp_path
):
    script = (
        "import sys, sidelong.cli\n"
        "try: sidelong.cli.main()\n"
        "finally: assert not {'torch', 'timm'} & set(sys.modules)"
    )
    out = tmp_path / ("long name " * 20).strip() / ("結果 " * 20).strip()
    command = [sys.executable, "-c", script, "audit", phantoms, "--backbone", tiny_backbone, "--out", out]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp437"}, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert (out / "images.csv").read_bytes() == (phantom_audit / "images.csv").read_bytes()
