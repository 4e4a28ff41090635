"""A real Dask scheduler and worker processes on loopback."""

import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

import sidelong
from sidelong.cache import Cache
from sidelong.edits.marks import MarkEdit
from sidelong.features import cluster as dask_cluster
from sidelong.features.cluster import open_extractor
from sidelong.features.describer import Describer, Job, Request
from sidelong.features.tiles import Tiling
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def local(phantom_audit):
    return sidelong.load(phantom_audit)


@pytest.fixture(scope="module")
def features(phantoms, tiny_backbone):
    """Describes 24 scans, on threads unless it is given a scheduler."""
    jobs = list(map(Job, load_dataset(phantoms, ReadOptions()).samples[:24]))

    def describe(**where):
        with open_extractor(Request(tiny_backbone, Tiling()), **where) as extractor:
            images, _ = extractor.describe(jobs)
            return [images.features(at).tolist() for at in range(len(jobs))]

    return describe


@pytest.fixture(scope="module")
def expected(features):
    return features()


@pytest.fixture
def empty_cache(local, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("SIDELONG_CACHE", str(tmp_path))
    return Cache.default()


def test_local_workers_give_the_local_result(local, empty_cache, phantoms, tiny_backbone, monkeypatch):
    monkeypatch.setattr("sidelong.hiding.background._SENT", 30)  # so that they pool and score too
    result = sidelong.audit(phantoms, backbone=tiny_backbone, workers=1)
    assert result == local and result.images == local.images


def test_a_killed_worker_loses_nothing(expected, empty_cache, features):
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    cached_at_kill = []
    with distributed.LocalCluster(**settings) as cluster:

        def kill_one():
            while empty_cache.size() < 100_000:
                time.sleep(0.01)
            cluster.workers[0].process.process._process.kill()
            cached_at_kill.append(empty_cache.size())

        threading.Thread(target=kill_one, daemon=True).start()
        assert features(scheduler=cluster.scheduler_address) == expected
    assert 0 < cached_at_kill[0] < empty_cache.size()


def test_a_scheduler_that_has_stopped_is_explained(phantoms, tiny_backbone, monkeypatch):
    monkeypatch.setattr("sidelong.features.cluster._CONNECT_SECONDS", 1)
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        address = cluster.scheduler_address
    with pytest.raises(sidelong.InputError, match="No Dask scheduler answers"):
        sidelong.audit(phantoms, backbone=tiny_backbone, scheduler=address)


def test_an_interrupted_run_resumes_and_mends_a_damaged_entry(expected, empty_cache, features, monkeypatch):
    put, written = Cache.put, []

    def until_interrupted(cache, key, arrays):
        if len(written) == 30:
            written.append(None)
            raise KeyboardInterrupt
        written.append(key)
        put(cache, key, arrays)

    monkeypatch.setattr(Cache, "put", until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        features()
    next(empty_cache.folder.rglob(f"{written[5]}.tiles")).write_bytes(b"damaged")
    assert features() == expected
    keys = list(filter(None, written))
    assert [key for key in keys if keys.count(key) > 1] == [written[5]] * 2


def in_process(workers):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=False,
        dashboard_address="127.0.0.1:0",
        host="127.0.0.1",
        protocol="tcp",
    )


def worker_name():
    """None on the client."""
    with suppress(ValueError):
        return distributed.get_worker().name


@pytest.mark.parametrize("command", ["audit", "screen", "compare", "clean", "challenge"])
def test_a_worker_that_cannot_see_the_images_is_named(
    phantom_audit, phantoms, tiny_backbone, monkeypatch, tmp_path, command
):
    first = {"audit": [], "compare": [phantoms]}.get(command, [phantom_audit])
    monkeypatch.setattr("os.access", lambda path, *_, **__: worker_name() is None or ".png" not in str(path))
    with in_process(1) as cluster, pytest.raises(sidelong.InputError, match=r"worker tcp://.* cannot see"):
        getattr(sidelong, command)(
            *first, phantoms, tmp_path / "out", backbone=tiny_backbone, scheduler=cluster.scheduler_address
        )


def test_workers_make_the_edits_of_clean_and_challenge(phantom_audit, phantoms, tmp_path, monkeypatch):
    few, seen, located = pd.read_csv(phantoms)[["image"]][:6], set(), MarkEdit.located
    monkeypatch.setattr(MarkEdit, "located", lambda *given: seen.add(worker_name()) or located(*given))

    def written(out, **flags):
        for command in (sidelong.clean, sidelong.challenge):
            command(phantom_audit, few, out / command.__name__, root=phantoms.parent, **flags)
        return {path.relative_to(out): path.read_bytes() for path in out.rglob("*.png")}

    with in_process(1) as cluster:
        remote = written(tmp_path / "remote", scheduler=cluster.scheduler_address)
    assert seen == {0}
    assert len(remote) > 12 and remote == written(tmp_path / "local")


def where(_):
    time.sleep(0.05)
    return worker_name()


def test_workers_agree_on_what_all_have_and_a_late_one_that_lacks_it_is_left_out(tiny_backbone, monkeypatch):
    offered = {0: ["bfloat16", "int8", "float32"], 1: ["int8", "float32"], 2: ["float32"]}
    create = Describer.create

    def own(asked):
        device = "cuda" if worker_name() == 0 and asked.device == "auto" else "cpu"
        return replace(
            create(replace(asked, device="cpu")), device=device, precision=offered[worker_name()][0]
        )

    monkeypatch.setattr(Describer, "create", own)
    monkeypatch.setattr(Describer, "network", lambda _: SimpleNamespace(precisions=offered[worker_name()]))
    monkeypatch.setattr(dask_cluster, "_objection_to", dask_cluster._objection_to.__wrapped__)  # one process
    asked = Request(tiny_backbone, Tiling())
    with in_process(2) as cluster, open_extractor(asked, scheduler=cluster.scheduler_address) as extractor:
        assert (extractor.describer.device, extractor.describer.precision) == ("cpu", "int8")
        cluster.scale(3)
        cluster.wait_for_workers(3)
        with extractor.workers() as workers:
            assert set(workers.map(where, range(24))) == {0, 1} and len(workers.executor.unfit) == 1


def test_waiting_for_a_worker_ends(tiny_backbone, monkeypatch):
    monkeypatch.setenv("SIDELONG_WAIT_MINUTES", "0.005")
    with in_process(0) as cluster, pytest.raises(sidelong.InputError, match="No worker has joined"):
        open_extractor(Request(tiny_backbone, Tiling()), scheduler=cluster.scheduler_address).__enter__()


def test_the_scheduler_needs_no_sidelong(tiny_backbone):
    script = (
        "import sys, distributed; sys.modules['sidelong'] = None\n"
        "cluster = distributed.LocalCluster(n_workers=0, host='127.0.0.1', dashboard_address='127.0.0.1:0')\n"
        "print(cluster.scheduler_address, flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as scheduler:
        address = scheduler.stdout.readline().strip()
        settings = {
            "host": "127.0.0.1",
            "dashboard": False,
            "dashboard_address": "127.0.0.1:0",
            "name": "own",
        }
        with in_process(0) as loop:

            async def start():
                return await distributed.Worker(address, **settings)

            worker = loop.sync(start)
            with (
                open_extractor(Request(tiny_backbone, Tiling()), scheduler=address) as extractor,
                extractor.workers() as workers,
            ):
                assert list(workers.map(where, [0])) == ["own"]
            loop.sync(worker.close)
