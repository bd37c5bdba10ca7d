"""Commands whose surroundings are wrong, or change under them."""

import fcntl
import os
import signal
import subprocess
from contextlib import contextmanager

import psutil
import pytest

from opfarm_api.core.settings import Settings
from opfarm_cli import local_farms
from tests.support.farm import OPFARM, opfarm
from tests.support.services import eventually, free_port


@pytest.fixture
def env(tmp_path):
    return {**os.environ, "OPFARM_DATA_DIR": str(tmp_path), "OPFARM_WORKERS": "1"}


@contextmanager
def started(env, *arguments):
    command = [*OPFARM, *arguments]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def waiting_run(env, folder):
    with (folder / "farm.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with started(env, "run", "add") as process:
            assert "Waiting for the other command" in process.stderr.readline()
            yield process


def test_a_run_that_waits_for_the_folder_turns_to_the_farm_that_comes_up_there(env, tmp_path):
    farm = local_farms.LocalFarm(f"http://127.0.0.1:{free_port()}", str(tmp_path))
    with waiting_run(env, tmp_path) as process, local_farms.announced(farm):
        assert farm.url in process.communicate(timeout=120)[1]


def test_an_interrupt_before_there_is_a_job_exits_3(env, tmp_path):
    with waiting_run(env, tmp_path) as process:
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=120)[1].endswith("opfarm: interrupted\n")
    assert process.returncode == 3


def test_a_run_ends_if_its_own_worker_dies(env, tmp_path):
    with started(env, "run", "--all", "--runtime=paddle", "--dtype=fp32") as process:
        log = tmp_path / "worker.log"
        eventually(lambda: log.exists() and "shard=" in log.read_text(), seconds=300)
        (worker,) = psutil.Process(process.pid).children()
        worker.kill()
        assert "the worker stopped" in process.communicate(timeout=120)[1]
    assert process.returncode == 3


def test_a_reader_that_has_left_does_not_change_the_exit_status():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        result = subprocess.run([*OPFARM, "--help"], stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["project", "set", "npu", f"--file={os.devnull}"], {}, "holds no settings"),
        (["run", "add", "--detach"], {}, "a farm that keeps running"),
        (["run", "add", "--detach", "--junit=out.xml"], {}, "writes no report"),
        (
            ["matrix"],
            {"OPFARM_URL": "http://127.0.0.2:1", "all_proxy": "socks://u:hunter2@127.0.0.1:1"},
            "proxy",
        ),
        (["worker"], {"OPFARM_BROKER_URL": "redis://:hunter2/a@127.0.0.1/0"}, "percent-encode"),
    ],
)
def test_what_cannot_work_is_refused_and_shows_no_password(env, arguments, settings, cause):
    result = opfarm(*arguments, env=env | {"no_proxy": "", "NO_PROXY": ""} | settings)
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
    assert "hunter2" not in result.stderr


def test_a_database_password_that_would_be_cut_is_refused_and_not_shown():
    with pytest.raises(ValueError, match="%40") as refusal:
        Settings(database_url="postgresql://u:a@hunter2@127.0.0.1/db")
    assert "hunter2" not in str(refusal.value)
