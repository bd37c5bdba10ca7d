"""The steps of one build: fetch, compile, install, and see that it imports."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from opfarm_models.messages.builds import Artifact, BuildTask, Compilation, FileName
from opfarm_workers.builds.cache import BrokenBuildError, LocalBuild
from opfarm_workers.builds.ccache import Ccache
from opfarm_workers.builds.checkout import check_out
from opfarm_workers.builds.commands import Commands
from opfarm_workers.builds.venvs import Venv
from opfarm_workers.execution import HostFaultError
from opfarm_workers.runners import Launcher, LaunchError, RunnerSpec, list_devices

MAX_OUTPUT_FILES = 200

_SHELL = "/bin/sh"
_LOADED_PLUGINS = "opfarm_runner.runtimes.paddle.plugins:LoadedPlugins"


@dataclass(frozen=True)
class BuildSteps:
    task: BuildTask
    build: LocalBuild
    commands: Commands
    download: Callable[[Artifact, Path], None]
    ccache: Ccache

    def run(self) -> list[Path]:
        """Fill the build's folder. Gives the files that were compiled, for other hosts to use."""
        build, task = self.build, self.task
        build.files.mkdir()
        venv = Venv(build, task, self.commands)
        venv.create()
        for artifact in task.artifacts:
            self.download(artifact, build.files)
        given = [build.files / artifact.name for artifact in task.artifacts]
        venv.install(_wheels(given), task.requirements)
        compiled = self._compile(task.compilation) if task.compilation else []
        venv.install(_wheels(compiled))
        self.commands.reclaim(build.venv)
        for file in build.files.iterdir():
            file.chmod(0o755)
        for runtime in task.runtimes:
            self._check_import(runtime)
        return compiled

    def clean_up(self) -> None:
        """Remove what only the steps needed."""
        shutil.rmtree(self._work, ignore_errors=True)
        for wheel in _wheels(list(self.build.files.iterdir())):
            wheel.unlink()

    @property
    def _work(self) -> Path:
        return self.build.folder / "work"

    def _compile(self, compilation: Compilation) -> list[Path]:
        source = self._work / "source"
        check_out(compilation.checkout, source, self.commands)
        output = self.commands.lend(self._work / "output")
        variables = self.build.variables() | {
            "OPFARM_OUTPUT": str(output),
            "OPFARM_COMMIT": compilation.checkout.commit,
            "TMPDIR": str(self.commands.lend(self._work / "tmp")),
        }
        argv = [_SHELL, "-ec", compilation.command]
        self.commands.hide(f"`{compilation.command}'")  # as bash quotes a syntax error
        serving = self.ccache.serving(
            compilation.checkout, self._work, variables["PATH"], self.commands
        )
        with serving as cached:
            status = self.commands.run(
                argv, source, variables | cached, shown_as="the project's build command"
            )
        if status:
            raise BrokenBuildError(f"the build command failed with exit status {status}")
        self.commands.reclaim(self._work)
        return [file.replace(self.build.files / file.name) for file in _outputs(output)]

    def _check_import(self, runtime: str) -> None:
        """On the CPU, so that no chip is held. Each check costs a start of the framework."""
        has_plugin = runtime == "paddle" and self.build.own_plugin_root
        is_only_files = self.build.has_base_packages and not self.task.compilation
        if is_only_files and (not has_plugin or self.task.has_paddle_chips):
            return  # The runtime is the host's, and a chip's runner will show if the plug-in loads.
        base = RunnerSpec(
            self.build.base.python, runtime, user=self.commands.user, scratch=self._work
        )
        built = replace(base, python=self.build.python, env=self.build.variables())
        try:
            if not is_only_files:
                _start(built)
            if has_plugin:
                self._check_plugins(base, built)
        except LaunchError as error:
            self.commands.note(error.output)
            if error.host_fault:
                raise HostFaultError(str(error)) from None
            if runtime in self.build.base.runtimes:
                _require_working(base)
            raise BrokenBuildError(f"{runtime} can't be imported in this build: {error}") from None

    def _check_plugins(self, base: RunnerSpec, built: RunnerSpec) -> None:
        """Paddle skips an incomplete plug-in with only a warning."""
        kinds = _plugin_kinds(built)
        if not kinds and self.build.base.plugin_root and (lost := _plugin_kinds(base)):
            raise BrokenBuildError(f"the build's plug-in gives no {min(lost)} device")


def _outputs(folder: Path) -> list[Path]:
    # A link could make the worker upload a file that the build itself may not read.
    files = sorted(folder.iterdir()) if folder.is_dir() and not folder.is_symlink() else []
    if not 0 < len(files) <= MAX_OUTPUT_FILES:
        raise BrokenBuildError(
            f"the build command must leave 1 to {MAX_OUTPUT_FILES} files in $OPFARM_OUTPUT, "
            f"and left {len(files)}"
        )
    for file in files:
        if file.is_symlink() or not file.is_file():
            raise BrokenBuildError(f"$OPFARM_OUTPUT/{file.name} is not a plain file")
        try:
            TypeAdapter(FileName).validate_python(file.name)
        except ValidationError:
            raise BrokenBuildError(
                f"{file.name!r} in $OPFARM_OUTPUT needs a name of letters, digits and ._+-"
            ) from None
    return files


def _wheels(files: Sequence[Path]) -> list[Path]:
    return [file for file in files if file.suffix == ".whl"]


def _start(spec: RunnerSpec) -> None:
    with Launcher(spec) as launcher:
        launcher.describe()


def _require_working(base: RunnerSpec) -> None:
    try:
        _start(base)
    except LaunchError as error:
        raise HostFaultError(
            f"{base.runtime} can't be imported without the build: {error}"
        ) from None


def _plugin_kinds(spec: RunnerSpec) -> set[str]:
    return {found.kind for found in list_devices(spec.python, _LOADED_PLUGINS, spec.env, spec.user)}
