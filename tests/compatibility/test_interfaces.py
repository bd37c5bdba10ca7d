"""Nothing that a release offered to programs has been removed or changed."""

import pytest

from tests.compatibility import breaks, interfaces, snapshots
from tests.compatibility.snapshots import RELEASES, load

every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def assert_none(found):
    lines = list(found)
    assert not lines, "\n".join(lines)


@pytest.fixture(scope="module")
def openapi():
    return interfaces.openapi()


def test_the_committed_openapi_document_is_the_servers(openapi):
    is_current = load(snapshots.OPENAPI) == openapi  # pytest would take long to show a diff.
    assert is_current, "docs/openapi.json is out of date: run `make openapi`"


@every_release
def test_its_routes_still_work(release, openapi):
    assert_none(breaks.in_openapi(snapshots.openapi_of(release), openapi))


@every_release
def test_its_commands_still_work(release):
    assert_none(breaks.in_inputs(load(release / "commands.json"), interfaces.commands()))


@every_release
def test_its_settings_still_work(release):
    today = interfaces.settings()
    assert_none(breaks.in_inputs(load(release / "settings.json"), today))
    known = {name for schema in today.values() for name in schema["properties"]}
    known |= set(interfaces.variables())
    assert_none(sorted(set((release / "variables.txt").read_text("utf-8").split()) - known))


@pytest.mark.slow
@every_release
def test_its_exit_statuses_mean_the_same(release):
    assert interfaces.exit_statuses().items() >= load(release / "exit_statuses.json").items()


def unknown_fields(value, schema, schemas):
    """Those of a reply that a release's closed objects don't have. Its own client refuses them."""
    if "$ref" in schema:
        yield from unknown_fields(value, schemas[schema["$ref"].rpartition("/")[2]], schemas)
    for choice in schema.get("anyOf", ()):
        yield from unknown_fields(value, choice, schemas)
    if isinstance(value, dict) and (known := schema.get("properties")):
        if schema.get("additionalProperties") is False:
            yield from value.keys() - known.keys()
        for name in value.keys() & known.keys():
            yield from unknown_fields(value[name], known[name], schemas)


@every_release
def test_its_client_can_read_jobs_and_projects(release, sqlite_api):
    schemas = load(release / "schemas.json")
    project = sqlite_api.put("/projects/p", {})
    newer = {"accuracy": "cann", "block_on": "device", "committed_at": "2026-01-01T00:00:00Z"}
    job = sqlite_api.device().run(**newer)
    assert job.items() >= newer.items()
    assert_none(unknown_fields(job, schemas["JobView"], schemas))
    assert_none(unknown_fields(project, schemas["ProjectView"], schemas))
