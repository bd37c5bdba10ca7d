"""Where opfarm keeps its files unless `OPFARM_DATA_DIR` says otherwise."""

import os
from pathlib import Path


def default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "opfarm"
