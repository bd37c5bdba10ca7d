"""Flags on real runners: Paddle's own, a plug-in's and torch's."""

import pytest

from tests.support.farm import Farm
from tests.support.scripts import run_script
from tests.support.standin import KIND, StandIn

SMALL = ["--level=smoke", "--dtype=float32", "--mode=eager", "--check=forward", "--json"]
ROUGH = "FLAGS_standin_rough_rsqrt"


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return StandIn(tmp_path_factory.mktemp("standin"))


@pytest.fixture(scope="module")
def farm(tmp_path_factory, plugin):
    with Farm(tmp_path_factory.mktemp("farm"), env={"OPFARM_FORK_SAFE": KIND}) as farm:
        farm.server()
        runtimes = ["--runtime=paddle", "--runtime=torch"]
        farm.worker("lab", "--workers=1", "--chips=0", *runtimes, env=plugin.env)
        farm.api.wait_for_devices(2)
        yield farm


def run(farm, *arguments):
    done = farm.cli("run", *arguments, *SMALL)
    return done.returncode, farm.api.results(farm.api.items("/jobs")[0]["id"])


def test_a_plugins_flag_changes_only_its_own_job_and_is_in_the_script(farm, plugin):
    status, [result] = run(farm, "rsqrt", f"--device={KIND}", "--flag", f"{ROUGH}=1")
    assert (status, result["verdict"], result["flags"][ROUGH]) == (1, "fail", "1")
    script = farm.cli("repro", result["failures"][0]["id"]).stdout
    assert "STILL WRONG" in run_script(script, plugin.env).stderr

    status, [result] = run(farm, "rsqrt", f"--device={KIND}")
    assert (status, ROUGH in result["flags"]) == (0, False)


def test_paddles_own_flag_takes_effect(farm):
    case = "rsqrt:float32(x=const(-1.0)[3])"
    on_cpu = ["--case", case, "--device=cpu", "--runtime=paddle"]
    assert run(farm, *on_cpu)[0] == 0
    status, [result] = run(farm, *on_cpu, "--flag=FLAGS_check_nan_inf=True")
    assert (status, result["failures"][0]["cause"].split()[0]) == (1, "raises")


def test_torchs_flag_takes_effect(farm):
    flag = "torch.backends.mkldnn.enabled"
    _, [result] = run(farm, "rsqrt", "--runtime=torch", f"--flag={flag}=0")
    assert (result["flags"][flag], result["flags"]["backends.mkldnn.enabled"]) == ("0", "False")


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("FLAGS_use_stride_kernal=0", "did you mean FLAGS_use_stride_kernel"),
        ("FLAGS_use_stride_kernel=off", "takes 0, 1, true or false"),
        ("FLAGS_use_stride_kernel", "needs a value"),
        (f"{ROUGH}=1", f"paddle has no flag {ROUGH}"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(farm, flag, complaint):
    done = farm.cli("run", "rsqrt", "--device=cpu", "--flag", flag)
    assert done.returncode == 2
    assert complaint in " ".join(done.stderr.split())


def test_a_plugins_flag_is_refused_for_a_job_that_also_runs_on_the_cpu(farm):
    done = farm.cli("run", "add", "--runtime=paddle", f"--flag={ROUGH}=1")
    assert (done.returncode, f"paddle has no flag {ROUGH}" in done.stderr) == (2, True)
