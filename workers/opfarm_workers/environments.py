"""Environments: the interpreters that a worker runs kernels in, each under a lasting name."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from opfarm_workers.errors import SetupError
from opfarm_workers.runners import LaunchError, list_runtimes, runner_environment

DEFAULT = "default"
PLUGIN_ROOT = "CUSTOM_DEVICE_ROOT"
PLUGIN_PACKAGE = "paddle_custom_device"

# CANN's compiler imports these, and nothing declares them.
CANN_PACKAGES = (
    *("absl-py", "attrs", "cffi", "decorator", "pathlib2", "protobuf", "psutil", "pyyaml"),
    *("requests", "scipy", "sympy"),
)

_NAMED = re.compile(r"([\w.+-]{1,100})\s*=\s*(.*)")
_PACKAGES = (
    "numpy",
    "onnxruntime",
    "onnxruntime-cann",
    "paddle-custom-npu",
    "paddlelite",
    "paddlepaddle",
    "pip",
    "torch",
    "torch-npu",
    *CANN_PACKAGES,
)
# Runs in the environment's own Python, 3.9 or later, and imports no framework.
_INSPECTION = """
import importlib.metadata, importlib.util, json, site, sys
found = {name: next(iter(importlib.metadata.distributions(name=name)), 0) for name in sys.argv[1:]}
paddle = importlib.util.find_spec("paddle")
print(json.dumps({
    "version": sys.version.split()[0],
    "sites": [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE) + site.getsitepackages(),
    "packages": {name: package.version for name, package in found.items() if package},
    "paddle": paddle and paddle.origin,
}))
"""


@dataclass(frozen=True, eq=False)
class Environment:
    name: str
    python: str
    version: str
    runtimes: tuple[str, ...]
    packages: Mapping[str, str]
    """The versions of the packages that the worker has to reason about."""
    sites: tuple[str, ...]
    paddle_folder: Path | None

    @property
    def plugin_root(self) -> str:
        """Where Paddle looks for plug-in devices. Empty if it loads none."""
        beside_paddle = self.paddle_folder and self.paddle_folder.with_name(PLUGIN_PACKAGE)
        installed = str(beside_paddle) if beside_paddle and beside_paddle.is_dir() else ""
        return os.environ.get(PLUGIN_ROOT, installed)


@dataclass(frozen=True)
class Framework:
    """A runtime as one environment has it."""

    environment: Environment
    runtime: str

    def __str__(self) -> str:
        return f"{self.runtime} in {self.environment.name}"


class BrokenEnvironmentError(Exception):
    """The interpreter is there but does not work."""


def read_interpreters(options: Sequence[str]) -> dict[str, str]:
    """The interpreter for each name, from `[NAME=]PATH` options. With none, the worker's own."""
    interpreters: dict[str, str] = {}
    for option in options or [sys.executable]:
        named = _NAMED.fullmatch(option)
        name, path = named.groups() if named else (DEFAULT, option)
        if name in interpreters:
            raise SetupError(
                f"two environments are named {name!r}; give each its own: --python NAME=PATH"
            )
        interpreters[name] = _interpreter(path)
    return interpreters


def inspect_environment(name: str, python: str, user: str | None) -> Environment:
    try:
        asked = subprocess.run(
            [python, "-c", _INSPECTION, *_PACKAGES],
            cwd="/",
            env=runner_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
            check=True,
        )
        facts = json.loads(asked.stdout.splitlines()[-1])
        runtimes = list_runtimes(python, user=user)
    except subprocess.CalledProcessError as error:
        said = error.stderr.strip().rpartition("\n")[2] or f"exit status {error.returncode}"
        raise BrokenEnvironmentError(f"{python} does not run as Python 3.9+: {said}") from None
    except (IndexError, ValueError, subprocess.TimeoutExpired):
        raise BrokenEnvironmentError(f"{python} does not answer as Python would") from None
    except (OSError, LaunchError) as error:
        raise BrokenEnvironmentError(f"{python} can't start a runner: {error}") from None
    return Environment(
        name=name,
        python=python,
        version=facts["version"],
        runtimes=tuple(runtimes),
        packages=facts["packages"],
        sites=tuple(facts["sites"]),
        paddle_folder=Path(facts["paddle"]).parent if facts["paddle"] else None,
    )


def _interpreter(typed: str) -> str:
    """Take an interpreter's path, a virtual environment's folder, or a command on PATH."""
    path = Path(typed).expanduser()
    found = shutil.which(path / "bin" / "python" if path.is_dir() else path)
    if not found:
        raise SetupError(f"--python: {typed!r} is not an interpreter or a virtual environment")
    # Not resolved: a virtual environment's python is a link, and its target has other packages.
    return str(Path(found).absolute())
