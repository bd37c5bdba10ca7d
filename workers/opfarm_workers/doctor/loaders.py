"""Loading each plug-in by itself, to get the loader's own words when that fails."""

import re
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from opfarm_runner.protocol import Call, Status
from opfarm_workers.builds.commands import Commands, TimeLimitError
from opfarm_workers.doctor import cann_logs, fixes
from opfarm_workers.doctor.fixes import Diagnosis
from opfarm_workers.environments import Environment, Framework
from opfarm_workers.runners import Launcher, LaunchError, RunnerSpec
from opfarm_workers.runners.env_vars import environment_for
from opfarm_workers.runners.output import describe_exit

_TIME_LIMIT = 300
_MOST_LINES = 5
_MOST_DETAILS = 16_000

# Paddle skips an incomplete plug-in with only a warning.
_LOAD_PADDLES = """
import paddle
if not paddle.device.get_all_custom_device_type():
    raise ImportError("Paddle loaded no plug-in")
"""
_PLUGINS = {
    "paddle": ("Paddle's plug-in", _LOAD_PADDLES),
    "torch": ("torch_npu", "import torch, torch_npu"),
    "onnxruntime": ("onnxruntime-cann", "import onnxruntime"),
}
# What CANN imports when it first compiles. A self-test may need only prebuilt kernels.
_LOAD_COMPILER = """
import importlib.util
if importlib.util.find_spec("te_fusion"):
    import te_fusion.fusion_manager, te.platform.cce_policy
"""
# Calls that use no prebuilt kernel. ONNX Runtime compiles every model, so its self-test is one.
_COMPILED_CALLS = {
    "paddle": "paddle.transpose(x, [1, 0]).contiguous()",
    "torch": "torch.npu.set_compile_mode(jit_compile=True) or x + x",
}
_LOADERS_WORDS = re.compile(
    r"^[\w.]*(?:Error|Exception): .*|(?:symbol lookup error|error while loading|Skipped lib).*"
    r"|A module that was compiled using NumPy.*\n.*",
    re.MULTILINE,
)


def has_plugin(framework: Framework) -> bool:
    """Whether the environment is meant to reach a chip through a plug-in of this runtime's."""
    environment = framework.environment
    if framework.runtime == "paddle":
        root = environment.plugin_root
        return bool(root) and (not Path(root).is_dir() or any(Path(root).glob("*.so")))
    return fixes.ASCEND_PACKAGES.get(framework.runtime) in environment.packages


def load_failures(frameworks: Sequence[Framework], user: str | None) -> Iterator[Diagnosis]:
    """It opens no chip, so it also works where they are busy or were not found."""
    with_plugins = list(filter(has_plugin, frameworks))
    loads = [(one.environment, *_PLUGINS[one.runtime]) for one in with_plugins]
    environments = dict.fromkeys(one.environment for one in with_plugins)
    loads += [(one, "CANN's compiler", _LOAD_COMPILER) for one in environments]
    for environment, name, code in loads:
        if failure := _load(environment, code, user):
            cause, details = failure
            subject = f"{name} in {environment.name}"
            yield fixes.explain_load(subject, cause, details, environment.packages)


def start_output(spec: RunnerSpec) -> str:
    """All that a runner prints and logs when it fails to start. Empty if it starts."""
    with _logging_launcher(spec) as (launcher, logs):
        try:
            launcher.describe()
        except LaunchError as error:
            return f"{error.output}\n{cann_logs.tails(logs)}".strip()
    return ""


def compiler_failure(spec: RunnerSpec) -> tuple[str, str] | None:
    """The cause and the details, if a call that needs the compiler does not return."""
    if not (expression := _COMPILED_CALLS.get(spec.runtime)):
        return None
    call = Call(expression, {"x": np.eye(2, 3, dtype=np.float32)}, "eager")
    with _logging_launcher(spec) as (launcher, logs):
        try:
            with launcher.fresh() as runner:
                [outcome] = runner.run([call], _TIME_LIMIT)
        except LaunchError as error:
            return str(error), error.output
        if outcome.status is Status.OK:
            return None
        details = "\n".join([outcome.message, outcome.output, cann_logs.tails(logs)])
        return outcome.message.strip().partition("\n")[0] or outcome.status.value, details.strip()


@contextmanager
def _logging_launcher(spec: RunnerSpec) -> Iterator[tuple[Launcher, Path]]:
    """With the folder of CANN's log, which for another user would go with the runner's home."""
    with _working_folder(spec.user) as (_, logs):
        variables = {**spec.env, cann_logs.FOLDER_VARIABLE: str(logs)}
        with Launcher(replace(spec, env=variables)) as launcher:
            yield launcher, logs


def _load(environment: Environment, code: str, user: str | None) -> tuple[str, str] | None:
    """The cause and all that was printed, or None if it loads."""
    variables = environment_for(RunnerSpec(environment.python, ""), load_plugins=True)
    with _working_folder(user) as (commands, folder):
        variables |= {"TMPDIR": str(folder)} | ({"HOME": str(folder)} if user else {})
        (script := folder / "load.py").write_text(code)
        script.chmod(0o644)
        try:
            if not (status := commands.run([environment.python, script], folder, variables)):
                return None
            end = f"the import {describe_exit(status)}"
        except TimeLimitError as error:
            end = f"the import was {error}"
    printed = commands.log.partition("\n")[2]  # The first line is the command.
    words = dict.fromkeys(" ".join(found.split()) for found in _LOADERS_WORDS.findall(printed))
    return "\n".join(list(words)[-_MOST_LINES:]) or end, printed[-_MOST_DETAILS:]


@contextmanager
def _working_folder(user: str | None) -> Iterator[tuple[Commands, Path]]:
    commands = Commands(_TIME_LIMIT, user, threading.Event())
    with tempfile.TemporaryDirectory(prefix="opfarm-", ignore_cleanup_errors=True) as folder:
        yield commands, commands.lend(Path(folder))
