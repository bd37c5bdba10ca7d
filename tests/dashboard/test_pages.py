import re
from xml.etree import ElementTree

import pytest

from tests.support.api import ADMIN_TOKEN, WORKER_TOKEN
from tests.support.scripted import ONE_CELL, scripted_farm

HOSTILE = '"><script>alert(1)</script>算子'
OUTCOMES = {
    "add": {},
    "divide": {"a": "fail"},
    "full": {"a": "flaky"},
    "multiply": {"a": "unsupported"},
    "rsqrt": {"a": "fallback"},
    "subtract": dict.fromkeys("abc", "unsupported"),
}


def page(api, path):
    response = api.http.get(path)
    assert response.status_code == 200, response.text
    return response.text


def boxes(html):
    """The title and the verdict of each square."""
    found = re.findall(r'<a class="box ([^"]*)" href="/cells[^"]*" title="([^:]*):', html)
    return {title.removesuffix(" on Scripted1"): classes.split()[0] for classes, title in found}


def sign_in(api, token=ADMIN_TOKEN):
    """Returns the CSRF field."""
    html = api.http.post("/sign-in", data={"token": token}).text
    return {"csrf": re.search(r'name="csrf" value="(\w+)"', html)[1]}


@pytest.fixture
def filled(api):
    device = api.device()
    device.run(ops=OUTCOMES, commit="aaaaaaa", report={"worst_error": 0.5})
    device.run(lambda c: OUTCOMES[c["op"]], ops=OUTCOMES, commit="bbbbbbb", baseline=1)
    device.run(ops=["add"], dtypes=["float64"])
    return api


def test_an_empty_farm_shows_how_to_run_the_first_job(sqlite_api):
    assert "opfarm run rsqrt" in page(sqlite_api, "/")


def test_the_matrix_tells_passes_from_fallbacks_unsupported_and_never_run(filled):
    html = page(filled, "/")
    assert boxes(html) == {
        "add float32": "pass",
        "add float64": "pass",
        "divide float32": "fail",
        "full float32": "flaky",
        "multiply float32": "unsupported",  # It has just lost a case.
        "rsqrt float32": "fallback",
        "subtract float32": "unsupported",
    }
    assert html.count('aria-label="never run"') == 5
    assert re.findall(r"<b>(\d+)</b><span>/(\d+)", html) == [("2", "6"), ("1", "1")]


def test_a_cell_passes_if_its_other_cases_never_had_a_kernel(sqlite_api):
    sqlite_api.device().run(OUTCOMES["multiply"], ops=["multiply"])
    assert boxes(page(sqlite_api, "/")) == {"multiply float32": "pass"}


def test_the_matrix_is_searched_and_filtered_through_its_url(filled):
    assert set(boxes(page(filled, "/?search=elementwise_div"))) == {"divide float32"}
    assert set(boxes(page(filled, "/?verdict=fallback&mode="))) == {"rsqrt float32"}
    assert set(boxes(page(filled, "/?case_class=ordinary"))) == {"divide float32", "full float32"}
    assert "No op matches" in page(filled, "/?case_class=special")


def test_two_devices_stand_side_by_side(sqlite_api):
    first, second = sqlite_api.device(), sqlite_api.device("b:chip0", model="Scripted2")
    sqlite_api.submit("add", "rsqrt", **ONE_CELL)
    first.work()
    second.work(lambda cell: {"a": "fail"} if cell["op"] == "add" else {})
    html = page(sqlite_api, "/?device=Scripted1&versus=Scripted2&differences=on")
    assert boxes(html) == {"add float32": "pass", "add float32 on Scripted2": "fail"}


def test_a_cells_page_has_its_chart_and_what_changed(filled):
    (result,) = filled.results(2, op="divide")
    html = page(filled, f"/cells/{result['cell']}")
    assert "<code>aaaaaaa</code> → <code>bbbbbbb</code>" in html
    assert "job 1: 0.5×" in html


def test_a_jobs_page_puts_new_failures_before_old_ones(sqlite_api):
    device = sqlite_api.device()
    device.run(lambda cell: {"a": "fail"} if cell["op"] == "add" else {}, ops=["add", "rsqrt"])
    device.run({"a": "fail"}, ops=["add", "rsqrt"], baseline=1)
    assert re.findall(r"<b>(add|rsqrt)</b>", page(sqlite_api, "/jobs/2")) == ["rsqrt", "add"]


def test_the_badge_counts_only_real_passes(filled):
    def badge(query):
        return ElementTree.fromstring(page(filled, f"/badge.svg?{query}")).get("aria-label")

    assert badge("device=Scripted1") == "Scripted1: 3 pass, 1 fail"
    assert badge("device=<npu>&project=other") == "<npu>: never run"


