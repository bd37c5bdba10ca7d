"""The gate on a real farm with the stand-in device: by webhook, and by the examples for CI."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import standin, webhooks
from tests.support.farm import Farm
from tests.support.forge import FORGE_TOKEN
from tests.support.git_forge import GitForge
from tests.support.listener import Listener
from tests.support.services import eventually, program
from tests.support.wheels import write_wheel

EXAMPLES = Path(__file__).parents[2] / "examples"
KERNEL = "rsqrt_kernel.cc"


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    return standin.StandIn(tmp_path_factory.mktemp("standin"))


@pytest.fixture(scope="module")
def receiver():
    with Listener() as listener:
        yield listener


@pytest.fixture(scope="module")
def farm(tmp_path_factory, device, receiver):
    with Farm(tmp_path_factory.mktemp("farm")) as farm:
        farm.server(env={"OPFARM_PUBLIC_URL": farm.url, "OPFARM_CALLBACK_HOSTS": receiver.host})
        flags = ["--allow-builds", "--runtime=paddle", "--workers=0"]
        farm.worker("lab", *flags, env=device.env | {"OPFARM_FORK_SAFE": standin.KIND})
        farm.api.wait_for_devices(2)
        yield farm


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """One for all, so that the worker installs it once."""
    return write_wheel(tmp_path_factory.mktemp("wheel"), "kernels", "1.0")


def succeed(farm, *arguments, **options):
    done = farm.cli(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def register(farm, forge, folder):
    # An unchanged kernel is not compiled again, as with ccache.
    same = shlex.join(["cmp", "-s", KERNEL, str(standin.SOURCE / KERNEL)])
    reuse = f'cp {shlex.quote(str(standin.plugin_folder()))}/*.so "$OPFARM_OUTPUT"'
    one_cell = {"dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"]}
    settings = {
        "repository": str(forge.folder),
        "build_command": f"if {same}; then {reuse}; else {standin.BUILD_COMMAND}; fi",
        "forge": {"kind": "github", "path": webhooks.REPOSITORY, "api_url": f"{forge.url}/api"},
        "job": {"ops": ["rsqrt", "add"], "level": "smoke", **one_cell},
    }
    (folder / "project.json").write_text(json.dumps(settings))
    succeed(farm, "project", "set", "plugin", "--file", folder / "project.json")
    succeed(farm, "project", "secret", "plugin", "webhook", input=f"{webhooks.SECRET}\r\n")
    farm.api.put("/projects/plugin/secrets/forge-token", {"value": FORGE_TOKEN})


def test_a_pull_request_that_breaks_rsqrt_turns_red_and_its_fix_green(farm, tmp_path):
    files = standin.repository_files()

    def rsqrt_as(formula):
        return {KERNEL: files[KERNEL].replace(standin.RSQRT_RIGHT, formula)}

    def outcome(webhook, commit):
        assert webhook.send(farm.api).json()["triggers"]
        eventually(lambda: forge.status(commit).get("state", "pending") != "pending", 1800, 0.2)
        (job,) = farm.api.items("/jobs", commit=commit)
        return forge.status(commit), job, {result["op"] for result in farm.api.results(job["id"])}

    with GitForge("github", files, tmp_path / "repository") as forge:
        register(farm, forge, tmp_path)
        status, main, ops = outcome(forge.push({"README.md": "A plug-in"}), forge.branches["main"])
        assert (status["state"], ops) == ("success", {"rsqrt", "add"}), main["reason"]

        opened = forge.open_pull(rsqrt_as(standin.RSQRT_WRONG))
        status, job, ops = outcome(opened, forge.pulls[7].commit)
        assert (status["state"], ops, job["spec"]["baseline"]) == ("failure", {"rsqrt"}, main["id"])
        cell = "rsqrt float32 (paddle eager forward) on standin"
        assert status["description"] == f"1 new failure: {cell}"
        assert status["target_url"] == f"{farm.url}/jobs/{job['id']}"
        eventually(lambda: cell in forge.comments[0].body)

        fixed = forge.update_pull(rsqrt_as("1.0L / sqrtl(value)"))
        status, job, ops = outcome(fixed, forge.pulls[7].commit)
        assert (status["state"], ops) == ("success", {"rsqrt"}), job["reason"]
        eventually(lambda: "opfarm: passed" in forge.comments[0].body)
        assert len(forge.comments) == 1

    matrix = farm.api.items("/matrix", project="plugin", op="rsqrt")
    assert {(entry["job"], entry["verdict"]) for entry in matrix} == {(main["id"], "pass")}
    listed = json.loads(succeed(farm, "project", "triggers", "plugin", "--json"))
    assert [trigger["subject"] for trigger in listed] == ["7", "7", "main"]
    logs = "".join(part.log for part in farm.parts)
    assert not any(secret in logs for secret in (webhooks.SECRET, FORGE_TOKEN))


def github_actions(pull_request):
    job = yaml.safe_load((EXAMPLES / "github-actions.yml").read_text())["jobs"]["kernels"]
    _install, *commands = (step["run"] for step in job["steps"] if "run" in step)
    return commands, {
        "GITHUB_SHA": "a" * 40,
        "GITHUB_REF_NAME": "5/merge" if pull_request else "main",
        "GITHUB_BASE_REF": "main" if pull_request else "",
        "GITHUB_STEP_SUMMARY": "summary.md",
        "PULL_REQUEST": "5" if pull_request else "",
    }


def github_merge_queue(pull_request):
    commands, variables = github_actions(pull_request=False)
    queued = {
        "GITHUB_SHA": "c" * 40,
        "GITHUB_REF_NAME": f"gh-readonly-queue/main/pr-5-{'a' * 40}",
        "QUEUED_FOR": "refs/heads/main",
    }
    return commands, variables | (queued if pull_request else {})


def gitlab_ci(pull_request):
    job = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())["kernels"]
    request = {"CI_MERGE_REQUEST_IID": "5", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"}
    ref = {"CI_COMMIT_SHA": "b" * 40, "CI_COMMIT_REF_NAME": "topic" if pull_request else "main"}
    return job["script"], ref | (request if pull_request else {})


@pytest.mark.parametrize("example", [github_actions, github_merge_queue, gitlab_ci])
def test_an_example_passes_main_and_fails_a_request_that_breaks_it(
    farm, device, wheel, tmp_path, example
):
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci/build-wheel.sh").write_text("mkdir -p dist && cp *.whl dist\n")
    shutil.copy(wheel, tmp_path)
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "OPFARM_URL": farm.url,
        "OPFARM_TOKEN": farm.api.new_token(rights=["builds", "branches"]),
        "WHAT": "rsqrt --level smoke --dtype fp32 --mode eager --check forward",
    }

    def run(pull_request):
        commands, own = example(pull_request)
        script = ["bash", "-e", "-c", "\n".join(commands)]
        done = subprocess.run(script, cwd=tmp_path, env=os.environ | variables | own, timeout=1800)
        job = farm.api.items("/jobs")[0]
        has_failure = "<failure" in (tmp_path / "opfarm.xml").read_text()
        return done.returncode, job["branch"], job["pull_request"], has_failure

    assert run(pull_request=False) == (0, "main", None, False)
    device.plant("rsqrt", "wrong")
    try:
        assert run(pull_request=True) == (1, "main", 5, True)
    finally:
        device.mend()


def test_the_workflow_passes_actionlint():
    subprocess.run([program("actionlint"), EXAMPLES / "github-actions.yml"], check=True)


def test_the_example_project_is_accepted(farm, receiver, tmp_path):
    """Pointed at loopback, so that nothing here could reach the real forge."""
    text = (EXAMPLES / "project.toml").read_text()
    (tmp_path / "p.toml").write_text(
        text.replace("[forge]", f'[forge]\napi_url = "{receiver.url}"')
    )
    succeed(farm, "project", "set", "example", "--file", tmp_path / "p.toml")
    settings = farm.api.get("/projects/example")["settings"]
    assert (settings["forge"]["kind"], settings["nightly"]["job"]["level"]) == (
        "github",
        "thorough",
    )
    assert "Trigger" in succeed(farm, "project", "retest", "example", "--pull-request", 3)
    eventually(
        lambda: "no forge-token" in farm.api.items("/projects/example/triggers")[0]["problem"]
    )


def test_a_secret_is_not_taken_as_an_argument_nor_echoed(farm):
    done = farm.cli("project", "secret", "other", "webhook", webhooks.SECRET, input="")
    assert (done.returncode, "own secret" in done.stderr) == (2, False)
    assert farm.api.get("/projects/other")["secrets"] == []


def test_opfarm_run_can_ask_for_a_callback(farm, receiver):
    farm.api.put("/projects/default/secrets/callback", {"value": webhooks.SECRET})
    flags = ["--dtype=fp32", "--mode=eager", "--level=smoke", "--detach"]
    job = int(succeed(farm, "run", "add", *flags, "--callback", receiver.url))
    (call,) = eventually(lambda: receiver.calls, 900)
    assert (call.json["id"], call.json["conclusion"]) == (job, "success")
