from tests.support.browser import sign_in


def test_a_job_is_submitted_from_the_form(site, page):
    site.device()
    sign_in(page)
    page.goto("/submit?ops=add")
    page.get_by_role("button", name="Submit").click()
    page.wait_for_url("**/jobs/1")
    assert site.job(1)["spec"]["ops"] == ["add"]
