import subprocess
from pathlib import Path

import pytest

from opfarm_cli import disable_lists
from opfarm_cli.exits import CommandError

LIST = """# 910B
test_cast_op_npu

  test_abs_op.py::test_a[1, 2]\t# 精度不足
^test_sum_op_npu$|\\
"Rsqrt.fp16",
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_list_is_read_as_people_keep_it(tmp_path, encoding):
    (tmp_path / "list").write_text(LIST, encoding, newline="\r\n")
    assert [(test.name, test.reason) for test in disable_lists.read(tmp_path / "list")] == [
        ("test_cast_op_npu", ""),
        ("test_abs_op.py::test_a[1, 2]", "精度不足"),
        ("test_sum_op_npu", ""),
        ("Rsqrt.fp16", ""),
    ]


@pytest.mark.parametrize(
    ("text", "tests"),
    [
        (
            "disable_ut_npu\ntest_a\ntest_b\ntest_a\ntest_a.py # slow",
            {"test_a": "slow", "test_b": ""},
        ),
        ("disable_ut_npu\n", {}),
        ("\n", {}),
    ],
)
def test_a_header_is_no_test_and_each_test_counts_once(tmp_path, text, tests):
    (tmp_path / "list").write_text(text)
    read = disable_lists.read(tmp_path / "list")
    assert [(test.name, test.reason) for test in read] == list(tests.items())


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("a\nb is slow\n", "line 2: 'b is slow'"), ("a\n*\n", "line 2")],
)
def test_a_line_that_is_not_one_name_is_refused(tmp_path, text, complaint):
    (tmp_path / "list").write_text(text)
    with pytest.raises(CommandError, match=complaint):
        disable_lists.read(tmp_path / "list")


def test_the_limit_on_size_holds_for_a_pipe_too():
    with (
        subprocess.Popen(["seq", "-f", "test_%g", "99999"], stdout=subprocess.PIPE) as names,
        pytest.raises(CommandError, match="is over 524,288 bytes"),
    ):
        disable_lists.read(Path(f"/dev/fd/{names.stdout.fileno()}"))
