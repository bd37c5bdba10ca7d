import os
import pwd
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from opfarm_workers.builds.cache import BuildCache
from opfarm_workers.devices.backend_pool import BackendPool
from opfarm_workers.devices.compile_cache import CompileCache
from opfarm_workers.devices.discovery import LocalDevice
from opfarm_workers.environments import Environment, Framework
from opfarm_workers.runners.env_vars import environment_for
from opfarm_workers.settings import WorkerSettings

ENVIRONMENT = Environment("default", sys.executable, "3.11.0", ("paddle",), {}, (), None)
PADDLE = Framework(ENVIRONMENT, "paddle")
CHIP = LocalDevice("npu", "0.0", "Ascend910B3", (PADDLE,))
KB = 2**10
MAIN, FORK = "a" * 64, "b" * 64


@pytest.fixture
def cache_on(tmp_path):
    def make(device=CHIP, limit=2**30, **settings):
        settings = {"data_dir": tmp_path, "compile_cache_gb": limit / 2**30, **settings}
        return CompileCache(device, WorkerSettings(**settings))

    return make


def folder_in(variables):
    assert variables["ACL_OP_COMPILER_CACHE_DIR"] == variables["ASCEND_CACHE_PATH"]
    return Path(variables["ASCEND_CACHE_PATH"])


def compile_in(cache, build, size=1):
    with cache.use(PADDLE, build) as variables:
        (kernel := folder_in(variables) / "kernel.o").write_bytes(bytes(size))
    return kernel


def test_another_chip_of_the_model_finds_what_the_first_compiled(cache_on):
    kernel = compile_in(cache_on(), "main")
    second = cache_on(replace(CHIP, number="1.0", index=1))
    with cache_on().use(PADDLE, "main"), second.use(PADDLE, "main") as variables:
        assert list(folder_in(variables).iterdir()) == [kernel]


def test_each_build_model_and_cann_has_a_folder_of_its_own(cache_on, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    kernels = [compile_in(cache_on(), build) for build in (None, "main", "fork")]
    kernels.append(compile_in(cache_on(replace(CHIP, model="Ascend910B4")), "main"))
    for version in ("8.3.RC1", "8.5.0"):
        (tmp_path / "ascend_toolkit_install.info").write_text(f"version={version}\n")
        kernels.append(compile_in(cache_on(), "main"))
    assert len(set(kernels)) == 6


def test_the_least_recently_used_goes_but_never_one_in_use(cache_on):
    cache = cache_on(limit=35 * KB)
    live, old, reused = (compile_in(cache, build, 10 * KB) for build in ("live", "old", "reused"))
    with cache_on().use(PADDLE, "live"):
        for age, kernel in enumerate((live, reused, old)):
            os.utime(kernel.parent, (age, age))
        with cache.use(PADDLE, "reused"):
            pass
        new = compile_in(cache, "new", 10 * KB)
        assert [k.exists() for k in (live, old, reused, new)] == [True, False, True, True]


def test_cann_is_told_to_trim_a_folder_that_stays_in_use(cache_on):
    with cache_on(limit=2**30).use(PADDLE) as variables:
        assert variables["ASCEND_MAX_OP_CACHE_SIZE"] == "256"


@pytest.mark.parametrize("why", ["turned off", "unusable folder", "a path that CANN refuses"])
def test_without_a_cache_a_runner_compiles_into_its_own_folder(cache_on, tmp_path, why):
    (tmp_path / "file").touch()
    settings = {
        "turned off": {"limit": 0},
        "unusable folder": {"data_dir": tmp_path / "file"},
        "a path that CANN refuses": {"data_dir": tmp_path / "a b"},
    }
    with cache_on(**settings[why]).use(PADDLE) as variables:
        assert folder_in(variables) == Path()


def test_other_kinds_get_no_variables(cache_on):
    with cache_on(replace(CHIP, kind="cpu")).use(PADDLE) as variables:
        assert variables == {}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run code as another user")
def test_the_folder_is_private_to_the_runners_user(cache_on):
    status = compile_in(cache_on(run_as="nobody"), "main").parent.stat()
    assert (status.st_uid, status.st_mode & 0o777) == (pwd.getpwnam("nobody").pw_uid, 0o700)


def test_a_builds_runners_get_its_cache_whatever_the_operator_has_set(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_CACHE_PATH", "/shared/by/all")
    settings = WorkerSettings(data_dir=tmp_path)
    builds = BuildCache(settings.folder, [ENVIRONMENT])
    for key in (MAIN, FORK):
        with builds.installing(builds.locate(key, "default"), anew=True):
            pass
    folders = []
    with closing(BackendPool(CHIP, settings, builds, {})) as pool:
        for key in (None, MAIN, FORK, MAIN):
            work = SimpleNamespace(runtime="paddle", environment="default", build=key, flags={})
            with pool.backend_for(work) as backend:
                folders.append(folder_in(environment_for(backend.launcher.spec, load_plugins=True)))
    assert all(folder.is_relative_to(tmp_path) for folder in folders)
    assert (len(set(folders)), folders[1]) == (3, folders[3])
