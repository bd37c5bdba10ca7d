"""What every runtime needs to know about Ascend: error codes, and the installed versions."""

from __future__ import annotations

import os
import re
from pathlib import Path

from opfarm_runner.protocol import Status

KIND = "npu"

_INSTALL_INFO = Path("/etc/ascend_install.info")
_DEFAULT_ROOT = "/usr/local/Ascend"

# Messages are full of process ids and addresses, so a number counts only after these words.
_NUMERIC_CODE = re.compile(
    r"(?:error ?code(?: is)?|runtime result|\bret(?:Code)?|CANN failure) *[:=]? *(\d{6})\b",
    re.IGNORECASE,
)

# Tried in order: one message often holds several codes, of which the first row is the cause.
# EZ9999, ERR00100, 361001 and the like wrap any error, and so are not here.
_CLASSES = (
    (  # hardware
        Status.DEVICE_FAULT,
        {507010, 507033, 507053, 507054, 507055, 507056},
        r"UCE ERROR|MULTI BIT ECC ERROR|Fault RAS occurs|\bEL0001\b",
    ),
    (  # a kernel trapped, and the context is dead
        Status.CRASHED,
        {507011, 507013, 507015, 507016, 507018, 507035, 507036, 507049, 507057}
        | set(range(507042, 507046)),
        None,
    ),
    (Status.TIMED_OUT, {507014, 507017, 507034, 507046, 507047, 507048}, None),
    (Status.OUT_OF_MEMORY, {207001, 207018}, r"NPU out of memory|\bEL0004\b"),
    (  # the dtype, the op or its binary is not supported
        Status.NO_KERNEL,
        {207000, 561003},
        r"not implemented for DT_|Cannot find bin of op"
        r"|\b(?:EZ0007|ERR00007|ERR01007|EZ3002|EZ3003|EZ0501|EZ9010)\b",
    ),
    (  # set-up
        Status.DEVICE_FAULT,
        {100002, 107001, 500001, 507008, 507899, 561107, 561112},
        r"ACL_ERROR_REPEAT_INITIALIZE",
    ),
    (Status.RAISED, {161001, 161002}, r"\bEZ1001\b"),
    (  # torch_npu's queue has died, and would drop later ops silently
        Status.CRASHED,
        set[int](),
        r"The process exits for this inner error",
    ),
)


def classify(message: str) -> Status | None:
    """What an error from CANN means for the call, or None if it holds no known code."""
    codes = {int(code) for code in _NUMERIC_CODE.findall(message)}
    for status, numbers, pattern in _CLASSES:
        if codes & numbers or (pattern and re.search(pattern, message)):
            return status
    return None


def is_from_cann(message: str) -> bool:
    return bool(_NUMERIC_CODE.search(message) or re.search(r"\bE(?:RR\d|\w)\d{4}\b", message))


def installed_versions() -> dict[str, str]:
    """The versions of the driver, the firmware and CANN, as far as their files can be read."""
    root = Path(_read_key(_INSTALL_INFO, "Driver_Install_Path_Param") or _DEFAULT_ROOT)
    home = Path(os.environ.get("ASCEND_HOME_PATH") or root / "ascend-toolkit" / "latest")
    toolkits = [*home.glob("*/ascend_toolkit_install.info"), *home.glob("ascend_*_install.info")]
    versions = {
        "driver": _read_key(root / "driver" / "version.info", "version"),
        "firmware": _read_key(root / "firmware" / "version.info", "version"),
        "cann": _read_key(toolkits[0], "version") if toolkits else None,
    }
    return {name: version for name, version in versions.items() if version}


def _read_key(path: Path, key: str) -> str | None:
    try:
        lines = path.read_text(errors="replace").splitlines()
    except OSError:
        return None
    pairs = (line.partition("=") for line in lines)
    return next(
        (value.strip() for name, _, value in pairs if name.strip().lower() == key.lower()), None
    )
