import json

import pytest

from opfarm_cli.exits import CommandError, RefusedError
from opfarm_cli.settings_files import SettingsFile, accuracy_file, naming_lines
from opfarm_models.messages.pages import FieldError
from opfarm_models.messages.projects import ProjectSettings

TABLE = """\
# rtol = 7
[[accuracy]]
op = "tanh"
rtol = 1e-3

[[accuracy]]
op = "sinh"  # 双曲
dtype = "fp16"
rtol = 2e-3
"""


def read(path):
    file = accuracy_file(str(path))
    with naming_lines(file):
        return ProjectSettings.model_validate(file.settings).accuracy


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_table_is_read_as_windows_saves_it(tmp_path, encoding):
    (path := tmp_path / "a.toml").write_text(TABLE, encoding, newline="\r\n")
    rows = [(row.op, row.dtype, row.rtol) for row in read(path)]
    assert rows == [("tanh", "*", 1e-3), ("sinh", "float16", 2e-3)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TABLE.replace("2e-3", "2"), "line 9: accuracy.1.rtol: .* 0.25"),
        (TABLE.replace("2e-3", "nan"), "line 9: accuracy.1.rtol"),
        (TABLE.replace("2e-3", "2%"), "line 9, column"),
        (TABLE.replace("fp16", "fp17"), "line 8: accuracy.1.dtype: unknown dtype"),
        (TABLE.replace("dtype", "dtypes"), "line 8: accuracy.1.dtypes: there is no such field"),
        (TABLE.replace("rtol = 2e-3", ""), "line 7: accuracy.1: a row has"),
        (TABLE.replace("accuracy", "rows"), "line 2: it has no rows"),
        (TABLE + "[[acuracy]]\nrtol = 0.1", "line 10: acuracy: there is no such field"),
        ('\n[accuracy]\nop = "tanh"', "line 2: accuracy: must be"),
        ("accuracy = [\n{rtol = 0.1},\n{rtol = -1},\n]", "line 3: accuracy.1.rtol"),
        (json.dumps({"accuracy": [{"atol": 0}, {"atol": 9}]}, indent=1), "line 7: accuracy.1.atol"),
        ("op,dtype,rtol\ntanh,fp32,0.1", "is not TOML or JSON: .* line 1"),
    ],
)
def test_a_mistake_is_named_by_its_line(tmp_path, text, words):
    (path := tmp_path / "a.toml").write_text(text)
    with pytest.raises(CommandError, match=words):
        read(path)


def test_what_the_farm_refuses_is_named_by_its_line_too(tmp_path):
    (path := tmp_path / "a.toml").write_text(TABLE.replace("accuracy", "job.accuracy"))
    problems = [FieldError(field="job.accuracy.1.op", message="unknown op")]
    with pytest.raises(CommandError, match="line 7: job"), naming_lines(SettingsFile(path)):
        raise RefusedError("refused", problems)


def test_a_name_that_is_no_standard_and_no_file_is_refused():
    assert accuracy_file("CANN") is None
    with pytest.raises(CommandError, match="not strict, cann or a file"):
        accuracy_file("can")
