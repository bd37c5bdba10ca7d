"""The ten ops on real Paddle, over HTTP, in both shapes of farm."""

import re
import subprocess
import sys

import pytest

from opfarm_cli.commands.demo import TEN_OPS
from tests.support.farm import Farm, opfarm

# So that only Celery can start a job in good time: heartbeats are minutes apart.
RARE_HEARTBEATS = {"OPFARM_LEASE_SECONDS": "36000"}


def history(farm):
    return {op: farm.api.items("/history", op=op, dtype="fp32", device="cpu") for op in TEN_OPS}


def check_ten_ops_ran(job, results):
    assert job["state"] == "done"
    assert "error" not in job["counts"]
    assert {r["op"] for r in results if r["verdict"] == "pass"} == set(TEN_OPS)
    modes = {"eager", "static", "prim", "legacy", "legacy-prim", "to-static"}
    assert {r["mode"] for r in results} == modes
    assert {r["check"] for r in results} == {"forward", "gradient"}


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    with Farm(tmp_path_factory.mktemp("farm"), env=RARE_HEARTBEATS) as farm:
        farm.up("--workers=2", "--runtime=paddle")
        yield farm


def test_the_embedded_farm_keeps_its_history_over_a_restart(embedded):
    job = embedded.api.run(*TEN_OPS, level="smoke")
    check_ten_ops_ran(job, embedded.api.results(job["id"]))
    before = history(embedded)
    assert all(before.values())

    assert embedded.parts[-1].stop() == 0
    embedded.up("--workers=2", "--runtime=paddle")
    assert history(embedded) == before


def test_so_does_a_farm_on_postgresql_and_redis_with_two_workers(tmp_path, postgres, redis):
    urls = {"database_url": postgres.new_database(), "broker_url": redis.url}
    with Farm(tmp_path, **urls, env=RARE_HEARTBEATS) as farm:
        server = farm.server()
        for host in ("one", "two"):
            farm.worker(host, "--runtime=paddle")
        farm.api.wait_for_devices(2)
        job = farm.api.run(*TEN_OPS, level="smoke")
        results = farm.api.results(job["id"])
        check_ten_ops_ran(job, results)
        assert {result["host"] for result in results} == {"one", "two"}
        before = history(farm)
        assert all(before.values())

        assert server.stop() == 0
        farm.server()
        assert history(farm) == before


def failures(farm, op, dtype, mode):
    job = farm.api.run(op, dtypes=[dtype], modes=[mode])
    (result,) = farm.api.results(job["id"])
    assert (job["conclusion"], result["verdict"]) == ("failure", "fail")
    return result["failures"]


def reproduces(farm, failure):
    script = farm.api.get(f"/failures/{failure['id']}/script")
    run = subprocess.run([sys.executable, "-"], input=script, capture_output=True, text=True)
    return run.returncode == 1 and "Traceback" not in run.stderr


def test_paddles_static_full_loses_integers_past_2_to_the_53(embedded):
    assert any(f["confirmed"] for f in failures(embedded, "full", "int64", "static"))
    (eager,) = embedded.api.results(
        embedded.api.run("full", dtypes=["int64"], modes=["eager"])["id"]
    )
    assert eager["counts"]["pass"] > 50
    assert all(".strided" in case for each in eager["failures"] for case in each["case_ids"])


def test_paddles_assign_loses_them_too(embedded):
    (failure, *_) = failures(embedded, "assign_value", "int64", "eager")
    assert failure["confirmed"]
    assert reproduces(embedded, failure)


def test_paddles_static_full_takes_the_sign_of_an_earlier_zero(embedded):
    (failure,) = [f for f in failures(embedded, "full", "float32", "static") if f["depends_on"]]
    assert failure["verdict"] == "fail"
    assert "0.0" in failure["call"]
    assert reproduces(embedded, failure)


def test_the_demo_shows_paddles_own_failures_and_waits_for_no_hang(tmp_path):
    done = opfarm("demo", "--data-dir", tmp_path)
    assert done.returncode == 0, done.stderr
    assert all(re.search(rf"^{op} ", done.stdout, re.M) for op in TEN_OPS)
    assert re.search(r"scale +wrong values +framework", done.stdout)
    assert "timeout" not in done.stdout
    assert done.stdout.endswith("and not a broken install.\n")
