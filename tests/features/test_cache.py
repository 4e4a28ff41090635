import errno
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidelong import InputError
from sidelong.cache import Cache
from sidelong.cli import run

ARRAYS = {"features": np.arange(500, dtype=np.float16)}


def entry(cache, key):
    return next(cache.folder.rglob(f"{key}.tiles"))


def put_long_ago(cache, key, when=1000):
    cache.put(key, ARRAYS)
    os.utime(entry(cache, key), (when, when))


@given(at=st.integers(0, 1000), cut=st.booleans())
def test_a_damaged_entry_reads_as_missing(tmp_path_factory, at, cut):
    cache = Cache(tmp_path_factory.mktemp("damaged"))
    cache.put("aa1", ARRAYS)
    np.testing.assert_array_equal(cache.get("aa1")["features"], ARRAYS["features"])
    content = bytearray(entry(cache, "aa1").read_bytes())
    content[at] ^= 1
    entry(cache, "aa1").write_bytes(content[:at] if cut else content)
    assert cache.get("aa1") is None


def test_an_entry_under_another_images_name_is_not_believed(tmp_path):
    cache = Cache(tmp_path)
    cache.put("aa1", ARRAYS)
    entry(cache, "aa1").rename(entry(cache, "aa1").with_stem("aa2"))
    assert cache.get("aa2") is None


def test_a_full_disk_is_explained_and_loses_no_finished_entry(tmp_path, monkeypatch):
    cache = Cache(tmp_path)
    cache.put("aa1", ARRAYS)
    size, write = cache.size(), Path.write_bytes

    def half(path, content):
        write(path, content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", half)
    with pytest.raises(InputError, match=r"No space left.*SIDELONG_CACHE"):
        cache.put("aa1", ARRAYS)
    assert cache.get("aa1") is not None and cache.size() == size


def test_a_run_that_cannot_fit_is_refused_before_it_starts(tmp_path):
    with pytest.raises(InputError, match="GB free"):
        Cache(tmp_path).check_room(10**18)


def test_the_size_limit_removes_the_stalest_entries(tmp_path, monkeypatch):
    cache = Cache(tmp_path)
    for when, key in enumerate(["aa1", "aa2", "aa3"], 1000):
        put_long_ago(cache, key, when)
    monkeypatch.setenv("SIDELONG_CACHE_GB", str(cache.size() * 0.7 / 1e9))
    with cache.in_use():
        cache.get("aa1")
    assert [cache.get(key) is not None for key in ("aa1", "aa2", "aa3")] == [True, False, True]


def test_clearing_spares_a_running_audit_and_the_users_files(tmp_path, monkeypatch):
    monkeypatch.setenv("SIDELONG_CACHE", str(tmp_path))
    cache = Cache.default()
    (tmp_path / "notes.txt").write_text("mine")
    put_long_ago(cache, "aa1")
    put_long_ago(cache, "aa2")
    with cache.in_use():
        cache.get("aa1")
        assert run(["cache", "--clear"]) == 0
        assert cache.get("aa1") is not None and cache.get("aa2") is None
    (tmp_path / "leases" / "5-killed.lease").touch()
    assert run(["cache", "--clear"]) == 0
    assert cache.size() == 0 and (tmp_path / "notes.txt").exists()
