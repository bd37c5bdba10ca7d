import os
import shutil
from pathlib import Path

import pytest

from tests.support.scripted import scripted_farm
from tests.support.services import Postgres, Redis, program

# `make test-fast` leaves these out, and every test that needs PostgreSQL or Redis.
_SLOW = [
    Path(__file__).parent / name
    for name in (
        # They start a farm, a browser or a build.
        "acceptance",
        "benchmarks",
        "cli/test_backups.py",
        "cli/test_commands.py",
        "cli/test_env_files.py",
        "cli/test_main.py",
        "cli/tracing/test_trace.py",
        "dashboard/test_finding_the_way.py",
        "dashboard/test_forms.py",
        "dashboard/test_in_a_browser.py",
        "dashboard/test_keyboard.py",
        "dashboard/test_kernel_pages.py",
        "dashboard/test_matrix.py",
        "dashboard/test_reports.py",
        "dashboard/test_refresh.py",
        "dashboard/test_what_to_fix.py",
        "models/test_broker.py",
        "workers/builds",
        "workers/suites",
        "workers/test_doctor.py",
        "workers/slot/test_health.py",
        "workers/test_preload.py",
        "workers/test_supervisor.py",
        # They import a framework, or start many runners.
        "ops/signatures",
        "ops/test_layers.py",
        "ops/test_onnx_cases.py",
        "ops/test_random.py",
        "ops/test_references.py",
        "ops/test_transformer.py",
        "runner/test_cann_errors.py",
        "runner/test_kernels_that_ran.py",
        "runner/test_launcher.py",
        "runner/test_memory.py",
        "runner/test_onnxruntime.py",
        "runner/test_onnxruntime_cann.py",
        "runner/test_paddle.py",
        "runner/test_paddle_lite.py",
        "runner/test_paddle_modes.py",
        "runner/test_plugin_device.py",
        "runner/test_plugin_errors.py",
        "runner/test_runner.py",
        "runner/test_scripts.py",
        "runner/test_stacks.py",
        "runner/test_torch.py",
        "runner/test_torch_compile.py",
        "runner/test_torch_npu.py",
        "workers/execution/test_exploration.py",
        "workers/execution/test_group_stacks.py",
        "workers/execution/test_memory_faults.py",
        "workers/execution/test_accuracy.py",
        "workers/execution/test_changed_ops.py",
        "workers/execution/test_copies.py",
        "workers/execution/test_vision.py",
        "workers/execution/test_kept_runners.py",
        "workers/execution/test_optimizers.py",
        "workers/execution/test_old_ir.py",
        "workers/execution/test_random_kernels.py",
        "workers/execution/test_views_and_recurrences.py",
        "workers/execution/test_real_runtimes.py",
        "workers/execution/test_layouts.py",
        "workers/execution/test_repro_scripts.py",
        "workers/execution/test_run_cases.py",
        "workers/execution/test_second_runs.py",
        "workers/timing/test_shards.py",
        # They take several seconds each.
        "api/bisections",
        "api/gate/test_histories.py",
        "api/gate/test_rules.py",
        "api/test_stored_secrets.py",
        "api/triggers/test_commit_status.py",
        "api/triggers/test_forge_differences.py",
        "api/triggers/test_kernel_callers.py",
        "api/triggers/test_pull_requests.py",
        "api/triggers/test_suites.py",
        "compatibility/test_stored_data.py",
        "ops/test_catalog.py",
        "ops/test_fingerprints.py",
        "ops/test_timed_cases.py",
        "ops/test_wrong_answers.py",
    )
]


def _is_slow(path):
    return any(path.is_relative_to(slow) for slow in _SLOW)


def _wants_only_fast(config):
    return config.getoption("markexpr") == "not slow"


def pytest_configure(config):
    if _wants_only_fast(config) and (gone := [str(path) for path in _SLOW if not path.exists()]):
        raise pytest.UsageError(f"tests/conftest.py lists as slow what is not there: {gone}")


def pytest_ignore_collect(collection_path, config):
    """Merely collecting some of them imports a framework."""
    return True if _wants_only_fast(config) and _is_slow(collection_path) else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _is_slow(item.path) or {"postgres", "redis"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_developers_own_farm(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("OPFARM_")]:
            patch.delenv(name)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def database_kind(request):
    return request.param


@pytest.fixture
def database_url(request, database_kind):
    """An empty database of each kind. None stands for the default SQLite file."""
    return None if database_kind == "sqlite" else request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    """A data folder. Copying a migrated database is much quicker than migrating a new one."""
    folder = tmp_path_factory.mktemp("template")
    with scripted_farm(folder):
        return folder


@pytest.fixture(scope="session")
def postgres_template(tmp_path_factory, postgres):
    url = postgres.new_database()
    with scripted_farm(tmp_path_factory.mktemp("template"), url):
        return url


@pytest.fixture
def api(request, tmp_path, database_kind):
    """A scripted farm on each database."""
    url = None
    if database_kind == "sqlite":
        shutil.copytree(request.getfixturevalue("sqlite_template"), tmp_path / "farm")
    else:
        template = request.getfixturevalue("postgres_template")
        url = request.getfixturevalue("postgres").new_database(copy_of=template)
    with scripted_farm(tmp_path / "farm", url) as farm:
        yield farm


@pytest.fixture
def sqlite_api(tmp_path, sqlite_template):
    """A scripted farm, for behaviour that the database has no part in."""
    with scripted_farm(shutil.copytree(sqlite_template, tmp_path / "farm")) as farm:
        yield farm


@pytest.fixture
def with_eu_stack(monkeypatch):
    """`make tools` may have put it where a worker does not look."""
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{program('eu-stack').parent}")
