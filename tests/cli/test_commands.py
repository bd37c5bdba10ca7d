"""The commands against a real embedded farm, which they find by themselves."""

import json
import os
import signal
import stat
import subprocess
from xml.etree import ElementTree

import psutil
import pytest

from tests.support.farm import OPFARM, Farm, opfarm
from tests.support.services import eventually, free_port

PASSING = ["add", "--dtype=FP32,half", "--mode=eager", "--level=smoke"]
FAILING = ["assign_value", "--dtype=int64", "--mode=eager"]
NOT_SET = {"OPFARM_URL": "", "OPFARM_TOKEN": ""}


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    home = {"XDG_DATA_HOME": str(tmp_path_factory.mktemp("home"))}
    with Farm(tmp_path_factory.mktemp("农场 a") / "100%", env=home) as farm:
        farm.up("--workers=1", "--runtime=paddle")
        yield farm


@pytest.fixture
def cli(farm):
    def run(*arguments, status=0, **env):
        result = farm.cli(*arguments, env=NOT_SET | env)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout if status < 2 else result.stderr

    return run


def test_the_admin_token_is_for_its_owner_only(farm):
    assert stat.S_IMODE((farm.data_dir / "admin.token").stat().st_mode) == 0o600


def test_a_passing_run_prints_a_plain_table_and_writes_its_reports(cli, tmp_path):
    output = cli("run", *PASSING, "--junit", tmp_path / "out/junit.xml")
    header, row = output.splitlines()[1:3]
    assert (header.split(), row.split()[-1]) == (["op", "float16", "float32"], "pass")
    assert output.isascii()
    assert "\x1b" not in output
    assert ElementTree.parse(tmp_path / "out/junit.xml").find("testsuite").get("failures") == "0"
    assert "add float32" in cli("history", "elementwise_add")
    assert {entry["op"] for entry in json.loads(cli("matrix", "--json"))} >= {"add"}


def test_a_failing_run_shows_the_input_the_right_value_and_the_way_to_a_script(cli):
    lines = cli("run", *FAILING, status=1).splitlines()
    told = {line.split()[0]: line for line in lines if line.startswith("  ")}
    assert {"input:", "right:", "got:"} <= told.keys()
    assert "import paddle" in cli(*told["script:"].split()[2:])


TRACE = """\
# opfarm trace 1: paddle 3.3.1
# calls: 9000
relu:float32(x=normal[2,3])
# calls: 600
matmul:int32(x=const(16777217)[1,1],y=const(1)[1,1])
# calls: 300
rsqrt:float16(x=positive[3])
# calls: 99
relu:float32(x=normal[200000,200000])
# calls: 1, not expressed: paddle.foo(x=float32[2,3]) -- the catalog has no op foo
"""


def test_a_traced_model_gets_its_answer_with_the_worst_calls_first(cli, tmp_path):
    (file := tmp_path / "net.txt").write_text(TRACE)
    output = cli("run", "--cases", file, "--project=model", status=1)
    question, totals, *calls = output[output.index("Will net") :].splitlines()[:10]
    assert question.endswith("run rightly? No.")
    shares = "89.9% pass, 6% fail, 3% unsupported, 1% not run, 0.1% not expressed"
    assert totals == f"Of its 10,000 calls: {shares}."
    starts = ["  600 x fail", "  300 x unsupported", "  99 x not run", "  1 x not expressed"]
    assert [line.partition(":")[0] for line in calls[::2]] == starts
    reasons = ["kernel matmul; opfarm repro", "no_kernel", "needs at least 894.1 GiB", "no op foo"]
    assert all(reason in line for reason, line in zip(reasons, calls[1::2], strict=True)), calls
    file.write_text(TRACE.replace("rsqrt", "rsqr"))
    for command in (["run"], ["project", "keep", "model"]):
        assert f"{file}, line 7" in cli(*command, "--cases", file, status=2)


