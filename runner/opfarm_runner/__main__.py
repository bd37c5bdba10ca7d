"""Starts a fork server, as `python /path/to/opfarm_runner/__main__.py SETTINGS`.

The package is loaded from its own folder. The folder above is the worker's site-packages, whose
numpy may be built for another Python, so it must never be on this interpreter's path.
"""

import sys

if __name__ == "__main__":
    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]

    import importlib.util
    import json
    from pathlib import Path

    spec = importlib.util.spec_from_file_location(
        "opfarm_runner", Path(__file__).with_name("__init__.py")
    )
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)

    from opfarm_runner.fork_server import main

    main(json.loads(sys.argv.pop()))
