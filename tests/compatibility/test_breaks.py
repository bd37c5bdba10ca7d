"""The comparer, on the first release's own interfaces with one change planted in each."""

import json

import pytest

from tests.compatibility import breaks, snapshots

FIRST = snapshots.RELEASES_FOLDER / "0.1.0"
GONE = object()
TEXT, NULL = {"type": "string"}, {"type": "null"}
JOBS, RUN, SERVER = "paths>/api/v1/jobs", "opfarm run>properties", "opfarm_api>properties"


def schema(path):
    return f"components>schemas>{path}"


def field(name, rest):
    return schema(f"{name}>properties>{rest}")


def planted(document, path, change):
    """`change` is the new value, a function of the old one, or GONE."""
    part = copy = json.loads(json.dumps(document))
    *parents, last = path.split(">")
    for key in parents:
        part = part[key]
    if change is GONE:
        del part[last]
    else:
        part[last] = change(part[last]) if callable(change) else change
    return copy


def plus(item):
    return lambda items: [*items, item]


def minus(item):
    return lambda items: [other for other in items if other != item]


def query(required):
    return plus({"name": "added", "in": "query", "required": required, "schema": TEXT})


@pytest.fixture(scope="module")
def released():
    return snapshots.openapi_of(FIRST)


@pytest.mark.parametrize(
    ("path", "change", "message"),
    [
        (JOBS, GONE, "POST /api/v1/jobs: is gone"),
        (f"{JOBS}>get", GONE, "GET /api/v1/jobs: is gone"),
        (f"{JOBS}>get>parameters", lambda old: old[1:], "query limit: is gone"),
        (f"{JOBS}>get>parameters", query(required=True), "query added: is now required"),
        (f"{JOBS}>post>responses>201", GONE, "201: is gone"),
        ("paths>/healthz>get>security", [{"HTTPBearer": []}], "needs other credentials"),
        (field("JobSpec", "seed"), GONE, "body application/json seed: is gone"),
        (field("JobSpec", "seed>type"), "string", "seed: is no longer integer"),
        (field("JobSpec", "seed>default"), 1, "seed: the default was 0, is 1"),
        (field("JobSpec", "priority>maximum"), 99, "priority: maximum was 100"),
        (field("JobSpec", "priority>minimum"), 0, "priority: minimum was -100"),
        (field("JobSpec", "ops>items>maxLength"), 5, "ops items: maxLength was 200"),
        (field("JobSpec", "ops>items>pattern"), "^a$", "ops items: pattern was"),
        (field("JobSpec", "ops>items>enum"), ["add"], "ops items: now takes only"),
        (field("JobSpec", "branch>anyOf"), minus(NULL), "branch: is no longer null"),
        (field("Heartbeat", "reason>maxLength"), 5, "reason: maxLength was None"),
        (schema("JobSpec>required"), ["seed"], "seed: is now required"),
        (schema("Heartbeat>additionalProperties"), False, "now refuses unknown fields"),
        (field("JobView", "reason"), GONE, "items items reason: is gone"),
        (field("JobView", "reason"), {"anyOf": [TEXT, NULL]}, "reason: may now be null"),
        (field("JobView", "reason"), {}, "reason: may now be anything"),
        (field("JobView", "id>type"), "number", "id: may now be number"),
        (field("JobView", "created_at>format"), "date", "the format was date-time"),
        (field("JobView", "counts>additionalProperties"), TEXT, "may now be string"),
        (field("JobView", "state"), TEXT, "state: is no longer one of"),
        (field("FileWork", "file"), GONE, "work file: is gone"),
        (schema("JobView>required"), minus("reason"), "reason: may now be missing"),
        (schema("DType>enum"), minus("int8"), "'int8' is gone"),
        (schema("Verdict>enum"), minus("flaky"), "'flaky' is gone"),
        *[
            (schema(f"{name}>enum"), plus("added"), "'added' is new")
            for name in ("Verdict", "Change", "JobState", "TriggerState", "Conclusion", "Level")
        ],
    ],
)
def test_a_break_in_the_routes_is_found(released, path, change, message):
    assert message in "\n".join(breaks.in_openapi(released, planted(released, path, change)))


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("paths>/added", {"get": {"responses": {}}}),
        (f"{JOBS}>get>parameters", query(required=False)),
        (f"{JOBS}>post>responses>200", {}),
        (field("JobSpec", "added"), TEXT),
        (field("JobSpec", "priority>maximum"), 1000),
        (field("JobSpec", "ops>items>pattern"), GONE),
        (field("JobView", "added"), TEXT),
        (field("JobView", "branch"), TEXT),
        (field("JobView", "reason>description"), "Other words"),
        (field("Lease", "work>anyOf"), plus({"type": "object", "properties": {"added": TEXT}})),
        (schema("TokenSpec>required"), []),
        (schema("DType>enum"), plus("float8")),
    ],
)
def test_an_addition_to_the_routes_is_no_break(released, path, change):
    assert list(breaks.in_openapi(released, planted(released, path, change))) == []


@pytest.mark.parametrize("name", ["JobView", "Verdict", "job_id"])
def test_renaming_a_schema_or_a_part_of_a_path_is_no_break(released, name):
    text = json.dumps(released)
    assert name in text
    assert list(breaks.in_openapi(released, json.loads(text.replace(name, "Renamed")))) == []


@pytest.mark.parametrize(
    ("file", "path", "change", "found"),
    [
        ("commands", "opfarm job show", GONE, "opfarm job show: is gone"),
        ("commands", f"{RUN}>--seed", GONE, "opfarm run --seed: is gone"),
        ("commands", f"{RUN}>--dtype", TEXT, "opfarm run --dtype: is no longer array"),
        ("commands", f"{RUN}>--wait>default", True, "--wait: the default was False, is True"),
        ("commands", f"{RUN}>--seed>default", 1, "--seed: the default was None, is 1"),
        ("commands", "opfarm run>required", ["--seed"], "opfarm run --seed: is now required"),
        ("commands", f"{RUN}>--added", TEXT, None),
        ("commands", "opfarm added", {}, None),
        ("settings", f"{SERVER}>OPFARM_PRIVATE", GONE, "OPFARM_PRIVATE: is gone"),
        ("settings", f"{SERVER}>OPFARM_SHARD_TRIES>default", 3, "the default was 5, is 3"),
        ("settings", f"{SERVER}>OPFARM_RETENTION_DAYS>default", 9, "the default was None, is 9"),
        ("settings", f"{SERVER}>OPFARM_SHARD_TRIES>minimum", 2, "minimum was 1, is 2"),
        ("settings", f"{SERVER}>OPFARM_ADDED", TEXT, None),
    ],
)
def test_commands_and_settings_may_only_be_added_to(file, path, change, found):
    old = snapshots.load(FIRST / f"{file}.json")
    messages = list(breaks.in_inputs(old, planted(old, path, change)))
    assert [message.endswith(found) for message in messages] == ([True] if found else [])
