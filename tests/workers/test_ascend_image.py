"""What can be known of the Ascend image without building it."""

import re
import subprocess
from pathlib import Path

from packaging.requirements import Requirement

from opfarm_workers.environments import CANN_PACKAGES

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "workers/Dockerfile.ascend").read_text()
SCRIPT = ROOT / "workers/install-ascend.sh"
LINES = (ROOT / "workers/requirements-ascend.txt").read_text().splitlines()
WANTED = {one.name: one for one in (Requirement(n) for n in LINES if n and n[0] != "#")}


def test_the_image_gets_what_doctor_asks_for_and_never_numpy_2():
    assert WANTED.keys() >= set(CANN_PACKAGES)
    assert list(WANTED["numpy"].specifier.filter(["1.26.4", "2.0.0"])) == ["1.26.4"]


def test_the_image_replaces_the_setuptools_that_cannot_pack_paddles_plugin():
    assert "65.5.0" not in WANTED["setuptools"].specifier  # what a new Python 3.11 has


def test_the_files_that_the_image_copies_reach_docker():
    [copied] = re.findall(r"^COPY (.*) \S+$", DOCKERFILE, re.MULTILINE)
    admitted = (ROOT / ".dockerignore").read_text().splitlines()
    assert all((ROOT / name).is_file() and f"!{name}" in admitted for name in copied.split())


def test_compose_has_the_images_defaults():
    defaults = dict(re.findall(r'^ARG (\w+)="?([^"\n]*)', DOCKERFILE, re.MULTILINE))
    compose, example = ((ROOT / n).read_text() for n in ("docker-compose.yml", ".env.example"))
    for name, value in defaults.items():
        variable, default = re.findall(rf" {name}: \${{(\w+):-(.*)}}", compose)[-1]
        assert default == value
        assert f"#{variable}={value}\n" in example


def test_a_failed_install_names_the_indexes_that_it_may_lack():
    done = subprocess.run(["sh", SCRIPT, "false", "torch-npu"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "OPFARM_ASCEND_INDEXES" in done.stderr
