import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import opfarm_ops
from opfarm_ops.catalog import build_catalog, load_catalog

_PRINT = "import json, opfarm_ops.catalog as c; print(json.dumps(c.build_catalog().fingerprints))"


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(Path(opfarm_ops.__file__).parent, tmp_path / "opfarm_ops")


def changed_families(package):
    printed = subprocess.check_output([sys.executable, "-c", _PRINT], cwd=package.parent)
    before = load_catalog().fingerprints
    return {family for family, each in json.loads(printed).items() if each != before[family]}


def append(file, text):
    file.write_text(file.read_text() + text)


def test_comments_docstrings_and_layout_change_no_fingerprint(package):
    for file in package.rglob("*.py"):
        text = file.read_text().replace('"""', '"""Reworded. ', 1).replace("\n\n\n", "\n\n")
        file.write_text(f"# A comment.\n{text}", newline="\r\n")
    assert changed_families(package) == set()


def test_a_change_to_one_family_changes_only_its_fingerprint(package):
    append(package / "families/linalg/products.py", "LIMIT = 2\n")
    assert changed_families(package) == {"linalg"}


def test_a_change_to_a_shared_module_reaches_the_families_that_import_it(package):
    append(package / "families/windows.py", "LIMIT = 2\n")
    changed = changed_families(package)
    assert {"convolution", "pooling"} <= changed
    assert "sorting" not in changed


def test_a_change_to_the_judge_changes_every_fingerprint(package):
    append(package / "judge.py", "LIMIT = 2\n")
    assert changed_families(package) == load_catalog().fingerprints.keys()


@pytest.mark.parametrize("other", ["0.0", "False", "None", "''", "[]", "1"])
def test_a_users_spelling_changes_only_the_family_that_it_spells(tmp_path, other):
    def fingerprints(value):
        file = tmp_path / "mine.py"
        file.write_text(f"A = {value}\nSPELLINGS = {{'mine': {{'matmul': 'x @ y'}}}}")
        return set(build_catalog([file]).fingerprints.items())

    assert {family for family, _ in fingerprints("0") - fingerprints(other)} == {"linalg"}
