"""The gate on a real farm, with builds of the stand-in plug-in, as `opfarm run` shows it.

Each test has a branch of its own. Tests share commits, since each commit costs a build.
"""

import json
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

from tests.support import standin
from tests.support.farm import Farm
from tests.support.git_forge import GitForge
from tests.support.standin import fault_line

PROJECT = "plugin"
SUCCESS, FAILURE, USAGE, ERROR = range(4)
# Only cases of the standard level are this long.
LONG = range(1000, 2000)
SHORT = range(2, 130)

FAULTS = {
    "right": "",
    "wrong when long": fault_line("rsqrt", "wrong", sizes=LONG),
    "slightly wrong when long": fault_line("rsqrt", "slightly_wrong", sizes=LONG),
    "crashes when long": fault_line("rsqrt", "crash", sizes=LONG),
    "wrong in many cases": fault_line("rsqrt", "wrong", sizes=range(8, 10**6)),
    "wrong in a few cases": fault_line("rsqrt", "wrong", sizes=range(259, 2052)),
    "three faults": (
        fault_line("rsqrt", "race", sizes=SHORT)
        + fault_line("multiply", "hang")
        + fault_line("divide", "wrong", sizes=LONG)
    ),
    "no kernel": fault_line("rsqrt", "absent"),
}


@dataclass(frozen=True)
class Run:
    status: int
    output: str
    job: dict
    results: list[dict]
    junit: ElementTree.Element

    @property
    def rsqrt(self):
        (result,) = (result for result in self.results if result["op"] == "rsqrt")
        return result

    def assert_passes(self):
        assert (self.status, self.job["conclusion"]) == (SUCCESS, "success"), self.output
        assert self._junit_problems() == []

    def assert_blocks(self, verdict):
        """On a new failure of rsqrt."""
        assert (self.status, self.job["conclusion"]) == (FAILURE, "failure"), self.output
        assert self._junit_problems() == [("rsqrt", "failure", verdict)]
        assert self.job["reason"].startswith("1 new failure: rsqrt float32")
        assert self.job["reason"] in self.output

    def _junit_problems(self):
        return [
            (test.get("classname"), child.tag, child.get("type"))
            for test in self.junit.iter("testcase")
            for child in test
            if child.tag in ("failure", "error")
        ]


@dataclass(frozen=True)
class Branch:
    farm: Farm
    forge: GitForge
    name: str

    def push(self, faults, *flags, **options):
        return self._run(faults, *flags, **options)

    def pull_request(self, faults, *flags, **options):
        return self._run(faults, "--pull-request=1", f"--baseline={self.name}", *flags, **options)

    def matrix(self):
        flags = [f"--project={PROJECT}", f"--branch={self.name}", "--json"]
        return [entry["verdict"] for entry in json.loads(self.farm.cli("matrix", *flags).stdout)]

    def badge(self):
        query = {"project": PROJECT, "branch": self.name}
        return self.farm.api.get(f"{self.farm.url}/badge.svg", **query)

    def _run(self, faults, *flags, ops=("rsqrt",), readme=""):
        """Another `readme` makes another commit, and so another build, with the same kernels."""
        commit = self.forge.commit_of({"faults": FAULTS[faults], "README.md": readme})
        report = self.farm.folder / "junit.xml"
        report.unlink(missing_ok=True)
        done = self.farm.cli(
            *("run", *ops, "--dtype=float32", "--mode=eager", "--check=forward", *flags),
            *(f"--project={PROJECT}", f"--branch={self.name}", f"--build-commit={commit}"),
            f"--junit={report}",
        )
        assert report.exists(), done.stderr
        job = self.farm.api.items("/jobs")[0]
        results, junit = self.farm.api.results(job["id"]), ElementTree.parse(report).getroot()
        return Run(done.returncode, done.stdout + done.stderr, job, results, junit)


class Repository(GitForge):
    def __init__(self, folder):
        super().__init__("github", {}, folder)
        self._commits = {}

    def commit_of(self, files):
        key = tuple(files.items())
        if key not in self._commits:
            self._commits[key] = self.name_commit(None, files)
        return self._commits[key]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    with Repository(tmp_path_factory.mktemp("git") / "plugin") as repository:
        yield repository


@pytest.fixture(scope="module")
def farm(tmp_path_factory, repository):
    folder = tmp_path_factory.mktemp("farm")
    quick = {"OPFARM_KERNEL_TIMEOUT": "1", "OPFARM_FORK_SAFE": standin.KIND}
    with Farm(folder) as farm:
        farm.server()
        flags = ["--allow-builds", "--runtime=paddle", "--workers=0"]
        farm.worker("lab", *flags, env=standin.StandIn(folder).env | quick)
        settings = {
            "repository": str(repository.folder),
            "build_command": standin.build_command_without_compiling(),
        }
        (folder / "project.json").write_text(json.dumps(settings))
        done = farm.cli("project", "set", PROJECT, "--file", folder / "project.json")
        assert done.returncode == SUCCESS, done.stderr
        farm.api.wait_for_devices(2)
        yield farm


