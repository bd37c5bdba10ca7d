"""`python -m tests.compatibility openapi` rewrites docs/openapi.json.

`python -m tests.compatibility release` keeps what this version offers and stores, in a new folder
of releases/. Run it once, on the commit that is released. The tests find the folder by themselves.
"""

import argparse
import json
import os
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.compatibility import interfaces, snapshots, stored_farm


def write_openapi():
    text = json.dumps(interfaces.openapi(), ensure_ascii=False, indent=2)
    snapshots.OPENAPI.write_text(f"{text}\n", "utf-8")


def save_interfaces(release):
    document = interfaces.without_prose(interfaces.openapi())
    snapshots.save(release / "routes.json", document["paths"])
    snapshots.save(release / "schemas.json", document["components"]["schemas"])
    snapshots.save(release / "commands.json", interfaces.commands())
    snapshots.save(release / "settings.json", interfaces.settings())
    snapshots.save(release / "exit_statuses.json", interfaces.exit_statuses())
    (release / "variables.txt").write_text("\n".join([*interfaces.variables(), ""]), "utf-8")


def save_release():
    release = snapshots.RELEASES_FOLDER / version("opfarm")
    if release.exists():
        raise SystemExit(f"{release} is never rewritten; raise the version in pyproject.toml")
    with tempfile.TemporaryDirectory() as scratch:  # Half a folder would count as a release.
        (draft := Path(scratch, "release")).mkdir()
        save_interfaces(draft)
        stored_farm.save(draft)
        shutil.move(draft, release)


if __name__ == "__main__":
    actions = {"openapi": write_openapi, "release": save_release}
    parser = argparse.ArgumentParser(prog="python -m tests.compatibility", description=__doc__)
    parser.add_argument("action", choices=actions)
    for name in [name for name in os.environ if name.startswith("OPFARM_")]:
        del os.environ[name]  # They are of the developer's own farm.
    actions[parser.parse_args().action]()
