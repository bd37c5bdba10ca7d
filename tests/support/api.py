"""A farm's REST API, as a test uses it."""

import hashlib

from tests.support.services import eventually

ADMIN_TOKEN = "admin-token-for-tests"
WORKER_TOKEN = "worker-token-for-tests"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Api:
    """`get`, `post`, `put` and `items` expect success. `call` and `http` expect nothing."""

    def __init__(self, http):
        self.http = http

    def call(self, method, path, body=None, *, token=ADMIN_TOKEN, headers=None, **query):
        headers = {**(bearer(token) if token else {}), **(headers or {})}
        url = path if "://" in path else f"/api/v1{path}"
        return self.http.request(method, url, json=body, params=query or None, headers=headers)

    def get(self, path, **options):
        return _body(self.call("GET", path, **options))

    def post(self, path, body=None, **options):
        return _body(self.call("POST", path, body, **options))

    def put(self, path, body, **options):
        return _body(self.call("PUT", path, body, **options))

    def items(self, path, **query):
        page = self.get(path, **query)
        items = page["items"]
        while page["next"]:
            page = self.get(page["next"])
            items += page["items"]
        return items

    def upload(self, content):
        """As a wheel, which a job's build can name."""
        sha256 = hashlib.sha256(content).hexdigest()
        path = f"/api/v1/artifacts/{sha256}"
        _body(self.http.put(path, content=content, headers=bearer(ADMIN_TOKEN)))
        return {"name": "a-1-py3-none-any.whl", "sha256": sha256}

    def new_token(self, role="submitter", rights=()):
        return self.post("/tokens", {"name": role, "role": role, "rights": list(rights)})["token"]

    def submit(self, *ops, **fields):
        return self.post("/jobs", {"ops": list(ops), **fields})["id"]

    def job(self, job_id):
        return self.get(f"/jobs/{job_id}")

    def results(self, job_id, **query):
        return self.items(f"/jobs/{job_id}/results", **query)

    def wait(self, job_id, seconds=900):
        """The job, once it has ended."""
        eventually(lambda: self.job(job_id)["state"] in ("done", "cancelled"), seconds, pause=0.2)
        return self.job(job_id)

    def run(self, *ops, **fields):
        return self.wait(self.submit(*ops, **fields))

    def devices(self):
        return {device["id"]: device for device in self.items("/devices")}

    def wait_for_devices(self, count, seconds=300):
        def healthy():
            return sum(device["health"] == "healthy" for device in self.devices().values())

        eventually(lambda: healthy() >= count, seconds, pause=0.2)


def _body(response):
    assert response.is_success, f"{response.status_code}: {response.text}"
    is_json = response.headers.get("content-type") == "application/json" and response.content
    return response.json() if is_json else response.text
