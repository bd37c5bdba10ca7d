"""A build's virtual environment, and installing into it as this host's pip is configured to."""

import ast
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from opfarm_workers.builds.cache import BrokenBuildError, Build
from opfarm_workers.builds.commands import Commands
from opfarm_workers.environments import Environment
from opfarm_workers.execution import HostFaultError
from opfarm_workers.runners import runner_environment

_INSTALLS_ELSEWHERE = Version("22.3")  # the first pip with `--python`
_SECTIONS = ("global", "install", ":env:")  # a later one wins
_SETTING = re.compile(r"^(global|install|:env:)\.([\w-]+)=(['\"].*)$", re.MULTILINE)
# These would send packages somewhere other than the build's environment.
_PLACES = ("PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON")
_NO_INDEX_REACHED = re.compile(r"Retrying \(Retry\(total=0|Could not fetch URL|ReadTimeoutError")


class Venv:
    def __init__(self, build: Build, commands: Commands, indexes: Sequence[str]) -> None:
        self._build = build
        self._commands = commands
        self._settings = pip_settings(build.base, indexes)
        pip = build.base.packages.get("pip")
        self._borrows_pip = pip is not None and Version(pip) >= _INSTALLS_ELSEWHERE

    def create(self, *, on_base: bool) -> None:
        build = self._build
        self._commands.lend(build.venv)
        venv = [build.base.python, "-m", "venv", *["--without-pip"] * self._borrows_pip, build.venv]
        if self._commands.run(venv, build.folder):
            raise HostFaultError(f"{build.base.python} can't make a virtual environment")
        if on_base:
            # --system-site-packages would skip the base's packages if the base is a venv itself.
            lines = (f"import site; site.addsitedir({site!a})\n" for site in build.base.sites)
            # The name sorts last, so that whatever the build adds to the path comes first.
            with (build.site / "zz-opfarm-base.pth").open("x") as file:
                file.writelines(lines)

    def install(self, wheels: Sequence[Path], requirements: Sequence[str] = ()) -> None:
        if wheels:
            # pip would skip a wheel whose version the base has, and the base would be tested.
            self._pip("--no-deps", "--ignore-installed", "--", *wheels)
        if wheels or requirements:
            self._pip("--", *wheels, *requirements)

    def _pip(self, *arguments: str | Path) -> None:
        build = self._build
        borrowed = [build.base.python, "-m", "pip", "--python", build.python]
        pip = borrowed if self._borrows_pip else [build.python, "-m", "pip"]
        if self._commands.run([*pip, "install", *arguments], build.folder, self._settings):
            if _NO_INDEX_REACHED.search(self._commands.log):
                raise HostFaultError("pip could not reach a package index")
            raise BrokenBuildError("pip could not install the build")


def pip_settings(base: Environment, indexes: Sequence[str]) -> dict[str, str]:
    """The host's pip configuration as variables, which reach another user and another venv."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("PIP_") or name.lower().endswith("_proxy")
    }
    settings = inherited | _configured(base, inherited)
    extra = [*settings.get("PIP_EXTRA_INDEX_URL", "").split(), *indexes]
    return {
        **settings,
        **dict.fromkeys(_PLACES, ""),
        "PIP_EXTRA_INDEX_URL": " ".join(extra),
        "PIP_REQUIRE_VIRTUALENV": "0",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_INPUT": "1",
        "PIP_PROGRESS_BAR": "off",
    }


def _configured(base: Environment, inherited: dict[str, str]) -> dict[str, str]:
    listing = subprocess.run(
        [base.python, "-m", "pip", "config", "list"],
        cwd="/",
        env=runner_environment() | inherited,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if listing.returncode:
        return {}
    found = sorted(_SETTING.findall(listing.stdout), key=lambda row: _SECTIONS.index(row[0]))
    return {
        f"PIP_{key.upper().replace('-', '_')}": ast.literal_eval(value) for _, key, value in found
    } | {"PIP_CONFIG_FILE": os.devnull}
