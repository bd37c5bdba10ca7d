"""The folders that keep what each release offered and stored."""

import json
from pathlib import Path

OPENAPI = Path(__file__).parents[2] / "docs" / "openapi.json"
RELEASES_FOLDER = Path(__file__).with_name("releases")
RELEASES = sorted(RELEASES_FOLDER.glob("*/"))


def load(path):
    return json.loads(path.read_text("utf-8"))


def save(path, entries):
    """One line for each entry, so that the file is short and a diff names what changed."""
    lines = (f"{_compact(name)}:{_compact(value)}" for name, value in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def _compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def openapi_of(release):
    schemas = load(release / "schemas.json")
    return {"paths": load(release / "routes.json"), "components": {"schemas": schemas}}