def test_a_trace_is_kept_listed_and_removed_as_one(cli, tmp_path):
    (file := tmp_path / "net.txt").write_text(TRACE.replace("200000", "2"))
    assert "keeps the trace net, with 4 cases" in cli("project", "keep", "gate", "--cases", file)
    assert cli("project", "kept", "gate").splitlines()[1].split()[:2] == ["net", "paddle"]
    regular = ["run", "relu", "--dtype=fp32", *PASSING[2:], "--project=gate", "--json"]
    [report] = json.loads(cli(*regular))["trace_reports"]
    assert (report["answer"], report["counts"]["pass"]) == ("unknown", 9099)
    cli("project", "unkeep", "gate", "--trace", "net")
    assert json.loads(cli("project", "kept", "gate", "--traces", "--json")) == []


def test_cases_come_from_a_file_as_people_save_it_and_a_bad_one_is_named_by_its_line(cli, tmp_path):
    good, file = "add:float32(x=normal[2,3], y=normal[3])", tmp_path / "cases.txt"
    file.write_text(f"# 模型\r\n\r\n  {good}\r\n", encoding="utf-16")
    job = json.loads(cli("run", "--cases", file, "--mode=eager", "--project=named", "--json"))
    assert (job["cases"], job["counts"]) == (1, {"pass": 1})
    file.write_text(f"{good}\n\n{good.replace('normal', 'nromal')}\n", encoding="utf-8-sig")
    assert f"{file}, line 3: " in cli("run", "--cases", file, status=2)
    assert "case 2: " in cli("project", "keep", "named", good, "add", status=2)

    cli("project", "keep", "named", good)
    [entry] = json.loads(cli("project", "kept", "named", "--json"))
    regular = ["run", "add", "--dtype=fp32", "--check=forward", *PASSING[2:], "--project=named"]
    with_kept = json.loads(cli(*regular, "--json"))["cases"]
    cli("project", "unkeep", "named", entry["id"])
    assert json.loads(cli(*regular, "--json"))["cases"] == with_kept - 1


def test_an_exploration_runs_mutants_and_stays_out_of_the_matrix(cli):
    cell = ["--dtype=fp32", "--mode=eager", "--check=forward", "--level=smoke"]
    output = cli("explore", "add", *cell, "--minutes=0.05", "--project=explored", "--keep")
    assert "0 finds among" in output
    assert "keeps 0 more cases" in output
    assert json.loads(cli("matrix", "--project=explored", "--json")) == []


