"""A build's virtual environment, and installing into it as this host's pip is configured to."""

import ast
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from opfarm_models.messages.builds import BuildTask
from opfarm_workers.builds.cache import BASE_PATHS, BrokenBuildError, LocalBuild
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


@dataclass(frozen=True)
class Venv:
    build: LocalBuild
    task: BuildTask
    commands: Commands

    def create(self) -> None:
        build = self.build
        self.commands.lend(build.venv)
        options = ["--without-pip"] if self._borrowed_pip else []
        if self.commands.run([build.base.python, "-m", "venv", *options, build.venv], build.folder):
            raise HostFaultError(f"{build.base.python} can't make a virtual environment")
        if self.task.on_base:
            # --system-site-packages would skip the base's packages if the base is a venv itself.
            lines = (f"import site; site.addsitedir({site!a})\n" for site in build.base.sites)
            with (build.site / BASE_PATHS).open("x") as file:
                file.writelines(lines)

    def install(self, wheels: Sequence[Path], requirements: Sequence[str] = ()) -> None:
        if wheels:
            # pip would skip a wheel whose version the base has, and the base would be tested.
            self._install("--no-deps", "--ignore-installed", "--", *wheels)
        if wheels or requirements:
            self._install("--", *wheels, *requirements)

    @property
    def _borrowed_pip(self) -> list[str] | None:
        """The base's pip, where it can serve: giving a venv its own takes seconds."""
        base, python = self.build.base, self.build.python
        if "pip" in base.packages and self.task.on_base:
            return [python, "-m", "pip"]
        if Version(base.packages.get("pip", "0")) >= _INSTALLS_ELSEWHERE:
            return [base.python, "-m", "pip", "--python", python]
        return None

    @cached_property
    def _settings(self) -> dict[str, str]:
        return _pip_settings(self.build.base, self.task.indexes)

    def _install(self, *arguments: str | Path) -> None:
        pip = self._borrowed_pip or [self.build.python, "-m", "pip"]
        if self.commands.run([*pip, "install", *arguments], self.build.folder, self._settings):
            if _NO_INDEX_REACHED.search(self.commands.log):
                raise HostFaultError("pip could not reach a package index")
            raise BrokenBuildError("pip could not install the build")


def _pip_settings(base: Environment, indexes: Sequence[str]) -> dict[str, str]:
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
