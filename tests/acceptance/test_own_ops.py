"""A commit brings a real Paddle custom op and its declaration, and the farm needs no restart."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api import WORKER_TOKEN
from tests.support.farm import Farm
from tests.support.git_forge import GitForge
from tests.support.scripts import run_script

PROJECT = Path(__file__).with_name("custom_op")
KERNEL, DECLARATION = ((PROJECT / name).read_text() for name in ("squared_relu.cc", "ops.py"))
SMALL = {"level": "smoke", "modes": ["eager", "static"], "classes": ["ordinary"]}
PLAIN = """
import numpy as np
from opfarm_ops import authoring as ops
{before}
OPS = [ops.unary("twice", lambda x: {reference}, paddle="x + x", dtypes=(ops.DType.FLOAT32,))]
"""


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    with GitForge("github", {"README.md": ""}, tmp_path_factory.mktemp("git") / "ops") as forge:
        yield forge


@pytest.fixture(scope="module")
def farm(tmp_path_factory, repository):
    with Farm(tmp_path_factory.mktemp("farm")) as farm:
        farm.server()
        farm.worker("lab", "--allow-builds", "--workers=1", "--runtime=paddle", "--chips=none")
        farm.api.wait_for_devices(1)
        settings = ["--repository", repository.folder, "--build-command", "sh build.sh"]
        farm.cli("project", "set", "default", *settings, "--ops", "tests/ops", check=True)
        yield farm


def commit_with(repository, kernel):
    files = {
        "build.sh": (PROJECT / "build.sh").read_text(),
        "squared_relu.cc": kernel,
        "tests/ops/activations.py": DECLARATION,
        "tests/ops/conftest.py": "raise SystemExit('this is no declaration')",
    }
    return repository.name_commit(None, files)


def from_desk(farm, file, *arguments):
    done = farm.cli("run", "--ops-file", file, "--level=smoke", "--mode=eager", *arguments)
    return done.returncode, farm.api.items("/jobs")[0]


def plain(folder, before="", reference="2 * x", name="我的 ops.py"):
    (folder / name).write_text(PLAIN.format(before=before, reference=reference))
    return folder / name


def test_a_commit_brings_a_custom_op_and_a_later_one_is_stopped_for_breaking_it(farm, repository):
    api = farm.api
    right = commit_with(repository, KERNEL)
    main = api.run("squared_relu", "rsqrt", **SMALL, build={"commit": right}, branch="main")
    assert main["conclusion"] == "success", main["reason"]
    own = api.results(main["id"], op="squared_relu")
    assert [result["verdict"] for result in own] == ["pass"] * 4

    wrong = commit_with(repository, KERNEL.replace("gain * value * value", "value * value"))
    job = api.run("own:*", **SMALL, build={"commit": wrong}, baseline="main", pull_request=1)
    assert job["conclusion"] == "failure", job["reason"]
    [cause] = api.items(f"/jobs/{job['id']}/causes")
    assert cause["kernel"] == "squared_relu"

    script = farm.cli("repro", cause["failure"], check=True).stdout
    libraries = sorted(farm.folder.rglob("files/libsquared_relu.so"), key=os.path.getmtime)
    outcomes = [run_script(script, {"OPFARM_BUILD": str(each.parent)}) for each in libraries]
    assert [each.returncode for each in outcomes] == [0, 1]
    assert "STILL WRONG" in outcomes[1].stderr


def test_a_desk_sends_a_declaration_with_its_library_and_names_one_case(farm, tmp_path):
    subprocess.run(
        ["sh", "build.sh"],
        cwd=PROJECT,
        env={"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "OPFARM_OUTPUT": tmp_path},
        check=True,
    )
    library, case = tmp_path / "libsquared_relu.so", "squared_relu:float32(x=normal[5],gain=2.0)"
    status, job = from_desk(farm, PROJECT / "ops.py", "--ops-file", library, "--case", case)
    assert (status, job["cases"]) == (0, 1)

    status, job = from_desk(farm, PROJECT / "ops.py", "--case", case)
    [result] = farm.api.results(job["id"])
    assert (status, result["verdict"]) == (3, "error")
    assert "libsquared_relu.so is not beside its declaration" in result["reason"]


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        ({"before": "def f(:"}, "我的 ops.py, line 4: SyntaxError"),
        ({"before": "import nonesuch"}, "我的 ops.py, line 4: ModuleNotFoundError"),
        ({"reference": "np.twice(x)"}, "我的 ops.py, line 5: twice raised AttributeError"),
        ({"before": "import os; os._exit(7)"}, "exited with status 7"),
    ],
)
def test_a_broken_declaration_fails_its_job_with_its_place(farm, tmp_path, mistake, reason):
    status, job = from_desk(farm, plain(tmp_path, **mistake))
    assert (status, job["conclusion"]) == (1, "failure")
    assert reason in job["reason"]
    assert farm.api.devices()["lab:cpu0"]["health"] == "healthy"


def test_a_declaration_runs_in_neither_the_server_nor_the_worker_and_sees_no_token(farm, tmp_path):
    seen = tmp_path / "seen"
    spy = f"import os; open({str(seen)!r}, 'a').write(f'{{os.getpid()}} {{dict(os.environ)}}\\n')"
    assert from_desk(farm, plain(tmp_path, before=spy))[0] == 0
    lines = seen.read_text().splitlines()
    assert len(lines) == 2  # to list the op, and to run its cases
    assert not any(WORKER_TOKEN in line or "OPFARM_TOKEN" in line for line in lines)
    assert not any(Path("/proc", line.split()[0]).exists() for line in lines)


def test_an_own_op_can_be_explored(farm, tmp_path):
    arguments = ["--ops-file", plain(tmp_path), "--minutes=0.5", "--level=smoke", "--mode=eager"]
    done = farm.cli("explore", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    assert farm.api.items("/jobs")[0]["explored"]["mutants"] > 0


def test_declarations_that_link_out_of_the_repository_are_refused(farm, repository, tmp_path):
    commit = repository.name_commit(None, {"tests/ops": str(plain(tmp_path).parent)}, mode="120000")
    job = farm.api.run("own:*", commit=commit)
    assert job["reason"] == "tests/ops is a link that leads out of the repository"
