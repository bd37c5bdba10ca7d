"""What every runtime needs to know about Ascend: its kind, and the installed versions."""

from __future__ import annotations

import os
from pathlib import Path

KIND = "npu"

_INSTALL_INFO = Path("/etc/ascend_install.info")
_DEFAULT_ROOT = "/usr/local/Ascend"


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
