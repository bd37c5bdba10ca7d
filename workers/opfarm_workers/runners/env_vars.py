"""The variables that a runner starts with."""

import os
import re
import sys
import sysconfig
from pathlib import Path

from opfarm_runner import ascend
from opfarm_workers.runners.spec import RunnerSpec

# A list of what to keep would lose the variables of every vendor that we have not heard of.
_SECRET_NAME = re.compile(
    r"^(OPFARM_|CELERY_|PG[A-Z]+$|POSTGRES_|REDIS_?|SSH_)"
    r"|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|APIKEY"
    r"|(^|_)(KEY|PASS|PAT|AUTH|JWT|DSN)($|_)",
    re.IGNORECASE,
)
_URL_WITH_LOGIN = re.compile(r"://[^/\s]*@")

# A CPU device is one worker slot, and a thread pool would not survive a fork.
_DEFAULTS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

# They name the folders in which CANN keeps what it has compiled.
CACHE_FOLDERS = ("ASCEND_CACHE_PATH", "ACL_OP_COMPILER_CACHE_DIR")
_ASCEND_DEFAULTS = {"FLAGS_npu_jit_compile": "0"}
_ASCEND_FORCED = {
    "ASCEND_LAUNCH_BLOCKING": "1",
    "TORCH_NPU_FALLBACK_CPU_DISABLE": "1",
    # At 1, Paddle's plug-in reports the status of a synchronize in place of the kernel's own.
    "FLAGS_npu_blocking_run": "0",
}
# These would silence a plug-in's warnings and log, or strip the codes from its errors.
_ASCEND_REMOVED = (
    "GLOG_minloglevel",
    "RANK",
    "TORCH_NPU_COMPACT_ERROR_OUTPUT",
    "TORCH_NPU_DISABLED_WARNING",
    "TORCH_NPU_WARNING_DISABLE",
)


def runner_environment() -> dict[str, str]:
    """This process's variables, less the farm's settings and whatever looks like a secret."""
    return {
        name: value
        for name, value in os.environ.items()
        if not _SECRET_NAME.search(name) and not _URL_WITH_LOGIN.search(value)
    }


def environment_for(spec: RunnerSpec, *, load_plugins: bool) -> dict[str, str]:
    inherited = runner_environment()
    if Path(spec.python) != Path(sys.executable):
        _forget_this_interpreter(inherited)
    on_ascend = spec.kind == ascend.KIND
    variables = _DEFAULTS | (_ASCEND_DEFAULTS if on_ascend else {}) | inherited | dict(spec.env)
    if spec.runtime == "paddle":  # It and its plug-ins read their flags as they are loaded.
        variables |= spec.flags
    variables["PYTHONUNBUFFERED"] = "1"  # C's stdout too, so text comes out during its own call
    # torch would import torch_npu by itself, and fail even on the CPU if CANN is not set up.
    variables["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
    if not load_plugins:
        variables["CUSTOM_DEVICE_ROOT"] = ""
    if on_ascend:
        variables |= _ASCEND_FORCED | {"ASCEND_RT_VISIBLE_DEVICES": str(spec.index)}
        for name in _ASCEND_REMOVED:
            variables.pop(name, None)
    return _with_absolute_paths(variables)


def _forget_this_interpreter(variables: dict[str, str]) -> None:
    """The rest of PYTHONPATH stays: CANN's `set_env.sh` puts its own modules there."""
    variables.pop("PYTHONHOME", None)
    ours = {Path(sysconfig.get_path(name)).resolve() for name in ("purelib", "platlib")}
    entries = variables.get("PYTHONPATH", "").split(os.pathsep)
    variables["PYTHONPATH"] = os.pathsep.join(
        entry for entry in entries if entry and Path(entry).resolve() not in ours
    )


def _with_absolute_paths(variables: dict[str, str]) -> dict[str, str]:
    """A runner works in another folder, where a relative path would find nothing."""
    for name in ("CUSTOM_DEVICE_ROOT", "PYTHONPATH"):
        if variables.get(name):
            entries = variables[name].split(os.pathsep)
            variables[name] = os.pathsep.join(str(Path(entry).absolute()) for entry in entries)
    return variables
