"""A back end's own unittest files for Paddle, over the stand-in's two chips."""

import json
from pathlib import Path

from tests.support.farm import Farm
from tests.support.git_forge import GitForge
from tests.support.standin import (
    BUILD_COMMAND,
    KIND,
    RSQRT_RIGHT,
    RSQRT_WRONG,
    StandIn,
    repository_files,
)

# They are renamed on their way into the repository, so that pytest does not collect them here.
TESTS = {
    f"ut/test_{path.stem}_op_npu.py": path.read_text()
    for path in Path(__file__).with_name("suite").glob("*.py")
}
PLUGIN = repository_files()
SUITE = {"files": ["ut/test_*.py"], "harness": "unittest", "time_limit": 40}
JUNIT = Path(__file__).parents[1] / "models" / "junit" / "ctest-4.5.xml"


def test_a_suite_gets_a_history_and_a_gate(tmp_path):
    standin = StandIn(tmp_path)
    quick = {"OPFARM_KERNEL_TIMEOUT": "2", "OPFARM_FORK_SAFE": KIND}
    with GitForge("github", PLUGIN | TESTS, tmp_path / "git") as git, Farm(tmp_path) as farm:
        farm.server()
        flags = ("--workers=0", "--runtime=paddle", "--allow-builds")
        farm.worker("lab", *flags, env=standin.env | quick)
        settings = {"repository": str(git.folder), "build_command": BUILD_COMMAND}
        farm.api.put("/projects/default", {**settings, "suites": {"ut": SUITE}})
        _bring_the_past(farm, tmp_path)
        farm.api.wait_for_devices(2)
        for kernel, fault in {"add": "wrong", "multiply": "crash", "divide": "hang"}.items():
            standin.plant(kernel, fault)

        main = git.branches["main"]
        farm.api.run(suite="ut", commit=main, branch="main")
        history = farm.api.items("/history", source="suite")
        assert sorted((r["op"], r["dtype"], r["verdict"]) for r in history) == [
            ("add", "int64", "fail"),
            ("divide", "float32", "timeout"),
            ("full", "float32", "flaky"),
            ("multiply", "float64", "crash"),
            *[("rsqrt", "float32", "pass")] * 2,
        ]
        assert {result["device"]["id"] for result in history} == {f"lab:{KIND}0", f"lab:{KIND}1"}
        [squares] = [result for result in history if result["variant"].endswith("test_squares")]
        assert f"{KIND}:{squares['device']['id'][-1]}" in squares["reason"]
        assert "own word" in farm.api.http.get(f"/jobs/{squares['job']}").text

        broken = PLUGIN["rsqrt_kernel.cc"].replace(RSQRT_RIGHT, RSQRT_WRONG)
        head = git.commit(main, {"rsqrt_kernel.cc": broken})
        gate = ("--branch=main", "--pull-request=7", "--baseline=main", "--build-commit", head)
        run = farm.cli("run", "rsqrt", "add", "full", "--suite=ut", *gate, "--json")
        assert run.returncode == 1, run.stderr
        results = json.loads(run.stdout)["results"]
        assert [r["variant"] for r in results if r["blocking"]] == [squares["variant"]]
        changes = {(r["op"], r["change"]) for r in results if r["change"]}
        assert changes == {("rsqrt", "new"), ("add", "still"), ("full", "still")}

        _give_a_file_flags(farm, settings, main)


def _give_a_file_flags(farm, settings, commit):
    flags = {"FLAGS_standin_rough_rsqrt": 1, "FLAGS_enable_pir_api": 0}
    suite = {**SUITE, "file_flags": [{"files": ["test_rsqrt_*"], "flags": flags}]}
    farm.api.put("/projects/default", {**settings, "suites": {"ut": suite}})
    job = farm.api.run("rsqrt", suite="ut", commit=commit)
    [squares] = [r for r in farm.api.results(job["id"]) if r["variant"].endswith("test_squares")]
    assert (squares["verdict"], squares["flags"]["FLAGS_enable_pir_api"]) == ("fail", "0")
    assert "FLAGS_standin_rough_rsqrt=1" in farm.cli("repro", squares["failures"][0]["id"]).stdout


def _bring_the_past(farm, folder):
    (folder / "disabled").write_text("test_cast_op_npu\n")
    assert "Added 1 known failure" in farm.cli("known", "import", folder / "disabled").stdout
    files = (JUNIT, folder / "disabled", JUNIT)
    imported = farm.cli("import", *files, "--runtime=paddle", "--device=npu")
    assert (imported.returncode, "disabled: line 1" in imported.stderr) == (2, True)
    assert "already imported as job 1" in imported.stdout
    [result] = farm.api.items("/history", op="cast")
    assert (result["verdict"], result["known_failure"]) == ("fail", 1)