@pytest.fixture
def main(farm, repository, request):
    return Branch(farm, repository, request.node.name.replace(" ", "_")[-60:])


def test_a_smoke_run_on_main_does_not_hide_a_broken_standard_case(main):
    main.push("right").assert_passes()
    main.push("right", "--level=smoke", readme="later").assert_passes()
    main.pull_request("wrong when long").assert_blocks("fail")
    assert main.matrix() == ["pass"]
    assert "1 pass<" in main.badge()


def test_a_red_cell_stays_red_after_a_run_that_leaves_its_failing_case_out(main):
    assert main.push("wrong when long").status == FAILURE
    main.push("slightly wrong when long", "--level=smoke").assert_passes()
    assert main.matrix() == ["fail"]
    assert "0 pass, 1 fail" in main.badge()

    main.push("right").assert_passes()
    assert main.matrix() == ["pass"]


def test_another_seed_blocks_a_request_that_breaks_a_case(main):
    main.push("right").assert_passes()
    main.pull_request("wrong when long", "--seed=1").assert_blocks("fail")


def test_another_seed_does_not_make_an_old_failure_new(main):
    main.push("three faults", ops=["divide"])
    request = main.pull_request("three faults", "--seed=1", ops=["divide"], readme="later")
    request.assert_passes()
    assert [(each["verdict"], each["change"]) for each in request.results] == [("fail", "still")]


def test_a_new_kernel_that_crashes_blocks(main):
    assert main.push("no kernel").rsqrt["verdict"] == "fallback"
    main.pull_request("crashes when long").assert_blocks("crash")


def test_a_wrong_answer_that_becomes_a_crash_blocks(main):
    assert main.push("wrong when long").rsqrt["verdict"] == "fail"
    main.pull_request("crashes when long").assert_blocks("crash")


def test_a_wrong_answer_that_becomes_much_worse_blocks(main):
    assert main.push("slightly wrong when long").rsqrt["verdict"] == "fail"
    main.pull_request("wrong when long").assert_blocks("fail")


def test_a_new_race_blocks(main):
    main.push("right").assert_passes()
    request = main.pull_request("three faults")
    assert request.rsqrt["verdict"] in ("fail", "flaky")
    request.assert_blocks(request.rsqrt["verdict"])


def test_an_old_race_does_not_block(main):
    main.push("three faults")
    request = main.pull_request("three faults", readme="later")
    request.assert_passes()
    assert request.rsqrt["verdict"] in ("fail", "flaky")
    assert request.job["comparison"]["new"] == 0


def test_a_kernel_that_vanishes_blocks(main):
    main.push("right").assert_passes()
    main.pull_request("no kernel").assert_blocks("fallback")


def test_a_broken_commit_is_not_its_own_baseline(main):
    main.push("right").assert_passes()
    for _ in range(2):
        main.push("wrong when long", f"--baseline={main.name}").assert_blocks("fail")


def test_a_broken_first_commit_of_a_branch_never_passes(main):
    for _ in range(2):
        run = main.push("wrong when long", f"--baseline={main.name}")
        assert (run.status, run.job["conclusion"]) == (ERROR, "error"), run.output
        assert f"opfarm known add PATTERN --job {run.job['id']}" in run.job["reason"]
        assert run.junit.find("*/*/error") is not None


def test_a_known_cell_that_hangs_until_it_is_cut_short_does_not_block(main, farm):
    ops = ("add", "multiply")
    first = main.push("three faults", ops=ops)
    flags = [f"--project={PROJECT}", f"--job={first.job['id']}", "--reason=It hangs"]
    done = farm.cli("known", "add", "multiply", *flags)
    assert done.returncode == SUCCESS, done.stderr

    request = main.pull_request("three faults", ops=ops, readme="later")
    request.assert_passes()
    (hanging,) = (result for result in request.results if result["op"] == "multiply")
    assert hanging["known_failure"]
    assert hanging["counts"]["timeout"] >= 8
    assert request.job["comparison"]["not_run"] == hanging["counts"]["error"] > 0


def test_a_request_that_fixes_most_failing_cases_says_how_many(main):
    many = main.push("wrong in many cases").rsqrt["counts"]["fail"]
    request = main.pull_request("wrong in a few cases")
    request.assert_passes()
    few, cases = request.rsqrt["counts"]["fail"], sum(request.rsqrt["counts"].values())
    fixed = many - few
    assert fixed > few > 0
    assert request.rsqrt["case_changes"] == {"fixed": fixed, "still": few}
    totals = f"of {cases} cases: 0 new, {fixed} fixed, {cases - fixed} unchanged, 0 not run."
    assert totals in request.output


def test_an_empty_build_commit_is_refused(farm):
    jobs = farm.api.items("/jobs")
    done = farm.cli("run", "rsqrt", f"--project={PROJECT}", "--build-commit", "")
    assert (done.returncode, "--build-commit is empty" in done.stderr) == (USAGE, True)
    assert farm.api.items("/jobs") == jobs
