import os
from dataclasses import replace

import pytest

from opfarm_workers.builds.cache import BuildCache
from opfarm_workers.environments import Environment

BASE = Environment("default", "/opt/python", "3.10.4", (), {}, (), None)


@pytest.fixture
def cache(tmp_path):
    return BuildCache(tmp_path, [BASE])


def make(cache, letter, used_at=0):
    build = cache.locate(letter * 64, "default")
    with cache.installing(build, anew=False):
        (build.folder / "weight").write_bytes(bytes(100))
    os.utime(build.folder / "ready.json", (used_at, used_at))
    return build


def letters(cache):
    return sorted(build.key[0] for build in cache.installed())


def test_the_least_recently_used_build_is_evicted_first(cache):
    first, _, _ = (make(cache, letter, used_at) for used_at, letter in enumerate("abc"))
    cache.use(first).close()
    cache.evict(limit=250)
    assert letters(cache) == ["a", "c"]


def test_a_build_in_use_is_never_evicted(cache):
    used, unused = make(cache, "a"), make(cache, "b")
    with cache.use(used):
        cache.evict(limit=0)
    assert letters(cache) == ["a"]
    assert cache.use(unused) is None


def test_a_half_made_build_is_not_offered_and_is_removed_once_abandoned(cache):
    build = cache.locate("a" * 64, "default")
    with cache.installing(build, anew=False):
        cache.evict(limit=0)
        assert (letters(cache), build.folder.exists()) == ([], True)
    (build.folder / "ready.json").write_text('{"key": "aa')
    cache.evict(limit=10**9)
    assert not build.folder.exists()


def test_a_new_python_under_the_old_name_does_not_inherit_its_builds(cache, tmp_path):
    make(cache, "a")
    assert BuildCache(tmp_path, [replace(BASE, version="3.11.9")]).installed() == []


def test_a_builds_own_plugin_replaces_the_hosts(cache, monkeypatch):
    monkeypatch.setenv("CUSTOM_DEVICE_ROOT", "/opt/plugins")
    build = make(cache, "a")
    assert build.variables()["CUSTOM_DEVICE_ROOT"] == "/opt/plugins"
    (installed := build.site / "paddle_custom_device").mkdir(parents=True)
    (installed / "libdemo.so").touch()
    assert build.variables()["CUSTOM_DEVICE_ROOT"] == str(installed)
