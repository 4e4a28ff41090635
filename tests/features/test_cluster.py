"""A real Dask scheduler and worker processes on loopback."""

import threading
import time

import pytest

import sidelong
from sidelong.cache import Cache

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def local(phantoms, tiny_backbone):
    return sidelong.audit(phantoms, backbone=tiny_backbone)


@pytest.fixture
def empty_cache(local, tmp_path, monkeypatch):
    monkeypatch.setenv("SIDELONG_CACHE", str(tmp_path))
    return Cache.default()


def test_local_workers_give_the_local_result(local, empty_cache, phantoms, tiny_backbone, monkeypatch):
    monkeypatch.setattr("sidelong.hiding.background._SENT", 30)  # so that they pool and score too
    result = sidelong.audit(phantoms, backbone=tiny_backbone, workers=1)
    assert result == local and result.images == local.images


def test_a_killed_worker_loses_nothing(local, empty_cache, phantoms, tiny_backbone):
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
        result = sidelong.audit(phantoms, backbone=tiny_backbone, scheduler=cluster.scheduler_address)
    assert 0 < cached_at_kill[0] < empty_cache.size()
    assert result == local and result.images == local.images


def test_a_scheduler_that_has_stopped_is_explained(phantoms, tiny_backbone, monkeypatch):
    monkeypatch.setattr("sidelong.features.cluster._CONNECT_SECONDS", 1)
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        address = cluster.scheduler_address
    with pytest.raises(sidelong.InputError, match="No Dask scheduler answers"):
        sidelong.audit(phantoms, backbone=tiny_backbone, scheduler=address)


def test_an_interrupted_run_resumes_and_mends_a_damaged_entry(
    local, empty_cache, phantoms, tiny_backbone, monkeypatch
):
    put, written = Cache.put, []

    def until_interrupted(cache, key, arrays):
        if len(written) == 30:
            written.append(None)
            raise KeyboardInterrupt
        written.append(key)
        put(cache, key, arrays)

    monkeypatch.setattr(Cache, "put", until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        sidelong.audit(phantoms, backbone=tiny_backbone)
    next(empty_cache.folder.rglob(f"{written[5]}.tiles")).write_bytes(b"damaged")
    assert sidelong.audit(phantoms, backbone=tiny_backbone).images == local.images
    keys = list(filter(None, written))
    assert [key for key in keys if keys.count(key) > 1] == [written[5]] * 2


def test_a_worker_that_cannot_see_the_images_is_named(
    local, empty_cache, phantoms, tiny_backbone, monkeypatch
):
    with distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        monkeypatch.setattr("os.access", lambda path, mode, **_: not str(path).endswith(".png"))
        with pytest.raises(sidelong.InputError, match=r"worker inproc://.* cannot see the image .*\.png"):
            sidelong.audit(phantoms, backbone=tiny_backbone, scheduler=cluster.scheduler_address)