def test_users_text_stays_text_on_every_page(sqlite_api):
    device = sqlite_api.device("host:chip0", model=HOSTILE)
    device.versions = {"paddle": HOSTILE}
    device.run(branch=HOSTILE)
    failure = dict.fromkeys(["cause", "summary", "call", "output", "script"], HOSTILE)
    failure |= {"verdict": "flaky", "case_id": "a", "case_ids": ["a"]}
    device.run({"a": "flaky"}, branch=HOSTILE, report={"failures": [failure], "reason": HOSTILE})
    device.heartbeat(health="quarantined", reason=HOSTILE)
    sqlite_api.post("/known-failures", {"pattern": "add", "reason": HOSTILE})
    for path in [
        *("/", "/jobs", "/jobs/2", "/cells?job=2", "/cells/1", "/failures/1", "/flaky", "/devices"),
        *("/compare?job=2&baseline=1", "/known-failures", f"/submit?ops={HOSTILE}"),
    ]:
        response = sqlite_api.http.get(path)
        assert "&lt;script&gt;alert(1)&lt;/script&gt;算子" in response.text, path
        assert "<script>alert" not in response.text, path
        assert "default-src 'none'" in response.headers["content-security-policy"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("/jobs/9", "there is no job 9"),
        ("/failures/9", "there is no failure 9"),
        ("/cells/9", "there is no cell 9"),
        ("/compare?job=9&baseline=9", "there is no job 9"),
        ("/jobs/nine", "job_id"),
        ("/nowhere", "no page at this address"),
    ],
)
def test_an_unknown_id_gives_a_helpful_404(sqlite_api, path, text):
    response = sqlite_api.http.get(path)
    assert response.status_code == 404
    assert text in response.text
    assert 'href="/jobs">latest jobs' in response.text


def test_an_action_needs_a_sign_in_and_its_csrf_token(api):
    api.device()
    job = api.submit("add", **ONE_CELL)
    cancel = f"/jobs/{job}/cancel"
    assert api.http.post(cancel).url.path == "/sign-in"
    csrf = sign_in(api)
    assert api.http.post(cancel, data={"csrf": "伪造"}).status_code == 403
    assert api.http.post(cancel, data=csrf, headers={"Origin": "http://x"}).status_code == 403
    assert api.job(job)["state"] == "queued"
    api.http.post(cancel, data=csrf)
    assert api.job(job)["state"] == "cancelled"


def test_the_cookie_is_not_the_token_and_ends_at_sign_out_or_revocation(sqlite_api):
    http = sqlite_api.http
    form = {"token": ADMIN_TOKEN, "back": "//elsewhere.test"}
    response = http.post("/sign-in", data=form, follow_redirects=False)
    assert response.headers["location"] == "/"
    assert "HttpOnly" in response.headers["set-cookie"]
    assert ADMIN_TOKEN not in response.headers["set-cookie"]
    assert http.post("/sign-in", data={"token": WORKER_TOKEN}).status_code == 403

    csrf, cookies = sign_in(sqlite_api), dict(http.cookies)
    http.post("/sign-out", data=csrf)
    http.cookies.update(cookies)
    assert "Sign out" not in page(sqlite_api, "/jobs")

    http.cookies.clear()
    sign_in(sqlite_api, sqlite_api.new_token())
    sqlite_api.call("DELETE", f"/tokens/{sqlite_api.items('/tokens')[-1]['id']}")
    assert "Sign out" not in page(sqlite_api, "/jobs")


def test_only_an_admin_drains_resumes_or_approves(sqlite_api):
    device = sqlite_api.device()
    drain = {"device": device.id, "drained": "true"}
    csrf = sign_in(sqlite_api, sqlite_api.new_token())
    assert sqlite_api.http.post("/devices", data=drain | csrf).status_code == 403
    assert sqlite_api.http.post("/jobs/1/approve", data=csrf).status_code == 403

    csrf = sign_in(sqlite_api)
    assert "Resume" in sqlite_api.http.post("/devices", data=drain | csrf).text
    assert sqlite_api.devices()[device.id]["health"] == "drained"


def test_a_refused_job_keeps_what_was_typed(sqlite_api):
    sqlite_api.device()
    form = {"ops": "add， rsqr", "dtypes": "float16", "nonce": "1"} | sign_in(sqlite_api)
    response = sqlite_api.http.post("/submit", data=form)
    assert response.status_code == 422
    assert 'value="add， rsqr"' in response.text
    assert 'value="float16" checked' in response.text

    twice = [sqlite_api.http.post("/submit", data=form | {"ops": "add"}) for _ in range(2)]
    assert [reply.url.path for reply in twice] == ["/jobs/1", "/jobs/1"]


def test_marking_a_failure_as_known_lets_only_its_cause_through(sqlite_api):
    device = sqlite_api.device()
    device.run({"a": "fail"})
    form = {"reason": "tracked", "link": "", "expires": ""} | sign_in(sqlite_api)
    assert "tracked" in sqlite_api.http.post("/failures/1/known", data=form).text
    assert device.run({"a": "fail"})["conclusion"] == "success"
    assert device.run({"b": "fail"})["conclusion"] == "failure"


def test_a_private_farm_shows_nothing_before_a_sign_in(tmp_path):
    with scripted_farm(tmp_path, private=True) as api:
        api.device().run({"a": "fail"})
        paths = ["/", "/jobs/1", "/jobs/1/report.csv", "/failures/1/script", "/badge.svg"]
        assert {api.http.get(path).url.path for path in paths} == {"/sign-in"}
        sign_in(api)
        assert [api.http.get(path).raise_for_status().url.path for path in paths] == paths


def test_a_pass_says_which_allowances_and_conventions_it_needed(sqlite_api):
    needed = {"allowances": ["flush-subnormals"], "conventions": ["a tie may go either way"]}
    job = sqlite_api.device().run(report=needed)
    [result] = sqlite_api.get(f"/jobs/{job['id']}/results")["items"]
    assert {name: result[name] for name in needed} == needed
    html = page(sqlite_api, f"/cells/{result['cell']}")
    assert "needed flush-subnormals, the convention &#34;a tie may go either way&#34;" in html
