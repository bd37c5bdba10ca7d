"""Forms keep what was typed, say why they are refused, and act once."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from opfarm_dashboard import job_fields
from opfarm_models.messages.jobs import MAX_LIST, JobSpec
from tests.dashboard.test_pages import sign_in as sign_in_by_http
from tests.support.api import ADMIN_TOKEN, WORKER_TOKEN
from tests.support.browser import sign_in
from tests.support.scripted import ONE_CELL


def press(page, name):
    with page.expect_navigation() as navigation:
        page.get_by_role("button", name=name, exact=True).click()
    return navigation.value.status


def type_token(page, token=ADMIN_TOKEN):
    page.get_by_label("Token").fill(token)
    status = press(page, "Sign in")
    assert token not in page.url + page.content()
    return status


def beside(page, name):
    return page.locator(f'[id="about-{name}"]')


def test_a_link_keeps_a_device_that_is_not_online_and_a_dtypes_alias(site, page):
    site.device()
    site.put("/projects/default", {"require": ["rsqrt"]})
    sign_in(page)
    page.goto("/submit?ops=add&devices=npu&dtypes=FP16&dtype=bf16&wait=false")
    expect(page.get_by_label("npu", exact=True)).to_be_checked()
    expect(page.get_by_label("float16", exact=True)).to_be_checked()
    expect(beside(page, "devices")).to_contain_text("No device for npu is online")
    expect(beside(page, "require")).to_contain_text("also requires op=rsqrt")
    expect(page.get_by_text("has no field dtype, so it is left out; did you mean")).to_be_visible()
    assert press(page, "Submit") == 422

    page.get_by_label("Branch").fill("topic")
    page.get_by_label("Required to pass").fill("device=npu")
    page.get_by_label("Wait").check()
    press(page, "Submit")
    spec = site.job(1)["spec"]
    assert (spec["devices"], spec["dtypes"]) == (["npu"], ["float16"])
    for words in ("branch topic", "on npu", "must pass device=npu · standard"):
        expect(page.get_by_role("main")).to_contain_text(words)


def test_every_field_of_a_link_reaches_the_job_and_the_next_one_like_it(site, page):
    site.device(switches={"FLAGS_a": "int"})
    given = {
        **{"ops": ["add", "rsqrt"], "devices": ["SCRIPTED"], "runtimes": ["Paddle"]},
        **{"environments": ["default"], "modes": ["eager"], "dtypes": ["half", "f32"]},
        **{"checks": ["Forward"], "classes": ["edge"], "fail_on": ["crash"], "level": "SMOKE"},
        **{"require": ["add:fp16"], "seed": 3, "priority": 4, "wait": "yes", "large": "1"},
        **{"project": "p", "branch": "b", "commit": "abcdef1", "baseline": "main"},
        **{"pull_request": 5, "accuracy": "cann", "block_on": "device"},
        "committed_at": "2026-01-01T00:00:00Z",
    }
    by_api = site.submit(**given, flags={"FLAGS_a": "1"}, build={"requirements": ["a==1"]})
    query = given | {"flags": "FLAGS_a=1", "build.requirements": "a==1"}
    sign_in(page)
    for link in (urlencode(query, doseq=True), f"like={by_api}"):
        page.goto(f"/submit?{link}")
        assert press(page, "Submit") == 200
    asked = ("spec", "flags", "large", "accuracy", "block_on", "committed_at")
    first, *others = ([job[name] for name in asked] for job in site.items("/jobs"))
    assert others == [first, first]


def test_the_form_has_every_field_of_a_job_that_needs_no_upload(sqlite_api):
    sqlite_api.device()
    held = {path.partition(".")[0] for path in job_fields.PATHS.values()}
    assert JobSpec.model_fields.keys() - held == {"traces", "ops_files", "rerun"}
    html = sqlite_api.http.get("/submit", params=dict.fromkeys(job_fields.PATHS, "x")).text
    assert set(re.findall(r'id="field-(.*?)"', html)) == job_fields.PATHS.keys()


def test_a_job_that_the_form_cannot_hold_says_so(sqlite_api):
    sqlite_api.device()
    job = sqlite_api.submit("add", build={"wheels": [sqlite_api.upload(b"wheel")]}, fail_on=[])
    html = sqlite_api.http.get(f"/submit?like={job}").text
    assert re.findall(r"hold the (\S+) of job 1", html) == ["build.wheels", "fail_on"]


def test_a_link_with_very_many_values_is_refused_without_a_field_for_each(sqlite_api):
    names = [f"a{number}" for number in range(500)]
    filters = sqlite_api.http.get("/jobs", params=dict.fromkeys([*names, "state"], "1"))
    assert filters.status_code == 422
    assert 'name="a0"' not in filters.text
    html = sqlite_api.http.get("/submit", params={"devices": ",".join(names)}).text
    assert f"at most {MAX_LIST} items" in html
    assert html.count('name="devices"') == MAX_LIST + 1


@pytest.mark.parametrize("start", ["https://", "//", "/\\", "/\t/", "http://testserver//"])
def test_no_way_back_leads_to_another_site(sqlite_api, start):
    http, elsewhere = sqlite_api.http, f"{start}elsewhere.test/jobs"
    for query, form in [({"unsent": elsewhere}, {}), ({"unsent": "/submit"}, {"back": elsewhere})]:
        html = http.post("/sign-in", params=query, data=form).text
        back = re.search(r'name="back" value="(.*?)"', html)[1]
        assert back == elsewhere
        form = {"token": ADMIN_TOKEN, "back": back}
        assert http.post("/sign-in", data=form, follow_redirects=False).headers["location"] == "/"
    refusal = http.post("/jobs/1/cancel", headers={"referer": elsewhere}).text
    assert re.search(r'href="/(elsewhere.test/)?jobs">Go back', refusal)


@pytest.mark.parametrize("way", ["link", "signed out", "expired"])
def test_what_was_typed_outlasts_the_sign_in(site, new_page, way):
    site.device()
    page = new_page(java_script_enabled=way == "link")
    if way == "expired":
        sign_in(page)
    page.goto("/submit?dtypes=float16&dtypes=float32")
    page.get_by_label("Ops").fill("add， rsqrt")
    page.context.clear_cookies()
    if way == "link":
        page.get_by_role("banner").get_by_role("link", name="Sign in").click()
    else:
        press(page, "Submit")
    assert type_token(page, WORKER_TOKEN) == 403
    expect(beside(page, "token")).to_contain_text("needs the role submitter or admin")
    type_token(page)
    assert "csrf" not in page.url
    expect(page.get_by_label("Ops")).to_have_value("add， rsqrt")
    assert site.items("/jobs") == []
    press(page, "Submit")
    assert site.job(1)["spec"]["dtypes"] == ["float16", "float32"]


def test_a_refused_form_is_shown_again_with_the_cause_beside_the_field(site, page):
    site.device().run({"a": "fail"})
    sign_in(page)
    page.goto("/failures/1")
    page.get_by_label("Reason").fill("tracked")
    page.get_by_label("Expires").fill("2001-01-01")
    page.get_by_label("In every dtype").check()
    sign_in(page)  # As in another tab, which puts this one's form out of date.
    assert press(page, "Mark as known") == 403
    expect(page.get_by_role("alert")).to_contain_text("out of date")
    assert press(page, "Mark as known") == 422
    expect(beside(page, "expires")).to_contain_text("2001-01-01 has passed")

    page.get_by_label("Expires").fill("")
    page.context.clear_cookies()
    press(page, "Mark as known")
    type_token(page, site.new_token())
    expect(page.get_by_role("main")).to_contain_text("a submitter with the “branches” right")
    page.get_by_role("link", name="Use another token").click()
    type_token(page)
    press(page, "Mark as known")
    [entry] = site.items("/known-failures")
    assert (entry["reason"], entry["pattern"]["dtype"]) == ("tracked", "*")


def test_back_leads_to_each_form_that_was_refused_and_sends_nothing_again(site, page):
    site.device()
    page.goto("/sign-in?next=/submit")
    type_token(page, "mistyped")
    type_token(page)
    page.get_by_label("Ops").fill("add")
    page.get_by_label("Seed").fill("１２")
    assert press(page, "Submit") == 422
    expect(page.get_by_role("alert")).to_be_focused()
    expect(beside(page, "seed")).to_contain_text("must be a whole number")
    page.get_by_label("Seed").fill("12")
    press(page, "Submit")

    assert page.go_back().request.method == "GET"
    expect(page.get_by_label("Ops")).to_have_value("add")
    page.go_back()
    assert page.go_back().request.method == "GET"
    assert page.url.endswith("/sign-in?next=%2Fsubmit")
    assert len(site.items("/jobs")) == 1


def test_a_filter_that_is_refused_can_be_corrected(site, page):
    assert page.goto("/jobs?branch=topic&state=finished").status == 422
    expect(beside(page, "state")).to_contain_text("queued")
    page.get_by_label("State").fill("done")
    assert press(page, "Show") == 200
    expect(page.get_by_label("Branch")).to_have_value("topic")


def test_a_filter_that_is_being_typed_outlasts_the_sign_in(page):
    page.goto("/jobs")
    page.get_by_label("Branch").fill("topic")
    page.get_by_role("link", name="Sign in").click()
    type_token(page)
    expect(page.get_by_label("Branch")).to_have_value("topic")


def test_a_missing_role_or_right_is_named(site, page):
    site.device()
    site.submit("add")
    site.post("/known-failures", {"pattern": "add", "reason": "tracked"})
    sign_in(page, site.new_token())
    main = page.get_by_role("main")
    page.goto("/devices")
    expect(main).to_contain_text("Only an admin may drain or resume one")
    page.goto("/known-failures")
    expect(main).to_contain_text("the “branches” right may remove one")
    page.goto("/submit?ops=add&branch=main")
    assert press(page, "Submit") == 403
    expect(beside(page, "branch")).to_contain_text("lacks the right `branches`")
    page.goto("/jobs/1")
    assert press(page, "Cancel") == 403
    expect(main).to_contain_text("needs the role admin, or the token that submitted it")
    page.get_by_role("link", name="Sign in with another token").click()
    type_token(page)
    assert page.url.endswith("/jobs/1")


def test_a_button_pressed_after_the_sign_in_ended_leads_back_to_its_page(site, new_page):
    site.device()
    page = new_page(java_script_enabled=False)
    sign_in(page)
    page.goto("/devices")
    page.context.clear_cookies()
    press(page, "Drain")
    expect(page.get_by_role("main")).to_contain_text("Nothing was done")
    type_token(page)
    assert page.url.endswith("/devices")


def test_a_cancelled_job_shows_what_ran_and_a_double_click_reruns_it_once(site, page):
    device = site.device()
    site.submit("add", "matmul", **ONE_CELL)
    device.report(device.claim())
    [left] = {"add", "matmul"} - {site.results(1)[0]["op"]}
    sign_in(page)
    page.goto("/jobs/1")
    press(page, "Cancel")
    expect(page.locator("#progress")).to_contain_text(
        f"1 of 2 shards ran. Not run: 1 cell ({left})"
    )
    assert 0 < page.get_by_role("progressbar").evaluate("bar => bar.value") < 1

    # The browser may drop the first of two quick clicks, so this one is sent for certain.
    rerun = page.get_by_role("button", name="Rerun what is left")
    rerun.evaluate(
        "({form}) => fetch(form.action, {method: 'POST', body: new FormData(form)}).then(() => 0)"
    )
    rerun.dblclick()
    page.wait_for_url("**/jobs/2")
    assert len(site.items("/jobs")) == 2


def test_each_action_sent_many_times_at_once_is_done_once(api):
    api.device().run({"a": "fail"})
    form = sign_in_by_http(api) | {"nonce": "1"}

    def where_it_leads(path, **fields):
        def send(_):
            return api.http.post(path, data=form | fields, follow_redirects=False)

        with ThreadPoolExecutor(4) as pool:
            return {reply.headers.get("location") for reply in pool.map(send, range(4))}

    assert where_it_leads("/submit", ops="add") == {"/jobs/2"}
    assert where_it_leads("/jobs/2/approve") == where_it_leads("/jobs/2/cancel") == {"/jobs/2"}
    assert where_it_leads("/jobs/1/rerun") == {"/jobs/3"}
    assert where_it_leads("/failures/1/known", reason="tracked") == {"/known-failures#known-1"}
    again = api.http.post("/failures/1/known", data=form | {"reason": "in other words"})
    assert again.status_code == 409
    assert 'value="in other words"' in again.text
    assert where_it_leads("/known-failures/1/remove") == {"/known-failures"}
    assert api.items("/known-failures") == []


@pytest.mark.parametrize("site", [{"private": True}], indirect=True)
def test_a_private_builds_link_leads_through_the_sign_in_to_its_log(site, page):
    device = site.device()
    site.submit("add", build={"requirements": ["paddlepaddle==0.1"]})
    task = device.post("/builds/claim", {"host": "host1", "platform": "linux"})
    device.post(f"/builds/{task['id']}/report", {"ok": False, "log": "<b>no such version"})
    page.goto("/api/v1/builds/1")
    type_token(page)
    assert page.url == f"{site.url}/builds/1"
    page.goto("/jobs/1")
    page.get_by_role("link", name="paddlepaddle==0.1").click()
    expect(page.get_by_role("main")).to_contain_text("failed on host1")
    expect(page.locator("pre")).to_have_text("<b>no such version")
    assert site.call("GET", "/builds/1", token=None).status_code == 401
