"""Other interpreters, as hosts really have them. Each is built on first use, with pip."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cache import cached


def old_paddle_python() -> Path:
    """Python 3.10 with numpy 1.26, Paddle 2.6.2 and Paddle-Lite."""
    packages = ("paddlepaddle==2.6.2", "paddlelite==2.13rc0", "numpy<2", "setuptools")
    return _environment("paddle-2.6.2", "3.10", packages)


def lite_with_numpy2_python() -> Path:
    """The same under numpy 2, where Paddle-Lite returns garbage."""
    return _environment("lite-numpy2", "3.10", ("numpy>=2",), over=old_paddle_python())


def oldest_python() -> Path:
    """Python 3.9 with numpy 1.26 and no framework."""
    return _environment("python-3.9", "3.9", ("numpy<2",))


def _environment(name, version, packages, over=None):
    def build(folder):
        subprocess.run([_interpreter(version), "-m", "venv", folder], check=True)
        install = [folder / "bin/python", "-m", "pip", "install", "--quiet", *packages]
        subprocess.run(install, check=True)
        if over:
            site = f"lib/python{version}/site-packages"
            (folder / site / "base.pth").write_text(str(over.parents[1] / site))

    return cached(name, build) / "bin/python"


def _interpreter(version):
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    candidates = [shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python")]
    for python in filter(None, candidates):  # a pyenv shim may be there, yet refuse to run
        if subprocess.run([python, "-c", "import ensurepip"], capture_output=True).returncode == 0:
            return python
    if micromamba := shutil.which("micromamba"):
        create = [micromamba, "create", "--yes", "--channel", "conda-forge", f"python={version}"]

        def build(folder):
            subprocess.run([*create, "--prefix", folder / "env"], check=True)

        return cached(f"conda-python-{version}", build) / "env/bin/python"
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"needs Python {version}: install it, or micromamba")
