import re

import pytest

from opfarm_api.core import tokens
from opfarm_models.messages.tokens import Role
from tests.support.api import ADMIN_TOKEN, WORKER_TOKEN
from tests.support.scripted import ONE_CELL, scripted_farm

EVERYONE = {"nobody", "worker", "submitter", "trusted", "admin"}
SUBMITTERS = {"submitter", "trusted", "admin"}
TRUSTED = {"trusted", "admin"}
READERS = "readers"

# The first row that matches a route says who may call it. `trusted` is a submitter with rights.
RULES = [
    (r"GET /healthz", EVERYONE),
    (r"POST /webhooks/{forge}", EVERYONE),  # The signature is checked, not a token.
    (r"POST /worker/.*", {"worker", "admin"}),
    (r"(GET|PUT) /artifacts/{sha256}", {"worker", *TRUSTED}),
    (r"POST /jobs(/{job_id}/(cancel|rerun))?(/dry-run)?", SUBMITTERS),
    (r"POST /imports", SUBMITTERS),
    (r"POST /failures/{failure_id}/bisect", TRUSTED),
    (r"GET /bisections/{job_id}", READERS),
    (r"(POST|PUT|DELETE) /known-failures.*", TRUSTED),
    (r"(POST|DELETE) /projects/{project}/(cases|traces).*", TRUSTED),
    (r"GET /projects/{project}/(cases|traces)", READERS),
    (r"POST /jobs/{job_id}/approve", {"admin"}),
    (r"(POST|DELETE) /devices/.*", {"admin"}),
    (r"\w+ /tokens.*", {"admin"}),
    (r"\w+ /projects/{project}.*", {"admin"}),
    (r"GET /(jobs|history|matrix|cells|flaky|results|failures|builds|known-failures).*", READERS),
    (r"GET /(ops|cases|kernels|devices|projects|timings|metrics)", READERS),
]


@pytest.mark.parametrize("private", [False, True], ids=["open", "private"])
def test_every_route_refuses_each_role_that_does_not_belong(tmp_path, private):
    with scripted_farm(tmp_path, private=private) as api:
        holders = {
            "nobody": None,
            "worker": WORKER_TOKEN,
            "submitter": api.new_token(),
            "trusted": api.new_token(rights=["builds", "branches"]),
            "admin": ADMIN_TOKEN,
        }
        paths = api.http.get("/openapi.json").json()["paths"]
        for path, method in [(p, method.upper()) for p in paths for method in paths[p]]:
            route = f"{method} {path.removeprefix('/api/v1')}"
            allowed = next((who for rule, who in RULES if re.fullmatch(rule, route)), None)
            assert allowed is not None, f"{route} has no rule"
            if allowed is READERS:
                allowed = SUBMITTERS if private else EVERYONE
            url = f"http://testserver{re.sub('{.*?}', '999', path)}"
            statuses = {
                who: api.call(method, url, token=t).status_code for who, t in holders.items()
            }
            let_in = {who for who, status in statuses.items() if status not in (401, 403)}
            assert let_in == allowed, route


def test_builds_branches_and_known_failures_need_their_rights(sqlite_api):
    sqlite_api.device()
    plain, trusted = sqlite_api.new_token(), sqlite_api.new_token(rights=["builds", "branches"])
    job = {"ops": ["add"], **ONE_CELL}
    for path, body, right in [
        ("/jobs", {**job, "build": {"requirements": ["numpy"]}}, "builds"),
        ("/jobs", {**job, "branch": "main"}, "branches"),
        ("/known-failures", {"pattern": "add", "reason": "why"}, "branches"),
    ]:
        refusal = sqlite_api.call("POST", path, body, token=plain)
        assert refusal.status_code == 403
        assert f"--right {right}" in refusal.text
        assert sqlite_api.call("POST", path, body, token=trusted).status_code == 201
    pull_request = {**job, "branch": "main", "pull_request": 1}
    assert sqlite_api.call("POST", "/jobs", pull_request, token=plain).status_code == 201


def test_a_submitter_cancels_only_its_own_jobs(sqlite_api):
    owner, stranger = sqlite_api.new_token(), sqlite_api.new_token()
    job = sqlite_api.post("/jobs", {"ops": ["add"], "wait": True}, token=owner)
    path = f"/jobs/{job['id']}/cancel"
    assert sqlite_api.call("POST", path, token=stranger).status_code == 403
    assert sqlite_api.post(path, token=owner)["state"] == "cancelled"


def test_a_token_is_stored_hashed_and_stops_working_when_revoked(sqlite_api):
    token = sqlite_api.post("/tokens", {"name": "ci", "role": "admin"})
    assert token["token"] not in sqlite_api.call("GET", "/tokens", token=token["token"]).text
    stored = b"".join(p.read_bytes() for p in sqlite_api.farm.settings.data_dir.glob("opfarm.db*"))
    assert b"submitter" in stored
    assert token["token"].encode() not in stored

    sqlite_api.call("DELETE", f"/tokens/{token['id']}")
    assert sqlite_api.call("GET", "/tokens", token=token["token"]).status_code == 401


def test_a_new_preset_replaces_the_old_and_a_revoked_one_stays_revoked(api):
    def preset(secret):
        with api.farm.writing() as session:
            return tokens.preset(session, "setting", Role.ADMIN, secret)

    def works(secret):
        return api.call("GET", "/tokens", token=secret).is_success

    assert all(map(preset, ["first", "first", "second"]))
    assert (works("first"), works("second")) == (False, True)
    assert preset("first")
    api.call("DELETE", f"/tokens/{api.items('/tokens')[-1]['id']}")
    assert not preset("first")
