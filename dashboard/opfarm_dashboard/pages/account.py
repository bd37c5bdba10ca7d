import re
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.http.access import FarmDep
from opfarm_dashboard import sessions
from opfarm_dashboard.drafts import Sent
from opfarm_dashboard.rendering import address, link, redirect, render
from opfarm_dashboard.sessions import COOKIE, Actor, require_own_origin

router = APIRouter()

# A path of ours. Browsers read `//host` and `/\host` as another site.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


@router.get("/sign-in")
def sign_in_form(
    request: Request, back: Annotated[str, Query(alias="next")] = "/", unsent: bool = False
) -> Response:
    return render(request, "sign_in.html", back=back, unsent=unsent, problem=None)


@router.post("/sign-in", dependencies=[Depends(require_own_origin)])
def sign_in(request: Request, farm: FarmDep, sent: Sent, unsent: str = "") -> Response:
    """With `unsent`, the body is that of a form which was sent to that path with no sign-in."""
    if unsent:
        return redirect(link("/sign-in", next=sent.get("back") or address(unsent, sent), unsent=1))
    back = sent.get("back", "/")
    try:
        with farm.writing() as session:
            cookie = sessions.sign_in(session, sent.get("token", ""))
    except InvalidRequestError as error:
        values = {"back": back, "unsent": False, "problem": error.message}
        return render(request, "sign_in.html", error.status, **values)
    response = redirect(back if _OWN_PATH.fullmatch(back) else "/")
    is_https = (farm.settings.public_url or str(request.url)).startswith("https:")
    life = int(sessions.LIFE.total_seconds())
    response.set_cookie(COOKIE, cookie, life, httponly=True, samesite="lax", secure=is_https)
    return response


@router.post("/sign-out")
def sign_out(farm: FarmDep, actor: Actor) -> Response:
    with farm.writing() as session:
        sessions.sign_out(session, actor)
    response = redirect("/")
    response.delete_cookie(COOKIE)
    return response
