"""Answering a refused request so that the visitor learns why, and loses nothing."""

import re
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from opfarm_api.http import errors
from opfarm_dashboard.drafts import Draft
from opfarm_dashboard.rendering import here, link, redirect, render, typed

_FOR_PROGRAMS = ("/api/", "/healthz", "/metrics")
_HAS_A_PAGE = re.compile(r"/api/v1(/(?:builds|jobs|failures|cells)/\d+)")
# No page has as many filters, and the work of a form grows with the square of its fields.
_MAX_FILTERS = 50


async def explain(request: Request, error: Exception) -> Response:
    if request.url.path.startswith(_FOR_PROGRAMS):
        return await _for_a_program(request, error)
    status, problem = errors.explain(error)
    if status is HTTPStatus.UNAUTHORIZED:
        return _to_sign_in(request)
    if any(each.field in request.path_params for each in problem.errors):
        status = HTTPStatus.NOT_FOUND  # Such as /jobs/abc.
    draft = getattr(request.state, "draft", None) or _refused_query(request, status)
    if draft:
        page = draft.show(request, status, problem)
    else:
        back = _page_before(request)
        page = render(request, "problem.html", status, problem=problem, status=status, back=back)
    page.headers.update(errors.headers_for(error, status))
    return page


async def _for_a_program(request: Request, error: Exception) -> Response:
    """A browser has no bearer token, so a link into a private farm's API leads to the page."""
    response = await errors.respond(request, error)
    headers, page = request.headers, _HAS_A_PAGE.fullmatch(request.url.path)
    is_browser = "application/xhtml+xml" in headers.get("accept", "")
    is_stranger = response.status_code == HTTPStatus.UNAUTHORIZED and "authorization" not in headers
    return redirect(page[1]) if page and is_browser and is_stranger else response


def _to_sign_in(request: Request) -> Response:
    if request.method == "GET":
        return redirect(link("/sign-in", next=here(request)))
    if request.url.path == "/sign-out":
        return redirect("/sign-in")
    # No other route reads a stranger's body. This status has the browser send it on.
    again = link("/sign-in", unsent=request.url.path)
    return RedirectResponse(again, HTTPStatus.TEMPORARY_REDIRECT)


def _page_before(request: Request) -> str | None:
    """The page whose button was pressed. Only its path and query are taken, so it is ours."""
    if request.method == "GET" or not (referer := request.headers.get("referer")):
        return None
    return re.sub(r"^[^/]*(//[^/]*)?[/\\\s]*", "/", referer)


def _refused_query(request: Request, status: HTTPStatus) -> Draft | None:
    """A page can't be made from filters that are wrong, so they are offered on their own."""
    fields = typed(request.query_params)
    is_wrong = request.method == "GET" and status is HTTPStatus.UNPROCESSABLE_ENTITY
    if not (is_wrong and 0 < len(fields.multi_items()) <= _MAX_FILTERS):
        return None
    return Draft("refused_filters.html", here(request), fields, {name: name for name in fields})