def test_a_known_failure_and_a_baseline_each_keep_the_gate_green(cli):
    gated = ["run", *FAILING, "--project=gated", "--json"]
    first = json.loads(cli(*gated, "--branch=main", status=1))
    assert [result["verdict"] for result in first["results"]] == ["fail"]
    assert json.loads(cli(*gated, "--baseline=main"))["changes"] == {"still": 1}

    cli("known", "add", "assign_value:i64", "--project=gated", "--reason=已知问题")
    assert "已知问题" in cli("known", "list")
    assert json.loads(cli("job", "rerun", first["id"], "--json"))["conclusion"] == "success"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "rsqr"], "rsqrt"),
        (["run", "add", "--dtype=float17"], "dtypes.0: unknown dtype"),
        (["run", "add", "--device=npu"], "no device for this job has 'npu'"),
        (["run", "add", "--wheel=missing.whl"], "no file missing.whl"),
        (["run"], "name the ops"),
        (["repro", "999"], "there is no failure 999"),
        (["frobnicate"], "No such command"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(cli, arguments, cause):
    message = cli(*arguments, status=2)
    assert cause in message
    assert "Traceback" not in message


def test_a_farm_that_is_not_there_exits_3(cli):
    url = f"http://127.0.0.1:{free_port()}"
    assert "can't reach the farm" in cli("run", "add", status=3, OPFARM_URL=url)


def test_a_second_farm_may_not_use_the_same_folder(cli, farm):
    assert "another farm" in cli("up", "--port=0", "--data-dir", farm.data_dir, status=3)


def test_tokens_are_created_listed_and_revoked(cli):
    token = cli("token", "create", "ci", "--right=builds").strip()
    assert "needs the role admin" in cli("token", "list", status=2, OPFARM_TOKEN=token)
    cli("token", "revoke", "ci")
    assert "revoked" in cli("run", *PASSING, status=2, OPFARM_TOKEN=token)


def test_project_settings_come_from_flags_or_a_file_as_windows_saves_it(cli, tmp_path):
    file = tmp_path / "project.toml"
    file.write_bytes('default_branch = "开发"\r\nrequire = ["rsqrt:fp16"]\r\n'.encode("utf-16"))
    cli("project", "set", "npu", "--file", file)
    cli("project", "set", "npu", "--repository=/srv/npu.git")
    settings = json.loads(cli("project", "show", "npu"))
    assert (settings["default_branch"], settings["repository"]) == ("开发", "/srv/npu.git")


def test_ops_lists_the_catalog_and_the_kernels_that_it_lacks(cli):
    cli("run", "rsqrt", "--dtype=float32", "--mode=eager", "--level=smoke")
    listed = json.loads(cli("ops", "--json"))
    assert len(listed["ops"]) >= 150
    (uncovered,) = [entry["uncovered"] for entry in listed["kernels"]]
    assert "ftrl" in uncovered
    assert "rsqrt" not in uncovered


def test_a_jobs_causes_and_kernels_are_listed(cli):
    job = json.loads(cli("run", *FAILING, "--json", status=1))["id"]
    [cause] = json.loads(cli("job", "causes", job, "--json"))
    assert (cause["blame"], cause["ops"]) == ("framework", ["assign_value"])
    assert f"opfarm repro {cause['failure']}" in cli("job", "causes", job, "--details")
    assert "What to fix first" in cli("job", "show", job)
    job = json.loads(cli("run", *PASSING, "--json"))["id"]
    rows = [line.split() for line in cli("job", "kernels", job).splitlines()]
    assert "pass" in next(row for row in rows if row[0] == "add")


def test_the_causes_and_kernels_of_an_unfinished_job_say_so(farm, cli):
    job = cli("run", "add", "--device=absent", "--wait", "--detach", "--project=unfinished").strip()
    env = {**os.environ, "OPFARM_DATA_DIR": str(farm.data_dir)}

    def warns(listing):
        done = subprocess.run([*OPFARM, "job", listing, job], env=env, capture_output=True)
        return b"has not ended" in done.stderr

    assert warns("causes")
    assert warns("kernels")
    assert f"`opfarm job rerun {job}` runs what is left" in cli("job", "cancel", job)
    assert not warns("causes")


def test_an_interrupted_run_cancels_its_job(farm):
    command = [*OPFARM, "run", "add", "--device=absent", "--wait", "--project=interrupted"]
    env = {**os.environ, "OPFARM_DATA_DIR": str(farm.data_dir)}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        assert "waiting for a device" in process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        assert "was cancelled" in process.stderr.read()
    assert process.returncode == 3
    assert [job["state"] for job in farm.api.items("/jobs", project="interrupted")] == ["cancelled"]


def test_with_no_farm_a_run_starts_one_keeps_its_history_and_leaves_no_process(tmp_path):
    env = {**os.environ, "OPFARM_DATA_DIR": str(tmp_path), "OPFARM_WORKERS": "1"}
    run = opfarm("run", *PASSING, "--runtime=paddle", env=env)
    assert run.returncode == 0, run.stderr
    assert "success" in opfarm("job", "list", env=env).stdout

    def survivors():
        processes = psutil.process_iter(["cwd", "environ"])
        return [p for p in processes if str(tmp_path) in f"{p.info['cwd']}{p.info['environ']}"]

    eventually(lambda: not survivors(), seconds=30)


def test_an_accuracy_comes_from_a_flag_a_file_or_the_project(cli, tmp_path):
    def accuracy(*flags):
        job = json.loads(cli("run", *PASSING, "--project=loose", "--json", *flags))
        return job["accuracy"]

    (file := tmp_path / "a.toml").write_text('[[accuracy]]\nop = "elementwise_add"\nrtol = 1e-3')
    cli("project", "set", "loose", "--accuracy=cann")
    assert (accuracy(), accuracy("--accuracy", file)[0]["op"]) == ("cann", "add")
    file.write_text('[[accuracy]]\nrtol = 1e-3\nop = "tahn"')
    refusal = cli("run", *PASSING, "--accuracy", file, status=2)
    assert "a.toml, line 3: accuracy.0.op: unknown op" in refusal
