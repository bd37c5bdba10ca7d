from datetime import UTC, datetime

import pytest

from opfarm_cli.verdicts import show_matrix
from opfarm_models.messages.results import DeviceRef, MatrixEntry


def entry(op, dtype, verdict):
    cell = {"cell": 1, "project": "default", "source": "farm", "op": op, "variant": ""}
    way = {"dtype": dtype, "runtime": "paddle", "mode": "eager", "check": "forward"}
    place = {"device": DeviceRef(id="lab:cpu0", kind="cpu", model="x86"), "environment": "default"}
    result = {"id": 1, "job": 1, "verdict": verdict, "ran_at": datetime.now(UTC)}
    return MatrixEntry(**cell, **way, **place, **result, failing_classes=[])


@pytest.mark.parametrize(
    ("dtype", "verdict", "last_line"),
    [
        ("float32", "fail", "exp  fail"),
        ("float32", "unsupported", "-: unsupported."),
        ("float16", "fail", "Blank: not run."),
        ("float16", "unsupported", "-: unsupported. Blank: not run."),
    ],
)
def test_a_table_explains_only_the_signs_that_it_has(capsys, dtype, verdict, last_line):
    show_matrix([entry("add", "float32", "pass"), entry("exp", dtype, verdict)])
    assert capsys.readouterr().out.strip().splitlines()[-1] == last_line
