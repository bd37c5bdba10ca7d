"""Which builds share a compiler cache, and which may add to it."""

import itertools

import pytest

from tests.support.scripted import ONE_CELL

SETTINGS = {"repository": "/srv/plugin.git", "build_command": "make"}


@pytest.fixture
def cache_of(sqlite_api):
    """What the host is told, for a job at a new commit."""
    device, commits = sqlite_api.device(), itertools.count(1_000_000)
    for project in ("default", "other"):
        sqlite_api.put(f"/projects/{project}", SETTINGS)

    def told(build=(), **fields):
        build = {"commit": str(next(commits)), **dict(build)}
        job = sqlite_api.submit("rsqrt", build=build, **ONE_CELL, **fields)
        task = device.post("/builds/claim", {"host": "host1", "platform": "x"})
        sqlite_api.post(f"/jobs/{job}/cancel")
        return task["compiler_cache"]

    return told


def test_a_pull_request_may_only_read_its_branchs_cache(cache_of):
    ours = cache_of(branch="main")
    assert ours["may_write"]
    assert cache_of() == ours
    assert cache_of(branch="main", pull_request=7) == {**ours, "may_write": False}


def test_no_cache_crosses_projects_or_sets_of_packages(cache_of, sqlite_api):
    caches = [
        cache_of(),
        cache_of(project="other"),
        cache_of({"requirements": ["paddlepaddle==3.0.0"]}),
        cache_of({"wheels": [sqlite_api.upload(b"wheel")]}),
    ]
    assert len({cache["scope"] for cache in caches}) == len(caches)
