"""Listing the ids of ops' cases."""

import json

import pytest
from typer.testing import CliRunner

from opfarm_api.core import case_lists
from opfarm_cli.commands import cases as command
from opfarm_cli.exits import CommandError
from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CellSpec, Check, DType


def ids(api, **query):
    return [case["id"] for case in api.items("/cases", **query)]


def test_the_ids_are_those_that_a_cell_runs(sqlite_api):
    cell = CellSpec("add", "", DType.FLOAT16, "static", Check.GRADIENT)
    run = cases_of(load_catalog().ops["add"], cell, Target("paddle", "static"), seed=3)
    filters = {"dtype": "half", "mode": "static", "check": "gradient", "seed": 3}
    assert ids(sqlite_api, op="elementwise_add", **filters) == [case.id for case in run]


def test_pages_hold_each_id_once_and_a_job_takes_them_as_they_are(sqlite_api):
    query = {"op": ["rsqr?", "cast"], "level": "smoke"}
    whole = ids(sqlite_api, **query)
    assert ids(sqlite_api, **query, limit=37) == whole == list(dict.fromkeys(whole))
    assert {case.partition(":")[0] for case in whole} == {"rsqrt", "cast"}
    assert sqlite_api.job(sqlite_api.submit(cases=whole, wait=True))["named_cases"] == whole


def test_a_page_ends_early_rather_than_make_the_cases_of_every_op(sqlite_api, monkeypatch):
    query = {"op": ["rsqrt", "exp"], "dtype": "float32", "level": "smoke"}
    whole = ids(sqlite_api, **query)
    monkeypatch.setattr(case_lists, "MOST_GROUPS_IN_A_PAGE", 1)
    first = sqlite_api.get("/cases", **query, limit=len(whole))
    assert len({case["op"] for case in first["items"]}) == 1
    assert ids(sqlite_api, **query) == whole


def test_a_case_says_where_it_runs(sqlite_api):
    query = {"op": "rsqrt", "dtype": "fp32", "case_class": "special"}
    found = sqlite_api.items("/cases", **query, runtime=["torch", "onnxruntime"])
    assert {case["case_class"] for case in found} == {"special"}
    assert found[0]["modes"] == {"torch": ["eager"], "onnxruntime": ["graph"]}


@pytest.mark.parametrize(
    ("field", "typed", "meant"),
    [("op", "rsqr", "rsqrt"), ("runtime", "troch", "torch"), ("mode", "eagre", "eager")],
)
def test_a_misspelt_filter_is_refused(sqlite_api, field, typed, meant):
    [error] = sqlite_api.call("GET", "/cases", **{"op": "add", field: typed}).json()["errors"]
    assert error["field"] == field
    assert f"did you mean {meant}" in error["message"]


def test_the_command_needs_no_farm_and_starts_none(sqlite_api, tmp_path):
    def run(*arguments):
        env = {"OPFARM_DATA_DIR": str(tmp_path / "unused")}
        return CliRunner().invoke(command.app, arguments, env=env, catch_exceptions=False).stdout

    expected = sqlite_api.items("/cases", op="rsqrt", dtype=["fp16", "fp32"])
    assert run("rsqrt", "--dtype=fp16,fp32").splitlines() == [case["id"] for case in expected]
    assert json.loads(run("rsqrt", "--dtype=fp16,fp32", "--json")) == expected
    with pytest.raises(CommandError, match="no case with these filters"):
        run("rsqrt", "--dtype=bool")
    assert not (tmp_path / "unused").exists()
